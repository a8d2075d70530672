"""The values of tensors, and their previews."""
