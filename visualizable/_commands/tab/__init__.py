"""The explorer as a tab in TensorBoard."""
