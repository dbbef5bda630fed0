"""What `init` prints: a table of what each model lacks, and YAML to paste."""

from itertools import groupby
from textwrap import indent
from typing import Any

import yaml

from evidence_tool.artifacts.model import FIVE_CHECKS, PACKAGE
from evidence_tool.common.text import printable
from evidence_tool.render.terminal import table
from evidence_tool.review.advice import Advice, ModelAdvice

_HEADER = ("MODEL", "MANIFEST", "ROW COUNT", "DUPLICATES", "NULL RATE", "COMPLETENESS", "OTHER TESTS")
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


def advice_text(advice: Advice) -> str:
    rows = [(one.name, *(_mark(one, kind) for kind in FIVE_CHECKS), one.other_tests) for one in advice.models]
    lines = [
        printable(f"Wrote {advice.config}." if advice.config_written else f"Left {advice.config} as it is."),
        "",
    ]
    lines += [
        *table(rows, _HEADER),
        "",
        "`add` is in the YAML below. `lacks` cannot be inferred from the project.",
        "",
    ]
    return "\n".join(lines + ([] if advice.package_installed else [_INSTALL]))


def advice_yaml(advice: Advice) -> str:
    """A properties file. dbt allows a model one entry, so each says which file it belongs in."""
    parts = []
    for path, models in groupby(
        (one for one in advice.models if one.suggested), key=lambda one: one.described_in
    ):
        where = (
            f"Merge each into its entry in {path}."
            if path
            else "These have no entry yet: save them in a new .yml file."
        )
        entries = [
            _entry(name, list(versions))
            for name, versions in groupby(models, key=lambda one: one.id.split(".")[2])
        ]
        text = yaml.dump(
            entries, Dumper=_Indented, sort_keys=False, allow_unicode=True, default_flow_style=False
        )
        parts.append(indent(f"# {printable(where)}\n{text}", "  "))
    return (
        "version: 2\n\nmodels:\n" + "\n".join(parts) if parts else "# No further check can be inferred.\n"
    ) + _BY_HAND


class _Indented(yaml.SafeDumper):
    """Lists are indented and nothing is an alias, as dbt users write them."""

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)

    def ignore_aliases(self, data: Any) -> bool:
        return True


def _mark(model: ModelAdvice, kind: str) -> str:
    return "yes" if kind in model.has else "add" if kind in model.suggested else "lacks"


def _entry(name: str, models: list[ModelAdvice]) -> dict[str, Any]:
    if models[0].name == name:
        return {"name": name, **_tests(models[0])}
    versions = [(model.name.removeprefix(f"{name}.v"), model) for model in models]
    return {
        "name": name,
        "versions": [{"v": int(v) if v.isdecimal() else v, **_tests(model)} for v, model in versions],
    }


def _tests(model: ModelAdvice) -> dict[str, Any]:
    return {
        "data_tests": [
            {f"{PACKAGE}.{kind}": {"name": f"{model.name.replace('.', '_')}_{kind}", "arguments": given}}
            for kind, given in model.suggested.items()
        ]
    }
