"""Runs of private copies of a graph, for values, times and the search for a NaN."""
