"""Taking over from a language model, whose recorded answers are replayed."""
