"""The explorer: its data, its page, and its TensorBoard plugin."""
