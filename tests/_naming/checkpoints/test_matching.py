"""Between two programs, each variable gets plain code's value or its own, or the restore raises."""

import textwrap

import pytest
import tensorflow.compat.v1 as tf
from support.checkpoints import attempt, restore, save
from support.helpers import HEADER, load

PARTS = """
@vfun
def dense():
    w = tf.Variable(0.0)

@vfun
def named(name):
    with tf.name_scope(name):
        w = tf.Variable(0.0, name="w")

@vfun
def encoder():
    dense()

@vfun
def decoder():
    dense()

@vfun
def classifier():
    dense()

def helper():
    return tf.Variable(0.0)

@vclass
class Base:
    def __init__(self):
        self.w = tf.Variable(0.0)

@vfun
def steps():
    for _ in range(3):
        yield tf.Variable(0.0)

@vfun
def named_w():
    w = tf.Variable(0.0, name="w")

class Left(Base): pass
class Right(Base): pass
"""
FLAGGED = """
    if "a" in parts: {}
    if "b" in parts: {}
    if "c" in parts: {}
"""
RAISES = None
# Each case has the body of the function that saves, that of the one that restores, and the result.
OTHER_CALLER = {
    "half of the model": ("encoder(); decoder()", "decoder()", [2]),
    "another order": ("encoder(); decoder()", "decoder(); encoder()", RAISES),
    "a helper beside a part": ("encoder(); dense()", "dense(); encoder()", RAISES),
    "a renamed part": ("encoder(); decoder()", "encoder(); classifier()", [1, 2]),
    "a new part, and a shift": (
        "helper(); encoder(); decoder()",
        "encoder(); classifier()",
        RAISES,
    ),
    "a shift alone": ("helper(); encoder(); decoder()", "encoder(); decoder()", [2, 3]),
    "a helper that two parts used": ("encoder(); decoder()", "dense()", [1]),
    "one more turn": ("dense(); dense()", "dense(); dense(); dense()", RAISES),
    "a loop, unrolled": ("for _ in range(3): dense()", "dense(); dense()", [1, 2]),
    "a target that contradicts the order": ("a = dense(); b = dense()", "b = dense()", RAISES),
    "other subclasses": ("a = Left(); b = Base()", "a = Right(); b = Base()", [1, 2]),
    "a generator, in steps": ("list(steps())", "it = steps(); next(it); next(it)", [1, 2]),
    "targets that agree by chance": (
        "h = dense()\ny = dense()",
        "x = dense()\nh = dense()",
        [1, 2],
    ),
    "names by hand": ("for name in 'ab': named(name)", "named('b')", [2]),
    "a new name by hand": ("named('a')", "named('b')", RAISES),
    "subclasses": ("Left(); Right()", "Right()", [2]),
    "the caller's own scope": (
        "with tf.name_scope('t'): dense()",
        "with tf.name_scope('s'): dense()",
        RAISES,
    ),
    "scopes that tell calls apart": (
        "with tf.name_scope('g'): dense()\nwith tf.name_scope('d'): dense()",
        "with tf.name_scope('d'): dense()",
        [2],
    ),
    "an undecorated helper": (
        "a = helper(); b = helper(); dense()",
        "a = helper(); dense()",
        [1, 3],
    ),
    "a step that is named by hand": (
        "dense(); step = tf.Variable(0, name='step')",
        "count = tf.Variable(0, name='step'); dense()",
        [2, 1],
    ),
    "a renamed function": ("w = tf.Variable(0.0)", "w = tf.Variable(0.0)", [1]),
    "numbered names": (
        "for _ in range(2): named_w()\nw = tf.Variable(0.0, name='w')",
        "named_w()",
        [1],
    ),
    "a named variable that shifted": (
        "w = tf.Variable(0.0, name='w'); named_w()",
        "named_w()",
        [2],
    ),
}
EDITED = {
    "moved lines and other numbers": ("w = tf.Variable(0.0)", "\n\nw = tf.Variable(1.0 + 1)", [1]),
    "swapped statements": (
        "a = tf.Variable(0.0); b = tf.Variable(0.0)",
        "b = tf.Variable(0.0); a = tf.Variable(0.0)",
        RAISES,
    ),
    "swapped statements that differ only in numbers": (
        "w = tf.Variable(1.0)\nw = tf.Variable(2.0)",
        "w = tf.Variable(2.0)\nw = tf.Variable(1.0)",
        RAISES,
    ),
    "swapped comprehensions": (
        "w = [tf.Variable(1.0) for _ in 'ab']\nw = [tf.Variable(2.0) for _ in 'ab']",
        "w = [tf.Variable(2.0) for _ in 'ab']\nw = [tf.Variable(1.0) for _ in 'ab']",
        RAISES,
    ),
    "other initial values": (
        "w = tf.Variable(1.0)\nw = tf.Variable(2.0)",
        "w = tf.Variable(3.0)\nw = tf.Variable(4.0)",
        [1, 2],
    ),
    "swapped statements that shapes settle": (
        "a = tf.Variable([0.0])\nb = tf.Variable([0.0, 0.0])",
        "b = tf.Variable([0.0, 0.0])\na = tf.Variable([0.0])",
        [2, 1],
    ),
    "swapped names that shapes settle": (
        "a = tf.Variable([0.0])\nb = tf.Variable([0.0, 0.0])",
        "b = tf.Variable([0.0])\na = tf.Variable([0.0, 0.0])",
        [1, 2],
    ),
    "swapped statements whose shapes are computed": (
        "n = 2\nw = tf.Variable(tf.zeros([n, n]))\nb = tf.Variable(tf.zeros([n]))",
        "n = 2\nb = tf.Variable(tf.zeros([n]))\nw = tf.Variable(tf.zeros([n, n]))",
        [2, 1],
    ),
    "renumbered names that the code goes on to use": (
        "h1 = dense()\nh2 = dense()\nreturn h1, h2",
        "h0 = dense()\nh1 = dense()\nreturn h0, h1",
        [1, 2],
    ),
    "swapped statements whose names the code goes on to use": (
        "a = dense()\nb = dense()\nreturn a, b",
        "b = dense()\na = dense()\nreturn a, b",
        RAISES,
    ),
    "renumbered names that shapes settle": (
        "w1 = tf.Variable([0.0])\nw2 = tf.Variable([0.0, 0.0])",
        "w0 = tf.Variable([0.0])\nw1 = tf.Variable([0.0, 0.0])",
        [1, 2],
    ),
    "the first of two names renamed": (
        "x = dense()\nx = dense()",
        "h = dense()\nx = dense()",
        [1, 2],
    ),
    "calls moved to a helper": (
        "x = dense()\nx = dense()\nx = dense()",
        "def trunk():\n    x = dense()\n    x = dense()\ntrunk()\nx = dense()",
        [1, 2, 3],
    ),
    "a name that the user adds": ("w = tf.Variable(0.0)", "w = tf.Variable(0.0, name='w')", RAISES),
    "swapped entries": (
        "d = {'a': tf.Variable(0.0), 'b': tf.Variable(0.0)}",
        "d = {'b': tf.Variable(0.0), 'a': tf.Variable(0.0)}",
        RAISES,
    ),
    "one taken out and one added": (
        "a = tf.Variable(0.0); b = tf.Variable(0.0)",
        "b = tf.Variable(0.0); c = tf.Variable(0.0)",
        RAISES,
    ),
    "one of two with the same target": (
        "w = tf.Variable(0.0); w = tf.Variable(0.0)",
        "w = tf.Variable(0.0)",
        [1],
    ),
    "a call taken out": (
        "a = dense(); b = dense(); c = dense()",
        "a = dense(); c = dense()",
        [1, 3],
    ),
    "an instance taken out": ("a = Base(); b = Base()", "b = Base()", [2]),
    "a renamed result": ("a = dense(); b = dense()", "a = dense(); c = dense()", [1, 2]),
    "a caller in between": ("encoder()", "vfun(lambda: encoder())()", [1]),
}


