"""One look into one checkpoint: under which stored key each variable of a graph has its value."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace
from typing import Iterator, Mapping, NamedTuple, Sequence

from visualizable._base.walks import grouped
from visualizable._naming.core.slots import with_primary
from visualizable._tensorflow.formats import checkpoint_files
from visualizable._tensorflow.formats.checkpoint_files import StoredKeys

from .checkpoint_matching import Matching
from .key_spellings import by_keys_alone
from .live_variables import LiveVariables
from .origins import VariableOrigin
from .side_file import SideFile

_MOST_KEYS, _MOST_CANDIDATES = 8, 4


class KeysNotFound(Exception):
    """A checkpoint has no value that is known to belong to some of the keys."""


class Lookup:
    """The answers for some keys. `holders` names the variable that receives each one's value."""

    def __init__(
        self,
        variables: LiveVariables,
        holders: Mapping[str, str],
        stored: StoredKeys,
        side: SideFile | None,
    ) -> None:
        self.variables, self._holders, self.stored, self.side = variables, holders, stored, side
        self._spellings = {key: variables.spellings(key, holders[key]) for key in holders}
        plain_keys = side.plain_keys if side else {}
        self.by_plain = {plain_keys.get(name, name): name for name in stored.keys}
        others = (
            variables.spellings(key, key) for key in variables.keys if holders.get(key) != key
        )
        #: The stored name of each key, or None if it is missing or in doubt.
        self.found = by_keys_alone(self._spellings, others, self.by_plain)
        self._matching: Matching | None = None
        self._spare: dict[object, str] | None = None
        if side is None:
            self._check_order()
        else:
            self._follow_origins(side)

    def keys_to_read(self) -> dict[str, str]:
        """Return the stored key of each key, or nothing if TensorFlow needs no help."""
        missing = [key for key, name in self.found.items() if name is None]
        if missing and (self.side or any(len(set(ways)) > 1 for ways in self._spellings.values())):
            raise KeysNotFound(self.explain(missing))
        keys = {key: self.stored.keys[name] for key, name in self.found.items() if name}
        return keys if not missing and any(key != keys[key] for key in keys) else {}

    def plain_key(self, key: str) -> str:
        """Return the key that plain code would ask for."""
        return self._spellings[key].plain

    def is_new(self, key: str) -> bool:
        """Say whether nothing saved is like a variable, and its plain key is now another's."""
        origin = self.variables.origin_of(self._holders[key])
        return bool(origin and self._matching and self._matching.is_new(origin))

    def nearest(self, key: str) -> str | None:
        """Return a key's stored name, or else one that it might have."""
        ways, origin = self._spellings[key], self.variables.origins.get(key)
        spelled = (name for name in ways if name in self.stored.keys)
        nearest = self.found[key] or self.by_plain.get(ways.plain) or next(spelled, None)
        if nearest or self.side or not origin or origin.key == origin.plain:
            return nearest
        # Without a side file, a key that nothing asks for may be this one's before a rename.
        if self._spare is None:
            spare = sorted(self.stored.shapes.keys() - self.found.values())
            shapes = self.stored.shapes
            self._spare = {(shapes[name], half): name for name in spare for half in _halves(name)}
        return next(filter(None, (self._spare.get((origin.shape, h)) for h in _halves(key))), None)

    def _follow_origins(self, side: SideFile) -> None:
        shapes = self.stored.shapes
        saved = [
            replace(origin, shape=shapes.get(self.by_plain.get(origin.plain, "")))
            for origin in side.origins
        ]
        matching = self._matching = Matching(self.variables.origins.values(), saved)
        described = {*side.plain_keys, *(origin.key for origin in saved)}
        for key, holder in self._holders.items():
            if not self.variables.is_own(key, holder):
                continue  # The user chose this key.
            plain, by_key = self._spellings[key].plain, self.found[key]
            owner = self.variables.origin_of(holder)
            if owner is not None:
                source = matching.source(owner)
                wanted = source and with_primary(plain, owner.plain, source)
                # The program that saved it may have imported it, under our name and with no origin.
                is_imported = by_key not in described and by_key != self.by_plain.get(plain)
                self.found[key] = self.by_plain.get(wanted or "", by_key if is_imported else None)
            elif self.variables.original(holder) in matching.taken and by_key != key:
                self.found[key] = None

    def _check_order(self) -> None:
        """Our keys follow Python's names. If those were exchanged, the stored graph shows it."""
        origins = self.variables.origins.values()
        renamed = (one for one in origins if self.found.get(one.key) not in (None, one.plain))
        families = grouped((origin.stem, origin.key) for origin in renamed)
        is_needed = any(len(keys) > 1 for keys in families.values())
        order = checkpoint_files.order_of_ops(self.stored.prefix) if is_needed else {}
        for keys in families.values():
            known = [key for key in keys if self.found[key] in order]
            as_saved = sorted(known, key=lambda key: order[self.found[key] or ""])
            self.found.update((key, None) for key, other in zip(known, as_saved) if key != other)

    def explain(self, missing: Sequence[str]) -> str:
        """Say which keys were not found, with the lines that made them and their candidates."""
        counts = f"{len(missing)} of {len(self.found)}"
        lines = [f"{counts} keys are missing or in doubt in checkpoint {self.stored.prefix}:"]
        for key in missing[:_MOST_KEYS]:
            origin, plain = self.variables.origin_of(self._holders[key]), self.plain_key(key)
            also = f" ({plain} without the decorators)" if plain != key else ""
            lines.append(f"  {key}{also}" + (f", made at {_cited(origin)}" if origin else ""))
            lines += (f"    {reason}" for reason in self._reasons(key, origin))
        if len(missing) > _MOST_KEYS:
            lines.append(f"  and {len(missing) - _MOST_KEYS} more")
        if self.side is None:
            lines.append(
                "The checkpoint has no side file, so only its keys could be compared. If it has "
                "one elsewhere, copy that beside it. Or restore it in the program that wrote it, "
                "and save it again."
            )
        else:
            lines.append(
                "To pair the variables by plain key, as undecorated code would, restore a copy "
                "made by `visualizable rekey`."
            )
        return "\n".join(lines)

    def _reasons(self, key: str, origin: VariableOrigin | None) -> Iterator[str]:
        if origin is None or self._matching is None:
            nearest = self.nearest(key)
            if nearest == key:
                yield "is there, but the checkpoint's variables are numbered or ordered otherwise"
            elif nearest:
                yield f"might be {nearest}"
        elif self.is_new(key):
            yield "is new, so leave it out of the Saver: its plain key belongs to a later variable"
        else:
            candidates = self._matching.candidates(origin, _MOST_CANDIDATES)
            for saved in candidates:
                why = "plain key" if saved.plain == origin.plain else "statement or Python name"
                yield f"might be {saved.key}, made at {_cited(saved)}, by its {why}"
                arm = self._matching.other_arm(origin, saved)
                if arm is not None and len(candidates) == 1:
                    yield f"  but {arm.function} made that in another statement, at {arm.line}"


