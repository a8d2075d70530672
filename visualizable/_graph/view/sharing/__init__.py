"""How much of a program's source and data is stored."""
