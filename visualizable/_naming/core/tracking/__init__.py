"""Which calls are running, and which expression in each."""
