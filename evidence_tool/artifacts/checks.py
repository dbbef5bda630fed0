"""A manifest's tests, and whose they are."""

import re

from evidence_tool.artifacts.assets import text
from evidence_tool.artifacts.model import FIVE_CHECKS, SINGULAR, UNIT, Asset, CheckSpec
from evidence_tool.artifacts.nodes import Arguments, Node

_NO_ARGUMENTS = Arguments()
_CALL = re.compile(r"\b(ref|source)\(([^)]*)\)")
_QUOTED = re.compile(r"""['"]([^'"\\]+)\\?['"]""")


def read_data_test(check_id: str, node: Node, assets: dict[str, Asset]) -> CheckSpec:
    generic = node.test_metadata
    arguments = (generic and generic.kwargs) or _NO_ARGUMENTS
    kind = (generic and generic.name) or SINGULAR
    if generic and generic.namespace and not (generic.namespace == "run_evidence" and kind in FIVE_CHECKS):
        kind = f"{generic.namespace}.{kind}"
    severity = node.config and node.config.severity
    return CheckSpec(
        id=check_id,
        name=node.name or check_id,
        kind=kind,
        owners=_owners(node, arguments, assets),
        severity=severity.lower() if severity else None,
        column=text(arguments.column_name),
        filtered=bool(node.config and node.config.where),
        partition_column=text(arguments.partition_column) if kind in FIVE_CHECKS else None,
    )


def read_unit_test(check_id: str, node: Node, assets: dict[str, Asset]) -> CheckSpec:
    tested = (node.tested_node_unique_id,) if node.tested_node_unique_id else node.parents[:1]
    return CheckSpec(check_id, node.name or check_id, UNIT, tuple(one for one in tested if one in assets))


def _owners(node: Node, arguments: Arguments, assets: dict[str, Asset]) -> tuple[str, ...]:
    """A generic test belongs to the asset it is declared on, a singular one to each that it reads."""
    if node.attached_node:
        return (node.attached_node,) if node.attached_node in assets else ()
    read = tuple(parent for parent in dict.fromkeys(node.parents) if parent in assets)
    if node.test_metadata is None or len(read) < 2:
        return read
    is_source, name = _declared_on(node, arguments)
    named = tuple(
        parent
        for parent in read
        if (assets[parent].kind == "source") == is_source and f"{assets[parent].name}.".startswith(f"{name}.")
    )
    return named or read


def _declared_on(node: Node, arguments: Arguments) -> tuple[bool, str]:
    """Source tests, and all tests before manifest v9, name their asset only in passing."""
    call = _CALL.search(bytes(arguments.model).decode(errors="replace"))
    if call and (names := _QUOTED.findall(call[2])):
        return (True, ".".join(names)) if call[1] == "source" else (False, names[-1])
    section, _, name = (node.file_key_name or "").partition(".")
    return section == "sources", name
