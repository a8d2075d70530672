"""Patches that report what TensorFlow builds and runs."""
