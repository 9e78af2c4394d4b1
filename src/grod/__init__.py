"""Fine-tune a transformer into a classifier that can also say "unknown"."""

__version__ = "0.1.0"
