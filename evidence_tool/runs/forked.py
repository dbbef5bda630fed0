"""Several dbt commands for the price of one import of dbt, which is most of what a short command costs."""

import json
import os
import re
import signal
import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from multiprocessing.reduction import send_handle
from pathlib import Path
from typing import IO, Any

# The script that pip or uv installs. Any other may have to set something up before dbt is imported.
_PLAIN_SCRIPT = re.compile(
    rb"#!(/\S*/python[\d.]*)\n(?:(?:#.*|import re|import sys)\n)*from dbt\.cli\.main import cli\n"
)


class ForkedDbt:
    """A running dbt command, with the part of Popen's interface that `Dbt` uses."""

    def __init__(self, server: Connection, output: IO[bytes] | None) -> None:
        self.returncode, self._running = -int(signal.SIGKILL), True
        self._server, self._output = server, output
        self._pid = int(server.recv_bytes())

    def send_signal(self, number: int) -> None:
        if self._running:
            with suppress(ProcessLookupError):
                os.kill(self._pid, number)

    def communicate(self) -> tuple[bytes, None]:
        output = b""
        if self._output:
            with self._output:
                output = self._output.read()
        try:
            self.returncode = int(self._server.recv_bytes())
        except (EOFError, ConnectionError):  # the server was killed, and dbt must not write on unwatched
            self.send_signal(signal.SIGKILL)
        self._running = False
        return output, None


class ForkServer:
    """The process of `fork_server.py`."""

    def __init__(self, python: str, script: str, environment: Mapping[str, str]) -> None:
        self._connection, theirs = Pipe()
        with theirs:
            command = [python, str(Path(__file__).with_name("fork_server.py")), str(theirs.fileno()), script]
            self._process = subprocess.Popen(command, env=environment, pass_fds=[theirs.fileno()])

    def is_ready(self) -> bool:
        try:
            return self._connection.recv_bytes() == b"ready"
        except EOFError:
            return False

    def start(
        self, arguments: list[str], environment: Mapping[str, str], stdout: IO[Any] | int | None
    ) -> ForkedDbt:
        """`stdout` is a file, a descriptor, subprocess.PIPE, or None for this process's own."""
        self._connection.send_bytes(json.dumps([arguments, dict(environment)]).encode())
        if stdout != subprocess.PIPE:
            descriptor = 1 if stdout is None else stdout if isinstance(stdout, int) else stdout.fileno()
            send_handle(self._connection, descriptor, self._process.pid)
            return ForkedDbt(self._connection, None)
        reading, writing = os.pipe()
        send_handle(self._connection, writing, self._process.pid)
        os.close(writing)
        return ForkedDbt(self._connection, os.fdopen(reading, "rb"))

    def close(self) -> None:
        self._connection.close()
        self._process.kill()
        self._process.wait()


def start_fork_server(program: str, environment: Mapping[str, str]) -> ForkServer | None:
    """None unless the program is dbt Core's own script. Nor off Linux, where a fork is not safe."""
    if sys.platform != "linux":
        return None
    try:
        with Path(program).open("rb") as file:
            script = _PLAIN_SCRIPT.match(file.read(4096))
        server = ForkServer(os.fsdecode(script[1]), program, environment) if script else None
    except OSError:
        return None
    if server and not server.is_ready():
        server.close()
        return None
    return server
