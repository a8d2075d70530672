"""The record of eager code: its names, and which of its ops make up a graph."""
