"""A scope for the penalties of a loss, such as weight decay, which libraries leave scattered."""

from __future__ import annotations

from typing import Iterable, Sequence

from visualizable._base.walks import grouped, postorder
from visualizable._naming.core.scopes import Kind, Scope, with_outer
from visualizable._naming.core.spelling import stem
from visualizable._naming.record.layer_calls import LayerCall

from .grouping import unused_name
from .penalty_flow import MAGNITUDES, REGULARIZER, PenaltyFlow, Terms
from .tree import DerivedName, Tree, is_within, outwards

_UNNAMED_SUMS = {"add", "addn", "packed", "sum"}


def gather_penalties(tree: Tree, calls: Sequence[LayerCall | None], gradients: set[int]) -> None:
    """Move scattered penalties into `regularization`, and their loose sum into `total_loss`.

    `calls` gives the Keras layer that made each op, if any did.
    """
    if not any(op.type in MAGNITUDES or "egularizer" in op.name for op in tree.ops):
        return
    flow = PenaltyFlow(tree, calls, gradients)
    found = ((_home(flow, terms), terms) for terms in flow.terms())
    for home, parts in grouped((home, terms) for home, terms in found if home).items():
        ops = {index for terms in parts for index in terms.ops}
        # Keras and `get_variable` build some penalties twice, and the loss has only one of each.
        ops.update(at for at in flow.spare(ops) if is_within(tree.scopes[at], home))
        taken = {scope.name.lower() for scope in with_outer(tree.scopes) if scope.parent is home}
        box = Scope(home, unused_name("regularization", taken), Kind.CALL)
        _move_by_subject(flow, flow.with_helpers(ops), box)
        _gather_total(flow, [at for terms in parts for at in terms.totals], home, taken)


def _home(flow: PenaltyFlow, terms: Terms) -> Scope | None:
    """Return the scope in which to gather some penalties, or None if they are well placed."""
    tree = flow.tree
    norms, appliers = terms.ops & flow.norms, flow.appliers(terms.ops)
    if not tree.notes.imported.isdisjoint(tree.ops[at].name for at in terms.ops):
        return None
    own = _around(tree, [*norms, *(at for norm in norms for at in flow.magnitudes(norm))])
    if own.parent and not any(is_within(tree.scopes[at], own) for at in flow.data):
        if not REGULARIZER.search(f"{own.original or own.name}/"):
            return None  # They have a box, as in `decay = tf.add_n(...)`.
    of_model = {tree.root, *with_outer(tree.scopes[at].parent or tree.root for at in appliers)}
    is_library = any(REGULARIZER.search(tree.ops[at].name) for at in norms)
    if not (is_library or any(flow.calls[at] for at in appliers)):
        # What the user wrote in a loss, a layer or a function stays there.
        written = (tree.scopes[at] for at in norms if tree.expressions[at])
        between = set(with_outer(written)).difference(outwards(own))
        if own not in of_model or any(map(tree.is_layer, between)):
            return None
    around = outwards(_around(tree, terms.ops | terms.totals))
    return next((at for at in around if at in of_model or at.kind is Kind.CALL), tree.root)


def _around(tree: Tree, indexes: Iterable[int]) -> Scope:
    """Return the innermost scope that holds all these ops."""
    first, *others = (tree.scopes[index] for index in indexes)
    return next(at for at in outwards(first) if all(is_within(other, at) for other in others))


def _move_by_subject(flow: PenaltyFlow, indexes: set[int], box: Scope) -> None:
    """Move ops into `box`, and those that penalise one weight or output under its name."""
    tree = flow.tree
    subjects: dict[int, set[int]] = {}
    order = list(postorder(sorted(indexes), lambda at: indexes.intersection(tree.ops[at].inputs)))
    for index in order:
        subjects[index] = set()
        for source in tree.ops[index].inputs:
            subject = source if index in flow.activity else flow.weight_of(source)
            if source in indexes:
                subjects[index].update(sorted(subjects.get(source, ()))[:2])
            elif subject is not None:
                subjects[index].add(subject)
    boxes: dict[int, Scope] = {}
    homes: dict[int, Scope] = {}
    for index in reversed(order):
        if len(subjects[index]) == 1:
            (subject,) = subjects[index]
            homes[index] = boxes.setdefault(subject, Scope(box, "penalty", Kind.CALL))
            tree.derived[homes[index]] = DerivedName("", subject, "")
        else:
            used_in = {homes.get(user, box) for user in flow.users(index)}
            homes[index] = used_in.pop() if len(used_in) == 1 and not subjects[index] else box
    _move(tree, homes)


def _gather_total(flow: PenaltyFlow, totals: list[int], home: Scope, taken: set[str]) -> None:
    """Give a box to the additions that lie loose and unnamed. Keras 2 adds its total up twice."""
    tree = flow.tree

    def is_loose(scope: Scope) -> bool:
        is_unnamed = scope.kind is Kind.REQUESTED and stem(scope.name).lower() in _UNNAMED_SUMS
        return scope.parent is home and is_unnamed and tree.is_free(scope)

    loose = [index for index in totals if is_loose(tree.scopes[index])]
    if len(loose) > 1:
        box = Scope(home, unused_name("total_loss", taken), Kind.CALL)
        constants = (at for at in flow.with_helpers(loose) if tree.ops[at].type == "Const")
        beside = (at for at in constants if not set(loose).isdisjoint(tree.consumers[at]))
        _move(tree, dict.fromkeys([*loose, *beside], box))


def _move(tree: Tree, homes: dict[int, Scope]) -> None:
    """Put each op in its new scope. A helper that goes with its op stays under that."""
    staying = set(with_outer(at for index, at in enumerate(tree.scopes) if index not in homes))
    going = {tree.scopes[index]: home for index, home in homes.items()}
    for index, home in homes.items():
        scope = tree.scopes[index]
        if scope in staying:
            tree.scopes[index] = Scope(home, scope.name, Kind.REQUESTED)
        elif scope.parent in staying or going.get(scope.parent or tree.root) is not home:
            scope.parent, scope.original = home, None
