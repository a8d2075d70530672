"""The types of node that the runtime adds when it lowers, fuses and partitions a graph.

To lower a call, a branch or a loop is to put the nodes of its functions in its place.
"""

from __future__ import annotations

import re

FUSED_TYPES = re.compile(r"_.*Fused.*|_UnaryOpsComposition")
_CARRIER_TYPES = re.compile(r"_(Arg|Retval|Device(Arg|Retval)|(Host)?(Send|Recv))")


def is_carrier(op_type: str) -> bool:
    """Say whether a node of this type only carries a feed, a fetch or a transfer."""
    return _CARRIER_TYPES.fullmatch(op_type) is not None
