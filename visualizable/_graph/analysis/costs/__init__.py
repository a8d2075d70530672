"""FLOPs, forward and backward."""
