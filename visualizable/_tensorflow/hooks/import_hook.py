"""The former home of `after_import`."""

from visualizable._base.patches import after_import

__all__ = ["after_import"]
