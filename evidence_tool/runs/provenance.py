"""Where a run came from: its commit, its trace and its release."""

import os
import re
import subprocess
from pathlib import Path

from msgspec import Struct

from evidence_tool.common.environment import child_environment

_TRACEPARENT = re.compile(r"(?!ff)[0-9a-f]{2}-((?!0{32})[0-9a-f]{32})-[0-9a-f]{16}-[0-9a-f]{2}(-.*)?")
_GIT_VARIABLES = (
    "EVIDENCE_GIT_SHA",
    "GIT_SHA",
    "DBT_CLOUD_GIT_SHA",
    "GITHUB_SHA",
    "CI_COMMIT_SHA",
    "GIT_COMMIT",
)


class Provenance(Struct, frozen=True):
    """What the caller knows of the run. Each field left None is taken from the environment."""

    git_sha: str | None = None
    trace_id: str | None = None
    data_release_id: str | None = None

    def completed(self) -> "Provenance":
        traceparent = _TRACEPARENT.fullmatch((_variable("TRACEPARENT") or "").lower())
        return Provenance(
            self.git_sha or _variable(*_GIT_VARIABLES),
            self.trace_id or _variable("EVIDENCE_TRACE_ID") or (traceparent[1] if traceparent else None),
            self.data_release_id or _variable("EVIDENCE_DATA_RELEASE_ID", "DATA_RELEASE_ID"),
        )


def checked_out_commit(project_dir: Path) -> str | None:
    """None outside a git checkout, or without git."""
    try:
        done = subprocess.run(
            ["git", "rev-parse", "--verify", "--quiet", "HEAD"],
            cwd=project_dir,
            env=child_environment(),
            capture_output=True,
            text=True,
            timeout=10,
        )
    except (OSError, subprocess.TimeoutExpired):
        return None
    return done.stdout.strip() or None


def _variable(*names: str) -> str | None:
    return next(filter(None, (os.environ.get(name, "").strip() for name in names)), None)
