"""Running a trigger's command while its lease is kept."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta

from evidence_tool.common.environment import child_environment
from evidence_tool.common.times import Clock
from evidence_tool.consumers.leases import LeaseKeeper
from evidence_tool.store.triggers import Trigger
from evidence_tool.store.workspace import Workspace

_STDERR = 2
_POLL_SECONDS = 0.05
_GRACE_SECONDS = 10.0  # between SIGTERM and SIGKILL


def run_command(
    workspace: Workspace,
    trigger: Trigger,
    command: Sequence[str],
    lease: timedelta,
    timeout: timedelta | None,
    **variables: str,
) -> str | None:
    """None on success, else why it failed."""
    environment = child_environment() | {
        "EVIDENCE_CONSUMER": trigger.consumer,
        "EVIDENCE_PARTITION": trigger.partition,
        "EVIDENCE_IDEMPOTENCY_KEY": trigger.idempotency_key,
        "EVIDENCE_STORE": str(workspace.store.resolve()),
        **({"EVIDENCE_LEDGER": workspace.ledger_url} if workspace.ledger_url else {}),
        **variables,
    }
    try:
        process = subprocess.Popen(
            command,
            cwd=workspace.project_dir,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=_STDERR,  # so that --json keeps stdout to itself
            start_new_session=True,  # so that all that it starts can be stopped with it
        )
    except (OSError, ValueError) as error:
        return f"{command[0]} could not be started: {getattr(error, 'strerror', error)}"
    with LeaseKeeper(workspace, trigger, lease) as keeper:
        failure: str | None = "it was interrupted"
        try:
            failure = _watch(workspace.clock, process, keeper, timeout)
        finally:
            if failure:  # what a success leaves running is its own business
                _stop(process)
    return failure


def _watch(
    clock: Clock, process: subprocess.Popen[bytes], keeper: LeaseKeeper, timeout: timedelta | None
) -> str | None:
    started = clock.now()
    while True:
        with suppress(subprocess.TimeoutExpired):
            code = process.wait(_POLL_SECONDS)
            return f"exit status {code}" if code else None
        if timeout is not None and clock.now() - started >= timeout:
            return "it ran past its timeout"
        if not keeper.is_held():
            return "another dispatcher took it over"


def _stop(process: subprocess.Popen[bytes]) -> None:
    """End the command's whole process group, so that nothing of it writes beside a retry."""
    if sys.platform == "win32":
        process.terminate()
        process.wait()
        return
    deadline = time.monotonic() + _GRACE_SECONDS
    try:
        _signal_group(process, signal.SIGTERM)
        while _group_lives(process) and time.monotonic() < deadline:
            time.sleep(_POLL_SECONDS)
    finally:  # also after a second Ctrl-C
        _signal_group(process, signal.SIGKILL)
        process.wait()


def _group_lives(process: subprocess.Popen[bytes]) -> bool:
    if process.poll() is None:
        return True
    with suppress(ChildProcessError):  # as a container's first process, we inherit its orphans
        while os.waitpid(-process.pid, os.WNOHANG)[0]:
            pass
    return _signal_group(process, 0)


def _signal_group(process: subprocess.Popen[bytes], number: int) -> bool:
    try:
        os.killpg(process.pid, number)
    except (ProcessLookupError, PermissionError):
        return False
    return True
