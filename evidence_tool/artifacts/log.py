"""dbt's log file: after a crash, the only trace of which nodes it had started."""

import re
from pathlib import Path

_DEBUG_OPENING = b"running dbt with arguments"
_BEGAN = re.compile(rb'Began running node ([^\r\n"]+)')


class LogTail:
    """What is appended to dbt.log from now on."""

    def __init__(self, log_dir: Path) -> None:
        self._path = log_dir / "dbt.log"
        self._offset = self._path.stat().st_size if self._path.is_file() else 0
        self._rotation = self._last_rotation()

    def _last_rotation(self) -> int | None:
        rotated = self._path.with_name("dbt.log.1")
        return rotated.stat().st_mtime_ns if rotated.is_file() else None

    def started_nodes(self) -> set[str] | None:
        """The nodes that dbt began, or None where the log is off, not at debug level, or rotated."""
        if not self._path.is_file() or self._last_rotation() != self._rotation:
            return None
        with self._path.open("rb") as log:
            log.seek(self._offset)
            appended = log.read()
        if _DEBUG_OPENING not in appended:
            return None
        return {node.decode(errors="replace") for node in _BEGAN.findall(appended)}
