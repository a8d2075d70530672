"""These rules rename a copy of a graph, once the whole program is known."""
