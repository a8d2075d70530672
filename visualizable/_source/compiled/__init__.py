"""What bytecode and frames tell without the source."""
