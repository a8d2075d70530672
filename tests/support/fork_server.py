"""Imports TensorFlow once, and then runs each requested program in a fork, as `python` would.

A request is a line of JSON on stdin. It is answered with the fork's id, and then its exit code.
"""

import builtins
import gc
import importlib.machinery
import json
import os
import runpy
import sys
import types


def serve():
    """Return a request in each fork, and never in the server."""
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    import tensorflow.compat.v1  # noqa: F401

    gc.freeze()  # Each fork would spend most of a second on TensorFlow's objects as it exits.
    for line in os.fdopen(os.dup(0)):
        fork = os.fork()
        if not fork:
            answers.close()
            return json.loads(line)
        print(fork, file=answers, flush=True)
        status = os.waitpid(fork, 0)[1]
        code = -os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)
        print(code, file=answers, flush=True)
    os._exit(0)


def enter(streams, cwd, env):
    for number, path in enumerate(streams):
        with open(path, "ab" if number else "rb") as file:
            os.dup2(file.fileno(), number)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    sys.path[1:1] = filter(None, env.get("PYTHONPATH", "").split(os.pathsep))
    # Importing TensorFlow has looked at these.
    sys.modules["tempfile"].tempdir = None
    sys.modules["numpy"].random.seed()


def run(first, *rest):
    main = sys.modules["__main__"] = types.ModuleType("__main__")
    main.__builtins__ = builtins
    if first == "-m":
        sys.path[0], sys.argv[:] = os.getcwd(), [first, *rest[1:]]
        return runpy._run_module_as_main(rest[0])
    if first == "-c":
        sys.path[0], sys.argv[:] = "", [first, *rest[1:]]
        code = compile(rest[0], "<string>", "exec")
    else:
        path = main.__file__ = os.path.abspath(first)
        sys.path[0], sys.argv[:] = os.path.dirname(path), [first, *rest]
        main.__loader__ = importlib.machinery.SourceFileLoader("__main__", path)
        code = compile(main.__loader__.get_data(path), path, "exec")
    exec(code, vars(main))


if __name__ == "__main__":
    server = sys.modules["__main__"]  # `run` replaces it, and it must stay alive.
    arguments, *surroundings = serve()
    enter(*surroundings)
    run(*arguments)  # Python then ends as it always does, after threads and exit handlers.
