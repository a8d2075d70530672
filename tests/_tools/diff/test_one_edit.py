"""One known edit to a generated model is reported, and nothing unrelated is."""

import os
from collections import Counter

import pytest
import tensorflow.compat.v1 as tf
from support.helpers import load
from support.programs import edited_models

import visualizable as vz

SEEDS = range(*map(int, os.environ.get("DIFF_SEEDS", "0,12").split(",")))
LOOKALIKES = (39, 141)  # The sum of a block lies beside that of a dense layer.
KINDS = {
    "value": {"changed"},
    "freeze": {"changed"},
    "insert": {"added"},
    "remove": {"removed"},
    "rewire": {"rewired"},
}


def built(folder, code):
    """Return the recorded view, and the path of the plain graph as a file without source."""
    module = load(folder, code.encode())
    with tf.Graph().as_default() as graph, vz.record():
        tf.set_random_seed(1)
        module.build()
        meta_graph = tf.train.export_meta_graph()
    path = folder / f"{module.__name__}.meta"
    path.write_bytes(meta_graph.SerializeToString())
    return vz.view(graph), path


def line_in_build(origin):
    return next(frame.line for frame in origin.stack if frame.function == "build")


@pytest.mark.slow
@pytest.mark.parametrize("seed", sorted({*SEEDS, *LOOKALIKES}))
def test_the_edit_is_the_only_cause(seed, tmp_path):
    rng, steps, trains = edited_models.seeded(seed)
    edited, kind, key = edited_models.edit(steps, rng)
    ends = edited_models.ends_of(steps)
    old_code, old_lines = edited_models.source(steps, ends, trains)
    new_code, new_lines = edited_models.source(edited, ends, trains, rng if seed % 2 else None)
    (old, old_file), (new, new_file) = built(tmp_path, old_code), built(tmp_path, new_code)

    found = vz.diff(old, new)
    causes = [change for change in found.changes if not change.follows]
    line = (old_lines if kind == "remove" else new_lines)[key]
    at_edit = [change for change in causes if "trained" not in change.details[0]]
    assert {change.kind for change in at_edit} == KINDS[kind], str(found)
    assert {line_in_build(change.origin) for change in at_edit} == {line}, str(found)
    assert kind == "freeze" or at_edit == causes, str(found)

    # Without source, one of several like layers is as good as another, so the types are compared.
    bare = vz.diff(old_file, new_file)
    assert all(change.origin is None for change in bare.changes)
    assert summary(bare) == summary(found), f"{bare}\n{found}"


def summary(found):
    causes = (change for change in found.changes if not change.follows)
    return Counter((change.kind, change.details[0].split()[0]) for change in causes)


@pytest.mark.slow
@pytest.mark.parametrize("seed", SEEDS[::3])
def test_renaming_moving_and_reformatting_are_no_edit(seed, tmp_path):
    rng, steps, trains = edited_models.seeded(seed)
    ends = edited_models.ends_of(steps)
    old, old_file = built(tmp_path, edited_models.source(steps, ends, trains)[0])
    new, new_file = built(tmp_path, edited_models.source(steps, ends, trains, rng)[0])
    for pair in ((old, new), (old_file, new_file), (old, new_file)):
        assert not vz.diff(*pair), str(vz.diff(*pair))
