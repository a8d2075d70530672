"""From a running frame to what its statement assigns. Knows Python, not TensorFlow."""
