"""A checkpoint compared with a graph, a model or another checkpoint."""
