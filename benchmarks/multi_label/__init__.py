"""Several labels for one input, beside SetFit and TF-IDF."""
