"""Every kind of saver restores what plain or decorated code wrote, with no edit."""

import functools
import json
import shutil

import pytest
import tensorflow
import tensorflow.compat.v1 as tf
from support import sample_net
from support.checkpoints import restore, save
from support.helpers import TF2, built, keys, op_names, undecorated
from support.processes import ROOT, python

import visualizable as vz
from visualizable._commands.cli import main

SAMPLES = ROOT / "tests" / "samples"


def program(vfun, caller="train", use_resource=None):
    """It has slots, moving averages, a partitioned variable, a step and an op before a scope."""

    @vfun
    def layer(x, name):
        x = tf.nn.relu(x) if caller == "train" else x
        with tf.name_scope(name):
            w = tf.Variable(1.0, use_resource=use_resource)
            b = tf.Variable(0.0, name="bias", use_resource=use_resource)
            return x * w + b

    @vfun
    def model():
        table = tf.get_variable("table", [4], partitioner=tf.fixed_size_partitioner(2))
        loss = layer(layer(tf.reduce_sum(table), "first"), "second")
        step = tf.train.AdamOptimizer().minimize(loss, tf.train.get_or_create_global_step())
        tf.train.ExponentialMovingAverage(0.9).apply(tf.trainable_variables())
        return loss, step

    def train():
        return model()

    def sample():
        return model()

    return vfun({"train": train, "sample": sample}[caller])


EVERY = list(range(1, len(keys(built(program(undecorated)))) + 1))
WRITERS = pytest.mark.parametrize("writer", [undecorated, vz.vfun], ids=["plain", "decorated"])
SAVERS = {
    "default": tf.train.Saver,
    "sharded": functools.partial(tf.train.Saver, sharded=True),
    "sequential": functools.partial(tf.train.Saver, restore_sequentially=True, reshape=True),
    "first format": functools.partial(tf.train.Saver, write_version=tf.train.SaverDef.V1),
    "first format, sharded": functools.partial(tf.train.Saver, write_version=1, sharded=True),
    "original_var_list": lambda: tf.train.Saver(vz.original_var_list()),
}


@WRITERS
@pytest.mark.parametrize("saver", SAVERS)
def test_each_saver_restores_under_another_caller(tmp_path, writer, saver):
    prefix = save(program(writer), tmp_path / "model", SAVERS[saver])
    assert restore(program(vz.vfun, "sample"), prefix, SAVERS[saver]) == EVERY


@WRITERS
def test_the_kind_of_variable_that_is_not_the_default(tmp_path, writer):
    prefix = save(program(writer, use_resource=not TF2), tmp_path / "model")
    assert restore(program(vz.vfun, "sample", use_resource=not TF2), prefix) == EVERY


def test_old_and_new_keys_may_be_mixed_between_savers(tmp_path):
    old = SAVERS["original_var_list"]
    assert restore(program(vz.vfun), save(program(vz.vfun), tmp_path / "a", old)) == EVERY
    assert restore(program(vz.vfun), save(program(vz.vfun), tmp_path / "b"), old) == EVERY


@WRITERS
def test_keys_that_the_user_builds_from_names(tmp_path, writer):
    def by_name():
        return tf.train.Saver(
            {variable.name: variable for variable in tf.trainable_variables()[2:]}
        )

    prefix = save(program(writer), tmp_path / "model", by_name)
    assert restore(program(vz.vfun, "sample"), prefix, by_name) == [3, 4, 5, 6]


@WRITERS
def test_averages_are_restored_into_a_graph_that_has_none(tmp_path, writer):
    def model():
        w = tf.Variable(0.0)
        b = tf.Variable(0.0)

    @writer
    def train():
        writer(model)()
        tf.train.ExponentialMovingAverage(0.9).apply(tf.trainable_variables())

    def averages():
        return tf.train.Saver(tf.train.ExponentialMovingAverage(0.9).variables_to_restore())

    assert restore(vz.vfun(model), save(train, tmp_path / "model"), averages) == [3, 4]


