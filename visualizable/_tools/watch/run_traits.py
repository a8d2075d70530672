"""What a run's label holds to tell it from the other graphs that the same line made."""

from __future__ import annotations

import re
from typing import Iterator, Sequence

from visualizable._base.text import shortened
from visualizable._graph.view.contents import Contents
from visualizable._graph.view.facts import Facts
from visualizable._graph.view.sharing.sharing import Shared, Source
from visualizable._tensorflow.protos import dtypes, op_kinds, structures, tensor_shapes

# A label has to fit in the start of its file, also if each letter is stored as an escape.
_MOST_OF_A_KIND = 8
_LONGEST = 32
_SWITCH = re.compile(r"True|False|None")


def weights(facts: Facts) -> int:
    """Count the numbers in the trainable variables."""
    # Keras 2 counts its steps in an integer that is marked as trainable.
    floats = (held for held in facts.variables if "int" not in held.dtype)
    trained = (held for held in floats if held.trainable and not held.of_optimizer)
    return sum(tensor_shapes.element_count(held.shape or ()) for held in trained)


def arguments(
    view: Contents, values: Sequence[tuple[str, str]], source: Source
) -> tuple[tuple[str, str], ...]:
    """List the shapes of a graph's inputs, and then the Python `values` that it was traced for.

    A value and its path are stored as code is. Without source, only a truth value is.
    """
    shared = Shared(view.graph_def, view.facts, source)
    found = [*_inputs(view, shared)][:_MOST_OF_A_KIND]
    for path, value in values[:_MOST_OF_A_KIND]:
        if path.isidentifier() and _SWITCH.fullmatch(value):
            found.append((path, value))
        elif (shared.code(path), shared.code(value)) == (path, value):
            found.append((path, value))
    return tuple((shortened(name, _LONGEST), shortened(text, _LONGEST)) for name, text in found)


def _inputs(view: Contents, shared: Shared) -> Iterator[tuple[str, str]]:
    """Yield the name and the shape of each tensor that is fed, or taken from an iterator."""
    for proto, node in zip(view.graph_def.node, view.facts.nodes):
        for port, output in enumerate(node.outputs or () if proto.op in op_kinds.INPUTS else ()):
            if output.dtype not in dtypes.HANDLES:
                name = shared.names.name(node.name).rpartition("/")[2]
                yield f"{name}:{port}" if port else name, structures.spell(*output)
