"""Which kind of state each variable is, from how it is used and else from its name."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Iterable, Sequence

from .._naming.scopes import last_part
from .._view.facts import Variable
from . import flow
from .program import Op

if TYPE_CHECKING:
    from .analysis import Analysis
    from .roles import Roles

PARAM, BATCH_STAT, OPTIMIZER, RNG, OTHER = KINDS = (
    "Param",
    "BatchStat",
    "OptState",
    "RngState",
    "Other",
)
_NAMES = {
    RNG: re.compile(r"seed_generator|statevar|(^|_)rng(_|$)"),
    OPTIMIZER: re.compile(
        r"(global_step|iter(ations?)?|learning_rate|beta_?[12](_power)?|adam\w*|momentum|rmsprop"
        r"|adagrad|adadelta|ftrl)(_\d+)?$"
    ),
    BATCH_STAT: re.compile(r"(moving|running|pop(ulation)?)_?(mean|var|std|av)"),
}
_MOMENTS = re.compile(r"Mean|FusedBatchNorm(V\d)?")
_ROOTS = ("Rsqrt", "Sqrt")
_NEAR = 8  # ops between a batch's mean and the assignment that keeps it


def classify(analysis: Analysis, variables: Sequence[Variable]) -> list[str]:
    program, roles = analysis.program, analysis.roles
    keys = {one.key for one in variables if one.trainable is not False}
    return [
        _kind(one, None if one.node is None else program.top[one.node], roles, keys)
        for one in variables
    ]


def _kind(variable: Variable, op: Op | None, roles: Roles, params: set[str]) -> str:
    if variable.trainable and not variable.of_optimizer:
        return PARAM
    labels = {last_part(variable.key).lower(), last_part(variable.name).lower()}
    users = flow.readers(op) if op else []
    if variable.of_optimizer or _is_slot(variable.key, params):
        return OPTIMIZER
    if any(user.type.startswith(("Rng", "Stateful")) and not user.returns for user in users):
        return RNG
    for kind, pattern in _NAMES.items():
        if any((pattern.match if kind == OPTIMIZER else pattern.search)(one) for one in labels):
            return kind
    if op is None and labels & {"mean", "var", "variance"}:
        return BATCH_STAT
    if not flow.is_float(variable.dtype):
        return OTHER
    writes = [user for user in users if flow.WRITES.fullmatch(user.type)]
    if variable.trainable is None:  # a saved graph that does not say
        return BATCH_STAT if op and _normalises(op, users) else PARAM
    if any(write in roles.updates for write in writes):
        return OPTIMIZER
    if variable.shape != () and op and (_normalises(op, users) or _keeps_moments(writes)):
        return BATCH_STAT
    return OTHER


def _is_slot(key: str, params: set[str]) -> bool:
    """A slot's key is its primary's with more after it."""
    return key.rpartition("/")[0] in params


def _normalises(variable: Op, users: Iterable[Op]) -> bool:
    """As a variance under a root, or as a mean that meets one."""
    for user in users:
        if user.type.startswith("FusedBatchNorm"):
            statistics = (source for source, _ in user.inputs[3:5])
            return variable in _near(statistics, 3)
        if any(one.type in _ROOTS for one in (user, *user.consumers)):
            return True
        # `(x - mean) / root`, or the `offset - mean * (scale / root)` of tf.nn.batch_normalization
        if user.type == "Sub":
            scaling = [one for one in user.consumers if one.type in ("Mul", "RealDiv")]
        else:
            scaling = [user] if any(one.type == "Sub" for one in user.consumers) else []
        factors = (one for op in scaling for one in flow.producers(op) if one is not user)
        if any(one.type in _ROOTS for one in _near(factors, 1)):
            return True
    return False


def _keeps_moments(writes: Iterable[Op]) -> bool:
    return any(_MOMENTS.fullmatch(op.type) for op in _near(writes, _NEAR))


def _near(ops: Iterable[Op], steps: int) -> set[Op]:
    """`ops`, and what feeds them within some steps."""
    found = level = set(ops)
    for _ in range(steps):
        level = {one for op in level for one in flow.producers(op)} - found
        found = found | level
    return found
