"""This module tells which kind of state each variable is, from its use and its name."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Iterable

from .._naming.scopes import last_part
from .._view.facts import Variable
from . import flow
from .program import Op

if TYPE_CHECKING:
    from .roles import Roles

KINDS = ("Param", "BatchStat", "OptState", "RngState", "Other")
PARAM, BATCH_STAT, OPTIMIZER, RNG, OTHER = KINDS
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


def kind_of(variable: Variable, op: Op | None, roles: Roles, params: set[str]) -> str:
    """Return one of `KINDS`. `params` holds the keys of the variables that may be trainable."""
    if variable.trainable and not variable.of_optimizer:
        return PARAM
    labels = {last_part(variable.key).lower(), last_part(variable.name).lower()}
    users = flow.readers(op) if op else []
    if variable.of_optimizer or _is_slot(variable.key, params):
        return OPTIMIZER
    if any(user.type.startswith(("Rng", "Stateful")) and not user.returns for user in users):
        return RNG
    for kind, pattern in _NAMES.items():
        if any(map(pattern.match if kind == OPTIMIZER else pattern.search, labels)):
            return kind
    if op is None and labels & {"mean", "var", "variance"}:
        return BATCH_STAT
    if not flow.is_float(variable.dtype):
        return OTHER
    writes = [user for user in users if flow.WRITES.fullmatch(user.type)]
    if variable.trainable is None:  # A saved graph may not say what is trainable.
        return BATCH_STAT if op and _normalises(op, users) else PARAM
    if any(write in roles.updates for write in writes):
        return OPTIMIZER
    if variable.shape != () and op and (_normalises(op, users) or _keeps_moments(writes)):
        return BATCH_STAT
    return OTHER


def _is_slot(key: str, params: set[str]) -> bool:
    """Say whether a key is that of an optimizer's slot: a parameter's key with one more part."""
    return key.rpartition("/")[0] in params


def _normalises(variable: Op, users: Iterable[Op]) -> bool:
    """Say whether a variable is used as a variance under a root, or as a mean that meets one."""
    for user in users:
        if user.type.startswith("FusedBatchNorm"):
            statistics = (source for source, _ in user.inputs[3:5])
            return variable in _near(statistics, 3)
        if any(op.type in _ROOTS for op in (user, *user.consumers)):
            return True
        # A mean appears as `(x - mean) / root`, or in tf.nn.batch_normalization as
        # `offset - mean * (scale / root)`.
        if user.type == "Sub":
            scaling = [op for op in user.consumers if op.type in ("Mul", "RealDiv")]
        else:
            scaling = [user] if any(op.type == "Sub" for op in user.consumers) else []
        factors = (factor for op in scaling for factor in flow.producers(op) if factor is not user)
        if any(op.type in _ROOTS for op in _near(factors, 1)):
            return True
    return False


def _keeps_moments(writes: Iterable[Op]) -> bool:
    """Say whether any of these assignments stores something computed from a batch's moments."""
    return any(_MOMENTS.fullmatch(op.type) for op in _near(writes, _NEAR))


def _near(ops: Iterable[Op], steps: int) -> set[Op]:
    """Return some ops, and all that feed them within a number of steps."""
    found = level = set(ops)
    for _ in range(steps):
        level = {source for op in level for source in flow.producers(op)} - found
        found = found | level
    return found
