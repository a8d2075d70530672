"""This feature compares two graphs, or a graph and a checkpoint, in the terms of their source."""
