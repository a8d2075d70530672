"""Scopes for Keras layers, named after the user's variables, and for their weights' updates."""

from __future__ import annotations

from collections import Counter, defaultdict
from typing import Hashable, Iterable, NamedTuple, Sequence

from visualizable._base.walks import grouped
from visualizable._naming.core.scopes import Kind, NameTable, Scope, with_outer
from visualizable._naming.core.spelling import spell, stem
from visualizable._naming.core.tracking.calls import Call, Expression, stack_of
from visualizable._naming.core.wiring import Enclosure
from visualizable._naming.hindsight.tree import DerivedName, Tree, is_within, nearest, outwards
from visualizable._naming.record.layer_calls import STEP_COUNT, LayerCall

# Keras calls these methods of a model, beside the model itself.
_STEP_METHODS = {"train_step", "test_step", "predict_step", "compute_loss", "compute_metrics"}


class Helper(NamedTuple):
    """Says that a scope stands for a function or a name scope that wired a layer."""

    step: Enclosure
    first: LayerCall  # This is the first layer inside it.


class KerasScopes(NamedTuple):
    """Holds the scopes of the layers' calls, and those of the helpers around them."""

    layers: dict[Scope, LayerCall]
    helpers: dict[Scope, Helper]

    def calls_around(self, tree: Tree) -> list[LayerCall | None]:
        """For each op, return the innermost call of a layer during which it was made."""
        around = tree.notes.keras.around
        return [self.layers[at] if at else around for at in nearest(tree.scopes, self.layers)]


def place_layers(tree: Tree) -> KerasScopes:
    """Give each call of a layer a scope with its best name, in the scopes of its helpers."""
    placed = KerasScopes(_layer_scopes(tree), {})
    _join_builds(tree, placed.layers)
    _free_steps(tree, placed.layers)
    made: dict[Hashable, Scope] = {}
    for scope, call in placed.layers.items():
        assert scope.parent is not None
        scope.parent = _outside_target(tree, scope.parent, call)
        for step in _own_steps(call):
            key = (scope.parent, step)
            if key not in made:
                made[key] = Scope(scope.parent, step.scope or _name_of(step.call), Kind.CALL)
                placed.helpers[made[key]] = Helper(step, call)
            scope.parent = made[key]
        if call.is_metric:
            group = Scope(scope.parent, "metrics", Kind.CALL)
            scope.parent = made.setdefault(scope.parent, group)
    _merge_own_scopes(placed)
    _drop_own_scope(tree)
    _name_layers(placed.layers)
    _keep_types_of_results(tree, placed.layers)
    tree.layers.update(placed.layers)
    tree.named_layers.update(scope for scope, call in placed.layers.items() if call.is_named)
    tree.wired_at.update((scope, _order(helper.first)) for scope, helper in placed.helpers.items())
    tree.wired_at.update((at, _order(call)) for at, call in placed.layers.items() if call.wiring)
    tree.chosen.update(placed.layers)  # No statement takes a layer for a part of its result.
    return placed


def _layer_scopes(tree: Tree) -> dict[Scope, LayerCall]:
    """Return the scope of each call, and make one for each call that Keras gave none."""
    notes = tree.notes.keras
    boxes: dict[LayerCall, Scope] = {}
    members = {tree.copy(scope): call for scope, call in notes.members.items()}
    for scope, call in members.items():
        if scope.parent is not None and members.get(scope.parent) is not call:
            parent = _outside_target(tree, scope.parent, call)
            scope.parent = boxes.setdefault(call, Scope(parent, call.name, Kind.REQUESTED))
            scope.original = None
    return {tree.copy(own) if own else boxes[call]: call for call, own in notes.scopes.items()}


def _join_builds(tree: Tree, layers: dict[Scope, LayerCall]) -> None:
    """Put a layer's build in its first call. Beside that, it would pass for a second layer."""
    builds = {tree.copy(scope): layer for scope, layer in tree.notes.keras.builds.items()}
    # A model's build calls its layers on symbols, only to build them.
    trials = {scope for scope, build in zip(layers, nearest([*layers], builds)) if build}
    first = {layers[scope].layer: scope for scope in reversed([*layers]) if scope not in trials}
    for scope, layer in builds.items():
        if layer in first:
            scope.parent, scope.name, scope.original = first[layer], "build", None
    for scope in trials.difference(with_outer(tree.scopes)) if trials else ():
        del layers[scope]


