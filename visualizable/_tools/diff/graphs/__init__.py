"""Two graphs compared, from their paired ops to the findings."""
