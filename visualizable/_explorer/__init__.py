"""The explorer is a page that shows a graph beside its source code and its values."""
