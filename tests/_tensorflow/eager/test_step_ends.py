"""Where eager steps end, for programs that are given as their reads, gradients and writes."""

import pytest

from visualizable._tensorflow.eager import step_ends
from visualizable._tensorflow.eager.step_ends import StepEnds


class Program:
    """Counts the steps that have ended. A site is `(function, offset)` for each frame."""

    def __init__(self):
        self.ends, self.steps = StepEnds(), 0

    def _end_if(self, is_over):
        if is_over:
            self.steps += 1
            self.ends.restart()

    def read(self, site, weights):
        for weight in weights:
            self._end_if(self.ends.ends_step(site, weight))
            self.ends.read(site, weight)

    def gradient(self, at, reads, by, callers=(), branch=1):
        self.ends.tapes = 1
        self.ends.begin_tape((at, 0, *callers))
        self.read((at, branch, *callers), reads)
        self.ends.tapes = 0
        self._end_if(self.ends.ended_at_tape(by))
        self.ends.differentiated(by)

    def write(self, at, weights, callers=(), is_learned=True):
        return [self.ends.wrote(weight, is_learned, (at, 9, *callers)) for weight in weights]

    def train(self, at, reads, by, callers=()):
        self.gradient(at, reads, by, callers)
        self.write(at, by, callers)


@pytest.fixture
def program():
    return Program()


def test_a_step_ends_at_the_next_forward_pass(program):
    program.train("f", "w", "w")
    program.read(("validation", 0), "w")
    assert program.steps == 0
    program.read(("f", 1), "w")
    assert program.steps == 1


def test_two_models_that_train_in_turn_make_one_step(program):
    for _ in range(4):
        program.train("critic", "gd", "d")
        program.train("generator", "gd", "g")
    assert program.steps == 3


def test_one_tape_may_train_several_models_in_a_step(program):
    for _ in range(4):
        program.train("f", "a", "a")
        program.train("f", "b", "b")
    assert program.steps == 3


def test_gradients_that_are_added_up_make_one_step(program):
    for _ in range(3):
        for _ in range(5):
            program.gradient("f", "w", "w")
            assert program.write("f", ["sum"]) == [False]
        program.write("f", "w")
    assert program.steps == 2


def test_a_step_may_take_another_branch_than_the_last(program):
    for branch, weight in enumerate("abab", 1):
        program.gradient("f", weight, "ab", branch=branch)
        program.write("f", weight)
    assert program.steps == 3
    program.read(("f", 4), "b")  # The step that its gradient began still knows its reads.
    assert program.steps == 4


def test_each_call_of_a_function_that_trains_is_a_step(program):
    for line in range(3):
        program.train("f", "w", "w", callers=("main", line))
    assert program.steps == 2


def test_a_new_phase_of_training_begins_a_step(program):
    for phase in ("first", "second"):
        for _ in range(3):
            program.train(phase, "w", "w")
    assert program.steps == 5


@pytest.mark.parametrize("models", [["a", "b", "c"], ["ab", "cd", "ef"]], ids=["folds", "twins"])
def test_a_new_model_in_the_same_loop_begins_a_step(program, models):
    for parts in models:
        for _ in range(4):
            for part in parts:
                program.train("f", part, part)
    assert program.steps == 11


def test_a_generator_that_joins_late_adds_no_step(program):
    for _ in range(3):
        for _ in range(4):
            program.train("critic", "gd", "d")
        program.train("generator", "gd", "g")
    assert program.steps == 11


def test_a_step_may_move_its_weights_between_two_gradients(program):
    for _ in range(3):
        for line in (1, 2):
            program.gradient("helper", "w", "w", callers=("step", line))
            program.write("step", "w")
    assert program.steps == 2


def test_a_gradient_may_go_through_numpy(program):
    assert program.write("f", "ab", is_learned=False) == [False, False]
    program.gradient("f", "ab", "ab")
    assert program.write("f", "aba", is_learned=False) == [True, True, False]


def test_an_update_without_a_tape_is_of_a_weight_that_was_read(program):
    program.read(("f", 1), "w")
    assert program.write("f", "w", is_learned=False) == [False]
    assert program.write("f", "wt") == [True, False]


def test_new_variables_for_ever_take_bounded_memory(program, monkeypatch):
    monkeypatch.setattr(step_ends, "MOST_KEPT", 10)
    for weight in range(100):
        program.read(("f", 0), [weight])
        program.train("f", [weight], [weight], callers=("main", weight))
    sizes = [len(kept) for kept in vars(program.ends).values() if isinstance(kept, (set, dict))]
    assert max(sizes) < 2 * 10
