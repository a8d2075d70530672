"""No command writes a marker that a script holds in a place which makes no op."""

import os
import random
import webbrowser

import pytest
from support.helpers import TF2
from support.processes import python

from visualizable._commands.cli import main

SEEDS = range(int(os.environ.get("SECRET_SEEDS", 2)))
SPELLINGS = [
    "'{}'",
    '"a {} \\" b"',
    "r'\\{}'",
    "b'{}'.decode()",
    '"""one\n  # {} \'\n"""',
    "('x' '{}'\n  'y')",
    "f'{{len(os.sep)}}:{}'",
    "f\"{{dict(k=1).get('{}')}}\"",
    "'{{{}}} %({})s'",
    "'é{}权'",
]
IDLE = [
    "KEY = STRING",
    "KEYS = {STRING: [STRING, 3]}",
    "# MARK 'MARK",
    "pass  # MARK",
    "assert os.sep, STRING",
    "os.environ.get(STRING, STRING)",
    "keep = lambda given=STRING: given",
    "'''MARK'''",
]
CONFIG = """\
'''MARK'''
import os
import tensorflow.compat.v1 as tf
IDLE
def rate(key=STRING):
    IDLE
    value = tf.constant(fetch(token=STRING))  # MARK
    return value
def fetch(token):
    return 0.5
"""
HEAD = """\
# MARK
import os, sys
import tensorflow.compat.v1 as tf
import config
IDLE
WIDTH = NUMBER

class Net:
    '''MARK'''
    key = STRING

    def __call__(self, words, w, *given, **options):
        IDLE
        size = tf.cast(  # MARK
            tf.strings.length(words), tf.float32)
        for item in [f'{sys.argv[1]}{number}' for number in range(61)] + ['MARK']:
            size = tf.abs(size)
        IDLE
        root = tf.sqrt(w * config.rate(STRING))  # MARK
        return root * tf.ones([WIDTH]) + 0 * size; note = STRING

def parse(number):
    IDLE
    return number + 1  # MARK
"""
BODIES = [
    """
tf.disable_eager_execution()
words, w = tf.placeholder(tf.string, []), tf.Variable(1.0)
loss = tf.reduce_sum(Net()(words, w, STRING, {STRING: w}, key=STRING))
train = tf.train.GradientDescentOptimizer(0.4).minimize(loss)
data = tf.data.Dataset.range(2).map(parse)
with tf.Session() as session:  # MARK
    session.run(tf.global_variables_initializer(), {words: STRING})
    tf.train.Saver().save(session, 'saved/m')
    for _ in range(20):
        IDLE
        session.run([train, loss], feed_dict={words: STRING})
""",
    """
tf.enable_v2_behavior()
w = tf.Variable(1.0)

@tf.function
def step(words, key):
    IDLE
    with tf.GradientTape() as tape:
        loss = tf.reduce_sum(Net()(words, w, STRING, {STRING: w}, key=key))
    w.assign_sub(0.4 * tape.gradient(loss, w))
    return loss

for _ in tf.data.Dataset.range(20).map(parse):
    step(tf.constant(sys.argv[1]), STRING)
""",
]


def filled(template, mark, chance):
    """Put a random statement, and a random spelling of a string, in each place for one."""
    strings = [spelling.format("MARK", "MARK") for spelling in SPELLINGS]
    for word, choices in (("IDLE", IDLE), ("STRING", strings)):
        while word in template:
            template = template.replace(word, chance.choice(choices), 1)
    return template.replace("MARK", mark)


def holders(folder, mark):
    files = (path for path in folder.rglob("*") if path.is_file())
    return [path.name for path in files if mark.encode() in path.read_bytes()]


@pytest.mark.parametrize("seed", SEEDS)
def test_no_file_or_report_holds_the_marker(seed, tmp_path, capsys, monkeypatch):
    chance, out = random.Random(seed), tmp_path / "out"
    mark, given = (f"ZQ{chance.getrandbits(32):x}" + end for end in ("s", "g"))
    script = HEAD + BODIES[seed % 2]
    for side, width, flags in (("a", 2, ["--nan"]), ("b", 3, ["--profile", "--steps", "2"])):
        (tmp_path / side).mkdir()
        for name, text in (("s.py", script.replace("NUMBER", str(width))), ("config.py", CONFIG)):
            (tmp_path / side / name).write_text(filled(text, mark, chance), "utf-8")
        command = ["-m", "visualizable", "run", *flags, "--logdir", out / side, "s.py", given]
        result = python(*command, cwd=tmp_path / side, check=False)
        assert result.returncode == (3 if side == "a" else 0), result.stderr
    monkeypatch.chdir(tmp_path / "a")  # From here the whole files are found.
    monkeypatch.setenv("XDG_CACHE_HOME", str(out))
    monkeypatch.setattr(webbrowser, "open", lambda url: False)
    a, b = out / "a", out / "b"
    commands = [
        ["where", a, "Sqrt"],
        ["explore", a],
        ["explore", a, "-o", out / "a.html"],
        ["explore", b, "-o", out / "b.html"],
        ["schedule", b, "-o", out / "schedule.html"],
        *(["table", a, "--format", kind] for kind in ("text", "json", "csv", "markdown")),
        *(["diff", a, b, "--format", kind] for kind in ("text", "json", "markdown")),
        ["diff", a, b, "-o", out / "diff.html"],
    ]
    if seed % 2 == 0:
        commands += [["diff", tmp_path / "a" / "saved", b]]
    if seed == 0 and TF2:
        commands += [["explore", a, "-o", out / "a.svg", "--depth", 3]]
    for command in commands:
        status = main(list(map(str, command)))
        printed = "".join(capsys.readouterr())
        assert status in (0, command[0] == "diff"), printed
        assert mark not in printed and given not in printed, command
    assert (
        holders(out, mark) == holders(out, given) == holders(tmp_path / "a" / "saved", mark) == []
    )
    assert main(["explore", str(a), "--full-source", "-o", str(out / "full.html")]) == 0
    assert holders(out, mark) == ["full.html"]
