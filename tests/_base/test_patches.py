import contextlib
import functools
import itertools
import os
import signal
import sys
import threading
import time
from types import ModuleType, SimpleNamespace
from unittest import mock

import pytest

from visualizable._base import patches
from visualizable._base.patches import Patch, Reach


@pytest.fixture(autouse=True)
def own_registry(monkeypatch):
    monkeypatch.setattr(patches, "DECLARED", [])


@pytest.fixture
def library():
    return SimpleNamespace(call=lambda: [], rules=("first",))


def noting(library):
    """Return a patch whose users are added to the result of each call."""

    @patches.declare("`call`", "It lasts for a test.")
    def patch(edits):
        edits.wrap(library, "call", lambda real: lambda: [*real(), *edits.users])

    return patch


def opened(patch, user):
    stack = contextlib.ExitStack()
    stack.enter_context(patch.applied(user))
    return stack


@pytest.mark.parametrize("order", list(itertools.permutations("abc")))
def test_users_and_patches_of_one_attribute_leave_in_any_order(library, order):
    real, first, second = library.call, noting(library), noting(library)
    users = {"a": opened(first, "a"), "b": opened(second, "b"), "c": opened(first, "c")}
    assert patches.active() == [first, second]
    for user in order:
        assert sorted(library.call()) == sorted(users)
        users.pop(user).close()
    assert library.call is real
    assert patches.active() == []


def test_a_third_partys_patch_on_top_stays_and_nothing_is_heard_twice(library):
    real, patch = library.call, noting(library)
    with patch.applied("a"):
        ours = library.call
        theirs = library.call = functools.wraps(ours)(lambda: [*ours(), "theirs"])
    assert library.call() == ["theirs"]
    with patch.applied("b"):
        assert library.call() == ["theirs", "b"]
    assert library.call is theirs
    library.call = ours  # They put back what they found.
    with patch.applied("c"):
        assert library.call() == ["c"]
    assert library.call is real


def test_a_patch_that_a_third_party_took_along_is_applied_anew(library):
    real, patch = library.call, noting(library)
    library.call = lambda: ["theirs"]
    with patch.applied("a"):
        library.call = real
    with patch.applied("b"):
        assert library.call() == ["b"]
    assert library.call is real


@pytest.mark.parametrize("order", list(itertools.permutations("ab")))
def test_a_module_that_imported_a_replacement_gets_the_original(monkeypatch, order):
    def imported(name, source):
        module = ModuleType(name)
        monkeypatch.setitem(sys.modules, name, module)
        exec(source, vars(module))
        return module

    library = imported("patched_library", "def call(): return []")
    real, users, importers = library.call, {}, []
    for user in "ab":
        users[user] = opened(noting(library), user)
        importers.append(imported(user + "_importer", "from patched_library import call as taken"))
    assert [module.taken() for module in importers] == [["a"], ["a", "b"]]
    for user in order:
        users[user].close()
    assert [module.taken for module in importers] == [real, real]


def test_a_mock_beneath_is_put_back(library):
    theirs = library.call = mock.Mock(return_value=[])
    with noting(library).applied("a"):
        assert library.call() == ["a"]
    assert library.call is theirs


def test_a_failed_application_leaves_nothing(library):
    before = dict(vars(library))

    @patches.declare("`call`", "It fails.")
    def patch(edits):
        edits.set(library, "call", None)
        edits.wrap(library, "absent", lambda real: real)

    with pytest.raises(AttributeError), patch.applied(None):
        pass
    assert vars(library) == before
    assert patches.active() == []


def test_a_kept_patch_is_applied_once_and_outlasts_its_users(library):
    patch = noting(library)
    patch.keep("a")
    patch.keep("a")
    with patch.applied("b"):
        assert library.call() == ["a", "b"]
    assert library.call() == ["a"]
    assert patches.active() == [patch]


def test_an_instance_gets_its_classs_method_back():
    class Graph:
        def scope(self):
            return "real"

    graph, patch = Graph(), Patch(Reach.GRAPH, "`scope`", "It lasts for a test.")
    edits = patch.put_on(graph, scope=lambda: "patched")
    assert (graph.scope(), Graph().scope(), patches.active()) == ("patched", "real", [patch])
    edits.undo()
    assert (vars(graph), patches.active()) == ({}, [])


def test_what_others_add_to_a_list_stays(library):
    before = library.rules
    patch = Patch(Reach.PROCESS, "", "", lambda edits: edits.extend(library, "rules", ["ours"]))
    with patch.applied(None):
        assert library.rules == ("first", "ours")
    assert library.rules is before
    with patch.applied(None):
        library.rules += ("theirs",)
    assert library.rules == ("first", "theirs")


def test_a_functions_code_and_a_context_are_undone():
    def function():
        return "real"

    inner = Patch(Reach.PROCESS, "", "")

    @patches.declare("", "")
    def patch(edits):
        edits.set(function, "__code__", (lambda: "patched").__code__)
        edits.enter(inner.applied(None))

    with patch.applied(None):
        assert (function(), inner.is_active) == ("patched", True)
    assert (function(), inner.is_active) == ("real", False)


def test_threads_share_one_application(library):
    real, patch, heard = library.call, noting(library), []

    def work(user):
        for _ in range(2000):
            with patch.applied(user):
                heard.append(library.call().count(user))

    threads = [threading.Thread(target=work, args=(user,)) for user in "abc"]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert heard == [1] * 6000
    assert library.call is real


def test_an_interrupted_undo_does_not_leave_the_next_user_half_a_patch(library):
    real, interrupts = library.call, [KeyboardInterrupt]

    class Interrupted:
        def __delattr__(self, name):
            super().__delattr__(name)
            if interrupts:
                raise interrupts.pop()

    other = Interrupted()

    @patches.declare("", "")
    def patch(edits):
        edits.wrap(library, "call", lambda real: lambda: [*real(), *edits.users])
        edits.set(other, "hook", "ours")

    with pytest.raises(KeyboardInterrupt), patch.applied("a"):
        pass
    with patch.applied("b"):
        assert (library.call(), vars(other)) == (["b"], {"hook": "ours"})
    assert (library.call, vars(other), patches.active()) == (real, {}, [])


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_child_that_is_forked_while_another_thread_patches_can_patch(library):
    has_begun = threading.Event()

    @patches.declare("", "")
    def slow(edits):
        has_begun.set()
        time.sleep(0.3)

    thread = threading.Thread(target=slow.keep, args=(None,))
    thread.start()
    has_begun.wait()
    child = os.fork()
    if not child:
        heard = None
        try:
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(10)
            with noting(library).applied("child"):
                heard = library.call()
        finally:
            os._exit(0 if heard == ["child"] else 1)
    thread.join()
    assert os.waitpid(child, 0) == (child, 0)
