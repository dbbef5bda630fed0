"""Imports dbt once, and then runs the `dbt` script in a fresh fork for each command that it is sent.

This is a script for dbt's own Python, which may be 3.9 and need not have evidence_tool.
`forked.py` is its client.
"""

import gc
import json
import os
import runpy
import signal
import sys
from importlib import import_module
from multiprocessing.connection import Connection
from multiprocessing.reduction import recv_handle
from pathlib import Path


def _import_dbt(script: str) -> None:
    """With the script's own import path. Imports make little garbage, so the collector leaves them alone."""
    if sys.path[0] == str(Path(__file__).resolve().parent):
        sys.path[0] = str(Path(script).resolve().parent)
    gc.disable()
    try:
        import_module("dbt.cli.main")
    except Exception:
        sys.exit(1)  # the client then starts dbt in the usual way, and dbt shows the error
    gc.freeze()
    gc.set_threshold(50_000)  # at the default of 700, collecting takes much of a short command
    gc.enable()


def _fork_for_each_command(client: Connection) -> list[str]:
    """Returns only in a fork, with its arguments."""
    while True:
        try:
            arguments, environment = json.loads(client.recv_bytes())
            stdout = recv_handle(client)
            if not (pid := os.fork()):
                os.dup2(stdout, 1)
                os.close(stdout)
                os.environ.clear()
                os.environ.update(environment)
                return list(arguments)
            os.close(stdout)
            client.send_bytes(b"%d" % pid)
            client.send_bytes(b"%d" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
        except (EOFError, ConnectionError):
            os._exit(0)


def main(descriptor: str, script: str) -> None:
    # A signal to the whole process group must end dbt, and leave this to report how it ended.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, (signal.SIGINT, signal.SIGTERM, signal.SIGHUP))
    _import_dbt(script)
    with Connection(int(descriptor)) as client:
        client.send_bytes(b"ready")
        sys.argv[:] = [script, *_fork_for_each_command(client)]
    signal.pthread_sigmask(signal.SIG_SETMASK, mask)
    runpy.run_path(script, run_name="__main__")


if __name__ == "__main__":
    main(*sys.argv[1:])
