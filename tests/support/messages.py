"""This module runs code under the messages of `visualizable run`, in the test's own process."""

import contextlib
import linecache
import os
import re

import visualizable as vz
from visualizable._commands.run.explain.messages import Messages
from visualizable._source.include import Include

_PLACE = re.compile(r"(test_\w+\.py):(\d+)")


@contextlib.contextmanager
def listening():
    """Give the messages while the context is open, with paths from the tests of `_run`."""
    folder = os.path.join(
        os.path.dirname(os.path.dirname(os.path.abspath(__file__))), "_commands", "run"
    )
    with vz.record():
        messages = Messages(Include(own_code=True), folder)
        with contextlib.closing(messages.start()):
            yield messages


def said(capsys, file):
    """List our lines on stderr without their callers. A place that is right reads `HERE`."""

    def check(place):
        source = linecache.getline(file, int(place.group(2))).strip()
        code = place.string[place.end() + 2 :]
        return "HERE" if source[:6] == code[:6] else f"<{source}>"

    text = capsys.readouterr().err
    lines = text[text.find("visualizable: ") :].splitlines() if "visualizable: " in text else []
    ours = (line for line in lines if line.startswith(("visualizable: ", "  ")))
    return [_PLACE.sub(check, line.partition("  (called from")[0]) for line in ours]
