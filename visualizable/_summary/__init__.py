"""The summary table: rows, FLOPs, and their text."""