def _free_steps(tree: Tree, layers: dict[Scope, LayerCall]) -> None:
    """Leave one box for a model that runs in, or beside, a method of its own such as `train_step`.

    The planner puts the method in a scope for the model, and the model's call beside the method.
    """
    planner_id, models = tree.notes.planner_id, {call.layer for call in layers.values()}
    expressions = set(tree.expressions) if models else ()
    calls = {outer.call for inner in expressions for outer in stack_of(inner)}
    methods = {call for call in calls if call.instance in models and call.function in _STEP_METHODS}
    for scope, call in layers.items():
        around = [outer.call for outer in stack_of(call.expression) if call.is_own]
        own = [outer for outer in around if outer.instance is call.layer]
        if own and not any(outer.is_direct for outer in own):
            methods.add(own[-1])
            planned = next(filter(None, (outer.scopes.get(planner_id) for outer in around)), None)
            if planned and not is_within(scope, tree.copy(planned)):
                scope.parent = tree.copy(planned)
    for method in methods:
        is_outermost = all(outer.instance is not method.instance for outer in method.enclosing())
        planned = method.scopes.get(planner_id) if is_outermost else None
        scope = tree.copy(planned) if planned and planned not in tree.notes.layers else tree.root
        if scope.parent and scope.parent.kind in (Kind.CALL, Kind.SHARED):
            scope.parent = scope.parent.parent
            tree.steps.add(scope)


def _outside_target(tree: Tree, parent: Scope, call: LayerCall) -> Scope:
    """Leave the scope that the planner named after a layer's result, as the box says as much."""
    is_called = call.expression is not None and not call.is_run_by_model
    if is_called and call.expression and parent is tree.target_scope(call.expression):
        return parent.parent or parent
    # The planner puts `conv2d_1` beside a function `conv2d`, which would lose its first layer.
    planned = call.expression and call.expression.call.scopes.get(tree.notes.planner_id)
    helper = tree.copy(planned) if planned and is_called else None
    is_beside = helper and helper.parent is parent and helper.kind is Kind.CALL
    return helper if helper and is_beside and stem(helper.name) == stem(call.name) else parent


def _own_steps(call: LayerCall) -> list[Enclosure]:
    """List the helpers of a layer's wiring, without those that the whole model was made in."""
    steps = call.wiring.steps if call.wiring else ()
    around_model = call.model_made.steps if call.model_made else ()
    return [step for step in steps if step not in around_model and (step.scope or step.call.name)]


def _name_of(helper: Call) -> str:
    if helper.is_direct and helper.instance is not None:
        return helper.instance_name or spell(helper.instance.class_name)
    return str(helper.name)


def _merge_own_scopes(placed: KerasScopes) -> None:
    """Give no box to a helper that opens a name scope around all of its layers."""
    inside = grouped((scope.parent, scope) for scope in (*placed.layers, *placed.helpers))
    for scope, helper in list(placed.helpers.items()):
        only, *others = inside[scope]
        opened = placed.helpers.get(only)
        if opened and not (others or helper.step.scope) and opened.step.call is helper.step.call:
            only.parent, placed.helpers[only] = scope.parent, placed.helpers.pop(scope)


def _drop_own_scope(tree: Tree) -> None:
    """Where a layer's `call` is a `tf.function`, do not name the layer again inside that."""
    around, planner_id = tree.notes.keras.around, tree.notes.planner_id
    if around is None:
        return
    for call in {outer.call for inner in set(tree.expressions) for outer in stack_of(inner)}:
        if call.is_direct and call.instance is around.layer and planner_id in call.scopes:
            scope = tree.copy(call.scopes[planner_id])
            if scope.parent is tree.root:
                scope.interior = ""


def _name_layers(layers: dict[Scope, LayerCall]) -> None:
    """Name each layer as the user did, or else after its holder or its result, or as Keras did."""
    shares = Counter((scope.parent, _written(call)) for scope, call in layers.items())
    siblings: dict[Scope | None, dict[Scope, str | None]] = defaultdict(dict)
    for scope, call in layers.items():
        result = _result(call) if shares[scope.parent, _written(call)] == 1 else None
        keeps_name = call.is_named or call.is_metric
        siblings[scope.parent][scope] = None if keeps_name else call.holder or result
    for variables in siblings.values():
        holding = grouped((name, layers[scope]) for scope, name in variables.items() if name)
        vague = {name for name, calls in holding.items() if _is_vague(name, calls, len(variables))}
        for scope, variable in variables.items():
            scope.name = variable if variable and variable not in vague else layers[scope].name
            scope.original, scope.kind = None, Kind.LAYER
        wired = sorted(variables, key=lambda scope: _order(layers[scope]))
        _number_repeats(sorted(wired, key=lambda scope: not layers[scope].is_named))


