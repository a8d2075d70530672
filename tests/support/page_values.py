"""Reads the values that the explorer packs."""

import json

import numpy as np

import visualizable as vz


class Page:
    """Reads what a saved page holds."""

    def __init__(self, *args, **kwargs):
        data = vz.explore(*args, **kwargs)._data("full")
        self.values, paths = json.loads(json.dumps(data["values"])), []
        for scope, end in zip(data["paths"]["scopes"], data["paths"]["ends"]):
            part = data["paths"]["parts"][end]
            paths.append(f"{paths[scope]}/{part}" if scope >= 0 else part)
        self.names = [paths[position] for position in data["columns"]["name"]]

    def key(self, ending):
        """Find the one op with this ending, and not the output that is named after it."""
        inner = [i for i, name in enumerate(self.names) if name.endswith(f"/{ending}")]
        (position,) = inner or [i for i, name in enumerate(self.names) if name == ending]
        return str(position)

    def preview(self, ending):
        assert self.key(ending) in self.values["previews"], self.why(ending)
        return self.values["previews"][self.key(ending)][0]

    def numbers(self, ending):
        return np.array(self.preview(ending)["numbers"], "float32").ravel()

    def why(self, ending):
        return self.values["reasons"][self.values["missing"][self.key(ending)]]

    def invalid(self):
        found = self.values["firstInvalid"]
        return found and (self.names[found["op"]], found["kind"])
