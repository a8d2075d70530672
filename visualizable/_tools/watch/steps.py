"""Which of a program's executions are its steps."""

from __future__ import annotations

import gc
import sys
import weakref
from collections import Counter
from typing import Any, Hashable

from visualizable._naming.core.gradient_paths import gradient_scopes
from visualizable._tensorflow import private
from visualizable._tensorflow.eager.eager_ops import CALL, EagerStep
from visualizable._tensorflow.hooks import executions
from visualizable._tensorflow.hooks.executions import Signature
from visualizable._tensorflow.live import effects, purposes, variable_objects
from visualizable._tensorflow.live.live_values import eager_value

STAND_IN = "No training was seen, so the most frequent call counts as the step."
_MOST_COUNTED = 256  # A script that makes a new op for each run has no end of signatures.
_OPTIMIZERS = {"Optimizer", "BaseOptimizer", "_BaseOptimizer", "OptimizerV2"}


def unused_optimizers() -> list[Any]:
    """List the optimizers, of any library, that are not known to have made an update.

    One that was restored with a trained model has counted its updates. This takes about 0.1 s.
    """
    objects = gc.get_objects()
    kinds = {id(type(one)): type(one) for one in objects}
    wanted = {
        key
        for key, kind in kinds.items()
        if any(base.__name__ in _OPTIMIZERS for base in kind.__mro__)
    }
    return [one for one in objects if id(type(one)) in wanted and not _has_updated(one)]


def _has_updated(optimizer: object) -> bool:
    """Read Keras's count. Its property would make the variable, if there is none yet."""
    held = getattr(optimizer, "__dict__", {})
    count = variable_objects.plain(held.get("_iterations", held.get("iterations")))
    is_eager = isinstance(getattr(count, "_handle", None), private.EagerTensor)
    with executions.unheard():
        return is_eager and bool(eager_value(count).any())


def precedes_training(signature: Signature) -> bool:
    """Tell whether a running call that does not train is likely to be followed by one that does.

    That is an evaluation, or a run in a graph that has gradients for other runs.
    """
    if purposes.of_callers(sys._getframe()) == "evaluation":
        return True
    graph = signature.graph
    if graph.building_function:
        return False
    gradients = {op for op in graph.get_operations() if gradient_scopes(op.name)}
    return bool(gradients) and gradients.isdisjoint(
        effects.needed_ops(graph, signature.fetches, signature.feeds)
    )


def call_in_words() -> str:
    """Say what the running call is for, given that it is no step."""
    purposes_in_words = {"evaluation": "in an evaluation", "prediction": "in a prediction"}
    frame = sys._getframe()
    purpose = purposes.of_callers(frame) or ("evaluation" if purposes.only_infers(frame) else None)
    return purposes_in_words.get(purpose or "", "in a call that updates no weight,")


class StepCounter:
    """Numbers a program's steps from 1.

    A step is an execution, or a stretch of eager code, that updates a trainable variable. Until the
    program has run one, its most frequent call stands in, and the count starts again at the first
    real step. So it does at the first call that computes gradients, as one for SciPy does.

    Attributes:
        count: The number of the last step.
        trains: Whether the steps are real ones.
        is_sure: Whether one had a tape or a function. Without either, eager code may only lower a
            rate or copy a network, so the count starts again at the first step that has one.
    """

    def __init__(self) -> None:
        self.count, self.trains, self.is_sure = 0, False, False
        self._calls: Counter[Hashable] = Counter()
        self._has_gradients = False
        self._gradients: weakref.WeakKeyDictionary[Signature, bool] = weakref.WeakKeyDictionary()

    @property
    def last_real(self) -> int:
        """Return the number of the last real step, or 0."""
        return self.count if self.trains else 0

    def number(self, signature: Signature) -> int | None:
        """Count an execution that is about to run, and return its number if it is a step."""
        if signature.effects.trains:
            return self.count_step()
        if self.trains or signature.effects.fills_queue or not signature.returns_tensor:
            return None
        return self.count_call(signature, self._differentiates(signature))

    def count_step(self) -> int:
        """Count a real step, and return its number."""
        self.count = self.last_real + 1 if self.is_sure else 1
        self.trains = self.is_sure = True
        self._calls.clear()
        return self.count

    def count_eager(self, step: EagerStep) -> int | None:
        """Count an eager step, and return its number unless other steps show it to be none."""
        if step.began is not None or any(op.type == CALL and op.descent for op in step.ops):
            return self.count_step()
        if self.is_sure:
            return None
        self.count, self.trains = self.last_real + 1, True
        return self.count

    def count_call(self, call: Hashable, has_gradients: bool = False) -> int | None:
        """Count a run of a call that does not train, and return its number if it stands in."""
        if self.trains or (self._has_gradients and not has_gradients):
            return None
        if has_gradients and not self._has_gradients:
            self.count, self._has_gradients, self._calls = 0, True, Counter()
        if len(self._calls) > _MOST_COUNTED:
            self._calls = Counter(dict(self._calls.most_common(_MOST_COUNTED // 2)))
        self._calls[call] += 1
        is_step = self._calls[call] > self.count
        self.count += is_step
        return self.count if is_step else None

    def prepared_by(self, signature: Signature) -> int | None:
        """Return the number of the step to come, if an execution only adds up its gradients."""
        if signature.effects.trains or not signature.effects.writes:
            return None
        return self.last_real + 1 if self._differentiates(signature) else None

    def _differentiates(self, signature: Signature) -> bool:
        if signature not in self._gradients:
            ops = effects.needed_ops(signature.graph, signature.fetches, signature.feeds)
            self._gradients[signature] = any(gradient_scopes(op.name) for op in ops)
        return self._gradients[signature]
