"""`summarize` and `tabulate`: a model's layers as a table."""
