"""This package runs a script as `python` would, and writes its graphs as it goes."""
