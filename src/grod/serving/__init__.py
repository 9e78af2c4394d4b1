"""A model behind HTTP. It needs the `serve` extra, and imports no torch."""
