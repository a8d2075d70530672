"""This package finds what a frame's statement assigns. It knows Python, and not TensorFlow."""
