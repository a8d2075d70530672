"""`@vfun` and `@vclass`, which rename ops in the live graph."""

import sys


def __getattr__(name: str) -> object:
    """Find `vfun` and `vclass` for the pickles of version 0.1.0, which had them here."""
    if name not in ("vfun", "vclass"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(sys.modules["visualizable"], name)
