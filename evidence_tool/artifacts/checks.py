"""A manifest's tests: the kind of each, and the assets that it belongs to."""

import re
import zlib
from collections.abc import Hashable, Iterable, Iterator, Mapping

import msgspec

from evidence_tool.artifacts.assets import names, text
from evidence_tool.artifacts.model import (
    FIVE_CHECKS,
    FRESHNESS,
    NULL_RATES,
    PACKAGE,
    PRODUCER,
    SINGULAR,
    UNIT,
    VOLUME,
    Asset,
    CheckSpec,
)
from evidence_tool.artifacts.nodes import Arguments, Checksum, Macro, TestConfig, TestMeta, TestNode

_NO_ARGUMENTS, _NO_CONFIG = Arguments(), TestConfig()
# As dbt writes a generic test that has no configs, which most have not.
_DBT_DEFAULTS = TestConfig(meta=TestMeta(), severity="ERROR", fail_calc="count(*)", error_if="!= 0")
_NO_CHECKSUM = Checksum("")
_CALL = re.compile(r"\b(ref|source)\(([^)]*)\)")
_POSITIONAL = re.compile(r"""(?:^|,)\s*\\?['"]([^'"\\]+)\\?['"]""")
_OUR_MACROS = {f"macro.{PACKAGE}.test_{kind}": kind for kind in FIVE_CHECKS}
# Kinds that mean something to the tool. Any other test with one of these names is `package.name`.
_RESERVED = {*FIVE_CHECKS, UNIT, SINGULAR, FRESHNESS, PRODUCER, VOLUME, NULL_RATES}


def read_data_tests(
    nodes: Iterable[tuple[str, TestNode]], assets: dict[str, Asset], macros: Mapping[str, Macro]
) -> Iterator[tuple[CheckSpec, TestNode]]:
    kinds: dict[Hashable, str] = {}  # thousands of tests call the same few macros
    for check_id, node in nodes:
        kind = SINGULAR
        if (generic := node.test_metadata) and generic.name:
            called = node.depends_on and node.depends_on.macros
            macro_key = generic.namespace, generic.name, called, check_id[: check_id.find(".", len("test."))]
            kind = kinds.get(macro_key) or kinds.setdefault(macro_key, _kind(check_id, node, macros))
        yield _read_data_test(check_id, node, kind, assets), node


def _read_data_test(check_id: str, node: TestNode, kind: str, assets: dict[str, Asset]) -> CheckSpec:
    arguments = (node.test_metadata and node.test_metadata.kwargs) or _NO_ARGUMENTS
    check = CheckSpec(check_id, node.name or check_id, kind, (), "error", text(arguments.column_name))
    parents = node.parents
    if len(parents) == 1 and (asset := assets.get(parents[0])):
        check.owners = () if asset.foreign else (asset.id,)
    else:
        owners = [assets[owner] for owner in _owners(node, arguments, assets)]
        check.owners = tuple([owner.id for owner in owners if not owner.foreign])
        check.reads = tuple([assets[parent].id for parent in parents if parent in assets])
    if kind in FIVE_CHECKS:
        check.partition_column = text(arguments.partition_column)
    if node.config != _DBT_DEFAULTS or node.checksum != _NO_CHECKSUM or (node.meta and node.meta.columns):
        _configure(check, node, node.config or _NO_CONFIG)
    return check


def _configure(check: CheckSpec, node: TestNode, config: TestConfig) -> None:
    check.severity = config.severity.lower() if config.severity else None
    meta = config.meta if config.meta and config.meta.columns else node.meta
    if meta and meta.columns:
        check.about_columns = names(meta.columns)
    check.filtered, check.signature = bool(config.where), _signature(node, config)


def _signature(node: TestNode, config: TestConfig) -> str | None:
    """A checksum of what can be edited without changing the test's id: its configs, and its own SQL."""
    checksum = node.checksum if isinstance(node.checksum, str) else node.checksum and node.checksum.checksum
    settings = (
        checksum or None,
        config.where,
        None if config.error_if == "!= 0" else config.error_if,
        None if config.fail_calc == "count(*)" else config.fail_calc,
        "warn" if (config.severity or "").lower() == "warn" else None,
    )
    return f"{zlib.crc32(msgspec.json.encode(settings)):08x}" if any(settings) else None


