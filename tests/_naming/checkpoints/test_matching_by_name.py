"""Code that loads the variables whose names a checkpoint has gets its weights, or an error."""

import cloudpickle
import pytest
import tensorflow.compat.v1 as tf
import tf_slim
from support import sample_net
from support.checkpoints import QUICK, save
from support.helpers import built, keys, load, names, undecorated
from support.processes import ROOT, python

import visualizable as vz


def network(vfun):
    @vfun
    def net():
        w = tf.Variable(0.0)
        b = tf.Variable(0.0, name="b")
        with tf.name_scope("top"):
            scale = tf.Variable(0.0)
        tf.train.MomentumOptimizer(1, 1).minimize(w)

    return net


def has_tensor(prefix):
    return tf.train.NewCheckpointReader(prefix).has_tensor


def in_shape_map(prefix):
    return tf.train.load_checkpoint(prefix).get_variable_to_shape_map().__contains__


def in_list(prefix):
    return {name for name, _ in tf.train.list_variables(prefix)}.__contains__


def in_debug_string(prefix):
    return tf.train.NewCheckpointReader(prefix).debug_string().decode().split().__contains__


def by_saver(session, prefix, variables):
    tf.train.Saver(variables).restore(session, prefix)


def by_hand(session, prefix, variables):
    for variable in variables:
        variable.load(tf.train.load_variable(prefix, variable.op.name), session)


def by_warm_start(session, prefix, variables):
    tf.train.init_from_checkpoint(prefix, {variable.op.name: variable for variable in variables})
    session.run(tf.global_variables_initializer())


def resumed(build, prefix, is_stored, load):
    """Return the values after "load the names that match". `is_stored` is asked for last."""
    with tf.Session(config=QUICK) as session:
        build()
        tf.get_variable("new_head", initializer=-1.0)
        session.run(tf.global_variables_initializer())
        matches = is_stored()
        load(session, prefix, [v for v in tf.global_variables() if matches(v.op.name)])
        return session.run(tf.global_variables())


LOADERS = pytest.mark.parametrize("load", [by_saver, by_hand, by_warm_start])
MATCHERS = pytest.mark.parametrize("matcher", [has_tensor, in_shape_map, in_list, in_debug_string])
WHOLE = [1, 2, 3, 4, -1]


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return save(network(undecorated), tmp_path_factory.mktemp("plain") / "model")


@MATCHERS
@LOADERS
def test_a_plain_checkpoint(graph, plain, matcher, load):
    assert resumed(network(vz.vfun), plain, lambda: matcher(plain), load) == WHOLE
    assert keys(graph)[:3] == ["net/w", "b", "top/scale"]


@MATCHERS
@LOADERS
def test_a_checkpoint_that_is_opened_before_the_graph_is_built(graph, plain, matcher, load):
    matches = matcher(plain)
    assert resumed(network(vz.vfun), plain, lambda: matches, load) == WHOLE


@LOADERS
def test_keys_that_were_listed_for_another_graph_give_an_error(plain, load):
    with tf.Graph().as_default():
        matches = in_list(plain)
    with tf.Graph().as_default():
        with pytest.raises((tf.errors.NotFoundError, ValueError), match="List them after building"):
            resumed(network(vz.vfun), plain, lambda: matches, load)


def test_keys_of_an_earlier_run_that_are_listed_for_any_graph(plain):
    script = f"""
import tensorflow.compat.v1 as tf
from visualizable import vfun
tf.Session(graph=tf.Graph()).close()
reader = tf.train.load_checkpoint({plain!r})
values = {{key: reader.get_tensor(key) for key in reader.get_variable_to_shape_map()}}
@vfun
def net():
    w = tf.Variable(0.0)
    return w
with tf.Graph().as_default():
    print(values[net().op.name])
"""
    assert float(python("-c", script).stdout) == 1


def test_a_list_does_not_stop_a_restore_that_ignores_it(plain):
    with tf.Graph().as_default():
        in_list(plain)
    with tf.Graph().as_default(), tf.Session(config=QUICK) as session:
        network(vz.vfun)()
        variables = tf.global_variables()
        by_saver(session, plain, variables[::2])
        by_saver(session, plain, variables[1:2])
        assert session.run(variables[:3]) == [1, 2, 3]


def test_the_graph_of_an_open_session_need_not_be_the_default(plain):
    graph = built(network(vz.vfun))
    with tf.Session(graph=graph).as_default() as session:
        assert all(map(in_list(plain), keys(graph)))
    session.close()
    assert not in_list(plain)("net/w")


def test_a_graph_that_lists_what_it_has_just_saved_sees_the_stored_keys(graph, tmp_path):
    network(vz.vfun)()
    with tf.Session(config=QUICK) as session:
        session.run(tf.global_variables_initializer())
        prefix = tf.train.Saver(vz.original_var_list()).save(session, str(tmp_path / "model"))
        assert dict(tf.train.list_variables(prefix)).keys() == vz.original_var_list().keys()
        with pytest.raises(tf.errors.NotFoundError, match="net/w is left out"):
            by_saver(session, prefix, tf.global_variables("b"))


def test_a_decorated_function_that_is_named_like_one_of_tensorflows(graph, plain):
    @vz.vfun
    def load_checkpoint():
        return tf.train.NewCheckpointReader(plain).has_tensor

    assert resumed(network(vz.vfun), plain, load_checkpoint, by_saver) == WHOLE


def test_a_reader_finds_the_plain_keys_in_a_decorated_checkpoint(graph, tmp_path):
    prefix = save(network(vz.vfun), tmp_path / "model")
    network(vz.vfun)()
    assert has_tensor(prefix)("top/Variable") and not in_list(prefix)("top/Variable")
    assert tf.train.load_variable(prefix, "top/Variable") == 3


