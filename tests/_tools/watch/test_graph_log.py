"""A log directory loses the stale runs of the same script, and nothing else."""

import os
import resource
import shutil

import pytest
import tensorflow.compat.v1 as tf
from support.board import runs_under
from support.processes import ROOT

import visualizable as vz
from visualizable._commands.cli import main
from visualizable._graph.view import observations
from visualizable._graph.view.log import labels
from visualizable._graph.view.log.log_directory import LogDirectory
from visualizable._source.include import Include
from visualizable._tools.watch.graph_log import GraphLog

BLAME = observations.Blame("a", "NaN", 7, "")
TIMES = observations.Times(observations.Numbering(1, 0), (), {}, ())


class Program:
    """This stands for one `visualizable run`, from its start until `end` is called."""

    def __init__(self, logdir, script="train", looks_for=()):
        self.said = []
        self._directory = LogDirectory(str(logdir), str(script), looks_for)
        self.log = GraphLog(
            self._directory, "L", Include([], own_code=True), True, self.said.append
        )

    def write(self, *names):
        for name in names:
            self.log.write(graph_of(name))
        return self

    def find(self, name, **observed):
        graph = graph_of(name)
        observations.keep_on(graph, observations.Observations(**observed))
        self.log.write(graph)
        return self

    def end(self):
        self._directory.close()
        self.replaced = [line for line in self.said if line.startswith("replaced")]
        return self


def graph_of(name):
    with tf.Graph().as_default() as graph:
        tf.no_op(name=name)
    return graph


def held(logdir):
    folders = (facts.parent for facts in logdir.rglob("visualizable.json"))
    return {str(run.relative_to(logdir)): vz.view(run).graph_def.node[0].name for run in folders}


def test_only_our_own_stale_runs_go(tmp_path):
    (tmp_path / "graph_3").mkdir()
    (tmp_path / "graph_3" / "events.out.tfevents.1.theirs").touch()
    first = Program(tmp_path).write("a", "b", "c", "d")
    traced = tf.function(lambda: tf.ones([])).get_concrete_function()
    first.log.keep_dataset_function(traced.graph)
    first.end()
    assert held(tmp_path)["graph_3/visualizable"] == "d" and len(os.listdir(tmp_path)) == 5
    (tmp_path / "graph_2" / "notes.txt").touch()
    shutil.copytree(tmp_path / "graph", tmp_path / "baseline")
    Program(tmp_path / "inner").write("nested").end()
    Program(tmp_path).write("new").end()
    assert held(tmp_path) == {"graph": "new", "baseline": "a", "inner/graph": "nested"}
    assert sorted(os.listdir(tmp_path)) == ["baseline", "graph", "graph_2", "graph_3", "inner"]
    assert os.listdir(tmp_path / "graph_2") == ["notes.txt"]
    assert os.listdir(tmp_path / "graph_3") == ["events.out.tfevents.1.theirs"]
    assert len(os.listdir(tmp_path / "graph")) == 2


@pytest.fixture(params=["with locks", "without"])
def any_system(request, monkeypatch):
    """Windows and `gs://` have no locks."""
    if request.param == "without":
        monkeypatch.setattr(LogDirectory, "_take_lock", lambda *args, **kwargs: None)


def test_a_script_replaces_its_own_runs_and_says_so(tmp_path, any_system):
    scripts = [tmp_path / folder / "train.py" for folder in "ab"]
    for script in scripts:
        script.parent.mkdir()
        script.touch()
        assert not Program(tmp_path / "L", script).write(script.parent.name).end().replaced
    again = Program(tmp_path / "L", tmp_path / "a" / ".." / "b" / "train.py").write("c").end()
    assert held(tmp_path / "L") == {"graph": "a", "graph_1": "c"}
    assert again.replaced == ["replaced what train.py wrote in L: graph_1"]
    assert len(os.listdir(tmp_path / "L" / "graph_1")) == 2


