"""Hooks that report each eager call of a traced function."""

from __future__ import annotations

import functools
import sys
import weakref
from itertools import islice, takewhile
from types import FrameType
from typing import Callable, Sequence

import tensorflow.compat.v1 as tf

from visualizable._base import patches
from visualizable._base.patches import Edits
from visualizable._source.compiled.frame_locals import read_locals, with_callers
from visualizable._tensorflow import private
from visualizable._tensorflow.live import effects, frames, variable_objects
from visualizable._tensorflow.protos.tensor_names import op_of
from visualizable._tensorflow.types import ConcreteFunction, Tensor, Variable

from . import call_parts, executions, function_copies
from .executions import Execution, Listener, Signature

_SEARCH = 12  # The concrete function is looked for in this many frames around its execution.
_INITIALISING = "initialize_variables"  # `tf.function` sets up new variables in this function.
_ARGUMENTS = ("args", "kwargs", "kwds")  # TensorFlow hands the arguments on under these names.
_signatures: dict[str, FunctionSignature | None] = {}


class FunctionSignature(Signature):
    """Stands for the calls of one concrete function.

    Attributes:
        copy: A copy of the function that also returns its random values and batches, once wanted.
    """

    def __init__(
        self,
        concrete: ConcreteFunction,
        name: str,
        inputs: Sequence[object],
        passed: Sequence[Variable],
    ) -> None:
        """Take the values of the first call's inputs, and the variables among its arguments."""
        graph, self._concrete = concrete.graph, weakref.ref(concrete)
        dtypes = {id(variable._handle): variable.dtype for variable in passed}
        self.passed = {at: dtypes[id(fed)] for at, fed in enumerate(inputs) if id(fed) in dtypes}
        # TensorFlow 1.15's function graphs have no `trainable_variables`.
        used = (*variable_objects.used_by(graph), *passed)
        variables = (variable_objects.plain(variable) for variable in used if variable.trainable)
        # Keras 2 counts its evaluation steps in an integer that is marked as trainable.
        weights = (variable for variable in variables if not variable.dtype.is_integer)
        handles = {id(getattr(variable, "_handle", None)) for variable in weights}
        trainable = {
            at: graph.inputs[at].op.name for at, value in enumerate(inputs) if id(value) in handles
        }
        function = function_copies.definition(name)
        found = effects.of_function(function, function_copies.definition, trainable)
        if found.unrepeatable and effects.is_compiled(function):
            found = _out_of_reach(found)
        if graph.name == _INITIALISING:
            found = found._replace(trained=(), updates=False)
        results = call_parts.own_results(graph)
        fetches = [thing.name for thing in (*results, *graph.control_outputs)]
        super().__init__(graph, fetches, [tensor.name for tensor in graph.inputs], found)
        self.name = name
        self.copy: function_copies.FunctionCopy | None = None

    def make_copy(self) -> None:
        """Make the copy. If a fault of ours prevents that, its values count as out of reach."""
        try:
            self.copy = function_copies.FunctionCopy(self.name, self.effects.unrepeatable)
        except Exception as error:
            self.effects = _out_of_reach(self.effects)
            executions.warn_unseen(error)

    def owner(self) -> object:
        """Return the concrete function and its variables, which the graph holds only weakly."""
        return self._concrete(), variable_objects.used_by(self.graph)


def _out_of_reach(found: effects.Effects) -> effects.Effects:
    return found._replace(unrepeatable=(), unfetchable=op_of(found.unrepeatable[0]))


@patches.declare(
    "The eager execution of functions",
    "It stays from the first watch or `run`, so that a function which has run as its copy keeps "
    "that copy's seeded random values.",
)
def FUNCTIONS(edits: Edits[Listener]) -> None:
    execute = private.execute
    is_direct = execute.execute is execute.quick_execute  # With op callbacks it is a wrapper.
    edits.wrap(execute, "quick_execute", functools.partial(_hook, edits))
    if is_direct:
        edits.set(execute, "execute", execute.quick_execute)
    FUNCTIONS.stays = True


def _hook(edits: Edits[Listener], real: Callable[..., Sequence[Tensor]]) -> object:
    @functools.wraps(real)
    def quick_execute(
        op_name: str | bytes,
        num_outputs: int,
        inputs: Sequence[object],
        attrs: object,
        ctx: object,
        name: str | None = None,
    ) -> Sequence[object]:
        if type(op_name) is not str:  # The name of an op is bytes.
            return real(op_name, num_outputs, inputs, attrs, ctx, name)
        listeners = edits.users
        is_heard = bool(listeners) and not executions.THREAD.is_busy
        if is_heard and op_name not in _signatures:
            try:
                _signatures[op_name] = _find_signature(op_name, inputs)
            except Exception as error:
                _signatures[op_name] = None
                executions.warn_unseen(error)
        signature = _signatures.get(op_name)
        if signature is None:
            return real(op_name, num_outputs, inputs, attrs, ctx, name)
        execution = Execution(signature, None, inputs)

        def run() -> None:
            wanted = signature.effects.unrepeatable
            if execution.wants_unrepeatable and wanted and signature.copy is None:
                signature.make_copy()
            copy = signature.copy
            called, more = (copy.name, len(wanted)) if copy else (op_name, 0)
            found = real(called, num_outputs + more, inputs, attrs, ctx, name)
            execution.has_run, execution.results = True, found[:num_outputs]
            execution.unrepeatable = dict(zip(wanted, found[num_outputs:]))

        if is_heard:
            executions.report(listeners, execution, run)
        else:
            run()
        return execution.results

    return quick_execute


def _find_signature(name: str, inputs: Sequence[object]) -> FunctionSignature | None:
    """Describe the function that this thread is about to run, or return None if none is found."""
    for frame in islice(with_callers(sys._getframe(2)), _SEARCH):
        if frame.f_code.co_name == "call" and hasattr(read_locals(frame).get("self"), "graph"):
            function_copies.introduce(read_locals(frame)["self"])
        if frame.f_code.co_name == "_call_flat":
            concrete = read_locals(frame).get("self")
            graph = getattr(concrete, "graph", None)
            if concrete is not None and graph is not None and len(graph.inputs) == len(inputs):
                weakref.finalize(graph, _signatures.pop, name, None)
                return FunctionSignature(concrete, name, inputs, _passed_variables(frame))
    return None


def _passed_variables(frame: FrameType) -> list[Variable]:
    """List the variables among the arguments of a call, which its graph does not list."""
    callers = takewhile(lambda caller: frames.is_library(caller.f_code), with_callers(frame))
    given = [read_locals(caller).get(name) for caller in callers for name in _ARGUMENTS]
    things = tf.nest.flatten(given)
    return [thing for thing in things if issubclass(type(thing), private.BaseResourceVariable)]
