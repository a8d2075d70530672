"""`schedule`: what Grappler, XLA and the runtime do to a graph."""
