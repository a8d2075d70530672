"""TensorFlow graphs that read like the code that built them."""

from ._errors import VisualizableError, VisualizableWarning
from ._naming.decorators import vclass, vfun
from ._naming.originals import original_name, original_var_list

__version__ = "0.1.0"

__all__ = [
    "VisualizableError",
    "VisualizableWarning",
    "original_name",
    "original_var_list",
    "vclass",
    "vfun",
]
