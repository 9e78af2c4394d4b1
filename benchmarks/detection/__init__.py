"""How well the defaults detect unknowns. docs/results.md has the figures."""
