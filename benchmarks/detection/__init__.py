"""How well the defaults detect unknowns. docs/research/results.md has the figures."""