def function(name, body):
    return f"{PARTS}\n@vfun\ndef {name}(parts=''):\n" + textwrap.indent(
        textwrap.dedent(body), "    "
    )


def outcome(saving, restoring, folder, **options):
    return attempt(restoring, save(saving, folder / "model"), **options)


@pytest.mark.parametrize("case", [*OTHER_CALLER, *EDITED])
def test_two_programs(tmp_path, case):
    first, second, expected = {**OTHER_CALLER, **EDITED}[case]
    name = "train" if case in EDITED else "sample"
    saving, restoring = (
        load(tmp_path, function("train", first)),
        load(tmp_path, function(name, second)),
    )
    assert outcome(saving.train, getattr(restoring, name), tmp_path) == expected


@pytest.mark.parametrize("statement", ["w = tf.Variable(0.0)", "x = dense()", "x = helper()"])
@pytest.mark.parametrize(
    "saved, wanted, expected", [("abc", "c", [3]), ("bc", "bc", [1, 2]), ("ab", "ac", RAISES)]
)
def test_flags_in_one_function(tmp_path, statement, saved, wanted, expected):
    module = load(tmp_path, function("train", FLAGGED.format(*[statement] * 3) + "    encoder()"))
    found = outcome(lambda: module.train(saved), lambda: module.train(wanted), tmp_path)
    assert found == (expected and [*expected, len(saved) + 1])


