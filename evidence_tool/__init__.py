"""A release gate for dbt data. The Python interface is described in docs/python.md."""

from evidence_tool.common.errors import EvidenceError, ModelError
from evidence_tool.version import __version__

__all__ = ["EvidenceError", "ModelError", "__version__"]
