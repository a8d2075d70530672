"""A view is a copy of a graph, renamed with hindsight, that knows where each op came from."""
