"""Writes this Python's sample. With version 0.1.0 installed, run `python - < make.py` here."""

import os
import pickle
import sys

import cloudpickle
from visualizable._schedule import lineage, records
from visualizable._summary import rows
from visualizable._view import facts

import visualizable as vz

assert vz.vfun.__module__ == "visualizable._naming.decorators", "This is not version 0.1.0."


@vz.vfun(scope="sent")
def function(x):
    y = abs(x)
    return y


@vz.vfun
def generator(x):
    for _ in range(2):
        step = abs(x)
        yield step


@vz.vclass
class Policy:
    def __init__(self, x):
        self.hidden = abs(x)

    def act(self):
        action = function(self.hidden) + 1
        return action


change = lineage.Change("fused", ("a", "b"), ("c",), "Add")
state = {"trainable": rows.Size(6, 24)}
variables = (rows.Entry("w", "trainable", "float32[2,3]"),)
results = [
    records.Pass("remapper", 1, (change,)),
    records.Fusion("Add", ("a", "b"), "c"),
    records.Step("Add", ("a",), 0.5, 8, "c", 1),
    rows.Row("net", 0, "net", "net.py:1", None, None, variables, state, 6, 1, 2, 1, 2, ()),
    facts.Origin("net.py", 1, "net", "y", None, (facts.Frame("net.py", 1, "net", None),)),
]
public = {name: getattr(vz, name) for name in vz.__all__}
folder = os.path.dirname(os.path.dirname(vz.__file__)).encode()
code = cloudpickle.dumps((function, generator, Policy))
with open(f"python-{sys.version_info[0]}.{sys.version_info[1]}.pickle", "wb") as file:
    # A generator's wrapper names its file. Text of the same length keeps the pickle whole.
    file.write(code.replace(folder, b"released".ljust(len(folder), b"/")))
with open("objects.pickle", "wb") as file:
    pickle.dump((public, results), file, protocol=4)
