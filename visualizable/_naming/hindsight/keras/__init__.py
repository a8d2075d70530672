"""Hindsight rules for Keras layers and optimizers."""