def _order(call: LayerCall) -> int:
    return call.wiring.order if call.wiring else 0


def _number_repeats(siblings: list[Scope]) -> None:
    """Number each name that an earlier layer has, without taking the name of another layer."""
    table = NameTable({}, off_limits={scope.name for scope in siblings})
    for scope in siblings:
        scope.name = type(scope.name)(table.unique(scope.name))  # A `RunString` stays one.


def _written(call: LayerCall) -> Expression | None:
    """Return the expression in which the user calls a layer, or wires it."""
    if call.is_run_by_model:
        return call.wiring.expression if call.wiring else None
    is_inner = call.parent is not None and call.parent.expression is call.expression
    return None if is_inner else call.expression


def _result(call: LayerCall) -> str | None:
    """Return the variable that receives a layer's result, and not a model or what `fit` returns."""
    expression = _written(call)
    if expression is None or not (call.is_run_by_model or call.is_own):
        return None
    if expression.call.instance is call.layer:  # `y = self(x)` says nothing of what the model is.
        return None
    makes_model = call.model_made is not None and expression is call.model_made.expression
    return spell(expression.site.target) if expression.site.target and not makes_model else None


def _is_vague(variable: str, calls: list[LayerCall], siblings: int) -> bool:
    """Say whether a variable only carries a value along, as `x` does in `x = layer(x)`."""
    layers = {call.layer for call in calls}
    if len(layers) == 1:
        written = _written(calls[0])
        return not calls[0].holder and written is not None and written.site.rebinds
    is_mixed = len({layer.class_name for layer in layers}) > 1
    return len(variable) == 1 or (is_mixed and 2 * len(calls) > siblings)


def _keep_types_of_results(tree: Tree, layers: dict[Scope, LayerCall]) -> None:
    """Keep the ops of Keras's own layers from taking a variable's name, which their box has."""
    for index, scope in enumerate(nearest(tree.scopes, layers)):
        if scope is not None and tree.expressions[index] is layers[scope].expression:
            tree.chosen.add(tree.scopes[index])


def group_updates(tree: Tree, calls: Sequence[LayerCall | None]) -> None:
    """Give the update of each weight a scope and its name, which Keras's newer optimizers do not.

    `calls` gives the layer that made each op, if any did.
    """
    weights = {tree.copy(scope): weight for scope, weight in tree.notes.keras.updates.items()}
    boxes: dict[int, Scope] = {}
    for scope, weight in weights.items():
        if scope.parent not in weights and weight != STEP_COUNT:
            box = boxes.setdefault(weight, Scope(scope.parent, "update", Kind.CALL))
            scope.parent, scope.original = box, None
    _name_optimizers(tree, boxes.values())
    _move_step_counts(tree, {scope for scope, weight in weights.items() if weight == STEP_COUNT})
    for op, update in zip(tree.ops, nearest(tree.scopes, set(boxes.values()))):
        for handle in op.inputs if update and op.type.startswith(("Assign", "Resource")) else ():
            if update and _is_weight(tree, handle, update, calls):
                tree.derived[update] = DerivedName("", handle, "")


def _move_step_counts(tree: Tree, counts: set[Scope]) -> None:
    """Keras 3 counts a step just after it has left the optimizer's scope. Move that back in."""
    last = tree.root
    for op, scope, count in zip(tree.ops, tree.scopes, nearest(tree.scopes, counts)):
        if count is None:
            last = scope if op.inputs else last
        else:
            home = next((at for at in outwards(last) if at.parent is count.parent), None)
            if home is not None and home in tree.layers and not is_within(count, home):
                count.parent, count.original = home, None


def _is_weight(tree: Tree, handle: int, update: Scope, calls: Sequence[LayerCall | None]) -> bool:
    """Tell a weight from a slot, which is read by no layer and nothing outside its optimizer."""
    return not tree.ops[handle].inputs and any(
        calls[reader] or not is_within(tree.scopes[reader], update.parent or tree.root)
        for reader in tree.consumers[handle]
    )


def _name_optimizers(tree: Tree, updates: Iterable[Scope]) -> None:
    """Mend the names of Keras 3's optimizers. One built in its step opens its scope twice."""
    for scope in tree.layers.intersection(update.parent for update in updates):
        scope.original = None
    for scope in tree.layers:
        if stem(scope.name) == "rm_sprop":  # Keras takes `RMSprop` for `RM` and `Sprop`.
            scope.name, scope.original = scope.name.replace("_", "", 1), None
