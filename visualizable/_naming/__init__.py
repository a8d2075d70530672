"""Names for ops and variables, taken from the code that makes them."""
