"""Readers of what TensorFlow writes: graphs, logs, checkpoints, traces and errors."""
