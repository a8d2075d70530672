"""The part of an eager record that concerns some of its ops."""

from __future__ import annotations

from typing import Iterable

from visualizable._naming.core.scopes import Scope, with_outer
from visualizable._naming.record.layer_calls import LayerCall
from visualizable._naming.record.recording import GraphNotes
from visualizable._tensorflow.eager.eager_ops import EagerOp


def scopes_of(ops: Iterable[EagerOp], namer: object, more: Iterable[Scope] = ()) -> set[Scope]:
    """Return the planned scopes of some ops and their constants, with all scopes around them."""
    parts = (part for op in ops for part in (op, *(source for source, _ in op.inputs)))
    planned = [part.note.scope for part in parts if part.namer is namer and part.note]
    return set(with_outer([*planned, *more]))


def narrow(notes: GraphNotes, kept: GraphNotes, scopes: set[Scope], ops: Iterable[EagerOp]) -> None:
    """Give `kept` what `notes` has of some scopes and their ops. The two may be the same."""
    keys = {part.key for op in ops for part in (op, *(source for source, _ in op.inputs))}
    kept.requests = [request for request in notes.requests if request[0] in scopes]
    kept.chosen, kept.variables = notes.chosen & scopes, {}
    keras = notes.keras
    members = {scope: call for scope, call in keras.members.items() if scope in scopes}
    calls: dict[LayerCall, Scope | None] = {}
    with_members = set(members.values())
    for call, scope in keras.scopes.items():
        # A layer that makes no op, such as a dropout at inference, hands on what it was given.
        is_idle = bool(call.returned) and keys.issuperset(call.returned)
        is_inside = call.parent in calls or (
            call.parent is None and scope and scope.parent in scopes
        )
        if scope in scopes or call in with_members or (is_idle and is_inside):
            calls[call] = scope
    scopes = scopes.union(filter(None, calls.values()))
    kept.layers = {scope: box for scope, box in notes.layers.items() if scope in scopes}
    kept.decorated = {scope: one for scope, one in notes.decorated.items() if scope in scopes}
    kept.keras.scopes, kept.keras.members = calls, members
    kept.keras.builds = {scope: one for scope, one in keras.builds.items() if scope in scopes}
    kept.keras.updates = {scope: one for scope, one in keras.updates.items() if scope in scopes}
    inputs = {port: found for port, found in keras.inputs.items() if port[0] in keys}
    kept.keras.inputs.clear()  # Its follower holds this very dictionary.
    kept.keras.inputs.update(inputs)
