"""From a running frame to its statement and its targets. Knows no TensorFlow."""
