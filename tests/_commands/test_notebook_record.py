"""`%load_ext visualizable` records a real IPython's cells."""

import json

import pytest
from support.processes import cold_python

SHELL = """
import json, sys
from IPython.core.interactiveshell import InteractiveShell
def start():
    shell = InteractiveShell.instance()
    shell.user_ns["seen"] = seen = {}
    for cell in sys.argv[1:]:
        shell.run_cell(cell, store_history=True).raise_error()
    json.dump(seen, open("seen.json", "w"))
start()
"""
MODEL = """\
inputs = keras.Input((4,))
hidden = keras.layers.Dense(3)(inputs)
logits = keras.layers.Dense(2)(hidden)
ranker = keras.Model(inputs, logits)"""
LOOK = "seen[{!r}] = [(row.path.rpartition('/')[2], row.source) for row in rows(ranker)]"
CELLS = {
    "too early": "%load_ext visualizable\n%unload_ext visualizable",
    "load": "%load_ext visualizable\nimport sys\nseen['waits'] = 'tensorflow' not in sys.modules",
    "imports": "import gc, weakref, tensorflow as tf, visualizable as vz\nkeras = tf.keras\n"
    "rows = lambda model: [row for row in vz.summarize(model).rows if row.type == 'Dense']",
    "first": MODEL,
    "look": LOOK.format("first") + "\nseen['table'] = str(vz.summarize(ranker))",
    "graph": "graph = tf.Graph()\nwith graph.as_default():\n    start = tf.ones([2])",
    "more": "with graph.as_default():\n    total = start + start",
    "function": "@tf.function\ndef bend(x):\n    bent = tf.tanh(x)\n    return bent\n"
    "traced = bend.get_concrete_function(tf.TensorSpec([2]))",
    "ops": "seen['ops'] = [vz.view(graph).name_of(total), vz.view(graph).where(total).file,\n"
    "    vz.view(traced.graph).where('bend/bent').file]",
    "local": "def make():\n    local = keras.Sequential([keras.layers.Dense(2)])\n"
    "    local.build((None, 3))\n    return weakref.ref(local)\nmade = make()",
    "gone": "gc.collect()\nseen['is_alive'], seen['trace'] = bool(made()), repr(sys.gettrace())",
    "timed": "%%time\ndef widen(x):\n    wide = keras.layers.Dense(5)(x)\n    return wide\n"
    "inputs = keras.Input((4,))\nhidden = keras.layers.Dense(3)(inputs)",
    "timed line": "%time logits = keras.layers.Dense(2)(widen(hidden))\n"
    "ranker = keras.Model(inputs, logits)",
    "look timed": LOOK.format("timed"),
    "reload": "%reload_ext visualizable\n%load_ext visualizable",
    "again": MODEL,
    "look again": LOOK.format("again"),
    "unload": "%unload_ext visualizable\n" + LOOK.format("kept"),
    "unrecorded": MODEL,
    "hint": "seen['hint'] = vz.summarize(ranker).to_markdown()",
}


def cell(name):
    return f"Cell In[{list(CELLS).index(name) + 1}]"


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    folder = tmp_path_factory.mktemp("notebook")
    cold_python("-c", SHELL, *CELLS.values(), cwd=folder, env={"IPYTHONDIR": str(folder)})
    return json.loads((folder / "seen.json").read_text())


def test_loading_leaves_the_import_of_tensorflow_to_a_cell(seen):
    assert seen["waits"]


@pytest.mark.parametrize(
    ("when", "built"), [("first", "first"), ("again", "again"), ("kept", "again")]
)
def test_a_model_has_the_names_and_lines_of_the_cell_that_last_built_it(seen, when, built):
    assert seen[when] == [["hidden", f"{cell(built)}:2"], ["logits", f"{cell(built)}:3"]]


def test_timed_code_is_cited_by_its_own_cell(seen):
    first, second = (f"<timed in {cell(name)}>" for name in ("timed", "timed line"))
    expected = [["hidden", f"{first}:5"], ["wide", f"{first}:2"], ["logits", f"{second}:1"]]
    assert seen["timed"] == expected


def test_the_table_is_called_after_the_model(seen):
    assert "ranker Summary" in seen["table"]


def test_a_graph_and_a_function_are_recorded_across_cells(seen):
    assert seen["ops"] == ["total:0", cell("more"), cell("function")]


def test_nothing_of_a_finished_cell_is_held(seen):
    assert not seen["is_alive"] and seen["trace"] == "None"


def test_after_unloading_a_model_has_no_lines_and_the_hint_names_the_extension(seen):
    assert "Cell In" not in seen["hint"] and "%load_ext visualizable" in seen["hint"]
