"""The local page on which a person labels traffic, and teaches the model with it."""
