"""The watch for NaNs: a journal of steps, and its replay."""
