"""The results of `validate` and `verify` on the terminal."""

from evidence_tool.common.text import count, printable
from evidence_tool.render.terminal import heading, painted, table
from evidence_tool.store.validation import Validation
from evidence_tool.store.verify import Verification

_MOST_PROBLEMS = 50


def validation_text(results: list[Validation]) -> str:
    invalid = [result for result in results if not result.valid]
    lines = []
    for result in invalid:
        lines += [
            f"{painted('INVALID')} {printable(result.path)}",
            *(f"  {printable(fault)}" for fault in result.faults),
        ]
    return "\n".join([*lines, heading(f"{count(len(results), 'file')} checked, {len(invalid):,} not valid.")])


def verification_text(result: Verification) -> str:
    lines = table((one.kind, f"{one.where} {one.detail}") for one in result.problems[:_MOST_PROBLEMS])
    outcome = "as written" if result.ok else count(len(result.problems), "problem")
    checked = (
        f"{count(result.facts, 'fact')}, {count(result.runs, 'run')} and {count(result.records, 'record')}"
    )
    lines.append(heading(f"{checked}: {outcome}."))
    if result.runs_elsewhere:
        lines.append(
            f"Other hosts wrote {count(result.runs_elsewhere, 'run')}: only the ledger's copies were checked."
        )
    return "\n".join([*lines, f"Head: {result.head}"])
