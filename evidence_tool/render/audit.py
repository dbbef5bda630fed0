"""The results of `validate`, `verify` and `prune` on the terminal."""

from evidence_tool.common.text import count, printable
from evidence_tool.common.times import format_time
from evidence_tool.render.terminal import heading, painted, table
from evidence_tool.store.problems import Problem
from evidence_tool.store.retention.prune import Pruning
from evidence_tool.store.retention.verify import Archive, ArchiveVerification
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


def verification_text(result: Verification, with_archives: bool = False) -> str:
    checked = (
        f"{count(result.facts, 'fact')}, {count(result.runs, 'run')} and {count(result.records, 'record')}"
    )
    lines = [*_problem_lines(result.problems), _outcome(checked, result.problems)]
    if result.runs_elsewhere:
        lines.append(
            f"Other hosts wrote {count(result.runs_elsewhere, 'run')}: only the ledger's copies were checked."
        )
    if result.runs_archived:
        how = "the archives were checked too" if with_archives else "only the ledger's copies were checked"
        lines.append(f"Archives hold {count(result.runs_archived, 'run')}: {how}.")
    if result.signing:
        lines += [
            f"Key {use.key_id[:16]} made {count(use.signatures, 'signature')}, "
            f"from {format_time(use.first_at)} to {format_time(use.last_at)}."
            for use in result.signing.keys
        ]
        if result.signing.earlier_facts:
            lines.append(
                f"No signature was required of the first {count(result.signing.earlier_facts, 'fact')}."
            )
    return "\n".join([*lines, f"Head: {result.head}"])


def archives_text(result: ArchiveVerification) -> str:
    runs = sum(archive.runs for archive in result.archives)
    records = sum(archive.records for archive in result.archives)
    checked = f"{count(len(result.archives), 'archive')}, {count(runs, 'run')} and {count(records, 'record')}"
    lines = [*_archive_lines(result.archives), *_problem_lines(result.problems)]
    return "\n".join([*lines, _outcome(checked, result.problems)])


def pruning_text(result: Pruning) -> str:
    lines = [*_archive_lines(result.archives), *_problem_lines(result.problems)]
    if result.runs:
        done = "Would prune" if result.dry_run else "Pruned"
        lines.append(heading(f"{done} {count(result.runs, 'run')}, with {count(result.records, 'record')}."))
    elif result.ok:
        lines.append(heading("No run from before that time is left to prune."))
    if result.problems:
        lines.append(
            "The runs named above are not as they were written, and stay. Restore them, and prune again."
        )
    return "\n".join(lines)


def _archive_lines(archives: list[Archive]) -> list[str]:
    lines = []
    for archive in archives:
        signed = "" if archive.signed_runs is None else f" ({archive.signed_runs:,} signed when recorded)"
        lines += [printable(archive.url), f"  {count(archive.runs, 'run')}{signed}, SHA-256 {archive.sha256}"]
    return lines


def _problem_lines(problems: list[Problem]) -> list[str]:
    return table((problem.kind, f"{problem.where} {problem.detail}") for problem in problems[:_MOST_PROBLEMS])


def _outcome(checked: str, problems: list[Problem]) -> str:
    return heading(f"{checked}: {count(len(problems), 'problem') if problems else 'as written'}.")