@pytest.mark.parametrize(
    "before, arms, expected",
    [
        ("", ["w = tf.Variable(0.0)"] * 2, RAISES),
        ("", ["encoder_w = tf.Variable(0.0)", "helper()"], RAISES),
        ("dense()", ["policy = dense()", "value = dense()"], RAISES),
        ("dense()", ["y = dense()"] * 2, [1, 2]),
        ("dense()", ["return dense()"] * 2, [1, 2]),
        ("", ["w = tf.Variable(0.0, name='w')"] * 2, [1]),
        ("", ["model = Base()", "test_model = Base()"], [1]),
    ],
)
def test_the_other_arm_of_an_if(tmp_path, before, arms, expected):
    body = "{}\nif parts: {}\nelse: {}".format(before, *arms)
    module = load(tmp_path, function("main", body))
    assert outcome(lambda: module.main("a"), module.main, tmp_path) == expected
    launch = load(tmp_path, "def main(program, *args): program(*args)").main  # It is no part.
    launched = lambda: launch(module.main, "a"), lambda: launch(module.main)
    assert outcome(*launched, tmp_path) == expected


def test_two_arms_in_a_loop_that_call_one_layer(tmp_path):
    body = "dense()\nfor _ in 'ab':\n    if parts: h = dense()\n    else: h = dense()"
    module = load(tmp_path, function("main", body))
    assert outcome(lambda: module.main("a"), module.main, tmp_path) == [1, 2, 3]


@pytest.mark.parametrize(
    "old, new",
    [
        ("h1 = dense()\nh2 = dense()", "h0 = dense()\nh1 = dense()\nh2 = dense()"),
        ("x = dense()\nx = dense()", "scale = tf.Variable(0.0)\nx = dense()\nx = dense()"),
        ("x = tf.Variable(1.0)\nx = tf.Variable(2.0)", "x = tf.Variable(0.5)\n{}"),
    ],
)
def test_one_more_layer_before_the_model(tmp_path, old, new):
    saving, restoring = (load(tmp_path, function("net", text)) for text in (old, new.format(old)))

    def without_it():
        return tf.train.Saver(tf.global_variables()[1:])

    assert outcome(saving.net, restoring.net, tmp_path, saver=without_it) == [1, 2]
    assert outcome(saving.net, restoring.net, tmp_path) is RAISES


def test_another_script_may_mean_another_call_by_a_name(tmp_path):
    texts = ("online = dense(); q = dense()", "q = dense()")
    train, evaluate = (load(tmp_path, function("main", text)).main for text in texts)
    assert outcome(train, evaluate, tmp_path) is RAISES


def test_slots_shift_with_their_variable(tmp_path):
    module = load(tmp_path, PARTS)

    def trained(*parts):
        for part in parts:
            part()
        with tf.variable_scope("train"):
            tf.train.MomentumOptimizer(1, 1).minimize(tf.add_n(tf.trainable_variables()))

    both = lambda: trained(module.encoder, module.decoder)  # noqa: E731
    assert outcome(both, lambda: trained(module.decoder), tmp_path) == [2, 4]


@pytest.mark.parametrize(
    "key, expected", [("decoder/dense/w", 2), ("Variable_1", 2), ("Variable_2", 3)]
)
def test_a_key_that_the_user_chooses_is_taken_as_it_is(tmp_path, key, expected):
    module = load(tmp_path, PARTS)

    def chosen():
        return tf.train.Saver({key: tf.global_variables()[0]})

    whole = lambda: (module.encoder(), module.decoder(), module.helper())  # noqa: E731
    assert outcome(whole, module.encoder, tmp_path, saver=chosen) == [expected]


@pytest.mark.parametrize(
    "saved, wanted, expected",
    [
        ("dense(); dense()", "dense(); dense()", [1, 2]),
        ("encoder(); decoder()", "decoder()", [2]),
        ("dense(); dense()", "dense()", RAISES),
        ("encoder(); dense(); dense()", "dense(); dense()", RAISES),
        (
            "dense(); dense(); tf.train.AdamOptimizer().minimize(sum(tf.trainable_variables()))",
            "dense(); dense()",
            [1, 2],
        ),
        (
            "a = tf.Variable(0.0); b = tf.Variable(0.0)",
            "b = tf.Variable(0.0); a = tf.Variable(0.0)",
            RAISES,
        ),
        ("w = tf.Variable(0.0)", "weight = tf.Variable(0.0)", RAISES),
    ],
)
def test_without_the_side_file(tmp_path, saved, wanted, expected):
    saving, restoring = (
        load(tmp_path, function("net", text + "; tf.abs(0.0)")).net for text in (saved, wanted)
    )
    prefix = save(saving, tmp_path / "model", with_graph=True)
    (tmp_path / "model.visualizable.json").unlink()
    assert attempt(restoring, prefix) == expected


