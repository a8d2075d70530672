"""A checkpoint is compared with a graph or another checkpoint, as a restore would see it."""

import os
import random
import shutil

import pytest
import tensorflow.compat.v1 as tf
from support.checkpoints import QUICK, restore, save

import visualizable as vz
from visualizable._graph.view.view import contents_of
from visualizable._tensorflow.formats import checkpoint_files
from visualizable._tools.diff.checkpoints.checkpoint_keys import compare_checkpoints
from visualizable._tools.diff.checkpoints.checkpoint_paths import checkpoint_prefix


def blocks(count=3, width=4, scope="net", biases=False, dtype=tf.float32, trains=False):
    x = tf.placeholder(dtype, [None, 4])
    for number in range(count):
        with tf.variable_scope(f"{scope}/h{number}"):
            # TensorFlow restores a resource variable even from a value of another shape.
            w = tf.get_variable("w", [4, width], dtype, use_resource=False)
            x = x @ w @ tf.transpose(w)
            if biases:
                x += tf.get_variable("b", [4], dtype)
    tf.metrics.mean(x)
    if trains:
        tf.train.AdamOptimizer().minimize(tf.reduce_sum(x))


def named(**shapes):
    """Return a function that makes variables, in whose names `__` stands for a slash."""
    return lambda: [tf.get_variable(key.replace("__", "/"), shapes[key]) for key in shapes]


def built(build, *args, **options):
    with tf.Graph().as_default() as graph, vz.record():
        build(*args, **options)
    return graph


def texts(before, after):
    return [item.text for item in compare_checkpoints(before, after).items]


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    return save(blocks, tmp_path_factory.mktemp("saved") / "model")


@pytest.fixture
def copied(saved, tmp_path):
    return shutil.copytree(os.path.dirname(saved), str(tmp_path / "copy")) + "/model"


@pytest.mark.parametrize(
    "name, options",
    [
        ('mod\xe8le "权"', {}),
        ("mod\xe8le", {"write_version": 1}),
        ("model", {"write_version": 1, "sharded": True}),
    ],
)
def test_an_odd_name_or_shards_of_the_first_format(tmp_path, name, options):
    with tf.Graph().as_default() as graph:
        for shard in range(2):
            with tf.device(f"/cpu:{shard}"):
                tf.Variable([1.0, 2.0])
        saver = tf.train.Saver(**options)
        with tf.Session(config=tf.ConfigProto(device_count={"CPU": 2})) as session:
            session.run(tf.global_variables_initializer())
            prefix = [saver.save(session, str(tmp_path / name), step) for step in (1, 2)][-1]
    files = [path for path in tmp_path.iterdir() if path.name.startswith(f"{name}-2")]
    paths = [tmp_path, tmp_path / "checkpoint", prefix, tmp_path / f"{name}-2", *files]
    for path in map(str, paths):
        assert contents_of(vz.view(path)).weights == prefix
        if not path.endswith(".meta"):
            assert checkpoint_prefix(path) == prefix and texts(path, graph) == []
        if not path.endswith("checkpoint"):
            assert checkpoint_files.find_prefix(path) == prefix
    if options.get("sharded"):
        (tmp_path / "model-2-00001-of-00002").unlink()
        with pytest.raises(vz.VisualizableError, match="of-00002 of the checkpoint is missing"):
            vz.diff(tmp_path, graph)


def test_a_saver_whose_path_is_spelled_with_its_port(tmp_path):
    prefix = save(named(stored=[2]), tmp_path / "model")
    with tf.Graph().as_default() as graph:
        tf.train.Saver({"stored": tf.get_variable("w", [2])})
    graph_def = graph.as_graph_def()
    for node in graph_def.node:
        node.input[:] = [f"{name}:0" if name == "save/Const" else name for name in node.input]
    assert texts(prefix, graph_def) == []


def test_each_way_to_name_a_checkpoint(saved):
    graph, folder = built(blocks), os.path.dirname(saved)
    for path in (saved, saved + ".index", saved + ".data-00000-of-00001", folder):
        assert texts(path, graph) == []
    report = compare_checkpoints(graph, os.path.join(folder, "checkpoint"))
    assert (report.items, report.after) == ((), None) and report.before.contents.live_graph is graph
    assert report.notes == ("Only the keys were compared, with their shapes and dtypes.",)


