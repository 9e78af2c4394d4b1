"""The reproduced experiments as docs/paper.md shows them."""
