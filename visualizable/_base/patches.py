"""The registry of patches: every change that the package makes to code that is not its own.

A `Patch` is declared once, beside the code that needs it, and docs/patches.md is made from the
declarations. The registry puts a replacement in place and takes it away, and is never part of a
patched call.
"""

from __future__ import annotations

import contextlib
import enum
import os
import sys
import threading
import weakref
from types import FunctionType, ModuleType
from typing import (
    Any,
    Callable,
    ContextManager,
    Generic,
    Iterable,
    Iterator,
    Mapping,
    Sequence,
    TypeVar,
)

User = TypeVar("User")

DECLARED: list[Patch[Any]] = []
_ABSENT = object()  # The owner has no attribute of its own by that name.
_RETIRED = "_visualizable_retired"
_lock = threading.RLock()
if hasattr(os, "register_at_fork"):  # A child lacks the other threads, so none may hold the lock.
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
    )


class Reach(enum.Enum):
    """Who meets a patch."""

    PROCESS = "The process"
    THREAD = "One thread"
    FRAME = "One frame"
    GRAPH = "One graph"


class Edits(Generic[User]):
    """The changes of one application of a patch, which are undone together.

    A replacement that something else has wrapped since cannot be taken out. So it must only pass
    its calls on once `users` is empty, as it then stays: a later application has its own.

    Attributes:
        users: What each present user of the patch has passed, the earliest first.
    """

    users: tuple[User, ...] = ()

    def __init__(self) -> None:
        self._replaced: list[tuple[object, str, object, object]] = []
        self._cleanups: list[Callable[[], object]] = []

    def set(self, owner: object, name: str, replacement: object) -> None:
        """Replace an attribute of a module, a class, a function or an instance."""
        with _lock:
            original = _own(owner, name)
            setattr(owner, name, replacement)
            self._replaced.append((owner, name, original, replacement))

    def wrap(self, owner: object, name: str, wrapper: Callable[[Any], object]) -> None:
        """Replace an attribute with what `wrapper` makes of it."""
        with _lock:
            own = _own(owner, name)
            original = getattr(owner, name) if own is _ABSENT else own
            replacement = wrapper(original)
            self.set(owner, name, replacement)
            if isinstance(owner, ModuleType):
                imported = set(sys.modules)
                self._cleanups.append(lambda: _restore_imports(imported, original, replacement))

    def extend(self, owner: object, name: str, items: Sequence[object]) -> None:
        """Append to an attribute that is a tuple or a list. What others add meanwhile stays."""
        with _lock:
            before = getattr(owner, name)
            extended = type(before)([*before, *items])
            setattr(owner, name, extended)

        def remove() -> None:
            now = getattr(owner, name)
            kept = type(now)(item for item in now if not any(item is ours for ours in items))
            setattr(owner, name, before if kept == before else kept)

        self._cleanups.append(remove)

    def enter(self, context: ContextManager[object]) -> None:
        """Make a change that is no attribute's: enter `context` now, and leave it in `undo`."""
        stack = contextlib.ExitStack()
        stack.enter_context(context)
        self._cleanups.append(stack.close)

    def undo(self) -> None:
        """Take every change back, except where that would take another's patch with it."""
        with _lock:
            self.users = ()
            while self._replaced:
                _restore(*self._replaced.pop())
            while self._cleanups:
                self._cleanups.pop()()

    def __bool__(self) -> bool:
        return bool(self._replaced or self._cleanups)


