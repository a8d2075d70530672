"""Live graphs, frames and values, which are read without changing them."""