def test_original_names_still_match(graph, plain):
    network(vz.vfun)()
    assert all(in_list(plain)(vz.original_name(v.op)) for v in tf.global_variables())


@pytest.mark.parametrize("sample", ["checkpoint-0.1.0-named", "side-file-1-named"])
def test_a_checkpoint_in_which_named_variables_were_renamed(graph, sample):
    prefix = str(ROOT / "tests" / "samples" / sample / "m")
    found = resumed(sample_net.gan, prefix, lambda: in_list(prefix), by_hand)
    assert found == [*range(1, len(found)), -1]


@LOADERS
def test_exchanged_names_are_not_matched_without_a_word(graph, tmp_path, load):
    def before():
        beta = tf.Variable(0.0)
        gamma = tf.Variable(0.0)

    def after():
        gamma = tf.Variable(0.0)
        beta = tf.Variable(0.0)

    prefix = save(vz.vfun(before, scope="norm"), tmp_path / "model")
    with pytest.raises((tf.errors.NotFoundError, ValueError), match="might be norm/beta"):
        resumed(vz.vfun(after, scope="norm"), prefix, lambda: has_tensor(prefix), load)


def test_slim_ignores_only_what_is_missing(graph, plain):
    def by_slim(session, prefix, variables):
        tf_slim.assign_from_checkpoint_fn(prefix, variables, ignore_missing_vars=True)(session)

    assert resumed(network(vz.vfun), plain, lambda: bool, by_slim) == WHOLE
    assert names(tf.global_variables())[0] == "net/w"


@pytest.mark.parametrize("matcher", [has_tensor, in_list])
@pytest.mark.parametrize("is_early", [False, True])
def test_names_from_which_a_scope_is_stripped(graph, plain, matcher, is_early):
    matches = is_early and matcher(plain)
    with tf.variable_scope("teacher"):
        network(vz.vfun)()
    matches = matches or matcher(plain)
    named = {variable.op.name[len("teacher/") :]: variable for variable in tf.trainable_variables()}
    assert all(map(matches, named))
    assert [tf.train.load_variable(plain, name) for name in named] == [1, 2, 3]
    with tf.Session(config=QUICK) as session:
        by_saver(session, plain, named)
        assert session.run(tf.trainable_variables()) == [1, 2, 3]


def test_a_name_with_the_suffix_of_a_slot_that_the_graph_lacks(graph, plain):
    @vz.vfun
    def net():
        w = tf.Variable(0.0)

    net()
    assert in_list(plain)("net/w/Momentum") and tf.train.load_variable(plain, "net/w/Momentum") == 4


def test_a_list_from_which_nothing_is_loaded_stops_the_first_step(graph, tmp_path):
    prefix = save(network(vz.vfun), tmp_path / "model")
    in_list(prefix)
    network(vz.vfun(scope="renamed"))()
    with tf.Session(config=QUICK) as session:
        session.run([tf.global_variables_initializer(), tf.constant(1.0)])
        with pytest.raises(tf.errors.NotFoundError, match="renamed/w is left out"):
            session.run(tf.global_variables()[0] + 1)
        tf.train.Saver().restore(session, prefix)
        assert session.run(tf.global_variables()[0] + 1) == 2


def test_a_new_layer_in_front_does_not_match_by_the_name_of_an_old_one(graph, tmp_path):
    def net(has_front):
        if has_front:
            sample_net.head(1.0)
        sample_net.head(1.0)

    prefix = save(lambda: vz.vfun(net)(False), tmp_path / "model")
    found = resumed(lambda: vz.vfun(net)(True), prefix, lambda: in_list(prefix), by_saver)
    assert found == [1, 0, 1, 2, -1]


@pytest.mark.parametrize("old, new", [("net", "model"), ("w1", "w0")])
def test_a_rename_without_the_side_file_is_not_taken_for_a_new_variable(graph, tmp_path, old, new):
    text = "@vfun\ndef net():\n    w1 = tf.Variable(0.0)\nbuild = net"
    prefix = save(load(tmp_path, text).build, tmp_path / "model")
    (tmp_path / "model.visualizable.json").unlink()
    renamed = load(tmp_path, text.replace(old, new)).build
    with pytest.raises(tf.errors.NotFoundError, match="might be net/w1"):
        resumed(renamed, prefix, lambda: in_list(prefix), by_saver)


def test_a_decorated_checkpoint_that_is_listed_early_keeps_our_names(graph, tmp_path):
    @vz.vfun
    def net():
        w = tf.Variable(0.0)
        tf.Variable(0.0)

    prefix = save(net, tmp_path / "model")
    matches = in_list(prefix)
    assert resumed(net, prefix, lambda: matches, by_hand) == [1, 2, -1]
    assert keys(graph)[:2] == ["net/w", "net/Variable"]


def test_a_process_that_only_unpickles_decorated_code(plain, tmp_path):
    @vz.vfun
    def net(tf):
        w = tf.Variable(0.0)
        return w

    (tmp_path / "net.pickle").write_bytes(cloudpickle.dumps(net))
    script = f"""
import pathlib, pickle, tensorflow.compat.v1 as tf
net = pickle.loads(pathlib.Path({str(tmp_path / "net.pickle")!r}).read_bytes())
with tf.Graph().as_default():
    name = net(tf).op.name
    print(name, tf.train.NewCheckpointReader({plain!r}).has_tensor(name))
"""
    assert python("-c", script).stdout.split() == ["net/w", "True"]
