"""One reader per format. Each gives a `Table`, and none chooses columns."""
