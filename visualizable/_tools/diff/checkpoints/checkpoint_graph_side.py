"""The keys that a graph would ask a checkpoint for, and those that it would find."""

from __future__ import annotations

from typing import Iterable, Mapping, NamedTuple, Sequence

from tensorflow.core.framework.variable_pb2 import VariableDef

from visualizable._base.errors import VisualizableError
from visualizable._base.text import cite
from visualizable._base.walks import grouped
from visualizable._graph.analysis.analysis import Analysis
from visualizable._graph.analysis.dataflow.program import Op
from visualizable._graph.analysis.structure.placement import PlacedVariable
from visualizable._graph.analysis.variable_kinds import BATCH_STAT, OPTIMIZER, PARAM
from visualizable._graph.view.facts import Origin, origin_at
from visualizable._naming.checkpoints import side_file
from visualizable._naming.checkpoints.keeper import keeper_of
from visualizable._tensorflow.formats import checkpoint_files, object_graphs
from visualizable._tensorflow.formats.checkpoint_index import Index, TensorType
from visualizable._tensorflow.protos.op_kinds import VARIABLES
from visualizable._tensorflow.protos.restores import RestoreOp, restore_ops
from visualizable._tensorflow.protos.tensor_names import is_control, op_of
from visualizable._tensorflow.types import Graph, GraphDef, Variable

from .checkpoint_entries import KeyEntry, Keys, Matched, with_object_slot, with_slots
from .checkpoint_object_side import shared_names

_REKEY = (
    "Decorated code wrote the checkpoint, and this graph is not decorated. "
    "`visualizable rekey` makes a copy under the plain keys."
)
_SAVED = "variables"  # A `Saver()` saves this collection, which is `GraphKeys.GLOBAL_VARIABLES`.


class Asked(NamedTuple):
    """One key that a restore reads."""

    key: str
    op: str | None  # This names the op of its variable. A table or an iterator has none.
    type: TensorType = TensorType("", None)  # What this leaves open is as the variable has it.


def keys_of_ops(restores: Iterable[RestoreOp]) -> list[Asked]:
    """List the keys that some restore ops read."""
    return [
        Asked(place.key, variables[-1] if variables else None, TensorType(dtype, place.whole_shape))
        for restore in restores
        for place, dtype, variables in restore.tensors
        if place.key
    ]


def keys_of_variables(variables: Iterable[Variable], graph: Graph) -> list[Asked]:
    """List the keys that a `Saver` gives to some variables of a live graph."""
    with graph.as_default():
        return [_asked_for(variable.to_proto()) for variable in variables]


def _asked_for(variable: VariableDef) -> Asked:
    op, part = op_of(variable.variable_name), variable.save_slice_info_def
    if part.full_name:
        return Asked(part.full_name, op, TensorType("", tuple(part.full_shape)))
    return Asked(op, op)


def _keys_by_path(graph_def: GraphDef) -> dict[str, list[Asked]]:
    """List the keys of all restore ops, under the name of the op that gives them their path."""
    by_path = grouped((restore.path_op, restore) for restore in restore_ops(graph_def.node))
    return {path: keys_of_ops(restores) for path, restores in by_path.items()}


def _keys_of_savers(graph_def: GraphDef) -> dict[str, list[Asked]]:
    # A saver also writes to its path, which tells it from the initializer of a warm start.
    firsts = (name for node in graph_def.node if node.op != "RestoreV2" for name in node.input[:1])
    paths = {op_of(name) for name in firsts if not is_control(name)}
    return {path: asked for path, asked in _keys_by_path(graph_def).items() if path in paths}


