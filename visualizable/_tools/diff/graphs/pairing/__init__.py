"""Which op of one graph is which op of the other."""
