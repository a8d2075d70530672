"""The schedule: what Grappler, the executor and XLA do to a graph."""
