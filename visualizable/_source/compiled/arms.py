"""Whether two instructions of a function are in two arms of one `if`."""

from __future__ import annotations

import bisect
import dis
from types import CodeType

from visualizable._source.cache import per_code

_JUMPS = ("JUMP_FORWARD", "JUMP_ABSOLUTE", "JUMP_BACKWARD")


def are_arms(code: CodeType, one: int, other: int) -> bool:
    """Say whether the code after the earlier offset returns, or jumps past the later one."""
    first, second = sorted((one, other))
    offsets, ends = _exits(code)
    between = ends[bisect.bisect(offsets, first) : bisect.bisect(offsets, second)]
    return any(end > second for end in between)


@per_code
def _exits(code: CodeType) -> tuple[list[int], list[int]]:
    """List the returns and plain jumps, and how far each leads. A jump back ends a loop's body."""
    exits = [
        (step.offset, step.argval if step.opname.startswith(_JUMPS) else len(code.co_code))
        for step in dis.get_instructions(code)
        if step.opname.startswith((*_JUMPS, "RETURN_"))
    ]
    loop_ends = {target: offset for offset, target in exits if target < offset}
    ends = [loop_ends[target] if target < offset else target for offset, target in exits]
    return [offset for offset, _ in exits], ends
