"""Running a trigger's command while its lease is kept."""

import subprocess
from collections.abc import Sequence
from datetime import timedelta

from evidence_tool.common.environment import child_environment
from evidence_tool.store.triggers import Trigger, after, renew
from evidence_tool.store.workspace import Workspace

_STDERR = 2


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
        # Its output goes to stderr, so that --json keeps stdout to itself.
        process = subprocess.Popen(
            command, cwd=workspace.project_dir, env=environment, stdin=subprocess.DEVNULL, stdout=_STDERR
        )
    except (OSError, ValueError) as error:
        return f"{command[0]} could not be started: {getattr(error, 'strerror', error)}"
    try:
        return _watch(workspace, trigger, process, lease, timeout)
    finally:
        _stop(process)


def _watch(
    workspace: Workspace,
    trigger: Trigger,
    process: subprocess.Popen[bytes],
    lease: timedelta,
    timeout: timedelta | None,
) -> str | None:
    started = workspace.clock.now()
    while True:
        left = lease if timeout is None else started + timeout - workspace.clock.now()
        if left <= timedelta():
            return "it ran past its timeout"
        try:
            code = process.wait(min(lease / 3, left).total_seconds())
            return f"exit status {code}" if code else None
        except subprocess.TimeoutExpired:
            with workspace.ledger.write() as db:
                if not renew(db, trigger, after(workspace.now(), lease)):
                    return "another dispatcher took it over"


def _stop(process: subprocess.Popen[bytes]) -> None:
    process.terminate()
    try:
        process.wait(10)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()
