"""Saves and restores that stay right when variables are renamed."""
