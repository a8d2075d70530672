"""This package runs a script without and with the decorators, and compares the two runs."""
