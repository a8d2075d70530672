"""`vfun` and `vclass` give each op of the live graph its name as the op is made."""