@WRITERS
def test_averages_that_are_saved_under_the_names_of_their_variables(tmp_path, writer):
    def model():
        w = tf.Variable(0.0)

    def train():
        writer(model)()
        tf.train.ExponentialMovingAverage(0.9).apply(tf.trainable_variables())

    def exporter():
        variable, average = tf.global_variables()
        return tf.train.Saver({variable.op.name: average})

    assert restore(vz.vfun(model), save(train, tmp_path / "model", exporter)) == [2]


def test_a_decorated_object_based_checkpoint(tmp_path):
    @vz.vfun
    def weight(value=0.0):
        w = tf.Variable(value, use_resource=True)
        return w

    with tf.Graph().as_default(), tf.Session() as session:
        checkpoint = tf.train.Checkpoint(first=weight(1.0), second=weight(2.0))
        session.run(tf.global_variables_initializer())
        prefix = checkpoint.write(str(tmp_path / "model"))
    assert restore(lambda: (weight(), weight()), prefix) == [1, 2]


def test_a_plain_object_based_checkpoint(tmp_path):
    def model():
        w = tf.Variable(7.0, use_resource=True)
        return w

    with tf.Graph().as_default(), tf.Session() as session:
        w = model()
        session.run(w.initializer)
        prefix = tf.train.Checkpoint(w=w).write(str(tmp_path / "model"))
    assert restore(vz.vfun(model), prefix) == [7]


@pytest.mark.slow
@WRITERS
def test_a_monitored_session_resumes_on_a_loopback_cluster(tmp_path, writer):
    server = tf.train.Server({"worker": ["127.0.0.1:0"]}, protocol="grpc")

    def losses(build, folder, steps):
        tf.Session.reset(server.target)
        with tf.Graph().as_default(), tf.device("/job:worker/task:0"):
            with tf.variable_scope("", initializer=tf.ones_initializer()):
                loss, step = build()
            with tf.train.MonitoredTrainingSession(server.target, True, str(folder)) as session:
                return [(session.run(step), session.run(loss))[1] for _ in range(steps)]

    first = losses(program(writer), tmp_path / "resumed", 2)
    rest = losses(program(vz.vfun, "sample"), tmp_path / "resumed", 2)
    assert first + rest == losses(program(undecorated), tmp_path / "whole", 4)


@pytest.mark.skipif(not hasattr(tf, "estimator"), reason="this TensorFlow has no Estimator")
@WRITERS
def test_an_estimator_resumes_predicts_and_warm_starts(tmp_path, writer):
    def estimator(vfun, folder, **options):
        @vfun
        def net(x, is_training):
            x = tf.identity(x) if is_training else x
            with tf.name_scope("fc"):
                w = tf.Variable(0.0)
                return x * w

        def model_fn(features, mode):
            y = net(features, mode == "train")
            step = tf.train.GradientDescentOptimizer(1).minimize(y, tf.train.get_global_step())
            return tf.estimator.EstimatorSpec(mode, y, tf.reduce_sum(y), step)

        return tf.estimator.Estimator(model_fn, str(tmp_path / folder), **options)

    def ones():
        return tf.ones([1])

    estimator(writer, "a").train(ones, steps=2)
    assert next(estimator(vz.vfun, "a").train(ones, steps=1).predict(ones)) == -3
    estimator(writer, "b").train(ones, steps=2)
    warm = estimator(vz.vfun, "c", warm_start_from=str(tmp_path / "b"))
    assert next(warm.train(ones, steps=1).predict(ones)) == -3


@WRITERS
def test_warm_starting_takes_old_names_and_vocabularies(tmp_path, writer):
    def model():
        w = tf.Variable(0.0)
        b = tf.Variable(0.0)
        rows = tf.Variable(tf.zeros([2, 1]))

    def sample():
        vz.vfun(model)()

    save(writer(model), tmp_path / "model")
    (tmp_path / "words").write_text("a\nb\n")
    words = tf.train.VocabInfo(str(tmp_path / "words"), 2, 0, str(tmp_path / "words"))
    for options, expected in [
        ({}, [1, 2, 3]),
        ({"var_name_to_prev_var_name": {"Variable": "Variable_1"}}, [2, 2, 3]),
        ({"var_name_to_vocab_info": {"Variable_2": words}}, [1, 2, 3]),
        ({"var_name_to_vocab_info": {"sample/model/rows": words}}, [1, 2, 3]),
    ]:
        with tf.Graph().as_default(), tf.Session() as session:
            vz.vfun(sample)()
            tf.train.warm_start(str(tmp_path), **options)
            session.run(tf.global_variables_initializer())
            assert [value.max() for value in session.run(tf.global_variables())] == expected


