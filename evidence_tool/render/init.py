"""What `init` prints: a table of what each model lacks, and YAML to paste."""

from collections import defaultdict
from textwrap import indent
from typing import Any

from evidence_tool.artifacts.model import FIVE_CHECKS
from evidence_tool.common.text import count, join_truncated, printable
from evidence_tool.render.terminal import table
from evidence_tool.review.init import Advice, PackageAdvice
from evidence_tool.review.properties import Addition
from evidence_tool.review.suggestions import ModelAdvice
from evidence_tool.review.yaml_document import block_yaml

_HEADER = (
    "MODEL",
    "LOAD MANIFEST",
    "ROW COUNT",
    "DUPLICATES",
    "NULL RATE",
    "COMPLETENESS",
    "OTHER TESTS",
    "PARTITION",
)
_LEGEND = (
    "`new`: inferred from the project. `covered`: another test does this. `manual`: add it if you want it."
)
_PACKAGE_CHOICES = """Their YAML is the package's, so decide on them in evidence.yml: `block` shuts them,
and `none` accepts them unchecked. To check one, write a singular test that reads it.
"""
_INSTALL = """The run_evidence package is not installed. Add it to packages.yml, and run `dbt deps`:

  packages:
    - git: URL_OF_THE_EVIDENCE_TOOL_REPOSITORY
      revision: COMMIT_OR_TAG
"""
_BY_HAND = """
# manifest_consistency needs a table in which your producer declares each load. Where there is one, add:
#
#      - run_evidence.manifest_consistency:
#          arguments:
#            manifest: source('raw', 'load_manifest')
#            manifest_partition_column: loaded_for
#            manifest_count_column: row_count
"""


def init_text(advice: Advice) -> str:
    rows = [
        (model.name, *(_mark(model, kind) for kind in FIVE_CHECKS), model.other_tests, model.partition_column)
        for model in advice.models
    ]
    config = f"Wrote {advice.config}." if advice.config_written else f"Left {advice.config} as it is."
    sections = [
        [printable(config), *_profiles(advice)],
        table(rows, _HEADER),
        [_LEGEND],
        _edits(advice.additions),
    ]
    sections += [_packages(advice.packages), [] if advice.package_installed else [_INSTALL.rstrip()]]
    return "\n\n".join("\n".join(lines) for lines in sections if lines) + "\n"


def init_yaml(advice: Advice) -> str:
    """What was not written, as a properties file. A model has only one entry, so each says where it goes."""
    by_file: dict[str | None, list[Addition]] = defaultdict(list)
    for addition in advice.additions:
        if addition.tests and not addition.written:
            by_file[addition.file].append(addition)
    parts = []
    for file, additions in by_file.items():
        comments = [
            f"Merge each into its entry in {file}, after the tests that it has."
            if file
            else "These have no entry yet: save them in a new .yml file."
        ]
        if repeating := [_label(addition) for addition in additions if addition.repeated]:
            comments.append(
                f"A new list hides inherited tests, so those are repeated for {join_truncated(repeating)}."
            )
        text = "".join(f"# {printable(comment)}\n" for comment in comments) + block_yaml(_entries(additions))
        parts.append(indent(text, "  "))
    models = "version: 2\n\nmodels:\n" + "\n".join(parts)
    return (models if parts else "# No further check can be inferred.\n") + _BY_HAND


def _profiles(advice: Advice) -> list[str]:
    """What the policy that was written costs. Where evidence.yml was left alone, that policy is offered."""
    profiling = advice.profiling
    if profiling is None or not profiling.rules:
        return []
    marts = count(len(profiling.read_whole) + len(profiling.read_by_partition), "mart")
    policy = "With its policy" if advice.config_written else "With the policy below"
    lines = [
        f"{policy}, `evidence_tool build` counts and fingerprints the rows of {marts}.",
        "That takes one more dbt invocation, and one query for each mart. They read:",
    ]
    if profiling.read_whole:
        lines.append(f"  all rows of {join_truncated(profiling.read_whole, 8)}")
    if profiling.read_by_partition:
        lines.append(
            f"  the run's partitions and the 7 before of {join_truncated(profiling.read_by_partition, 8)}"
            " (the first time, 112 days)"
        )
    lines.append("A query reads every column, and is billed like a `select *` of those rows.")
    offer = (
        [] if advice.config_written else ["", indent(block_yaml({"policy": profiling.rules}), "  ").rstrip()]
    )
    return [*map(printable, lines), *offer]


def _mark(model: ModelAdvice, kind: str) -> str:
    if kind in model.has:
        return "yes"
    return "new" if kind in model.suggested else "covered" if kind in model.covered else "manual"


def _edits(additions: list[Addition]) -> list[str]:
    added: dict[str | None, int] = defaultdict(int)
    for addition in additions:
        if addition.written:
            added[addition.file] += len(addition.tests) - addition.repeated
    lines = [f"Added {count(number, 'check')} to {file}." for file, number in added.items()]
    lines += [
        f"{_label(addition)} is left to you ({addition.file or 'no entry'}): {addition.obstacle}."
        for addition in additions
        if addition.obstacle
    ]
    if any(addition.tests and not (addition.written or addition.obstacle) for addition in additions):
        lines.append("Paste in the YAML below, or have `evidence_tool init --write` add it.")
    return list(map(printable, lines))


def _packages(packages: list[PackageAdvice]) -> list[str]:
    if not packages:
        return []
    lines = [
        printable(
            f"No test reads these models of the package {package.name}: {join_truncated(package.unchecked)}."
        )
        for package in packages
    ]
    policy = block_yaml({"policy": [package.rule for package in packages]})
    return [*lines, _PACKAGE_CHOICES, indent(policy, "  ").rstrip()]


def _label(addition: Addition) -> str:
    return addition.model if addition.version is None else f"{addition.model}.v{addition.version}"


def _entries(additions: list[Addition]) -> list[dict[str, Any]]:
    entries: dict[str, dict[str, Any]] = {}
    for addition in additions:
        entry = entries.setdefault(addition.model, {"name": addition.model})
        if addition.version is None:
            entry[addition.key] = addition.tests
        else:
            entry.setdefault("versions", []).append({"v": addition.version, addition.key: addition.tests})
    return list(entries.values())
