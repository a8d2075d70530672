"""The process in which Grappler and XLA run."""
