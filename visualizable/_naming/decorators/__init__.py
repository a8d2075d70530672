"""`@vfun` and `@vclass`, which rename ops in the live graph."""

from visualizable._moved import old_name

__getattr__ = old_name  # The pickles of version 0.1.0 name a module that had this package's name.
