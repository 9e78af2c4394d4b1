"""Where fine-tuning pays: by the kind and the size of the data, and with real unknowns."""
