"""The object graph of a TensorFlow 2 SavedModel, in which objects are numbers."""

from __future__ import annotations

import re
from typing import AbstractSet, Iterable, Iterator

from visualizable._base.walks import grouped, reach
from visualizable._tensorflow.protos import nodes, restores, tensor_names
from visualizable._tensorflow.protos.graph_variables import StatedVariables
from visualizable._tensorflow.protos.restores import StoredAt
from visualizable._tensorflow.protos.tensor_shapes import Sizes, sizes
from visualizable._tensorflow.types import GraphDef, MetaGraphDef

_KEEPER_KINDS = ("optimizer", "tf_deprecated_optimizer", "_tf_keras_metric")
_ESCAPES = {"..": ".", ".S": "/"}


def stated_variables(meta_graph: MetaGraphDef) -> StatedVariables:
    """Tell which variables are trainable, which an optimizer or metric keeps, and which repeat."""
    saved = _SavedObjects(meta_graph)
    kept, frozen, repeats = saved.kept(), saved.frozen(), saved.repeats()
    trainable = {number for number in saved.ops if saved.objects[number].variable.trainable}
    return StatedVariables(
        trainable=saved.ops_of(trainable - frozen - kept),
        of_optimizer=saved.ops_of(kept),
        repeated=saved.ops_of(repeats) | {*saved.copies, *saved.spare},
    )


def functions(meta_graph: MetaGraphDef) -> Iterator[tuple[str, str, list[str]]]:
    """Yield each function of the saved object: its attribute, its name, and the ops it captures."""
    saved = _SavedObjects(meta_graph)
    traces = meta_graph.object_graph_def.concrete_functions
    for attribute, number in saved.children(0).items():
        thing = saved.objects[number]
        bare = thing.bare_concrete_function.concrete_function_name
        name = next(iter(thing.function.concrete_functions), bare)
        if name in traces:
            captured = [saved.op_of(bound) for bound in traces[name].bound_inputs]
            if all(captured):
                yield attribute, name, captured


def checkpoint_entries(graph_def: GraphDef) -> dict[str, StoredAt]:
    """Return where each variable of a SavedModel is stored, by the op that the model reads.

    Keras 3 gives each variable a copy, and it is the copy that the saver restores.
    """
    stored, copies = restores.stored_variables(graph_def), restores.copied_variables(graph_def)
    return {**{copies[name]: stored[name] for name in copies.keys() & stored.keys()}, **stored}


