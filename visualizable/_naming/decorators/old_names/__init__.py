"""Keeps the names of undecorated code working in a renamed graph."""
