"""Serve a log directory with TensorBoard on loopback, and open its graph in the browser.

Usage: python show.py LOGDIR [PORT]
"""

import sys
import threading
import webbrowser

from tensorboard import default, program, version


def main(logdir, port="6006"):
    if version.VERSION.startswith("1."):
        plugins, one_process = default.get_plugins() + default.get_dynamic_plugins(), {}
    else:
        plugins, one_process = default.get_plugins(), {"load_fast": "false"}
    board = program.TensorBoard(plugins)
    board.configure(logdir=logdir, host="127.0.0.1", port=int(port), **one_process)
    try:
        url = board.launch() + "#graphs"
    except program.TensorBoardServerException as error:
        sys.exit(f"{error.msg}. Choose another port, as in: make demo PORT=6007")
    print(f"The graph is at {url} (Ctrl-C stops TensorBoard)", flush=True)
    webbrowser.open(url)
    try:
        threading.Event().wait()
    except KeyboardInterrupt:
        pass


if __name__ == "__main__":
    main(*sys.argv[1:])
