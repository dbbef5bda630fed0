"""Which partitions a successful build of a node changes."""

import hashlib
import re
from collections.abc import Iterator, Mapping

from msgspec import Raw

from evidence_tool.artifacts.model import PACKAGE, Changes
from evidence_tool.artifacts.nodes import Config, Macro, Meta, Node

_BY_MATERIALIZATION: dict[str | None, Changes] = {
    "table": "whole",
    "seed": "whole",
    "materialized_view": "whole",
    "materializedview": "whole",
    "dynamic_table": "whole",
    "external": "whole",
    "view": "view",
    "ephemeral": "view",
    None: "view",  # dbt's default
}
_FILTER_MACRO = f"macro.{PACKAGE}.partition_filter"
# These match Jinja that is still a JSON string, in which a line ends with a backslash and an n.
_COMMENT = re.compile(rb"\{#.*?#\}|/\*.*?\*/|--.*?(?=\\n|$)")
_USES_PARTITION = re.compile(rb"""partition_filter\s*\(|\bvar\s*\(\s*\\?['"]partition_key\\?['"]""")


def changes_of(kind: str, node: Node, config: Config, meta: Meta, macros: Mapping[str, Macro]) -> Changes:
    if kind in ("source", "seed"):
        return "source" if kind == "source" else "whole"
    if kind == "snapshot":
        return "unknown"
    if config.materialized in _BY_MATERIALIZATION:
        return _BY_MATERIALIZATION[config.materialized]
    if meta.builds_by_partition is not None:
        return "partitions" if str(meta.builds_by_partition).lower() in ("true", "yes") else "unknown"
    if config.materialized != "incremental":
        return "unknown"
    by_partition = config.incremental_strategy == "microbatch" or _uses_partition(node, macros)
    return "partitions" if by_partition else "unknown"


def _uses_partition(node: Node, macros: Mapping[str, Macro]) -> bool:
    """In its own SQL, or in a macro that it calls."""
    called = (macro.macro_sql for macro in _called_macros(node, macros))
    return _mentions_partition(node.raw_code) or any(map(_mentions_partition, called))


def macros_digest(node: Node, macros: Mapping[str, Macro]) -> str | None:
    """dbt's checksum covers only the node's own file."""
    code = sorted(bytes(macro.macro_sql) for macro in _called_macros(node, macros))
    return hashlib.sha256(b"".join(code)).hexdigest()[:16] if code else None


def _called_macros(node: Node, macros: Mapping[str, Macro]) -> Iterator[Macro]:
    seen: set[str] = set()
    pending = list((node.depends_on and node.depends_on.macros) or ())
    while pending:
        macro_id = pending.pop()
        macro = macros.get(macro_id)
        if (
            macro is None
            or macro_id in seen
            or macro_id == _FILTER_MACRO
            or macro_id.startswith("macro.dbt.")
        ):
            continue
        yield macro
        seen.add(macro_id)
        pending += (macro.depends_on and macro.depends_on.macros) or ()


def _mentions_partition(jinja: Raw) -> bool:
    code = bytes(jinja)
    return b"partition_" in code and bool(_USES_PARTITION.search(_COMMENT.sub(b" ", code)))
