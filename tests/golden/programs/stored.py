"""The logs that earlier versions wrote, which are in `samples`."""

from pathlib import Path

import pin

for facts in sorted(Path("samples").rglob("visualizable.json")):
    log, name = facts.parent.as_posix(), facts.parts[1]
    pin.formats(name, f"table {log} --flops", "text", "json")
    pin.page(name, f"explore {log}")
    pin.command(name, f"diff {log} {log}")
pin.formats("diff", "diff samples/format-1 samples/format-1-watched/step", "text", "markdown")
pin.diffs("diff", "samples/format-1-secrets/blanked", "samples/format-1-secrets/unlabelled")
