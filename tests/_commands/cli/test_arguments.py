"""Which words of `visualizable run` are ours, and which the program's."""

import sys

import pytest

from visualizable._commands.cli.arguments import parse

THEIRS = [
    [],
    ["a", "b"],
    ["--logdir", "mine", "--nan", "-h", "--version"],
    ["--", "-m", "other", "--", "--"],
    ["-mother", "--steps", "none"],
    ["--log", "-", "", "-1", "--no-source=1", "--=x"],
]
PROGRAMS = [
    (["train.py"], "train.py", None),
    (["--", "-odd.py"], "-odd.py", None),
    (["--", "-m.py"], "-m.py", None),
    (["-m", "pack.train"], None, "pack.train"),
]
if sys.version_info >= (3, 8):  # Before that, argparse takes this for an abbreviation.
    PROGRAMS.append((["-mtrain"], None, "train"))


@pytest.mark.parametrize("ours", [[], ["--steps", "2", "--include=x", "--logdir", "out"]])
@pytest.mark.parametrize("program, script, module", PROGRAMS)
def test_all_after_the_program_is_its_own(ours, program, script, module):
    plain = vars(parse(["run", *ours, "any.py"]))
    assert (plain["steps"], plain["include"]) == ((2, ["x"]) if ours else (None, []))
    for theirs in THEIRS:
        options = parse(["run", *ours, *program, *theirs])
        assert vars(options) == {**plain, "script": script, "module": module, "arguments": theirs}


@pytest.mark.parametrize(
    "words",
    [
        [],
        ["--nan"],
        ["--"],
        ["-m"],
        ["-m", "--", "x"],
        ["-m", "--nan", "x"],
        ["--logdir", "-m", "x"],
        ["--log=x", "a.py"],
    ],
)
def test_a_run_without_a_program_or_with_an_unknown_flag_is_refused(words, capsys):
    with pytest.raises(SystemExit) as stop:
        parse(["run", *words])
    assert stop.value.code == 2 and "usage: visualizable run" in capsys.readouterr().err
