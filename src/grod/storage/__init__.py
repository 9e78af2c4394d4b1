"""Model folders: writing them atomically, verifying them and opening them."""