def test_a_graph_that_was_imported_and_given_a_new_head(tmp_path):
    module = load(tmp_path, PARTS)

    def fine_tune():
        with tf.Graph().as_default():
            module.encoder()
            exported = tf.train.export_meta_graph()
        tf.train.import_meta_graph(exported)
        module.Base()

    assert outcome(fine_tune, lambda: (module.encoder(), module.Base()), tmp_path) == [1, 2]


def test_keys_from_which_the_user_strips_a_scope(tmp_path):
    module = load(tmp_path, function("main", "with tf.name_scope('teacher'): dense()\nBase()"))

    def stripped():
        teacher = tf.global_variables()[0]
        return tf.train.Saver({teacher.op.name.replace("teacher/", ""): teacher})

    assert outcome(lambda: tf.Variable(0.0), module.main, tmp_path, saver=stripped) == [1]


def test_nested_loops_keep_their_turns_apart(tmp_path):
    text = "@vfun\ndef block(n):\n    for _ in range(n): dense()\n"
    module = load(tmp_path, function("main", "for _ in range(2): block(parts)\n") + text)
    assert outcome(lambda: module.main(3), lambda: module.main(2), tmp_path) == [1, 2, 4, 5]


def test_a_decorator_may_be_added_or_taken_away(tmp_path):
    text = (
        function("main", "for _ in range(2): block()\n") + "{}\ndef block():\n    dense(); dense()"
    )
    some, more = (load(tmp_path, text.format(decorator)) for decorator in ("", "@vfun"))
    assert outcome(some.main, more.main, tmp_path) == [1, 2, 3, 4]
    assert outcome(more.main, some.main, tmp_path) == [1, 2, 3, 4]


def test_source_may_be_missing_on_either_side(tmp_path):
    text = function("main", "d = {'a': tf.Variable(0.0), 'b': tf.Variable(0.0)}\nx = encoder()")
    namespace, module = {}, load(tmp_path, text)
    exec(HEADER + text, namespace)
    assert outcome(module.main, namespace["main"], tmp_path) == [1, 2, 3]
    assert outcome(namespace["main"], module.main, tmp_path) == [1, 2, 3]


def test_a_variable_that_the_saver_left_out_does_not_get_its_neighbours_value(tmp_path):
    module = load(tmp_path, PARTS)
    prefix = save(
        lambda: (module.encoder(), module.decoder()),
        tmp_path / "model",
        lambda: tf.train.Saver(tf.global_variables()[:1]),
    )
    with pytest.raises(tf.errors.NotFoundError):
        restore(module.decoder, prefix)


def test_the_error_gives_the_candidates_and_their_lines(tmp_path):
    module = load(tmp_path, PARTS)
    prefix = save(lambda: (module.encoder(), module.decoder()), tmp_path / "model")
    with pytest.raises(tf.errors.NotFoundError) as caught:
        restore(lambda: (module.decoder(), module.encoder()), prefix)
    file, message = module.__name__ + ".py", caught.value.message
    assert f"decoder/dense/w (Variable without the decorators), made at {file}:6" in message
    for part, line in (("encoder", 15), ("decoder", 19)):
        candidate = f"might be {part}/dense/w, made at {file}:6 in dense, called at {file}:{line}"
        assert candidate in message


@pytest.mark.parametrize(
    "body, said",
    [
        ("if parts: w = tf.Variable(0.0)\nelse: w = tf.Variable(0.0)", "in another statement, at"),
        ("if not parts: front = dense()\nh = dense()", "is new, so leave it out of the Saver"),
    ],
)
def test_the_error_says_why(tmp_path, body, said):
    module = load(tmp_path, function("main", body))
    with pytest.raises(tf.errors.NotFoundError, match=said):
        restore(module.main, save(lambda: module.main("a"), tmp_path / "model"))


def test_a_copy_that_another_script_made_in_the_order_of_the_keys(tmp_path):
    net = load(tmp_path, function("net", "w = tf.Variable(0.0); b = tf.Variable(0.0)")).net

    def averaged():
        for key in ("net/b", "net/w"):
            tf.get_variable(key, [])

    assert restore(net, save(averaged, tmp_path / "model", with_graph=True)) == [2, 1]


def test_a_saver_of_some_layers_reads_its_own_checkpoint_without_the_side_file(tmp_path):
    def first_two():
        return tf.train.Saver(tf.global_variables()[:2])

    net = load(tmp_path, function("net", "for _ in range(3): dense()")).net
    prefix = save(net, tmp_path / "model", first_two)
    (tmp_path / "model.visualizable.json").unlink()
    assert restore(net, prefix, first_two) == [1, 2]
