"""`View`: a renamed copy of a graph, with the source of its ops."""
