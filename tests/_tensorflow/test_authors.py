"""Every question about whose code something is gets the same answer."""

import sys
from types import ModuleType

import pytest

from visualizable._tensorflow.live import authors


@pytest.mark.parametrize(
    ("name", "folder", "is_theirs"),
    [
        ("keras.src.made_up", "checkout", True),
        ("keras.src.made_up", "site-packages", True),
        ("tensorflow_made_up", "site-packages", True),
        ("keras_utils", "project", False),
    ],
)
def test_a_module_and_all_in_it_have_one_author(name, folder, is_theirs, tmp_path, monkeypatch):
    module = ModuleType(name)
    module.__file__ = str(tmp_path / folder / "code.py")
    monkeypatch.setitem(sys.modules, name, module)
    exec(compile("class Base: pass\ndef function(): pass", module.__file__, "exec"), vars(module))
    assert authors.is_their_module(name) == is_theirs
    assert authors.derives_from_theirs(module.Base()) == is_theirs
    for thing in (module, module.Base, module.Base(), module.function):
        assert (authors.is_theirs(thing), authors.is_users(thing)) == (is_theirs, not is_theirs)
