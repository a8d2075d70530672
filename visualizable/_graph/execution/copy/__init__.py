"""A private copy that is safe to run, and what it runs with."""