def test_a_meta_file_and_a_stored_view_are_graphs(copied, tmp_path):
    graph = built(blocks)
    with graph.as_default():
        tf.train.export_meta_graph(copied + ".meta")
    assert compare_checkpoints(copied + ".meta", graph) is None
    report = compare_checkpoints(copied, copied + ".meta")
    assert not report.items and report.notes[-1].endswith(f"pass {copied}.meta.")
    vz.view(graph).write(os.path.dirname(copied))
    assert compare_checkpoints(os.path.dirname(copied), graph) is None
    report = compare_checkpoints(copied, os.path.dirname(copied))
    assert not report.items and "has no Saver" in report.notes[0]


def test_keys_are_listed_by_statement_with_repeats_said_once(saved):
    report = compare_checkpoints(saved, built(blocks, width=5, biases=True))
    assert [(found.after.code, found.items[0].text) for found in report.findings] == [
        (
            'w = tf.get_variable("w", [4, width], dtype, use_resource=False)',
            "net/{h0…h2}/w: float32[4,4] in the checkpoint, float32[4,5] in the graph, "
            "in all 3 blocks",
        ),
        (
            'x += tf.get_variable("b", [4], dtype)',
            "net/{h0…h2}/b: float32[4], missing from the checkpoint, in all 3 blocks",
        ),
    ]
    assert [change.kind for change in report.changes] == ["changed"] * 3 + ["added"] * 3
    assert {change.origin.function for change in report.changes} == {"blocks"}


def test_the_first_side_decides_what_is_removed(saved):
    graph = built(blocks, count=2)
    (removed,), (added,) = (
        compare_checkpoints(*two).items for two in [(saved, graph), (graph, saved)]
    )
    assert (removed.kind, added.kind) == ("removed", "added")
    assert removed.text == added.text == "net/h2/w: float32[4,4], not used by the graph"


def test_slots_are_said_once(saved):
    assert texts(saved, built(blocks, trains=True)) == [
        "{beta1_power,beta2_power}: float32[], missing from the checkpoint",
        "6 optimizer slots (Adam, Adam_1): missing from the checkpoint",
    ]


def test_a_changed_scope_is_one_likely_rename_and_still_a_difference(saved):
    report = compare_checkpoints(saved, built(blocks, scope="student"))
    assert [item.text for item in report.items] == [
        "3 keys: missing from the checkpoint, likely with net/ for student/ there, "
        "as student/h0/w is likely net/h0/w"
    ]
    assert report.changes[0].details == ("likely renamed to student/h0/w",)
    assert sorted(change.kind for change in report.changes) == ["added"] * 3 + ["removed"] * 3


@pytest.mark.parametrize(
    "old, new, likely",
    [
        ({"fc__w": [2], "fc_1__w": [2]}, {"fc_2__w": [2], "fc_3__w": [2]}, ["fc_2/w", "fc_3/w"]),
        ({"fc__weights": [2]}, {"fc__kernel": [2]}, ["fc/kernel"]),
        ({"embedding": [2]}, {"embeddings": [2]}, ["embeddings"]),
        ({"embedding": [2]}, {"embeddings": [3]}, []),
        ({"scale": [2]}, {"offset": [2]}, []),
        ({"a__w": [2], "b__w": [2]}, {"c__w": [2], "d__w": [2]}, []),
    ],
)
def test_which_renames_are_suggested(old, new, likely, tmp_path):
    changes = compare_checkpoints(save(named(**old), tmp_path / "m"), built(named(**new))).changes
    assert [change.after for change in changes if change.after and change.details] == likely


def test_a_savers_own_keys_count(saved):
    def build():
        blocks(scope="student", biases=True)
        weights = [variable for variable in tf.global_variables() if "/w" in variable.name]
        tf.train.Saver()
        tf.train.Saver({w.op.name.replace("student", "net"): w for w in weights}, sharded=True)

    report = compare_checkpoints(saved, built(build))
    assert not report.items and report.notes[0].startswith("The graph has 2 different Savers.")


@pytest.mark.parametrize("saver", [tf.train.Saver, list])
def test_a_partitioned_variable_is_one_key(saver, tmp_path):
    def build(rows, parts):
        tf.get_variable("p", [rows, 2], partitioner=tf.fixed_size_partitioner(parts))
        saver()

    path = save(lambda: build(6, 2), tmp_path / "m")
    assert texts(path, built(build, 6, 3)) == []
    assert texts(path, built(build, 8, 2)) == [
        "p: float32[6,2] in the checkpoint, float32[8,2] in the graph"
    ]


def pair(width=2):
    w = tf.Variable(tf.ones([width]))
    b = tf.Variable(tf.ones([3]))
    return w, b