class _SavedObjects:
    """The saved objects, and the op that stands for each variable among them."""

    def __init__(self, meta_graph: MetaGraphDef) -> None:
        graph_def, object_graph = meta_graph.graph_def, meta_graph.object_graph_def
        self.objects = object_graph.nodes
        self.copies = restores.copied_variables(graph_def)
        self._traces = object_graph.concrete_functions
        self._handles = {node.name: node for node in graph_def.node if node.op == "VarHandleOp"}
        self._variables = {
            number for number, thing in enumerate(self.objects) if thing.HasField("variable")
        }
        entries = checkpoint_entries(graph_def)
        found = [*self._by_key(entries), *self._by_capture(graph_def)]
        self.ops = {number: op for number, op in found if number in self._variables}
        self._match_the_rest_by_name()
        # Keras 3.12 exports a further op for each copied weight, which nothing saves or stands for.
        used = {*self.ops.values(), *entries}
        self.spare = self._handles.keys() - used if self.copies else set()

    def children(self, number: int) -> dict[str, int]:
        """Return the objects that an object holds, by attribute."""
        held = self.objects[number].children if 0 <= number < len(self.objects) else ()
        count = len(self.objects)
        return {child.local_name: child.node_id for child in held if 0 <= child.node_id < count}

    def op_of(self, number: int) -> str:
        """Return the op of a variable or constant, or "" for any other object."""
        is_known = 0 <= number < len(self.objects)
        return self.ops.get(number) or (self.objects[number].constant.operation if is_known else "")

    def ops_of(self, numbers: Iterable[int]) -> frozenset[str]:
        """Return the ops of those objects that are variables."""
        return frozenset(self.ops[number] for number in numbers if number in self.ops)

    def _by_key(self, entries: dict[str, StoredAt]) -> Iterator[tuple[int, str]]:
        """Pair objects with ops by their checkpoint keys, each of which is a path of attributes."""
        for op, stored in entries.items():
            path, _, slot = stored.key.partition("/.ATTRIBUTES/")[0].partition("/.OPTIMIZER_SLOT/")
            number = self._at(path)
            if slot:
                optimizer, _, name = slot.rpartition("/")
                owner = self._at(optimizer)
                slots = self.objects[owner].slot_variables if owner >= 0 else ()
                ids = {(ref.original_variable_node_id, ref.slot_name): ref for ref in slots}
                found = ids.get((number, name))
                number = found.slot_variable_node_id if found else -1
            if op not in self.copies:
                yield number, op

    def _at(self, path: str) -> int:
        """Return the object that a path of attributes leads to, or -1."""
        number = 0
        for part in filter(None, path.split("/")):
            name = re.sub(r"\.[.S]", lambda escape: _ESCAPES[escape.group()], part)
            number = self.children(number).get(name, -1)
        return number if self.objects else -1

    def _by_capture(self, graph_def: GraphDef) -> Iterator[tuple[int, str]]:
        """Pair objects with ops by the signatures' calls, whose last inputs are what they bind."""
        for node in graph_def.node:
            if "f" in node.attr and node.attr["f"].func.name in self._traces:
                bound = self._traces[node.attr["f"].func.name].bound_inputs
                given = [tensor_names.op_of(name) for name in nodes.data_inputs(node)]
                pairs = zip(reversed(bound), reversed(given))
                yield from ((number, op) for number, op in pairs if op in self._handles)

    def _match_the_rest_by_name(self) -> None:
        """Pair what is left, such as the shards of a variable. The graph numbers equal names."""
        rest = sorted(self._variables - self.ops.keys())
        waiting = grouped((self._description(number)[:2], number) for number in rest)
        taken = {*self.ops.values(), *self.copies}
        for op in (op for op in reversed(list(self._handles)) if op not in taken):
            attributes = self._handles[op].attr
            if "shared_name" in attributes and "shape" in attributes:
                name, shape = attributes["shared_name"].s.decode(), sizes(attributes["shape"].shape)
                plain = re.sub(r"_\d+$", "", name)
                alike = waiting.get((name, shape)) or waiting.get((plain, shape))
                if alike:
                    self.ops[alike.pop(0)] = op

    def _description(self, number: int) -> tuple[str, Sizes, int]:
        variable = self.objects[number].variable
        return variable.name, sizes(variable.shape), variable.dtype

    def _reach(self, start: Iterable[int], without: AbstractSet[int] = frozenset()) -> set[int]:
        """Return some objects and all that they hold, never passing through `without`."""
        return reach(start, lambda number: set(self.children(number).values()) - without)

    def kept(self) -> set[int]:
        """Return the variables that only optimizers and metrics hold, slots included."""
        keepers = {number for number in range(1, len(self.objects)) if self._is_keeper(number)}
        slots = {ref.slot_variable_node_id for one in self.objects for ref in one.slot_variables}
        # An optimizer may also list the weights that it trains.
        own = self._reach(keepers) - self._reach([0], keepers)
        return slots | {number for number in own if not self.objects[number].variable.trainable}

    def _is_keeper(self, number: int) -> bool:
        """Say whether an object is an optimizer or a metric. Newer optimizers state no kind."""
        thing = self.objects[number]
        attributes = {child.local_name.lstrip("_") for child in thing.children}
        return bool(
            thing.slot_variables
            or thing.user_object.identifier in _KEEPER_KINDS
            or {"iterations", "variables"} <= attributes
        )

    def frozen(self) -> set[int]:
        """Return the variables that a Keras model lists, but not among its trainable ones."""
        listed: set[int] = set()
        trained: set[int] = set()
        for number in range(len(self.objects)):  # The outermost models come first.
            held = self.children(number)
            if "variables" in held and "trainable_variables" in held:
                new = set(self.children(held["variables"]).values()) - listed
                trained |= new & set(self.children(held["trainable_variables"]).values())
                listed |= new
        # A Keras 3 model that was saved as it is has no such lists, but its optimizer has one.
        optimizer = self.children(self.children(0).get("optimizer", -1))
        optimized = set(self.children(optimizer.get("_trainable_variables", -1)).values())
        if optimized and not listed and "_inbound_nodes" in self.children(0):
            return self._variables - optimized
        return listed - trained

    def repeats(self) -> set[int]:
        """Return one of each pair of objects that are a Keras 3 weight and the variable inside it.

        The weight is the one that has a copy. Of the two, the one that a function uses is kept.
        """
        bound = {number for trace in self._traces.values() for number in trace.bound_inputs}
        copied, repeated = set(self.copies.values()), set()
        with_copy = sorted(number for number, op in self.ops.items() if op in copied)
        weights = grouped((self._description(number), number) for number in with_copy)
        for number in sorted(number for number, op in self.ops.items() if op not in copied):
            alike = weights.get(self._description(number))
            if alike and not {number, alike[0]} <= bound:
                weight = alike.pop(0)
                repeated.add(weight if number in bound else number)
        return repeated
