"""Generated pairs of programs: one saves, and the other restores.

Each variable is tagged with the statement and turn that made it. The same pair without the
decorators gives plain code's answer. Set PAIRS to try more of them.
"""

import os
import random
import re
import shutil
from pathlib import Path

import pytest
from support.checkpoints import attempt, save
from support.helpers import HEADER, built, keys, load

STATEMENTS = [
    "{target} = tf.Variable(tag('{id}'))",
    "{target} = tf.Variable(tag('{id}'), name='{name}')",
    "kept.append(tf.Variable(tag('{id}')))",
    "kept = {{'{target}': tf.Variable(tag('{id}'))}} and []",
    "{target} = shared('{id}')",
    "{target} = undecorated('{id}')",
    "{target} = Layer('{id}')",
    "for _ in range(turns): {target} = tf.Variable(tag('{id}'))",
    "for _ in range(turns): {target} = shared('{id}')",
    "kept = [tf.Variable(tag('{id}')) for _ in range(turns)]",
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
SAME_GRAPH = {
    "caller": ["sample"],
    "has_extra_ops": [True],
    "has_source": [False],
    "renamed": [
        r"\bw\b(?!')",
        r"\bshared\b",
        r"\bLayer\b",
        r"\bpart_0\b",
        r"\b(part_\d|[wb](?!'))\b",
    ],
}
SHIFTS = {"left_out": [0, 1, 2], "skipped": [0, 1, 2], "turns": [1, 3], "added_to": [0, 1]}
OTHERS = {
    "swapped_names": [0, 1],
    "swapped_statements": [0, 1],
    "swapped_parts": [True],
    "scopes": [("actor", "critic"), ("critic", "actor"), ("layer", "layer"), (None, "critic")],
    "is_plain": [True],
}
CHANGES = {**SAME_GRAPH, **SHIFTS, **OTHERS}
USUAL = {**dict.fromkeys(CHANGES), "caller": "train", "has_source": True, "turns": 2}


def text_of(model, side):
    lines = ["vfun = vclass = lambda thing: thing" if side["is_plain"] else "", COMMON]
    for part, statements in enumerate(model):
        lines += ["@vfun", f"def part_{part}(skipped, turns, has_extra_ops):", "    kept = []"]
        if side["added_to"] == part:
            lines += [f"    added = tf.Variable(tag('added {part}'))"]
        lines += [f"    own_{part} = tf.Variable(tag('own {part}'))"]
        numbered = list(enumerate(statements))
        for position, (form, name) in numbered[:: -1 if side["swapped_statements"] == part else 1]:
            target = {"w": "b", "b": "w"}[name] if side["swapped_names"] == part else name
            lines += [f"    if has_extra_ops: {target} = tf.constant(1.0)"]
            lines += [f"    if {position} != skipped:"]
            lines += ["        " + form.format(target=target, name=name, id=f"{part}.{position}")]
    lines += ["@vfun", f"def {side['caller']}(skipped, turns, has_extra_ops):"]
    for part in range(len(model))[:: -1 if side["swapped_parts"] else 1]:
        scope = (*(side["scopes"] or ()), None, None, None)[part]
        opening = f"with tf.name_scope('{scope}'): " if scope else ""
        if part != side["left_out"]:
            lines += [f"    {opening}part_{part}(skipped, turns, has_extra_ops)"]
    text = "\n".join([*lines, "    tf.abs(0.0)", ""])
    return re.sub(side["renamed"], r"\g<0>_new", text) if side["renamed"] else text


def program(model, side, folder):
    """Return the function that builds a side, and the tags and keys of its variables."""
    namespace = {}
    if side["has_source"]:
        namespace = vars(load(folder, text_of(model, side)))
    else:
        exec(HEADER + text_of(model, side), namespace)

    def build():
        namespace["tags"].clear()
        namespace[side["caller"]](side["skipped"], side["turns"], side["has_extra_ops"])

    made = keys(built(build))
    return build, list(namespace["tags"]), made


def unnumbered(key):
    return re.sub(r"_\d+(?=/|$)", "", key)


def pair_of(seed):
    chance = random.Random(seed)
    statements = (
        [(chance.choice(STATEMENTS), chance.choice("wb")) for _ in range(chance.randint(1, 3))]
        for _ in range(chance.randint(2, 3))
    )

    def changed(side, count):
        kinds = chance.sample(sorted(CHANGES), count)
        return {**side, **{kind: chance.choice(CHANGES[kind]) for kind in kinds}}

    common = changed(USUAL, chance.randint(0, 1))
    sides = [changed(common, chance.randint(0, 2)) for _ in range(2)]
    return [list(statements), *sides, chance.choice(["kept"] * 3 + ["lost", "stale", "disabled"])]


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(int(os.environ.get("PAIRS", 80))))
def test_each_variable_gets_its_own_value_or_plain_codes_or_the_restore_raises(
    tmp_path, monkeypatch, seed
):
    model, saving, restoring, state = pair_of(seed)
    write, saved, stored = program(model, saving, tmp_path)
    read, wanted, asked = program(model, restoring, tmp_path)
    plain_stored, plain_asked = (
        program(model, {**side, "is_plain": True}, tmp_path)[2] for side in (saving, restoring)
    )
    prefix = save(write, tmp_path / "model", with_graph=True)
    side_file = Path(prefix + ".visualizable.json")
    if state == "stale":  # A save was killed before it had replaced an earlier one's side file.
        other = program(model, {**USUAL, "added_to": 0, "turns": 4}, tmp_path)[0]
        shutil.copy(save(other, tmp_path / "other") + ".visualizable.json", str(side_file))
    elif state == "lost" and side_file.exists():
        side_file.unlink()
    monkeypatch.setenv("VISUALIZABLE_DISABLE", str(int(state == "disabled")))
    numbers = attempt(read, prefix)
    found = numbers and [saved[int(number) - 1] for number in numbers]

    by_plain_key, by_key = dict(zip(plain_stored, saved)), dict(zip(stored, saved))
    plain = [by_plain_key.get(key) for key in plain_asked]
    differences = {kind for kind in CHANGES if saving[kind] != restoring[kind]}
    if saving["is_plain"] or restoring["is_plain"]:
        is_there = all(plain) if saving["is_plain"] else set(asked) <= set(stored)
        assert found == (plain if is_there else None)
    elif state in ("lost", "stale"):
        stems = [unnumbered(key) for key in {*stored, *asked}]
        for got, own, as_plain, key in zip(found or (), wanted, plain, asked):
            is_unique = set(stored) == set(asked) or stems.count(unnumbered(key)) == 1
            assert got in (own, as_plain) or (is_unique and got == by_key[key])
        assert found == wanted or differences or state == "disabled"
    else:
        stem_of = dict(zip(saved, map(unnumbered, plain_stored)))
        for got, own, as_plain, key in zip(found or (), wanted, plain, plain_asked):
            assert stem_of[got] == unnumbered(key)
            # Its own value, under a key that differs only in numbers, contradicts any other.
            assert got == (own if stem_of.get(own) == unnumbered(key) else as_plain)
        is_part = set(wanted) <= set(saved) and differences <= {*SHIFTS, "caller", "has_extra_ops"}
        assert found == wanted or not (is_part or differences <= set(SAME_GRAPH))
