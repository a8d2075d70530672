"""`diff`: what changed between two graphs, logs or checkpoints."""
