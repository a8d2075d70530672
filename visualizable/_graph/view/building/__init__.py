"""Views of live graphs."""
