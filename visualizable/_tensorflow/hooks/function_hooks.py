"""These hooks report each eager call of a traced function."""

from __future__ import annotations

import functools
import sys
import weakref
from itertools import islice, takewhile
from types import FrameType
from typing import Any, Sequence

import tensorflow.compat.v1 as tf

from visualizable._source.compiled.frame_locals import read_locals, with_callers
from visualizable._tensorflow import private
from visualizable._tensorflow.live import frames
from visualizable._tensorflow.protos import effects, graph_variables

from . import call_parts, executions, twins
from .executions import Execution, Signature

_SEARCH = 12  # The concrete function is looked for in this many frames around its execution.
_INITIALISING = "initialize_variables"  # `tf.function` sets up new variables in this function.
_ARGUMENTS = ("args", "kwargs", "kwds")  # TensorFlow hands the arguments on under these names.
_signatures: dict[str, FunctionSignature | None] = {}
_is_installed = False


class FunctionSignature(Signature):
    """Stands for the calls of one concrete function.

    Attributes:
        twin: A copy of the function that also returns what it draws, once that has been wanted.
    """

    def __init__(
        self, concrete: Any, name: str, inputs: Sequence[Any], passed: Sequence[Any]
    ) -> None:
        """Take the values of the first call's inputs, and the variables among its arguments."""
        graph, self._concrete = concrete.graph, weakref.ref(concrete)
        dtypes = {id(variable._handle): variable.dtype for variable in passed}
        self.passed = {at: dtypes[id(fed)] for at, fed in enumerate(inputs) if id(fed) in dtypes}
        # TensorFlow 1.15's function graphs have no `trainable_variables`.
        used = (*graph_variables.used_by(graph), *passed)
        variables = (graph_variables.plain(variable) for variable in used if variable.trainable)
        # Keras 2 counts its evaluation steps in an integer that is marked as trainable.
        weights = (variable for variable in variables if not variable.dtype.is_integer)
        handles = {id(getattr(variable, "_handle", None)) for variable in weights}
        trainable = {
            at: graph.inputs[at].op.name for at, value in enumerate(inputs) if id(value) in handles
        }
        function = twins.definition(name)
        found = effects.of_function(function, twins.definition, trainable)
        if found.drawn and effects.is_compiled(function):
            found = found._replace(drawn=(), unfetchable=found.drawn[0].partition(":")[0])
        if graph.name == _INITIALISING:
            found = found._replace(trained=(), updates=False)
        results = call_parts.own_results(graph)
        fetches = [thing.name for thing in (*results, *graph.control_outputs)]
        super().__init__(graph, fetches, [tensor.name for tensor in graph.inputs], found)
        self.name = name
        self.twin: twins.Twin | None = None

    def make_twin(self) -> None:
        """Make the twin. If a fault of ours prevents that, the draws count as out of reach."""
        try:
            self.twin = twins.Twin(self.name, self.effects.drawn)
        except Exception as error:
            first = self.effects.drawn[0].partition(":")[0]
            self.effects = self.effects._replace(drawn=(), unfetchable=first)
            executions.warn_unseen(error)

    def owner(self) -> Any:
        """Return the concrete function and its variables, which the graph holds only weakly."""
        return self._concrete(), graph_variables.used_by(self.graph)


def install() -> None:
    """Report eager calls whenever something listens.

    The hook stays, since a function that has run as its twin must go on with that twin's seeded
    random numbers.
    """
    global _is_installed
    if not _is_installed:
        _is_installed = True
        execute = private.execute
        hook = functools.wraps(execute.quick_execute)(_hook(execute.quick_execute))
        if execute.execute is execute.quick_execute:
            execute.execute = hook
        execute.quick_execute = hook  # With op callbacks, `execute` is a wrapper of this.


def _hook(real: Any) -> Any:
    def quick_execute(
        op_name: Any, num_outputs: int, inputs: Any, attrs: Any, ctx: Any, name: Any = None
    ) -> Any:
        if type(op_name) is not str:  # The name of an op is bytes.
            return real(op_name, num_outputs, inputs, attrs, ctx, name)
        is_heard = executions.is_heard()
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
            drawn = signature.effects.drawn
            if execution.wants_drawn and drawn and signature.twin is None:
                signature.make_twin()
            twin = signature.twin
            called, more = (twin.name, len(drawn)) if twin else (op_name, 0)
            found = real(called, num_outputs + more, inputs, attrs, ctx, name)
            execution.has_run, execution.results = True, found[:num_outputs]
            execution.drawn = dict(zip(drawn, found[num_outputs:]))

        executions.report(execution, run) if is_heard else run()
        return execution.results

    return quick_execute


def _find_signature(name: str, inputs: Sequence[Any]) -> FunctionSignature | None:
    """Describe the function that this thread is about to run, or return None if none is found."""
    for frame in islice(with_callers(sys._getframe(2)), _SEARCH):
        if frame.f_code.co_name == "call" and hasattr(read_locals(frame).get("self"), "graph"):
            twins.introduce(read_locals(frame)["self"])
        if frame.f_code.co_name == "_call_flat":
            concrete = read_locals(frame).get("self")
            graph = getattr(concrete, "graph", None)
            if graph is not None and len(graph.inputs) == len(inputs):
                weakref.finalize(graph, _signatures.pop, name, None)
                return FunctionSignature(concrete, name, inputs, _passed_variables(frame))
    return None


def _passed_variables(frame: FrameType) -> list[Any]:
    """List the variables among the arguments of a call, which its graph does not list."""
    callers = takewhile(lambda caller: frames.is_library(caller.f_code), with_callers(frame))
    given = [read_locals(caller).get(name) for caller in callers for name in _ARGUMENTS]
    things = tf.nest.flatten(given)
    return [thing for thing in things if issubclass(type(thing), private.BaseResourceVariable)]
