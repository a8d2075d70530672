"""Between two programs, each variable gets its own value or the restore raises."""

import textwrap

import pytest
import tensorflow.compat.v1 as tf
from support.checkpoints import restore, save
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
    "another order": ("encoder(); decoder()", "decoder(); encoder()", [2, 1]),
    "a helper beside a part": ("encoder(); dense()", "dense(); encoder()", [2, 1]),
    "a new head": ("encoder(); decoder()", "encoder(); classifier()", RAISES),
    "a helper that two parts used": ("encoder(); decoder()", "dense()", RAISES),
    "one more turn": ("dense(); dense()", "dense(); dense(); dense()", RAISES),
    "a loop, unrolled": ("for _ in range(3): dense()", "dense(); dense()", [1, 2]),
    "a target that contradicts the order": ("a = dense(); b = dense()", "b = dense()", RAISES),
    "subclasses in the same order": ("a = Left(); b = Base()", "a = Base(); b = Right()", [1, 2]),
    "a generator, in steps": ("list(steps())", "it = steps(); next(it); next(it)", [1, 2]),
    "targets that agree by chance": (
        "h = dense(); y = dense()",
        "x = dense(); h = dense()",
        [1, 2],
    ),
    "names by hand": ("for name in 'ab': named(name)", "named('b')", [2]),
    "a new name by hand": ("named('a')", "named('b')", RAISES),
    "subclasses": ("Left(); Right()", "Right()", [2]),
    "the caller's own scope": (
        "with tf.name_scope('t'): dense()",
        "with tf.name_scope('s'): dense()",
        [1],
    ),
    "scopes that tell calls apart": (
        "with tf.name_scope('g'): dense()\nwith tf.name_scope('d'): dense()",
        "with tf.name_scope('d'): dense()",
        [2],
    ),
    "an undecorated helper": (
        "a = helper(); b = helper(); dense()",
        "dense(); a = helper()",
        [3, 1],
    ),
    "a step that is named by hand": (
        "dense(); step = tf.Variable(0, name='step')",
        "count = tf.Variable(0, name='step'); dense()",
        [2, 1],
    ),
    "another function's variable": ("w = tf.Variable(0.0)", "w = tf.Variable(0.0)", RAISES),
}
EDITED = {
    "moved lines and other numbers": ("w = tf.Variable(0.0)", "\n\nw = tf.Variable(1.0 + 1)", [1]),
    "swapped statements": (
        "a = tf.Variable(0.0); b = tf.Variable(0.0)",
        "b = tf.Variable(0.0); a = tf.Variable(0.0)",
        [2, 1],
    ),
    "swapped entries": (
        "d = {'a': tf.Variable(0.0), 'b': tf.Variable(0.0)}",
        "d = {'b': tf.Variable(0.0), 'a': tf.Variable(0.0)}",
        [2, 1],
    ),
    "one taken out and one added": (
        "a = tf.Variable(0.0); b = tf.Variable(0.0)",
        "b = tf.Variable(0.0); c = tf.Variable(0.0)",
        RAISES,
    ),
    "one of two with the same target": (
        "w = tf.Variable(0.0); w = tf.Variable(0.0)",
        "w = tf.Variable(0.0)",
        RAISES,
    ),
    "a call taken out": (
        "a = dense(); b = dense(); c = dense()",
        "a = dense(); c = dense()",
        RAISES,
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
    prefix = save(saving, folder / "model")
    try:
        return restore(restoring, prefix, **options)
    except tf.errors.NotFoundError:
        return RAISES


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


@pytest.mark.parametrize("arms", [["w = tf.Variable(0.0)"] * 2, ["m = Base()", "m_test = Base()"]])
def test_the_two_arms_of_an_if_stand_for_each_other(tmp_path, arms):
    module = load(tmp_path, function("main", "dense()\nif parts: {}\nelse: {}".format(*arms)))
    assert outcome(lambda: module.main("a"), module.main, tmp_path) == [1, 2]


@pytest.mark.parametrize(
    "body",
    [
        "for i in 'abc':\n    if i == parts: tap = h = dense()\n    else: h = dense()",
        "for i in 'abc':\n    if i <= parts:\n        dense()\n        continue\n    dense()",
        "dense()\nif parts == 'c': y = dense()\nif parts == 'a': y = dense()\nz = dense()",
        "dense(); on = parts < 'b'\nif on: dense()\nif not on: dense()\ndense()",
    ],
)
def test_a_flag_that_only_chooses_where_a_call_is_written(tmp_path, body):
    module = load(tmp_path, function("main", body))
    assert outcome(lambda: module.main("c"), lambda: module.main("a"), tmp_path) == [1, 2, 3]


def test_another_script_may_use_a_target_for_another_call(tmp_path):
    texts = ("online = dense(); q = dense()", "q = dense()")
    train, evaluate = (load(tmp_path, function("main", text)).main for text in texts)
    assert outcome(train, evaluate, tmp_path) == [1]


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
        restore(module.dense, prefix)
    file = module.__name__ + ".py"
    assert f"dense/w (Variable without the decorators), made at {file}:6" in caught.value.message
    for part, line in (("encoder", 15), ("decoder", 19)):
        candidate = f"might be {part}/dense/w, made at {file}:6 in dense, called at {file}:{line}"
        assert candidate in caught.value.message
