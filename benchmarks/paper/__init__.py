"""The reproduced experiments as docs/research/paper.md shows them."""
