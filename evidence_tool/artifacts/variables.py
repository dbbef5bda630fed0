"""dbt's `vars`. Only the partition is ever taken from them: the rest may hold secrets."""

from typing import Any

from evidence_tool.common import partitions
from evidence_tool.common.errors import EvidenceError

PARTITION_VAR = "partition_key"


def parse_vars(given: Any) -> dict[str, Any]:
    """Some dbt versions record the vars as a mapping, and others as YAML text."""
    if isinstance(given, str):
        import yaml

        try:
            given = yaml.safe_load(given)
        except (yaml.YAMLError, ValueError, RecursionError):
            # The parser's message is left out, since it quotes the text.
            raise EvidenceError("dbt's --vars are not valid YAML. Write them as '{name: value}'.") from None
    if given is not None and not isinstance(given, dict):
        raise EvidenceError("dbt's --vars are not a mapping. Write them as '{name: value}'.")
    return given or {}


def partition_var(variables: dict[str, Any]) -> list[str]:
    """The keys that the var `partition_key` names."""
    value = variables.get(PARTITION_VAR)
    if value in (None, "", partitions.UNPARTITIONED) or isinstance(value, dict | list | bool):
        return []
    return partitions.expand(str(value))
