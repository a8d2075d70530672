"""The rules that rename a copy of a graph, once the program has run."""
