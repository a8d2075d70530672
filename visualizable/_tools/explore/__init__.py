"""`explore`: a graph beside its source, in a browser."""
