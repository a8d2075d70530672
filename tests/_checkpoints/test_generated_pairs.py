"""Generated pairs of programs: one saves, and the other restores.

Each variable is tagged with the part, statement and turn that made it, which is what it must get.
"""

import re
import tempfile
from pathlib import Path

import hypothesis
import hypothesis.strategies as st
import pytest
import tensorflow.compat.v1 as tf
from support.checkpoints import restore, save
from support.helpers import HEADER, built, keys, load

STATEMENTS = [
    "{target} = tf.Variable(tag({id}))",
    "{target} = tf.Variable(tag({id}), name='{target}')",
    "kept.append(tf.Variable(tag({id})))",
    "kept = {{'{target}': tf.Variable(tag({id}))}} and []",
    "{target} = shared({id})",
    "{target} = undecorated({id})",
    "{target} = Layer({id})",
    "for _ in range(turns): {target} = tf.Variable(tag({id}))",
    "for _ in range(turns): {target} = shared({id})",
    "kept = [tf.Variable(tag({id})) for _ in range(turns)]",
]
COMMON = """
tags = []
def tag(statement):
    tags.append((statement, sum(earlier == statement for earlier, _ in tags)))
    return 0.0
def undecorated(statement):
    return tf.Variable(tag(statement))
@vfun
def shared(statement):
    w = tf.Variable(tag(statement))
@vclass
class Layer:
    def __init__(self, statement):
        self.w = tf.Variable(tag(statement))
"""
statement = st.tuples(st.sampled_from(STATEMENTS), st.sampled_from("wb"))
models = st.lists(st.lists(statement, min_size=1, max_size=3), min_size=1, max_size=3)
sides = st.fixed_dictionaries(
    {
        "caller": st.sampled_from(["train", "sample"]),
        "left_out": st.sets(st.integers(0, 2), max_size=1),
        "skipped": st.sets(st.integers(0, 2), max_size=1),
        "turns": st.integers(1, 3),
        "has_extra_ops": st.booleans(),
        "has_source": st.booleans(),
        "is_plain": st.sampled_from([False] * 4 + [True]),
        "added_to": st.sampled_from([None] * 4 + [0, 1]),
    }
)


def text_of(model, side):
    lines = ["vfun = vclass = lambda thing: thing" if side["is_plain"] else "", COMMON]
    for part, statements in enumerate(model):
        lines += ["@vfun", f"def part_{part}(skipped, turns, has_extra_ops):", "    kept = []"]
        lines += [f"    added = tf.Variable(tag(-1 - {part}))"] * (side["added_to"] == part)
        for position, (form, target) in enumerate(statements):
            lines += [f"    if has_extra_ops: {target} = tf.constant(1.0)"]
            lines += [f"    if {position} not in skipped:"]
            lines += ["        " + form.format(target=target, id=10 * part + position)]
    lines += ["@vfun", f"def {side['caller']}():", "    tf.constant(0.0)"]
    for part in sorted(set(range(len(model))) - side["left_out"]):
        lines += [f"    part_{part}({side['skipped']}, {side['turns']}, {side['has_extra_ops']})"]
    return "\n".join(lines) + "\n"


def loaded(model, side, folder):
    """Return the function that builds a side, and the list that its tags go in."""
    namespace = {}
    if side["has_source"]:
        namespace = vars(load(folder, text_of(model, side)))
    else:
        exec(HEADER + text_of(model, side), namespace)
    return namespace[side["caller"]], namespace["tags"]


def attempt(build, prefix):
    try:
        return restore(build, prefix, lambda: tf.train.Saver(allow_empty=True))
    except tf.errors.NotFoundError:
        return None


def known_as(tag, model, saving, restoring):
    """Return a tag, or else what its statement shares with others that count as the same.

    The manual names both cases: one `name=`, and one Python name in an edited function of which
    the two programs run different statements.
    """
    if tag[0] < 0:
        return {tag}
    part, position = divmod(tag[0], 10)
    form, target = model[part][position]
    known = {tag, ("name=", target)} if "name=" in form else {tag}
    is_edited = (saving["added_to"] == part) != (restoring["added_to"] == part)
    if is_edited and saving["skipped"] != restoring["skipped"]:
        callee = re.search(r"(shared|undecorated|Layer)\(", form)
        known.add((part, callee.group() if callee else target * ("{target} =" in form)))
    return known


SIDE = {
    **dict(caller="train", left_out=set(), skipped=set(), turns=1, added_to=None),
    **dict.fromkeys(["has_extra_ops", "has_source", "is_plain"], False),
}


# With the decorators off, a new variable has the plain key of a helper's that is left out.
@pytest.mark.slow
@hypothesis.example(
    [[(STATEMENTS[5], "w"), (STATEMENTS[0], "w")], [(STATEMENTS[0], "w")]],
    {**SIDE, "left_out": {1}},
    {**SIDE, "left_out": {0}},
    True,
)
@hypothesis.example(
    [[(STATEMENTS[5], "w"), (STATEMENTS[0], "w")]],
    SIDE,
    {**SIDE, "skipped": {0}, "added_to": 0},
    True,
)
@hypothesis.settings(max_examples=60, deadline=None, derandomize=True, database=None)
@hypothesis.given(models, sides, sides, st.booleans())
def test_each_variable_gets_its_own_value_or_the_restore_raises(
    model, saving, restoring, is_disabled
):
    with tempfile.TemporaryDirectory() as folder:
        write, saved = loaded(model, saving, folder)
        prefix = save(write, Path(folder, "model"), lambda: tf.train.Saver(allow_empty=True))
        hypothesis.assume(saved)
        read, wanted = loaded(model, restoring, folder)
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("VISUALIZABLE_DISABLE", "1" if is_disabled else "0")
            found = attempt(read, prefix)
        if saving["is_plain"] or not Path(prefix + ".visualizable.json").exists():
            assert found == attempt(
                loaded(model, {**restoring, "is_plain": True}, folder)[0], prefix
            )
        elif restoring["is_plain"]:
            plain_keys = keys(built(loaded(model, restoring, folder)[0]))
            stored = dict(tf.train.list_variables(prefix))  # Plain code reads only what is there.
            assert (found is not None) == all(key in stored for key in plain_keys)
        elif found is not None:
            given = [saved[int(number) - 1] for number in found]
            assert len(set(given)) == len(wanted)
            for pair in zip(given, wanted):
                got, own = (known_as(tag, model, saving, restoring) for tag in pair)
                assert got & own
        else:
            assert not set(wanted) <= set(saved) or saving["added_to"] != restoring["added_to"]
