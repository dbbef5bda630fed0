"""Runs a macro once for each of many jobs, in one start of dbt and on all its threads.

A job is a singular test in a scratch project that has the user's profile and this tool's macros. dbt runs
tests side by side, carries on after one that fails, and creates nothing for them. The user's own project is
not parsed, needs no package installed, and has none of its hooks run. A job's answer is the JSON that it
compiles to.
"""

import json
import re
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import yaml
from msgspec import Struct

from evidence_tool.artifacts.decode import decode_file
from evidence_tool.artifacts.model import PACKAGE
from evidence_tool.artifacts.project import PROJECT_FILE, read_project_file
from evidence_tool.artifacts.results import RUN_RESULTS
from evidence_tool.common.errors import EvidenceError
from evidence_tool.warehouse.connection import Connection
from evidence_tool.warehouse.failures import Cause, Failure
from evidence_tool.warehouse.tables import Catalog

T = TypeVar("T")

_PROJECT = "evidence_tool_jobs"
_ROOT = Path(__file__).parent.parent
# In place of dbt's own, which would send the answer to the warehouse as SQL.
_MATERIALIZATION = """
{% materialization test, default %}
    {% call statement('main', fetch_result=true, auto_begin=false) %}
        select 0 as failures, false as should_warn, false as should_error
    {% endcall %}
    {{ return({'relations': []}) }}
{% endmaterialization %}
"""


class _Refusal(Struct):
    failure: Cause | None = None
    detail: str = ""


class _Result(Struct):
    unique_id: str
    message: str | None = None


class _Results(Struct):
    results: list[_Result]


def run_jobs(
    connection: Connection,
    catalog: Catalog,
    macro: str,
    jobs: Sequence[object],
    shape: type[T],
    threads: int | None = None,
) -> list[T | Failure]:
    """Each job's answer, in order. With no jobs, dbt is not started."""
    if not jobs or connection.program.interrupted:
        return [Failure("interrupted")] * len(jobs)
    with tempfile.TemporaryDirectory(prefix="evidence_tool-") as folder:
        scratch = Path(folder)
        _write_project(scratch, connection.project_dir, catalog)
        for number, job in enumerate(jobs):
            # ASCII JSON inside a JSON string is a Jinja string, whatever the user's names hold.
            text = json.dumps(json.dumps(msgspec.to_builtins(job)))
            call = f"tojson({PACKAGE}.{macro}(fromjson({text})))"
            (scratch / "tests" / f"job_{number}.sql").write_text(f"{{{{ {call} if execute }}}}")
        output = connection.start(["test", "--no-populate-cache"], scratch, scratch, threads)

        messages = _messages(scratch / "target")
        answers: list[T | Failure] = []
        for number in range(len(jobs)):
            compiled = scratch / "target" / "compiled" / _PROJECT / "tests" / f"job_{number}.sql"
            message = messages.get(f"test.{_PROJECT}.job_{number}")
            if (answer := _answer(compiled, shape)) is not None:
                answers.append(answer)
            elif message and not connection.program.interrupted:
                answers.append(Failure("query_failed", re.sub(r" in test job_\d+ \(.*\)", "", message)))
            else:
                answers.append(connection.stopped(output))
        return answers


def _answer(path: Path, shape: type[T]) -> T | Failure | None:
    try:
        text = path.read_bytes()
        refusal = msgspec.json.decode(text, type=_Refusal)
    except (FileNotFoundError, msgspec.DecodeError):  # dbt failed first, or was killed as it wrote
        return None
    return (
        Failure(refusal.failure, refusal.detail) if refusal.failure else msgspec.json.decode(text, type=shape)
    )


def _messages(target_dir: Path) -> dict[str, str | None]:
    try:
        results = decode_file(target_dir / RUN_RESULTS, _Results)[0].results
    except EvidenceError:
        return {}
    return {result.unique_id: result.message for result in results}


def _write_project(scratch: Path, project_dir: Path, catalog: Catalog) -> None:
    package = scratch / "dbt_packages" / PACKAGE
    macros = _ROOT / "macros" if (_ROOT / "macros").is_dir() else _ROOT.parent / "macros"
    shutil.copytree(macros, package / "macros", ignore=shutil.ignore_patterns("checks"))
    (package / PROJECT_FILE).write_text(f"name: {PACKAGE}\n")
    (scratch / PROJECT_FILE).write_text(yaml.safe_dump(_settings(read_project_file(project_dir))))
    (scratch / "tests").mkdir()
    (scratch / "macros").mkdir()
    own = [_MATERIALIZATION, *_overrides(catalog, macros)]
    if adapter := catalog.metadata.adapter_type:  # an adapter's own would win over the default
        own.append(_MATERIALIZATION.replace("default", f"adapter={json.dumps(adapter)}"))
    (scratch / "macros" / "own.sql").write_text("\n".join(own), encoding="utf-8")


def _settings(user: dict[str, Any]) -> dict[str, Any]:
    """What of the user's dbt_project.yml bears on the connection, and on where partitions start."""
    variables = _mapping(user.get("vars"))
    variables |= _mapping(variables.get(str(user.get("name"))))
    flags = {name: value for name, value in _mapping(user.get("flags")).items() if "warn_error" not in name}
    return {name: user[name] for name in ("profile", "quoting", "dbt-cloud") if name in user} | {
        "name": _PROJECT,
        "flags": flags | {"fail_fast": False},
        "vars": {"partition_timezone": variables.get("partition_timezone") or "UTC"},
        "dispatch": [{"macro_namespace": PACKAGE, "search_order": [_PROJECT, PACKAGE]}],
    }


def _mapping(value: Any) -> dict[str, Any]:
    return dict(value) if isinstance(value, dict) else {}


def _overrides(catalog: Catalog, macros: Path) -> list[str]:
    """The user's own forms of what this package dispatches, such as `exasol__row_hash`."""
    sql = "".join(path.read_text(encoding="utf-8") for path in macros.rglob("*.sql"))
    dispatched = set(re.findall(rf"dispatch\('(\w+)', '{PACKAGE}'\)", sql))
    return [
        macro.macro_sql
        for macro in catalog.macros.values()
        if macro.package_name == catalog.metadata.project_name != PACKAGE
        and macro.name.partition("__")[2] in dispatched
    ]
