"""Public protocols, run as their authors define them."""
