"""The profiler of real training steps."""
