"""What the programs use to write down what they see, as the sections of `pinned/NAME.txt`."""

import contextlib
import io
import json
import os
import re
import runpy
import sys
from pathlib import Path

import visualizable as vz

WIDTH = 150
_TIME = r"\d[\d.,]* (?:ns|us|ms|s)\b"


def text(name, title, content):
    Path("pinned").mkdir(exist_ok=True)
    with open(f"pinned/{name}.txt", "a", encoding="utf-8") as file:
        file.write(f"==== {title}\n{str(content).rstrip()}\n\n")


def data(name, title, value):
    # The folder goes before lines are filled, or its length would show in where they end.
    whole = json.dumps(value).replace(json.dumps(os.getcwd())[1:-1], "<project>")
    # TensorFlow serializes the devices in this attribute in any order.
    whole = re.sub(r'("config_proto": )"(?:[^"\\]|\\.)+"', r'\1"..."', whole)
    text(name, title, compact(json.loads(whole)))


def compact(value, indent=""):
    """Write JSON in its own order, with as many items on a line as fit."""
    whole, inner = json.dumps(value, separators=(",", ":")), indent + " "
    if len(whole) <= WIDTH or not isinstance(value, (dict, list)):
        return whole
    if isinstance(value, dict):
        items, ends = [f"{json.dumps(k)}:{compact(v, inner)}" for k, v in value.items()], "{}"
    else:
        items, ends = [compact(item, inner) for item in value], "[]"
    lines = []
    for item in items:
        if lines and "\n" not in item and len(lines[-1]) + len(item) < WIDTH:
            lines[-1] += "," + item
        else:
            lines.append(item)
    return f"{ends[0]}\n{inner}" + f",\n{inner}".join(lines) + ends[1]


def names(name, title, rows):
    """List rows of words. A word that starts as the one above it has `~` for the shared scopes."""
    lines, above = [], ()
    for row in rows:
        lines.append(" ".join(map(_shortened, row, [*above, *[""] * len(row)])))
        above = row
    text(name, title, "\n".join(lines))


def _shortened(word, above):
    scope = above.rpartition("/")[0]
    return "~" + word[len(scope) :] if scope and word.startswith(scope + "/") else word


def ops(name, graph, view):
    def row(op):
        return op.name, vz.original_name(op), view.name_of(op), _origin(view, op)

    names(
        name, "ops: live name, original name, view name, origin", map(row, graph.get_operations())
    )


def _origin(view, op):
    try:
        origin = view.where(op)
    except vz.VisualizableError:
        return "-"
    return f"{os.path.basename(origin.file)}:{origin.line}"


def view_ops(name, view):
    rows = ((node.name, _origin(view, node.name)) for node in view.graph_def.node)
    names(name, "ops: view name, origin", rows)


def _command(arguments):
    """Run `python -m visualizable` in this process, which saves importing it for each command."""
    printed, before, code = io.StringIO(), sys.argv, 0
    sys.argv = ["visualizable", *arguments]
    try:
        with contextlib.redirect_stdout(printed), contextlib.redirect_stderr(printed):
            runpy.run_module("visualizable", run_name="__main__")
    except SystemExit as stop:
        code = stop.code or 0
    finally:
        sys.argv = before
    return f"visualizable {' '.join(arguments)} (exit {code})", printed.getvalue()


def command(name, line):
    title, printed = _command(line.split())
    if "--format json" in line and printed.startswith("{"):
        data(name, title, json.loads(printed))
    else:
        text(name, title, printed)


def formats(name, line, *kinds):
    for kind in kinds:
        command(name, f"{line} --format {kind}")


def tables(name, log):
    formats(name, f"table {log} --flops --vjp-flops", "text", "json", "csv", "markdown")


def diffs(name, before, after):
    formats(name, f"diff {before} {after}", "text", "json", "markdown")


def live_table(name, target, *args):
    flops = {"compute_flops": True, "compute_vjp_flops": True}
    text(name, "tabulate", vz.tabulate(target, *args, **flops))
    text(name, "summarize", "\n".join(map(repr, vz.summarize(target, *args, **flops).rows)))


def page(name, line):
    """Pin the data of the page that a command writes, but not its script or styles."""
    title, printed = _command([*line.split(), "-o", "page.html"])
    assert os.path.exists("page.html"), printed
    html = Path("page.html").read_text("utf-8")
    os.remove("page.html")
    data(name, title, json.loads(re.search(r'<script id="data"[^>]*>(.*?)</script>', html)[1]))


def without_times(schedule):
    """Blank the times, and sort each run of lines that they put in order."""
    lines, timed = [], []
    whole = re.sub(r"\d+ (runs|warm-ups)", r"<some> \1", str(schedule))
    for line in [*whole.splitlines(), ""]:
        blanked = re.sub(rf" *{_TIME}(?: +[\d.]+%)?", " <time>", line)
        if blanked != line:
            timed.append(blanked)
        else:
            lines += [*sorted(timed), line]
            timed = []
    return "\n".join(lines)
