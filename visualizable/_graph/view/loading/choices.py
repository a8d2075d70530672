"""The `tags`, `signature` and `inputs` that a user may choose for a saved graph."""

from __future__ import annotations

import numbers
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Iterable, Mapping

from visualizable._base.errors import ArgumentError
from visualizable._base.text import first_few
from visualizable._graph.view.contents import Contents
from visualizable._graph.view.facts import Output, Shape
from visualizable._graph.view.op_index import KINDS
from visualizable._tensorflow.installation import require_supported
from visualizable._tensorflow.protos import (
    nodes,
    op_kinds,
    proto_classes,
    tensor_names,
    tensor_shapes,
)
from visualizable._tensorflow.protos.structures import spell

if TYPE_CHECKING:
    from numpy.typing import NDArray

OPTIONS = ("inputs", "signature", "tags")
_MOST_LISTED = 12


def choose(
    contents: Contents,
    inputs: Mapping[str, object] | None = None,
    signature: str | None = None,
    tags: str | Iterable[str] | None = None,
) -> Contents:
    """Return a view's contents with these choices made. `contents` stays as it is."""
    if tags is not None:
        if not isinstance(tags, Iterable):
            raise ArgumentError(f"tags must be a string or a list of strings, not {tags!r:.60}.")
        contents = _with_tags(contents, tags.split(",") if isinstance(tags, str) else tags)
    if signature is not None:
        contents = _with_signature(contents, signature)
    return contents if inputs is None else _with_inputs(contents, inputs)


def given_inputs(path: str, inputs: Mapping[str, object]) -> dict[str, Output]:
    """Return the dtype and shape of each input that the user gave for a file that states none."""
    given = {}
    for key, value in _checked(inputs).items():
        if _is_shape(value):
            given[key] = Output("?", _as_shape(path, key, value))
        else:
            array = _as_array(path, key, value, "?")
            dtype = array.dtype.name if array.dtype.kind in "biu" else "?"
            given[key] = Output("string" if array.dtype.kind in "OSU" else dtype, array.shape)
    return given


def _checked(inputs: Mapping[str, object]) -> Mapping[str, object]:
    if not isinstance(inputs, Mapping):
        raise ArgumentError(
            f"inputs must map names to shapes or arrays, and not be {inputs!r:.60}."
        )
    return inputs


def _is_shape(value: object) -> bool:
    return isinstance(value, (list, tuple)) or hasattr(value, "as_list")


def _refusal(path: str | None, text: str) -> ArgumentError:
    return ArgumentError(f"{path or 'the graph'}: {text}")


def _listed(what: str, names: Iterable[str]) -> str:
    """Return the end of an error message, which lists the right choices."""
    known = list(names)
    return f"its {what} are {first_few(known, _MOST_LISTED)}" if known else f"it has no {what}"


def _with_tags(contents: Contents, tags: Iterable[str]) -> Contents:
    wanted = sorted(set(tags))
    known = [sorted(meta.meta_info_def.tags) for meta in contents.meta_graphs]
    if wanted not in known:
        right = _listed("tags", map(str, filter(None, known)))
        raise _refusal(contents.path, f"has no graph with the tags {wanted}; {right}")
    if wanted == known[0]:
        return contents
    from .mending import view_of_message

    copy = proto_classes.copied(
        contents.meta_graphs[known.index(wanted)]
    )  # A view renames it in place.
    return view_of_message(copy, contents.path or "", contents.weights)


def _with_signature(contents: Contents, key: str) -> Contents:
    facts = contents.facts
    if key not in facts.signatures:
        right = _listed("signatures", facts.signatures)
        raise _refusal(contents.path, f"has no signature {key!r}; {right}")
    outputs, inputs = facts.signatures[key], facts.signature_inputs.get(key, {})
    only = replace(facts, signatures={key: outputs}, signature_inputs={key: inputs})
    return replace(contents, facts=replace(only, results=outputs, inputs=inputs))


def _with_inputs(contents: Contents, inputs: Mapping[str, object]) -> Contents:
    shapes, arrays = dict(contents.facts.input_shapes), dict(contents.arrays)
    for key, value in _checked(inputs).items():
        tensor = _find_input(contents, key)
        dtype, stated = _stated(contents, tensor)
        arrays.pop(tensor, None)
        if _is_shape(value):
            shape = _as_shape(contents.path, key, value)
        else:
            array = arrays[tensor] = _as_array(contents.path, key, value, dtype)
            shape = array.shape
        if not tensor_shapes.are_compatible(stated, shape):
            takes, given = spell(dtype, stated), spell("", shape)
            raise _refusal(contents.path, f"the input {key!r} is {takes}, and cannot be {given}")
        shapes[tensor] = tensor_shapes.merged(stated, shape)
    return replace(contents, facts=replace(contents.facts, input_shapes=shapes), arrays=arrays)


def _as_shape(path: str | None, key: str, value: Any) -> Shape:
    """Check a list of sizes, in which None and -1 are unknown."""
    sizes = value.as_list() if hasattr(value, "as_list") else value
    if not all(
        size is None or isinstance(size, numbers.Integral) and int(size) >= -1 for size in sizes
    ):
        advice = "a shape lists whole numbers, and values go in a NumPy array"
        raise _refusal(path, f"the input {key!r} cannot be {value!r:.60}: {advice}")
    return tuple(None if size in (None, -1) else int(size) for size in sizes)


def _as_array(path: str | None, key: str, value: object, dtype: str) -> NDArray[Any]:
    """Convert a value to an input's dtype, unless that would change what it says."""
    require_supported("values")
    import numpy as np

    from visualizable._tensorflow.live import copies

    try:
        given = np.asarray(value)
        array: NDArray[Any] = given if dtype == "?" else copies.as_array(given, dtype)
        is_text = given.dtype.kind in "OSU"
        is_same = array.dtype.kind not in "biu" or np.array_equal(array, given)
        if dtype == "?" or (is_same and is_text == (dtype == "string")):
            return array
    except (TypeError, ValueError):
        pass
    raise _refusal(path, f"the input {key!r} takes {dtype} values, and not {value!r:.60}")


def _find_input(contents: Contents, key: str) -> str:
    """Return the view's name of the tensor that a signature's key or a name stands for."""
    facts = contents.facts
    op, port, output, is_control = tensor_names.parse(str(facts.inputs.get(key, key)))
    for kind in ("name",) if key in facts.inputs else KINDS:
        found = None if output or is_control else contents.index.own(op, kind)
        if found is not None and (not port or port < len(_outputs(contents, found.name))):
            return f"{found.name}:{port or 0}"
    fed = (node.name for node in contents.graph_def.node if node.op in op_kinds.INPUTS)
    known = facts.inputs or {name: f"{name}:0" for name in fed}
    described = (
        f"{label} ({spell(*_stated(contents, name))})" for label, name in list(known.items())[:100]
    )
    raise _refusal(contents.path, f"has no input {key!r}; {_listed('inputs', described)}")


def _outputs(contents: Contents, op: str) -> list[Output]:
    """Return what the graph says of an op's outputs."""
    for proto, node in zip(contents.graph_def.node, contents.facts.nodes):
        if proto.name == op:
            stated = [Output(*output) for output in node.outputs or nodes.stated_outputs(proto)]
            if proto.op in op_kinds.PLACEHOLDERS and stated:
                return [stated[0]._replace(shape=nodes.fed_shape(proto, contents.graph_def))]
            return stated
    return []


def _stated(contents: Contents, tensor: str) -> Output:
    op, port, _, _ = tensor_names.parse(tensor)
    return [*_outputs(contents, op)[port or 0 :], Output("?", None)][0]
