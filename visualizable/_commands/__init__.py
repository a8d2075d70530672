"""The ways in from outside Python: the command line, `run` and the TensorBoard tab."""
