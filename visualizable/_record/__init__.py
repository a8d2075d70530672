"""`record` notes which expression makes each op, and leaves the live graph as it is."""