def read_unit_test(check_id: str, node: TestNode, assets: dict[str, Asset]) -> CheckSpec:
    tested = (node.tested_node_unique_id,) if node.tested_node_unique_id else node.parents[:1]
    owners = tuple(key for key in tested if key in assets)
    return CheckSpec(check_id, node.name or check_id, UNIT, owners, signature=_signature(node, _NO_CONFIG))


def _kind(check_id: str, node: TestNode, macros: Mapping[str, Macro]) -> str:
    """One of FIVE_CHECKS only if the test runs that check's macro, itself or through a wrapper."""
    generic = node.test_metadata
    if generic is None or not generic.name:
        return SINGULAR
    package = generic.namespace or _defining_package(check_id, node, generic.name)
    macro_id = f"macro.{package}.test_{generic.name}"
    if macro_id in _OUR_MACROS:
        return _OUR_MACROS[macro_id]
    if len(wrapped := _checks_called_by(macro_id, macros)) == 1:
        return wrapped.pop()
    if generic.namespace or generic.name.lower() in _RESERVED:
        return f"{package}.{generic.name}"
    return generic.name


def _defining_package(check_id: str, node: TestNode, name: str) -> str:
    """The package of a test that names none. If several define it, dbt lists the one it chose first."""
    called = (node.depends_on and node.depends_on.macros) or ()
    macro_id = next((macro for macro in called if macro.endswith(f".test_{name}")), check_id)
    return macro_id.partition(".")[2].partition(".")[0]


def _checks_called_by(macro_id: str, macros: Mapping[str, Macro]) -> set[str]:
    seen, pending = {macro_id}, [macro_id]
    while pending:
        macro = macros.get(pending.pop())
        for called in (macro and macro.depends_on and macro.depends_on.macros) or ():
            # dbt's own macros never call ours. The search also stops at each of our checks.
            if called not in seen and not called.startswith("macro.dbt."):
                seen.add(called)
                if called not in _OUR_MACROS:
                    pending.append(called)
    return {_OUR_MACROS[called] for called in seen if called in _OUR_MACROS}


def _owners(node: TestNode, arguments: Arguments, assets: dict[str, Asset]) -> tuple[str, ...]:
    """A generic test belongs to its `model` argument. A singular test belongs to each asset that it reads.

    `attached_node` is where a test was declared. That is another table where two packages have a
    model of one name, since `ref` prefers the root project's.
    """
    attached = node.attached_node
    parents = dict.fromkeys(node.parents or ((attached,) if attached else ()))
    read = tuple(filter(assets.__contains__, parents))
    if attached and attached in parents and attached not in assets:
        return ()
    if node.test_metadata is None or len(read) < 2:
        return read
    if (
        attached
        and attached in read
        and len({assets[parent].name.partition(".")[0] for parent in read}) == len(read)
    ):
        return (attached,)  # no two of its parents share a name
    is_source, name = _declared_on(node, arguments)
    named = tuple(
        parent
        for parent in read
        if (assets[parent].kind == "source") == is_source and f"{assets[parent].name}.".startswith(f"{name}.")
    )
    if len(named) > 1 and not is_source:
        # `model` never names a package, so a parent from `ref(package, name)` is some other argument.
        packages = _packages_asked_for(node, name)
        named = tuple(parent for parent in named if parent.split(".")[1] not in packages) or named
    if attached and attached in (named or read):
        return (attached,)
    return named or read


def _declared_on(node: TestNode, arguments: Arguments) -> tuple[bool, str]:
    """Whether the test's `model` is a source, and its name."""
    call = _CALL.search(bytes(arguments.model).decode(errors="replace"))
    if call and (given := _POSITIONAL.findall(call[2])):
        return (True, ".".join(given)) if call[1] == "source" else (False, given[-1])
    section, _, name = (node.file_key_name or "").partition(".")
    return section == "sources", name


def _packages_asked_for(node: TestNode, name: str) -> set[str]:
    """The package of each `ref(package, name)` in the test. Before manifest v9, a ref is a list."""
    try:
        refs = msgspec.json.decode(node.refs, type=list[_Ref | list[str]])
    except msgspec.DecodeError:
        return set()
    packages = {ref.package for ref in refs if isinstance(ref, _Ref) and ref.name == name and ref.package}
    return packages | {ref[0] for ref in refs if isinstance(ref, list) and ref[1:] == [name]}


class _Ref(msgspec.Struct):
    name: str | None = None
    package: str | None = None
