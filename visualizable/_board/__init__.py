"""The tab in TensorBoard."""
