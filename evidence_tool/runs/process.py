"""dbt as a child process, which outlives no signal that the tool gets."""

import os
import shutil
import signal
import subprocess
import sys
import threading
from collections.abc import Mapping
from pathlib import Path
from types import FrameType, TracebackType
from typing import IO, Any

from evidence_tool.common.environment import child_environment
from evidence_tool.common.errors import EvidenceError
from evidence_tool.runs.forked import ForkedDbt, ForkServer, start_fork_server

_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]


def find_dbt(given: str | None) -> str:
    """The given program, else $EVIDENCE_DBT, else `dbt` on PATH, else the one installed beside this tool."""
    name = given or os.environ.get("EVIDENCE_DBT") or "dbt"
    if found := shutil.which(name) or shutil.which(name, path=Path(sys.executable).parent):
        return found
    raise EvidenceError(
        f"`{name}` is not on PATH. Activate its environment, pass --dbt, "
        'or in a checkout of evidence_tool run: pip install ".[duckdb]"'
    )


class Dbt:
    """Inside its `with` block a signal stops dbt, and leaves the tool to settle what dbt had touched."""

    def __init__(self, program: str, variables: dict[str, str]) -> None:
        self.interrupted = False
        self._program, self._environment = program, child_environment() | variables
        self._process: subprocess.Popen[bytes] | ForkedDbt | None = None
        self._server: ForkServer | None = None
        self._handlers: dict[int, Any] = {}

    def __enter__(self) -> "Dbt":
        if threading.current_thread() is threading.main_thread():
            heeded = [number for number in _SIGNALS if signal.getsignal(number) is not signal.SIG_IGN]
            self._handlers = {number: signal.signal(number, self._pass_on) for number in heeded}
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        if self._server:
            self._server.close()
        for number, handler in self._handlers.items():
            signal.signal(number, handler)

    def _pass_on(self, number: int, _: FrameType | None) -> None:
        # A terminal sends Ctrl-C to dbt itself, and a second one would cut its clean-up short.
        already_sent = number == signal.SIGINT and os.isatty(0) and not self.interrupted
        self.interrupted = True
        if self._process and not already_sent:
            self._process.send_signal(number)

    def help(self, command: str) -> str:
        return self.run([command, "--help"], subprocess.PIPE)[1].decode(errors="replace")

    def run(
        self,
        arguments: list[str],
        stdout: IO[Any] | int | None = None,
        variables: Mapping[str, str] | None = None,
    ) -> tuple[int, bytes]:
        """The exit status, and the output where `stdout` is a pipe."""
        if self._process is None:
            self._server = start_fork_server(self._program, self._environment)
        environment = {**self._environment, **(variables or {})}
        try:
            self._process = (
                self._server.start(arguments, environment, stdout)
                if self._server
                else subprocess.Popen([self._program, *arguments], env=environment, stdout=stdout)
            )
        except (OSError, EOFError) as error:
            cause = getattr(error, "strerror", None) or "its process has ended"
            raise EvidenceError(f"{self._program} cannot be started: {cause}. Check --dbt.") from error
        if self.interrupted:
            self._process.send_signal(signal.SIGTERM)
        output, _ = self._process.communicate()
        return self._process.returncode, output or b""
