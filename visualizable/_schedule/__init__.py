"""A schedule tells what Grappler, the executor and XLA do to a graph."""
