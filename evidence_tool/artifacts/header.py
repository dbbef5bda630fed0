"""The `metadata` block that every dbt artifact opens with."""

import re
import warnings
from datetime import datetime
from pathlib import Path
from typing import Any

from msgspec import Struct

from evidence_tool.common.errors import EvidenceError

_NEWEST = {"manifest": 12, "run-results": 6, "sources": 3}
_LABEL = re.compile(r"/dbt/([\w-]+)/v(\d{1,6})\.json")


class Header(Struct):
    dbt_schema_version: str | None = None
    dbt_version: str | None = None
    generated_at: datetime | None = None
    invocation_started_at: datetime | None = None
    invocation_id: str | None = None
    project_name: str | None = None
    env: dict[str, Any] | None = None

    def expect(self, kind: str, path: Path) -> None:
        """Refuse another kind of artifact, and warn of a version that has not been seen."""
        label = _LABEL.search(self.dbt_schema_version or "")
        if label and label[1] != kind:
            raise EvidenceError(f"{path} is dbt's {label[1]} artifact, not {kind}. Use the right file.")
        if not label or int(label[2]) > _NEWEST[kind]:
            version = f"v{label[2]}" if label else "no known version"
            warnings.warn(
                f"{path} is labelled {version}. It has a familiar shape, and is read as v{_NEWEST[kind]}.",
                RuntimeWarning,
                stacklevel=2,
            )
