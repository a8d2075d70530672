"""The layers that hold other layers and are still one step to a reader, such as an LSTM."""

from __future__ import annotations

import re
from typing import Iterator

from visualizable._graph.analysis.dataflow.program import Op
from visualizable._graph.analysis.roles import Roles
from visualizable._graph.view.facts import Facts
from visualizable._naming.core.scopes import last_part
from visualizable._naming.core.spelling import stem
from visualizable._tensorflow.protos.op_kinds import LOOPS

from .scope_tree import Part, ScopeTree

# These are the layers of Keras and TensorFlow that have sublayers. A log has only a class's name.
_LIBRARY_LAYERS = re.compile(
    r"(Simple|Conv)?RNN(\dD)?|GRU|(Conv)?LSTM(\dD)?|Bidirectional|TimeDistributed"
    r"|(MultiHead|Group(ed)?Query)Attention|SpectralNormalization|StackedRNNCells|MultiRNNCell"
    r"|Pipeline|RandAugment|AugMix|TextVectorization|DenseFeatures|Lambda"
)


def composite_layers(tree: ScopeTree, roles: Roles, facts: Facts, reads: set[Op]) -> Iterator[Part]:
    """Yield Keras's own layers, and each loop over a cell. `reads` are those of the weights."""
    users = {op for read in reads for op in read.consumers if op in roles.forward} - reads
    users = {op for op in users if op.returns is None}
    for part in tree.inside_out:
        if _is_library_layer(part, roles, facts):
            yield part
    loops = {_loop_of(op, part) for op, part in tree.homes.items() if op in roles.forward}
    recurrent = {loop for loop in loops if loop and _only_runs_cells(loop, users)}
    inner = {part.op for loop in recurrent for part in loop.walk()}
    for part in recurrent:
        yield part
        # `dynamic_rnn` has a scope around its loop, in which it transposes and stacks.
        while part.parent and _is_tensorflows(part.parent):
            part = part.parent
            if any(each.op in users and each.op not in inner for each in part.walk()):
                break
            yield part


def _is_library_layer(part: Part, roles: Roles, facts: Facts) -> bool:
    """A user's class of the same name has its own code on the stack of each of its ops."""
    if not (part.box and part.box.kind == "module" and _LIBRARY_LAYERS.fullmatch(part.box.type)):
        return False
    if part.box.type == "Lambda":  # It runs nothing but the user's code.
        return True
    depth = len(facts.stack(part.box.stack))
    ops = (each.op for each in part.walk() if each.op and each.op in roles.forward)
    stacks = (op.node.stack for op in ops if op.inputs)
    return any(len(facts.stack(stack)) <= depth for stack in stacks)


def _loop_of(op: Op, home: Part) -> Part | None:
    return home if op.type in LOOPS else home.parent if op.type == "LoopCond" else None


def _only_runs_cells(loop: Part, users: set[Op]) -> bool:
    """Say whether a loop applies weights, and all of them in recurrent cells."""
    applying = {part.op for part in loop.walk() if part.op in users}
    cells = (part for part in loop.walk() if part.members and _is_cell(part))
    return bool(applying) and applying <= {part.op for cell in cells for part in cell.walk()}


def _is_cell(part: Part) -> bool:
    names = (stem(last_part(part.path)), part.box.type if part.box else "")
    return any(name.lower().endswith(("cell", "cells")) for name in names)


def _is_tensorflows(part: Part) -> bool:
    """Say whether no function, module or `with` of the user's is known to have opened a scope."""
    return part.box is None or part.box.kind == "inferred"
