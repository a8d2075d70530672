"""On generated graphs, the picture is exactly the graph, runs downwards, and has its figures."""

import itertools
import random
import re

import pytest
import tensorflow.compat.v1 as tf
from support import browser
from support.drawn_picture import Picture, faults_of
from support.helpers import needs_tf2

import visualizable as vz

pytestmark = needs_tf2  # Playwright needs a later Python than TensorFlow 1.15 runs on

SEEDS = range(12)
FANS = ["taps", "heads", "inputs", "mask", "decay"]
DRAW = "(open) => document.querySelector('.viewer').drawPicture({ depth: 1, open, hide: [] }).text"
OPEN_ONE_LEVEL = """() => {
  const closed = [...document.querySelectorAll('.node[aria-expanded="false"]')];
  const find = (name) => document.querySelector(`[data-node="${name}"]`);
  return closed.map(({ dataset: { node } }) => {
    find(node).dispatchEvent(new MouseEvent("click", { bubbles: true }));
    return [node, document.querySelector(".details").innerText];
  });
}"""


class Builder:
    """This builds rows of like layers, some of which have a flaw that a fold must not hide."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.numbers = [itertools.count()]
        self.flaw = None

    def name(self):
        return f"n{next(self.numbers[-1])}"

    def scope(self, body, *inputs):
        with tf.name_scope(self.name()):
            self.numbers.append(itertools.count())
            result = body(*inputs)
            self.numbers.pop()
        return result

    def has_flaw(self, kind):
        found = self.flaw == kind
        self.flaw = None if found else self.flaw
        return found

    def dense(self, x, _):
        w = tf.Variable(tf.ones([4, 4]), name="w", use_resource=True)
        y = tf.matmul(x, w, name=self.name())
        return tf.nn.leaky_relu(y, 0.3 if self.has_flaw("attribute") else 0.2, name=self.name())

    def scaled(self, x, _):
        factor = tf.constant(3.0 if self.has_flaw("constant") else 2.0)
        return tf.multiply(x, factor, name=self.name())

    def residual(self, x, _):
        first = tf.tanh(x, name=self.name())
        second = tf.tanh(first, name=self.name())
        return tf.add(second, first if self.has_flaw("wiring") else x, name=self.name())

    def masked(self, x, mask):
        return tf.subtract(x, mask, name=self.name())

    def some_layers(self, depth):
        """Return one or two layers as a function. At depth 0, a layer may hold repeats itself."""
        kinds = [self.dense, self.scaled, self.residual, self.masked]
        bodies = [self.random.choice(kinds) for _ in range(self.random.choice([1, 1, 2]))]
        if depth == 0 and self.random.random() < 0.4:
            bodies[0] = self.some_row(depth + 1)

        def layers(x, other):
            for body in bodies:
                x = self.scope(body, x, other)
            return x

        return layers

    def some_row(self, depth=0):
        """Return a function that repeats some layers, and then joins some of their results."""
        layers, later = self.some_layers(depth), self.some_layers(1)
        form = self.random.choice(["chain", "skip", "taps", "heads", "two stages", "u"])
        times = self.random.randint(2 if form == "chain" else 4, 4 if depth else 6)
        odd = self.random.randrange(2 * times)
        flaw = self.random.choice(["attribute", "constant", "wiring"])

        def row(x, other):
            results = [x]
            for turn in range(times):
                if depth == 0:
                    self.flaw = flaw if turn == odd else None
                results += [layers(x if form in ("heads", "two stages") else results[-1], other)]
            results = results[1:]
            if form == "two stages":
                x = tf.negative(x, name=self.name())
                results = [x] + [later(result, other) for result in results]
            if form == "u":
                x = tf.negative(results[-1], name=self.name())
                for result in reversed(results):
                    x = self.scope(self.masked, x, result)
                results = [x]
            joined = {"chain": results[-1:], "skip": [results[odd % len(results)], results[-1]]}
            inputs = joined.get(form, results)
            return tf.raw_ops.AddN(inputs=inputs, name=self.name())

        return row


class FanBuilder(Builder):
    """This builds nodes with many neighbours. Some of the layers fold, and some lie in boxes."""

    def layers(self, count, add_layer):
        """Call `add_layer` with the slope of each of `count` layers, in runs of like ones."""

        def run(times, slope):
            for _ in range(times):
                add_layer(slope)

        while count:
            times = min(count, self.random.choice([1, 1, 1, 2, 4]))
            count -= times
            if self.random.random() < 0.2:
                self.scope(run, times, self.random.random())
            else:
                run(times, self.random.random())

    def total(self, terms):
        return tf.raw_ops.AddN(inputs=terms, name=self.name())

    def fan(self, form, size, x, mask):
        results, weights = [x], []

        def layer(h, slope):
            weights.append(tf.Variable(tf.ones([4, 4]), name="w", use_resource=True))
            h = tf.matmul(
                self.masked(h, mask) if form == "mask" else h, weights[-1], name=self.name()
            )
            return tf.nn.leaky_relu(h, slope, name=self.name())

        def add_layer(slope):
            starts = {
                "heads": lambda: x,
                "dense": lambda: self.total(results),
                "inputs": lambda: tf.placeholder(tf.float32, [2, 4], self.name()),
            }
            start = starts[form]() if form in starts else results[-1]
            results.append(self.scope(layer, start, slope))

        def decay():
            return self.total([tf.nn.l2_loss(w, self.name()) for w in weights])

        self.layers(size, add_layer)
        if form == "decay":
            return tf.add(results[-1], self.scope(decay), self.name())
        return results[-1] if form == "mask" else self.scope(self.total, results)


def generated(seed):
    builder = Builder(seed)
    with tf.Graph().as_default() as graph:
        x, mask = (tf.placeholder(tf.float32, [2, 4], name) for name in ("x", "mask"))
        for _ in range(3):
            x = builder.some_row()(x, mask)
    return graph, x


def is_drawn(op):
    return re.fullmatch(r"x|mask|w|n\d+", op.name.rpartition("/")[2])


def sources_of(op):
    sources = (tensor.op for tensor in op.inputs)
    return [
        source.inputs[0].op if source.type == "ReadVariableOp" else source for source in sources
    ]


def look_of(op):
    constants = [source.get_attr("value") for source in sources_of(op) if source.type == "Const"]
    return op.type, op.type == "LeakyRelu" and op.get_attr("alpha"), constants


def check_edges(picture, graph):
    boxes = [alike for name in picture.closed for alike in picture.counterparts(name)]
    box_of = {}
    for op in filter(is_drawn, graph.get_operations()):
        (box_of[op],) = (box for box in boxes if f"{op.name}/".startswith(f"{box}/"))
    assert sorted(boxes) == sorted(set(box_of.values()))
    edges = {(box_of.get(source), box_of[op]) for op in box_of for source in sources_of(op)}
    assert picture.unfolded_edges() == {(a, b) for a, b in edges if a and a != b}


@pytest.fixture(scope="module")
def page():
    with browser.chromium() as page, browser.watched(page):
        yield page


@pytest.mark.parametrize("seed", SEEDS)
def test_the_picture_unfolds_to_the_graph_and_has_the_tables_figures(page, tmp_path, seed):
    graph, result = generated(seed)
    view = vz.view(result)
    viewer = browser.Viewer(browser.open_saved(page, vz.explore(view), tmp_path, source=False))
    viewer.node("x").dispatch_event("click")
    viewer.role("tab", "Information").click()

    panels = {}
    while True:  # Each level of opening is a picture of its own.
        picture = Picture(page)
        check_edges(picture, graph)
        assert not faults_of(page)
        opened = page.evaluate(OPEN_ONE_LEVEL)
        if not opened:
            break
        panels.update(opened)
    assert picture.folds

    for name in picture.closed:
        looks = [
            look_of(graph.get_operation_by_name(alike)) for alike in picture.counterparts(name)
        ]
        assert all(look == looks[0] for look in looks), name

    rows = {row.path: row for row in vz.summarize(view, compute_flops=True).rows}
    assert panels
    for name, text in panels.items():
        figures = [re.search(rf"{label}\s+(\S+)", text)[1] for label in ("Parameters", "FLOPs")]
        for alike in picture.counterparts(name):
            assert figures == [f"{rows[alike].params:,}", f"{rows[alike].flops:,}"], alike


@pytest.mark.quick
@pytest.mark.parametrize("form", [*FANS, "dense"])
def test_the_edges_of_a_fan_run_downwards_and_no_label_covers_a_node(page, tmp_path, form):
    builder = FanBuilder(seed=form)
    with tf.Graph().as_default() as graph:
        x, mask = (tf.placeholder(tf.float32, [2, 4], name) for name in ("x", "mask"))
        x = builder.fan(form, 14 if form == "dense" else 40, x, mask)
        builder.scope(
            builder.fan, builder.random.choice(FANS), builder.random.randint(5, 20), x, mask
        )
    browser.Viewer(browser.open_saved(page, vz.explore(graph), tmp_path, source=False))
    boxes = {op.name.rpartition("/")[0] for op in graph.get_operations() if is_drawn(op)} - {""}
    for count in (0, 3, 12):
        exported = page.evaluate(DRAW, builder.random.sample(sorted(boxes), count))
        assert not faults_of(page)
        check_edges(Picture(page), graph)
    page.goto("about:blank")
    page.set_content(exported)
    assert page.locator(".edge").count() > 40
    assert not faults_of(page)