class GraphSide:
    """Matches the variables of one graph with the keys of one checkpoint, as a restore would."""

    def __init__(self, analysis: Analysis, index: Index) -> None:
        self._analysis, self._contents, self._index = analysis, analysis.contents, index
        self._stored = checkpoint_files.stored_names(index.prefix) or {}
        self._view_names = {node.live: node.name for node in analysis.facts.nodes}
        self._variables = {placed.variable.name: placed for placed in analysis.variables}

    def nearest(self) -> Matched:
        """Match the keys of the `Saver` that fits best, or else those that a new one would have."""
        graph_def, graph = self._contents.graph_def, self._contents.live_graph
        savers = _keys_of_savers(graph_def)
        if savers:
            return self._nearest_saver(savers)
        if any(meta_graph.object_graph_def.nodes for meta_graph in self._contents.meta_graphs):
            stored = object_graphs.checkpoint_entries(graph_def)
            known = (op for op in stored if op in self._variables)
            return self._match([Asked(stored[op].key, op) for op in known])
        if graph is not None and not graph.building_function:
            return self.match_live(keys_of_variables(graph.get_collection(_SAVED), graph))
        for meta_graph in self._contents.meta_graphs[:1]:
            if _SAVED in meta_graph.collection_def:
                listed = meta_graph.collection_def[_SAVED].bytes_list.value
                return self.match_live([_asked_for(VariableDef.FromString(one)) for one in listed])
        return self._by_name()

    def of_saver(self, path_op: str) -> Matched:
        """Match the keys of the `Saver` that takes its path through the op with this live name."""
        by_path = _keys_by_path(self._contents.graph_def)
        return self._match(by_path.get(self._view_names[path_op], ()))

    def match_live(self, asked: Sequence[Asked]) -> Matched:
        """Match keys whose variables are given by their live names."""
        return self._match([key._replace(op=self._view_names.get(key.op or "")) for key in asked])

    def _match(self, asked: Sequence[Asked]) -> Matched:
        """Match keys whose variables are given by their names in the view."""
        placed = {key.key: self._variables[key.op] for key in asked if key.op in self._variables}
        entries = (with_object_slot(self._entry(key, placed.get(key.key))) for key in asked)
        kept = (key for key in placed if placed[key].kind == OPTIMIZER and "/." not in key)
        keys = Keys(with_slots(entries, kept), "the graph")
        found, notes = self._found(list(keys.entries), placed)
        stored_as = {key: self._stored[name] for key, name in found.items() if name in self._stored}
        return Matched(keys, stored_as, notes)

    def _entry(self, asked: Asked, placed: PlacedVariable | None) -> KeyEntry:
        if placed is None:
            return KeyEntry(asked.key, asked.type)
        (dtype, shape), variable = asked.type, placed.variable
        stated = TensorType(dtype or variable.dtype, variable.shape if shape is None else shape)
        # A variable that a function captures is cited by the first statement that uses it.
        is_made_here = placed.op is not None and placed.op.type in VARIABLES
        origin = self._origin(placed.op if is_made_here else placed.first_user)
        return KeyEntry(asked.key, stated, origin)

    def _origin(self, op: Op | None) -> Origin | None:
        return origin_at(self._analysis.stack_of(op), op.node.variable) if op else None

    def _found(
        self, keys: list[str], placed: Mapping[str, PlacedVariable]
    ) -> tuple[Mapping[str, str | None], tuple[str, ...]]:
        """Return the name under which each key is looked for, and any notes on that."""
        prefix = self._index.prefix
        nodes = {key: variable.op.node for key, variable in placed.items() if variable.op}
        keeper = keeper_of(self._contents.live_graph)
        if keeper is not None:
            holders = {key: nodes[key].live if key in nodes else key for key in keys}
            return keeper.found_keys(prefix, holders), ()
        as_asked, side = {key: key for key in keys}, side_file.read(prefix)
        is_decorated = any(node.live != node.original for node in self._analysis.facts.nodes)
        if not is_decorated or self._contents.is_function:
            plain_keys = side.plain_keys.values() if side else ()
            would_help = any(key in as_asked and key not in self._stored for key in plain_keys)
            return as_asked, (_REKEY,) if would_help else ()
        # A stored view of decorated code has both kinds of key, but not the variables' origins.
        renamed = {node.live: node.original for node in nodes.values()}
        stored_as = {plain: key for key, plain in side.plain_keys.items()} if side else {}
        plain = {key: renamed.get(key, key) for key in keys}
        tries = [as_asked, {key: stored_as.get(name, name) for key, name in plain.items()}]
        nearest = max(tries, key=lambda names: len(self._stored.keys() & names.values()))
        note = (
            "A stored graph is matched by its keys. A live restore also goes by where each "
            "variable was made, and so may find more."
        )
        is_whole = self._stored.keys() >= set(nearest.values())
        return nearest, (note,) if side is not None and not is_whole else ()

    def _nearest_saver(self, savers: Mapping[str, Sequence[Asked]]) -> Matched:
        # A saver that is made twice, as a monitored session may do, counts once.
        distinct = {frozenset(asked): name for name, asked in reversed(list(savers.items()))}
        matches = {name: self._match(savers[name]) for name in reversed(list(distinct.values()))}

        def misfit(name: str) -> int:
            keys, stored_as, _ = matches[name]
            unused = self._index.types.keys() - stored_as.values()
            return len(keys.entries) - len(stored_as) + len(unused)

        name = min(matches, key=misfit)
        if len(matches) == 1:
            return matches[name]
        origin = self._origin(self._analysis.program.by_name.get(name))
        scope = name.rpartition("/")[0]
        which = f"the one at {cite(origin.file, origin.line, '')}" if origin else scope
        note = f"The graph has {len(matches)} different Savers. The nearest was compared: {which}."
        return matches[name]._replace(notes=(*matches[name].notes, note))

    def _by_name(self) -> Matched:
        """Match a graph that does not say what would be saved, by its variables' names."""
        variables = self._variables
        ops = {name: placed.op for name, placed in variables.items()}
        live = {name: op.node.live for name, op in ops.items() if op and op.type in VARIABLES}
        names = [(live.get(name, placed.variable.key), name) for name, placed in variables.items()]
        if self._index.objects is not None and len(live) < len(variables):
            raise VisualizableError(
                f"{self._index.prefix}: is keyed by the attributes that lead to each variable, "
                "which a graph does not know; pass the module, model or tf.train.Checkpoint itself"
            )
        if len(dict(names)) < len(names):
            raise shared_names(self._index)
        keys, stored_as, notes = self._match([Asked(key, name) for key, name in names])
        # Weights and their slots are saved. Anything else may be a local variable.
        others = (key for key, name in names if variables[name].kind not in (PARAM, BATCH_STAT))
        unsure = [key for key in others if key not in stored_as and not keys.entries[key].slot_of]
        note = (
            f"The graph has no Saver, so it is not known whether {len(unsure):,} other "
            f"variable(s) that the checkpoint lacks would be restored: {', '.join(unsure[:4])}"
            + (", ..." if len(unsure) > 4 else ".")
        )
        left_out = set(unsure)
        sure = {key: entry for key, entry in keys.entries.items() if key not in left_out}
        return Matched(keys._replace(entries=sure), stored_as, (*notes, note) if unsure else notes)
