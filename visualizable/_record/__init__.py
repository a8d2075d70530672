"""`record` notes which statement makes each op, and leaves the live graph as it is."""
