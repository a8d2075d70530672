"""`find_nan`: the op at which a NaN or an Inf began."""
