"""Starting with no labels: from names, with unlabelled rows, and from groups."""
