"""Ask a language model about the inputs that a model is unsure of, and learn from its answers."""
