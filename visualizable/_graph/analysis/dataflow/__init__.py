"""A view as linked ops, with their shapes, branches and loops."""