def test_a_finding_is_replaced_only_by_a_run_that_looks_for_it(tmp_path, any_system):
    both = [labels.NAN, labels.PROFILE]
    first = Program(tmp_path).find("nan", blame=BLAME).find("profile", times=TIMES)
    first.find("both", blame=BLAME, times=TIMES).end()
    Program(tmp_path, "other", both).write("other").end()
    Program(tmp_path).write("plain").end()
    assert sorted(held(tmp_path).values()) == ["both", "nan", "other", "plain", "profile"]
    again = Program(tmp_path, looks_for=[labels.NAN]).write("new").end()
    assert set(held(tmp_path).values()) - {"plain"} == {"both", "new", "other", "profile"}
    assert "graph with its NaN" in again.replaced[0]


def test_a_finding_keeps_its_datasets(tmp_path):
    first = Program(tmp_path).find("nan", blame=BLAME)
    traced = tf.function(lambda: tf.ones([])).get_concrete_function()
    first.log.keep_dataset_function(traced.graph)
    first.end()
    Program(tmp_path).write("plain").end()
    assert len(list(tmp_path.glob("*.json"))) == 1
    Program(tmp_path, looks_for=[labels.NAN]).write("new").end()
    assert os.listdir(tmp_path) == ["graph"]


@pytest.mark.parametrize("sample", ["unlabelled", "watched"])
def test_a_run_of_an_earlier_release_stays(tmp_path, any_system, sample):
    shutil.copytree(ROOT / "tests" / "samples" / "format-1-secrets" / sample, tmp_path / "graph")
    Program(tmp_path, "train.py", [labels.NAN]).write("new").end()
    assert held(tmp_path) == {"graph": "words", "graph_1": "new"}
    assert vz.view(tmp_path).graph_def.node[0].name == "new"


def test_the_tools_open_the_latest_program_and_say_so(tmp_path, capsys):
    log, alone = str(tmp_path / "L"), str(tmp_path / "alone")
    earlier = Program(log)
    with graph_of("op").as_default() as graph:
        tf.train.GradientDescentOptimizer(0.1).minimize(tf.square(tf.Variable(1.0)))
    earlier.log.write(graph)
    earlier.end()
    for logdir in (log, alone):
        Program(logdir, "other.py").write("op").end()
    assert len(vz.view(log).graph_def.node) == 1
    for command in (["table", log], ["where", log, "op"], ["diff", log, alone]):
        assert main(command) == 0
        printed = "".join(capsys.readouterr())
        assert f"took the latest program (other.py) in {log}; earlier ones wrote {log}/" in printed
    runs = runs_under(log)
    assert [runs.titles()[run].rpartition(", ")[2] for run in runs.find()] == ["latest", "earlier"]


def test_a_program_that_writes_nothing_removes_nothing(tmp_path):
    Program(tmp_path).write("a").end()
    Program(tmp_path).end()
    assert held(tmp_path) == {"graph": "a"}


def test_what_view_write_stored_is_neither_removed_nor_replaced(tmp_path):
    vz.view(graph_of("before")).write(tmp_path / "graph")
    program, graph = Program(tmp_path), graph_of("run")
    program.log.write(graph)
    vz.view(graph_of("during")).write(tmp_path / "graph_1")
    program.log.write(graph)
    program.end()
    assert held(tmp_path) == {"graph": "before", "graph_1": "during", "graph_2": "run"}
    Program(tmp_path).write("new").end()
    assert held(tmp_path) == {"graph": "before", "graph_1": "during", "graph_2": "new"}


@pytest.mark.parametrize("starts_first", [False, True])
def test_programs_that_overlap_keep_each_others_runs(tmp_path, starts_first):
    early = Program(tmp_path / "L") if starts_first else None
    other = Program(tmp_path / "L").write("a")
    (early or Program(tmp_path / "L")).write("b").end()
    other.write("c").end()
    assert held(tmp_path / "L") == {"graph": "a", "graph_1": "b", "graph_2": "c"}


def test_runs_with_no_training_graph_are_listed_with_their_labels(tmp_path):
    Program(tmp_path).write("a", "b").end()
    with pytest.raises(vz.VisualizableError, match=r"several.*graph_1 \(made at .*log.py:\d+\)"):
        vz.view(tmp_path)


def test_a_full_disk_gets_one_line_and_leaves_no_folder(tmp_path):
    program, limits = Program(tmp_path), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
    try:
        program.write("a", "b", "c").end()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    (line,) = program.said
    assert "cannot write there" in line and program.log.has_failed and not os.listdir(tmp_path)
