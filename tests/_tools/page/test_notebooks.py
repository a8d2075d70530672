"""A page in a running Jupyter, and in the consoles that share its kernel but show no HTML."""

import json
import os
import sys
import uuid

import pytest
from support import browser
from support.processes import ROOT, python

import visualizable as vz

needs_jupyter = pytest.mark.skipif(
    sys.version_info[:2] != (3, 11), reason="Jupyter is installed for one Python"
)
IMPORTS = "import tensorflow as tf, visualizable as vz"
MODEL = "def model(x):\n    bent = tf.tanh(x)\n    return bent"
EXPLORE = "vz.explore(model, tf.ones([2]))"
WIDTH = "from visualizable._tools.table import table\nassert table._console_options().get('width')"


@pytest.fixture
def environment(tmp_path):
    """Keep Jupyter's files in one folder, and have the browser only note what it is to open."""
    opener = tmp_path / "browser"
    opener.write_text(f'#!/bin/sh\necho "$1" >> {tmp_path / "opened"}\n')
    opener.chmod(0o755)
    (tmp_path / "opened").touch()
    folders = "JUPYTER_CONFIG_DIR JUPYTER_DATA_DIR JUPYTER_RUNTIME_DIR IPYTHONDIR XDG_CACHE_HOME"
    own = {name: str(tmp_path / name) for name in folders.split()}
    return {**os.environ, **own, "BROWSER": str(opener), "PYTHONPATH": str(ROOT)}


@pytest.mark.slow
@needs_jupyter
def test_a_cell_in_a_running_jupyter(tmp_path, environment):
    import nbformat.v4

    cells = [
        nbformat.v4.new_code_cell(text) for text in (IMPORTS, MODEL, EXPLORE, f"{EXPLORE}.show()")
    ]
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata=kernel), tmp_path / "n.ipynb")
    token = uuid.uuid4().hex
    flags = "--no-browser --allow-root --ip=127.0.0.1 --port=0 --ServerApp.log_level=INFO".split()
    flags += ["--LabApp.news_url=None", f"--IdentityProvider.token={token}"]
    jupyter = browser.served("-m", "notebook", *flags, cwd=tmp_path, env=environment)
    with jupyter as url, browser.chromium(1400, 2000) as page:
        page.set_default_timeout(120_000)
        # The notebook reads as idle before it has a kernel, and would then run nothing.
        with page.expect_websocket(lambda socket: "/channels" in socket.url) as opened:
            page.goto(f"{url.partition('/tree')[0]}/notebooks/n.ipynb?token={token}")
        opened.value.wait_for_event("framereceived")
        page.locator(".jp-Notebook-ExecutionIndicator[data-status=idle]").wait_for(state="attached")
        page.get_by_role("menuitem", name="Run", exact=True).click()
        page.get_by_text("Run All Cells", exact=True).click()
        for position in range(2):
            frame = page.locator(".jp-OutputArea iframe").nth(position).content_frame
            viewer = browser.Viewer(page, frame)
            viewer.node("model").click()
            viewer.node("model/bent").click()
            assert viewer.text(".line.current").strip() == "bent = tf.tanh(x)"
            assert viewer.role("combobox", "Source file").input_value() == "Cell In[2]"
            assert "Cell In[2]:2" in viewer.text(".stack")
    assert not (tmp_path / "opened").read_text()


@pytest.mark.slow
@needs_jupyter
def test_a_console_opens_the_browser_and_an_unattended_notebook_does_not(tmp_path, environment):
    from jupyter_client.manager import start_new_kernel

    def run(code, takes_input):
        """Send code as qtconsole, Spyder and `jupyter console` do, or else as nbconvert does."""
        outputs = []
        reply = client.execute_interactive(
            code, allow_stdin=takes_input, output_hook=outputs.append
        )
        assert reply["content"]["status"] == "ok", reply["content"]
        return [kind for output in outputs for kind in output["content"].get("data", ())]

    environment.pop("COLUMNS", None)  # An xdist worker has it, and it sets a table's width.
    manager, client = start_new_kernel(startup_timeout=300, env=environment, cwd=str(tmp_path))
    try:
        assert "text/html" in run(f"{IMPORTS}\n{MODEL}\n{EXPLORE}.show()", takes_input=False)
        assert not (tmp_path / "opened").read_text()
        run(f"{WIDTH} == 120", takes_input=False)
        python("-c", f"import ipykernel\n{WIDTH} is None", env={**environment, "COLUMNS": None})
        assert "text/plain" not in run(f"{EXPLORE}.show()", takes_input=True)
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
    (saved,) = (tmp_path / "XDG_CACHE_HOME" / "visualizable").iterdir()
    assert (tmp_path / "opened").read_text().split() == [saved.as_uri()]


# ipykernel names the file of each cell like this, with every version of IPython.
SHELL = """
import sys
from IPython.core.interactiveshell import InteractiveShell
shell = InteractiveShell.instance()
shell.compile.get_code_name = lambda raw, code, number: f"/ipykernel_1/{abs(hash(raw))}.py"
for cell in sys.argv[1:]:
    shell.run_cell(cell, store_history=True).raise_error()
"""


def test_the_table_and_the_log_name_a_cell(tmp_path, environment):
    (tmp_path / "setup.py").touch()
    (tmp_path / "inner").mkdir()
    last = "view = vz.view(model, tf.TensorSpec([2])); view.write('logs'); print(vz.tabulate(view))"
    printed = python("-c", SHELL, IMPORTS, MODEL, last, env=environment, cwd=tmp_path / "inner")
    assert "Cell In[2]:2" in printed.stdout
    logs = tmp_path / "inner" / "logs"
    assert json.loads((logs / "visualizable.json").read_text())["sources"].keys() == {"Cell In[2]"}
    assert vz.view(logs).where("model/bent").file == "Cell In[2]"