def test_decorated_code_fits_what_it_would_restore(tmp_path):
    decorated = vz.vfun(pair)

    @vz.vfun
    def caller():
        return decorated()

    plain, renamed = save(pair, tmp_path / "plain"), save(decorated, tmp_path / "renamed")
    vz.view(built(decorated)).write(tmp_path / "log")
    for path in (plain, renamed):
        assert texts(path, built(caller)) == texts(path, tmp_path / "log") == []
    assert texts(plain, renamed) == []
    assert texts(plain, built(decorated, 5)) == [
        "pair/w: float32[2] in the checkpoint, float32[5] in the graph"
    ]
    report = compare_checkpoints(renamed, built(pair))
    assert len(report.changes) == 4 and "visualizable rekey" in report.notes[0]


def test_a_module_of_decorated_code_in_a_graph(tmp_path):
    path, module = save(pair, tmp_path / "plain"), tf.Module()
    with tf.Graph().as_default():
        module.weights = list(vz.vfun(pair)())
    assert texts(path, module) == texts(path, lambda: vz.vfun(pair)()) == []


def test_it_agrees_with_real_restores(saved):
    choose, outcomes = random.Random(0).choice, set()
    for _ in range(12):
        options = {"count": choose([2, 3, 3, 4]), "width": choose([4, 4, 4, 5])}
        options.update(
            dtype=choose([tf.float32] * 4 + [tf.float64]), scope=choose(["net"] * 5 + ["x"])
        )
        try:
            restores = bool(restore(lambda: blocks(**options), saved))  # noqa: B023
        except tf.errors.OpError:
            restores = False
        changes = compare_checkpoints(saved, built(blocks, **options)).changes
        assert restores == all(change.kind == "removed" for change in changes), options
        outcomes.add(restores)
    assert outcomes == {True, False}


def test_two_checkpoints(saved, tmp_path):
    assert texts(saved, save(lambda: blocks(count=4, dtype=tf.float64), tmp_path / "m")) == [
        "net/{h0…h2}/w: float32[4,4] in the first checkpoint, float64[4,4] in the second "
        "checkpoint, in 3 of 4 blocks",
        "net/h3/w: float64[4,4], missing from the first checkpoint",
    ]


def test_a_callable_is_traced(saved):
    assert texts(saved, named(net__h0__w=[4, 4], net__h1__w=[4, 4])) == [
        "net/h2/w: float32[4,4], not used by the graph"
    ]


def test_the_first_format(tmp_path):
    with tf.Graph().as_default() as graph, tf.Session(config=QUICK) as session:
        session.run(tf.get_variable("w", [2]).initializer)
        path = tf.train.Saver(write_version=1).save(session, str(tmp_path / "m"))
    assert texts(path, graph) == texts(tmp_path, graph) == []


def test_no_value_is_read(copied):
    open(copied + ".data-00000-of-00001", "w").close()
    assert texts(copied, built(blocks)) == []


@pytest.mark.parametrize(
    "damage, message",
    [
        (lambda prefix: os.truncate(prefix + ".index", 60), "is a cut-off or damaged checkpoint"),
        (lambda prefix: os.remove(prefix + ".index"), r"model\.index is missing"),
        (lambda prefix: os.remove(prefix + ".data-00000-of-00001"), r"data-\* .* is missing"),
    ],
)
def test_a_damaged_checkpoint_is_refused(damage, message, copied, saved):
    damage(copied)
    for path in (os.path.dirname(copied), os.path.dirname(copied) + "/checkpoint"):
        with pytest.raises(vz.VisualizableError, match=message):
            compare_checkpoints(saved, path)


def test_a_variable_among_unnamed_ones_is_said_to_shift_their_numbers(saved, tmp_path):
    def unnamed(*sizes):
        return lambda: [tf.Variable(tf.zeros([size])) for size in sizes]

    old = save(unnamed(2, 2, 3), tmp_path / "model")
    note, _ = compare_checkpoints(old, built(unnamed(2, 2, 2, 3))).notes
    assert (
        "Variable, Variable_1 and so on" in note and "3 in the checkpoint, 4 in the graph" in note
    )
    assert len(compare_checkpoints(old, built(unnamed(2, 2, 4))).notes) == 1
    assert len(compare_checkpoints(saved, built(blocks, 4)).notes) == 1


def test_a_key_that_a_shared_helper_made_names_the_line_that_called_it(tmp_path):
    def bias(name):
        return tf.get_variable(name, [4])

    def build():
        bias("old")
        bias("new")

    (text,) = texts(save(named(old=[4]), tmp_path / "model"), built(build))
    line = build.__code__.co_firstlineno + 2
    assert text.endswith(f"from the checkpoint (called from test_checkpoint_keys.py:{line})")
