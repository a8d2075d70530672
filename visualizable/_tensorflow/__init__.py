"""This package holds every hook, private name and version difference of TensorFlow."""
