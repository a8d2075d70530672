"""Source code as it is shown and stored."""
