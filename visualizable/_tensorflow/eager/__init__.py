"""The ops that eager code runs: heard, linked, cut into steps, and built into a graph."""
