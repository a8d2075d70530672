"""The explorer: its data, its values and its page."""