class Patch(Generic[User]):
    """One row of docs/patches.md, and the count of those who need it now.

    Args:
        reach: Who meets the patch.
        what: What is changed, as a phrase in Markdown.
        lasts: How long the change lasts, as a sentence.
        apply: This makes the changes for the first user. It must import nothing, since it runs
            under a lock that an import may wait for. A patch of one instance has none.
    """

    def __init__(
        self,
        reach: Reach,
        what: str,
        lasts: str,
        apply: Callable[[Edits[User]], None] = lambda edits: None,
    ) -> None:
        self.reach, self.what, self.lasts, self._apply = reach, what, lasts, apply
        self.stays = False  # It has been applied for good.
        self._shared: Edits[User] = Edits()
        self._shadowed: set[int] = set()
        self._on_instances: weakref.WeakSet[Edits[User]] = weakref.WeakSet()
        DECLARED.append(self)

    @property
    def users(self) -> tuple[User, ...]:
        """Return what each present user has passed, the earliest first."""
        return self._shared.users

    @property
    def is_active(self) -> bool:
        """Tell whether the patch is in place anywhere."""
        with _lock:
            return self.stays or bool(self.users or self._shadowed) or any(self._on_instances)

    @contextlib.contextmanager
    def applied(self, user: User) -> Iterator[None]:
        """Have the patch in place while the context is open. Contexts may end in any order."""
        self._join(user)
        try:
            yield
        finally:
            self.leave(user)

    def keep(self, user: User) -> None:
        """Have the patch in place for the rest of the process. A second call changes nothing."""
        with _lock:
            if user not in self.users:
                self._join(user)
            self.stays = True

    def put_on(self, owner: object, **replacements: object) -> Edits[User]:
        """Replace attributes of one instance, until the caller undoes the edits that it gets."""
        edits: Edits[User] = Edits()
        with _lock:
            for name, replacement in replacements.items():
                edits.set(owner, name, replacement)
            self._on_instances.add(edits)
        return edits

    def keep_on(self, owner: object, **replacements: object) -> None:
        """Replace attributes of one instance or class for as long as it lives."""
        self.stays = True
        for name, replacement in replacements.items():
            setattr(owner, name, replacement)

    def shadow(self, own: dict[str, object], replacements: Mapping[str, object]) -> None:
        """Hide methods of a thread-local object behind entries in its `own` dictionary.

        No other thread can meet them, so this needs no lock, and is cheap enough for each call.
        """
        own.update(replacements)
        self._shadowed.add(id(own))

    def unshadow(self, own: dict[str, object], names: Iterable[str]) -> None:
        """Take away what `shadow` has put in place."""
        self._shadowed.discard(id(own))
        for name in names:
            del own[name]

    def leave(self, user: User) -> None:
        """Count one user out. The last one undoes the patch, unless it is to stay."""
        with _lock:
            users = list(self.users)
            users.remove(user)
            self._shared.users = tuple(users)
            if not (users or self.stays):
                self._shared.undo()

    def _join(self, user: User) -> None:
        with _lock:
            if self.users or (self.stays and self._shared):
                self._shared.users += (user,)
                return
            self._shared.undo()  # Ctrl-C may have cut the last undo short.
            edits = self._shared = Edits()
            edits.users = (user,)
            try:
                self._apply(edits)
            except BaseException:
                edits.undo()
                raise


def declare(
    what: str, lasts: str, reach: Reach = Reach.PROCESS
) -> Callable[[Callable[[Edits[User]], None]], Patch[User]]:
    """Return a decorator that turns the function that applies a patch into that patch."""
    return lambda apply: Patch(reach, what, lasts, apply)


def active() -> list[Patch[Any]]:
    """List the patches that are in place now."""
    return [patch for patch in DECLARED if patch.is_active]


def _own(owner: object, name: str) -> object:
    if hasattr(owner, "__dict__") and not isinstance(owner, FunctionType):
        return vars(owner).get(name, _ABSENT)
    # A function's code is not in its dictionary, and a graph of TensorFlow 2 hides its own.
    found = getattr(owner, name, _ABSENT)
    is_inherited = getattr(found, "__func__", _ABSENT) is getattr(type(owner), name, None)
    return _ABSENT if is_inherited else found


def _restore(owner: object, name: str, original: object, replacement: object) -> None:
    if _own(owner, name) is not replacement:
        with contextlib.suppress(AttributeError):  # A patch of ours on top will take this along.
            setattr(replacement, _RETIRED, (replacement, original))
        return
    while True:
        # `functools.wraps` copies the note to a wrapper, so it names the function that it is about.
        note = getattr(original, "__dict__", {}).get(_RETIRED)
        if note is None or note[0] is not original:
            break
        original = note[1]
    if original is _ABSENT:
        delattr(owner, name)
    else:
        setattr(owner, name, original)


def _restore_imports(earlier: set[str], original: object, replacement: object) -> None:
    """Undo each `from module import name` that took a replacement, in the modules new since."""
    for module in map(sys.modules.get, set(sys.modules) - earlier):
        if type(module) is ModuleType:  # A look at a lazy module would load it.
            for name, value in list(vars(module).items()):
                if value is replacement:
                    _restore(module, name, original, replacement)


_FINDER: Patch[None] = Patch(
    Reach.PROCESS,
    "`wrapt`'s finder, first on `sys.meta_path`, which waits for the import of TensorFlow under "
    "`run`, and of each module that another row patches",
    "It stays from the first wait.",
)


def after_import(name: str, then: Callable[[], None]) -> None:
    """Call `then` once a module has been imported, which may be now. Do not import it."""
    if sys.modules.get(name) is not None:
        return then()
    import wrapt

    def imported(module: ModuleType) -> None:
        # Before 1.15, wrapt leaves its own loader on the module.
        loader = getattr(module, "__loader__", None)
        if type(loader).__module__ == "wrapt.importer" and module.__spec__ is not None:
            module.__loader__ = module.__spec__.loader = vars(loader)["loader"]
        then()

    _FINDER.keep(None)
    wrapt.register_post_import_hook(imported, name)