def test_the_side_file_comes_and_goes_with_its_checkpoint(tmp_path):
    with tf.Graph().as_default(), tf.Session() as session:
        program(vz.vfun)()
        session.run(tf.global_variables_initializer())
        saver = tf.train.Saver(max_to_keep=2)
        *_, last = [saver.save(session, str(tmp_path / "m"), step) for step in range(3)]
    tf.train.remove_checkpoint(last)
    assert [path.name for path in tmp_path.glob("*.json")] == ["m-1.visualizable.json"]
    assert str(ROOT) not in (tmp_path / "m-1.visualizable.json").read_text()


def test_nothing_is_added_where_no_key_changed(tmp_path):
    save(program(functools.partial(vz.vfun, variables=False)), tmp_path / "model")
    assert not list(tmp_path.glob("*.json"))


def test_a_side_file_that_an_earlier_save_left_is_not_believed(tmp_path):
    save(program(vz.vfun), tmp_path / "model")
    prefix = save(program(undecorated), tmp_path / "model")
    assert list(tmp_path.glob("*.json")) and restore(program(vz.vfun), prefix) == EVERY


DAMAGE = {
    "empty": lambda text: "",
    "cut": lambda text: text[: len(text) // 2],
    "a list": lambda text: "[]",
    "bad rows": lambda text: json.dumps({**json.loads(text), "variables": [[99]]}),
    "later": lambda text: json.dumps({**json.loads(text), "format": 3}),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_side_file_warns_and_spoils_nothing(tmp_path, damage, capsys):
    prefix, side = save(program(vz.vfun), tmp_path / "m"), tmp_path / "m.visualizable.json"
    side.write_text(DAMAGE[damage](side.read_text()))
    with pytest.warns(vz.VisualizableWarning, match="m.visualizable.json: .* by its keys alone"):
        assert restore(program(vz.vfun), prefix) == EVERY
    assert restore(program(vz.vfun), prefix) == EVERY  # Here warnings are errors.
    assert "by its keys alone" in capsys.readouterr().err


def test_a_side_file_that_cannot_be_written_does_not_stop_the_save(tmp_path):
    (tmp_path / "m.visualizable.json").mkdir()
    with pytest.warns(vz.VisualizableWarning, match="whole, but it got no side file"):
        prefix = save(program(vz.vfun), tmp_path / "m")
    assert restore(program(vz.vfun), prefix) == EVERY and not list(tmp_path.glob(".*"))


def test_the_samples_restore():
    released, with_side_file = (
        SAMPLES / name / "m" for name in ("checkpoint-0.1.0", "side-file-1")
    )
    assert restore(sample_net.train, released) == list(range(1, 9))
    assert restore(sample_net.sample, with_side_file) == [1, 2, 3, 4]
    with pytest.raises(tf.errors.NotFoundError, match="sample/net/bias .Variable without the dec"):
        restore(sample_net.sample, released)


@pytest.mark.parametrize("has_side_file", [True, False])
@pytest.mark.parametrize("sample", ["checkpoint-0.1.0-named", "side-file-1-named", "side-file-2"])
def test_the_samples_with_named_variables_restore_whole(tmp_path, sample, has_side_file):
    left_out = shutil.ignore_patterns("" if has_side_file else "*.json")
    shutil.copytree(str(SAMPLES / sample), str(tmp_path / "copy"), ignore=left_out)
    count = len(keys(built(sample_net.gan)))
    assert restore(sample_net.gan, tmp_path / "copy" / "m") == list(range(1, count + 1))


@pytest.mark.parametrize("version", [tf.train.SaverDef.V1, tf.train.SaverDef.V2])
def test_a_save_that_is_killed_before_its_side_file(tmp_path, version):
    """The earlier save had the same keys, but its side file would give each the other's value."""

    @vz.vfun
    def first():
        w = tf.Variable(0.0, name="w")

    @vz.vfun
    def second():
        w = tf.Variable(0.0, name="w")

    saver, side = functools.partial(tf.train.Saver, write_version=version), tmp_path / "m"
    save(lambda: (tf.Variable(0, name="step"), first(), second()), side, saver)
    earlier = (tmp_path / "m.visualizable.json").read_bytes()
    prefix = save(lambda: (second(), first(), tf.Variable(0, name="step")), side, saver)
    (tmp_path / "m.visualizable.json").write_bytes(earlier)
    assert restore(second, prefix) == [1]


@pytest.mark.skipif(TF2, reason="tf.contrib ended with TensorFlow 1")
def test_the_keys_that_the_first_release_gave_to_quantization_ranges(tmp_path):
    @vz.vfun
    def net():
        tensorflow.contrib.slim.conv2d(tf.ones([1, 4, 4, 1]), 1, 3, scope="c1") * 2

    def quantized():
        net()
        tensorflow.contrib.quantize.create_eval_graph()

    def as_released():
        named = {variable.op.name: variable for variable in tf.global_variables()}
        return tf.train.Saver({"net/" * ("_quant" in key) + key: named[key] for key in named})

    assert restore(quantized, save(quantized, tmp_path / "m", as_released)) == list(range(1, 9))


def test_disabled_decorators_name_nothing_and_still_restore(tmp_path, monkeypatch):
    prefix = save(program(vz.vfun), tmp_path / "model")
    monkeypatch.setenv("VISUALIZABLE_DISABLE", "1")
    assert op_names(built(program(vz.vfun))) == op_names(built(program(undecorated)))
    assert restore(program(vz.vfun, "sample"), prefix) == EVERY


@pytest.mark.slow
def test_a_freeze_script_finds_its_old_names_with_the_decorators_disabled():
    script = f"""
import tensorflow
import tensorflow.compat.v1 as tf
from support import sample_net
with tf.Graph().as_default(), tf.Session() as session:
    sample_net.sample()
    tf.train.Saver().restore(session, {str(SAMPLES / "side-file-1" / "m")!r})
    frozen = tf.graph_util.convert_variables_to_constants(session, session.graph_def, ["add"])
with tf.Graph().as_default(), tf.Session() as session:
    print(session.run(tf.import_graph_def(frozen, return_elements=["add:0"]))[0])
"""
    done = python("-c", script, env={"VISUALIZABLE_DISABLE": "1"}, cwd=ROOT / "tests")
    assert float(done.stdout.split()[-1]) == 2 * 3 * 4 + 1


def test_rekey_makes_a_copy_for_plain_code(tmp_path, capsys):
    prefix = save(program(vz.vfun), tmp_path / "new" / "model")
    assert main(["rekey", prefix + ".index", str(tmp_path / "copy" / "plain")]) == 0
    assert main(["rekey", str(tmp_path / "new"), str(tmp_path / "folder") + "/"]) == 0
    shutil.move(str(tmp_path / "folder"), str(tmp_path / "moved"))
    for folder in ("copy", "moved"):
        latest = tf.train.latest_checkpoint(str(tmp_path / folder))
        assert restore(program(undecorated), latest) == EVERY
    for checkpoint, out, cause in [
        (prefix, prefix, "is there already"),
        (tmp_path / "nothing", tmp_path / "out", "is not a checkpoint"),
        (tmp_path / "copy", tmp_path / "out", "has no side file"),
        (prefix, prefix + ".index/out", "cannot be copied to"),
    ]:
        capsys.readouterr()
        assert main(["rekey", str(checkpoint), str(out)]) == 1
        (line,) = capsys.readouterr().err.splitlines()
        assert cause in line
