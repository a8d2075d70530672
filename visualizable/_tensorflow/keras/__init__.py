"""Keras 2 and Keras 3: their frames, settings and files."""
