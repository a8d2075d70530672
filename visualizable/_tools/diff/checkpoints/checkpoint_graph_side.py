"""The keys that a graph would ask a checkpoint for, and those that it would find."""

from __future__ import annotations

from typing import Mapping, Sequence

from visualizable._base.errors import VisualizableError
from visualizable._base.text import cite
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

from . import saver_keys
from .checkpoint_entries import KeyEntry, Keys, Matched, with_object_slot, with_slots
from .checkpoint_object_side import shared_names
from .saver_keys import Asked

_REKEY = (
    "Decorated code wrote the checkpoint, and this graph is not decorated. "
    "`visualizable rekey` makes a copy under the plain keys."
)


def _origin_of(analysis: Analysis, placed: PlacedVariable) -> Origin | None:
    """Return the statement that made a variable, or for a captured one the first that uses it."""
    is_made_here = placed.op is not None and placed.op.type in VARIABLES
    return _origin_of_op(analysis, placed.op if is_made_here else placed.first_user)


def _origin_of_op(analysis: Analysis, op: Op | None) -> Origin | None:
    return origin_at(analysis.stack_of(op), op.node.variable) if op else None


class GraphSide:
    """Matches the variables of one graph with the keys of one checkpoint, as a restore would."""

    def __init__(self, analysis: Analysis, index: Index) -> None:
        self._analysis, self._contents, self._index = analysis, analysis.contents, index
        self._stored = checkpoint_files.stored_names(index.prefix) or {}
        self._view_names = {node.live: node.name for node in analysis.facts.nodes}
        self._variables = {placed.variable.name: placed for placed in analysis.variables}

    def nearest(self) -> Matched:
        """Match the keys of the `Saver` that fits best, or else those that a new one would have."""
        savers = saver_keys.keys_of_savers(self._contents.graph_def)
        if savers:
            return self._nearest_saver(savers)
        if any(meta_graph.object_graph_def.nodes for meta_graph in self._contents.meta_graphs):
            stored = object_graphs.checkpoint_entries(self._contents.graph_def)
            known = stored.keys() & self._variables.keys()
            return self.match([Asked(stored[op].key, op, None) for op in stored if op in known])
        default = saver_keys.default_keys(self._contents.live_graph, self._contents.meta_graphs[:1])
        return self._by_name() if default is None else self.match_live(default)

    def of_saver(self, path_op: str) -> Matched:
        """Match the keys of the `Saver` that takes its path through the op with this live name."""
        by_path = saver_keys.keys_by_path(self._contents.graph_def)
        return self.match(by_path.get(self._view_names[path_op], ()))

    def match_live(self, asked: Sequence[Asked]) -> Matched:
        """Match keys whose variables are given by their live names."""
        return self.match([key._replace(op=self._view_names.get(key.op or "")) for key in asked])

    def match(self, asked: Sequence[Asked]) -> Matched:
        """Match keys whose variables are given by their names in the view."""
        placed = {key.key: self._variables[key.op] for key in asked if key.op in self._variables}
        entries = (with_object_slot(self._entry(key, placed.get(key.key))) for key in asked)
        kept = (key for key in placed if placed[key].kind == OPTIMIZER and "/." not in key)
        keys = Keys(with_slots(entries, kept), "the graph")
        found, notes = self._found(list(keys.entries), placed)
        stored_as = {key: self._stored[name] for key, name in found.items() if name in self._stored}
        return Matched(keys, stored_as, notes)

    def _entry(self, asked: Asked, placed: PlacedVariable | None) -> KeyEntry:
        dtype, shape = asked.type or ("", None)
        if placed is None:
            return KeyEntry(asked.key, TensorType(dtype, shape))
        variable = placed.variable
        stated = TensorType(dtype or variable.dtype, variable.shape if shape is None else shape)
        return KeyEntry(asked.key, stated, _origin_of(self._analysis, placed))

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
        renamed = {
            node.live: node.original for node in nodes.values() if node.live != node.original
        }
        is_decorated = any(node.live != node.original for node in self._analysis.facts.nodes)
        if not is_decorated or self._contents.is_function:
            plain_keys = side.plain_keys.values() if side else ()
            would_help = any(key in as_asked and key not in self._stored for key in plain_keys)
            return as_asked, (_REKEY,) if would_help else ()
        # A stored view of decorated code has both kinds of key, but not the variables' origins.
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
        matches = {name: self.match(savers[name]) for name in reversed(list(distinct.values()))}

        def misfit(name: str) -> int:
            keys, stored_as, _ = matches[name]
            unused = self._index.types.keys() - stored_as.values()
            return len(keys.entries) - len(stored_as) + len(unused)

        name = min(matches, key=misfit)
        if len(matches) == 1:
            return matches[name]
        origin = _origin_of_op(self._analysis, self._analysis.program.by_name.get(name))
        which = (
            f"the one at {cite(origin.file, origin.line, '')}"
            if origin
            else name.rpartition("/")[0]
        )
        note = f"The graph has {len(matches)} different Savers. The nearest was compared: {which}."
        return matches[name]._replace(notes=(*matches[name].notes, note))

    def _by_name(self) -> Matched:
        """Match a graph that does not say what would be saved, by its variables' names."""
        variables = self._analysis.variables
        own = [placed for placed in variables if placed.op and placed.op.type in VARIABLES]
        live = {placed.variable.name: placed.op.node.live for placed in own if placed.op}
        names = [
            (live.get(name, self._variables[name].variable.key), name) for name in self._variables
        ]
        if self._index.objects is not None and len(own) < len(variables):
            raise VisualizableError(
                f"{self._index.prefix}: is keyed by the attributes that lead to each variable, "
                "which a graph does not know; pass the module, model or tf.train.Checkpoint itself"
            )
        if len(dict(names)) < len(names):
            raise shared_names(self._index)
        keys, stored_as, notes = self.match([Asked(key, name, None) for key, name in names])
        # Weights and their slots are saved. Anything else may be a local variable.
        unsure = [
            key
            for key, name in names
            if key not in stored_as
            and self._variables[name].kind not in (PARAM, BATCH_STAT)
            and keys.entries[key].slot_of is None
        ]
        note = (
            f"The graph has no Saver, so it is not known whether {len(unsure):,} other "
            f"variable(s) that the checkpoint lacks would be restored: {', '.join(unsure[:4])}"
            + (", ..." if len(unsure) > 4 else ".")
        )
        left_out = set(unsure)
        sure = {key: entry for key, entry in keys.entries.items() if key not in left_out}
        return Matched(keys._replace(entries=sure), stored_as, (*notes, note) if unsure else notes)
