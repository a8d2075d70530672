"""The tree of scopes, with its layers and repeats."""
