"""The view: a copy of a graph, renamed with hindsight, and where each of its ops came from."""
