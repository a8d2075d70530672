"""Models and training scripts that several tests use, or generate."""
