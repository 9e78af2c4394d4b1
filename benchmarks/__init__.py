"""Each benchmark runs grod and a peer in turn, on the same model and data."""
