"""Models and exports as folders."""
