"""The variables of one live graph: their keys, and the origins of those from `tf.Variable(...)`."""

from __future__ import annotations

from types import FrameType

from visualizable._naming.core.slots import primary_of, with_primary
from visualizable._tensorflow.live import frames, graph_names, graph_state, variable_objects
from visualizable._tensorflow.protos import graph_variables, op_kinds
from visualizable._tensorflow.types import Graph

from .key_spellings import Spellings, plain_spelling
from .origins import TrailSteps, VariableOrigin


class LiveVariables:
    """Notes each variable as it is made, and spells its key as other programs have it."""

    def __init__(self, graph: Graph) -> None:
        self._graph, self._names, self._steps = graph, graph_names.of_graph(graph), TrailSteps()
        ops = (op for op in graph.get_operations() if op.type in op_kinds.VARIABLES)
        self.keys = {op.name: False for op in ops}  # True for those known to be trainable
        self.origins: dict[str, VariableOrigin] = {}

    def note(self, builder: FrameType) -> None:
        """Add the variable that this frame of TensorFlow's has just built."""
        key, shape, is_trainable = variable_objects.being_built(builder.f_locals)
        if graph_variables.is_replica(key):
            return
        self.keys[key], maker = is_trainable, frames.variable_maker(builder)
        step = self._steps.running(maker) if maker else None
        if step is not None:
            plain, sizes = self.original(key), variable_objects.known_sizes(shape)
            stem = graph_state.without_numbers(self._graph, plain)
            self.origins[key] = VariableOrigin(step, key, plain, stem, sizes)

    def original(self, name: str) -> str:
        """Return the name that an op or a tensor has without the decorators."""
        return self._names.original(name) if self._names else name

    def is_direct(self, key: str) -> bool:
        """Say whether a key belongs to a `tf.Variable(...)` that decorated code called itself."""
        return self._names is not None and self._owner(key) in self._names.former

    def origin_of(self, key: str) -> VariableOrigin | None:
        """Return the origin of a variable, or of the one whose slot it is."""
        return self.origins.get(self._owner(key))

    def is_own(self, key: str, holder: str) -> bool:
        """Say whether a key is its variable's name, old or new, perhaps with more after it."""
        starts = (f"{name}{mark}" for name in (holder, self.original(holder)) for mark in "/:")
        return f"{key}/".startswith(tuple(starts))

    def spellings(self, key: str, holder: str) -> Spellings:
        """Spell a key whose value the variable named `holder` receives."""
        plain, owner = plain_spelling(key, holder, self.original), self._owner(holder)
        former = self._names.former.get(owner, owner) if self._names else owner
        is_own = self.is_own(key, holder)
        return Spellings(plain, key, with_primary(key, owner, former) if is_own else key)

    def _owner(self, key: str) -> str:
        """Return the variable whose slot or moving average this is, or else the key itself."""
        primary = primary_of(key, self.keys)
        if primary and (key.startswith(primary + "/") or not self.keys.get(key, True)):
            return self._owner(primary)
        return key