def _halves(key: str) -> tuple[str, str]:
    scope, _, name = key.rpartition("/")
    return f"{scope}/", name


def _cited(origin: VariableOrigin) -> str:
    """Return a variable's line, and that of the call that made it."""
    step = origin.step
    own = f"{step.line} in {step.function}"
    return f"{own}, called at {step.caller.line}" if step.caller else own


class Alias(NamedTuple):
    """The stored key that a variable's live name stands for."""

    key: str  # or "" for a new variable, whose name the checkpoint has for another
    doubt: str  # why its value must not be read, or ""
    is_listed: bool = True


def aliases(own: Lookup) -> dict[str, Alias]:
    """Return what a program's own reader must give for each name that it would miss or misread.

    `own` has looked for each variable under its live name.
    """
    variables, stored, found = own.variables, own.stored, _edited_aliases(own)
    for name, key in own.found.items():
        nearest, plain = own.nearest(name), own.plain_key(name)
        if key in stored.shapes and plain not in stored.keys and plain not in variables.keys:
            found[plain] = Alias(key, "", is_listed=False)  # `original_name` gives this.
        # A reader does not know the names in a checkpoint of objects.
        if nearest in stored.shapes and key != name:
            # A stored key that stands for another may also be read by code that means the file's.
            is_sure = key is not None and name not in stored.keys
            doubt = "" if is_sure else own.explain([name])
            found[name] = Alias("" if own.is_new(name) else nearest, doubt)
    return found


def _edited_aliases(own: Lookup) -> dict[str, Alias]:
    """Return the aliases for names that a program makes by editing those of its variables."""
    holders: dict[str, str] = {}
    meanings = defaultdict(set)
    for name, holder, plain in _edited_names(own):
        if name not in own.variables.keys and name not in own.stored.keys:
            holders[name] = holder
            meanings[name].add(own.by_plain[plain])
    if not holders:
        return {}
    edited, found = Lookup(own.variables, holders, own.stored, own.side), {}
    for name, keys in meanings.items():
        key = edited.found[name] if len(keys) == 1 else None
        found[name] = Alias(key or min(keys), "" if key else edited.explain([name]))
    return found


def _edited_names(own: Lookup) -> Iterator[tuple[str, str, str]]:
    """Yield names that may be made of a renamed variable's, with that variable and the plain key.

    Programs change scopes, as in `name.replace("teacher/", "")`, and add a moving average's suffix.
    """
    renamed = defaultdict(list)
    for origin in own.variables.origins.values():
        scope, _, last = origin.plain.rpartition("/")
        if origin.key != origin.plain:
            renamed[last, origin.shape].append((origin.key, origin.key[len(scope) :].lstrip("/")))
    unfound = {mark: [v for v in held if not own.found[v[0]]] for mark, held in renamed.items()}
    taken = set(own.found.values())
    for plain, key in own.by_plain.items():
        parts = plain.split("/")
        for depth, part in enumerate(parts):
            mark = (part, own.stored.shapes.get(key))
            for holder, ours in (unfound if key in taken else renamed).get(mark, ()):
                yield "/".join([*parts[:depth], ours, *parts[depth + 1 :]]), holder, plain
