"""The gate, datasets, consumers and backfill on the terminal."""

import shlex
from collections import defaultdict
from typing import TYPE_CHECKING

from evidence_tool.common import partitions
from evidence_tool.common.partitions import UNPARTITIONED
from evidence_tool.common.text import count, join_truncated, printable
from evidence_tool.common.times import format_time
from evidence_tool.render.terminal import heading, painted, section, shown_state, table
from evidence_tool.verdict.wording import short_name

if TYPE_CHECKING:
    from evidence_tool.consumers.dispatch import Dispatched
    from evidence_tool.datasets.answers import Answer
    from evidence_tool.datasets.backfill import Plan
    from evidence_tool.datasets.listing import Listed
    from evidence_tool.datasets.recalls import Recalled
    from evidence_tool.datasets.waivers import Waiver
    from evidence_tool.store.states import Event
    from evidence_tool.store.triggers import Alert, Trigger

_MOST_WAITING, _MOST_SHUT = 10, 20


def answers_text(answers: "list[Answer]") -> str:
    rows = [
        (
            "yes" if answer.usable else "no",
            short_name(answer.asset),
            answer.partition,
            shown_state(answer.state),
            answer.reason,
        )
        for answer in answers
    ]
    return "\n".join(table(rows))


def states_text(answers: "list[Answer]") -> str:
    return "\n".join(
        table(
            (answer.asset, answer.partition, shown_state(answer.state), answer.reason) for answer in answers
        )
    )


def waiting_text(answers: "list[Answer]") -> str:
    return printable(
        "Waiting for "
        + join_truncated(
            [f"{short_name(answer.asset)} at {answer.partition} ({answer.reason})" for answer in answers], 5
        )
    )


def waiver_text(waiver: "Waiver") -> str:
    end = f"{format_time(waiver.until)}, or until its failures end" if waiver.until else "its failures end"
    return printable(f"{waiver.asset} at {waiver.partition} is waived until {end}. A strict gate stays shut.")


def recalled_text(recalled: "Recalled") -> str:
    what = f"{recalled.asset} at {', '.join(partitions.spans(recalled.partitions))}"
    lines = [heading(f"The recall of {what} is lifted." if recalled.lifted else f"{what} is recalled.")]
    below = [
        (short_name(asset), "every partition" if UNPARTITIONED in spans else join_truncated(spans, 4))
        for asset, spans in recalled.descendants.items()
    ]
    readers = [
        (kind, join_truncated(names, 12))
        for kind, names in (("Metrics", recalled.metrics), ("Exposures", recalled.exposures))
        if names
    ]
    used = [
        (trigger.consumer, trigger.partition, trigger.status, format_time(trigger.changed_at))
        for trigger in recalled.consumed_by
    ]
    lines += section("This frees" if recalled.lifted else "This shuts", below, _MOST_SHUT)
    lines += section("Read by", readers) + section("Already used by", used, _MOST_SHUT)
    return "\n".join(lines + command_lines("To rebuild", recalled.commands))


def command_lines(title: str, commands: list[list[str]], advice: str | None = None) -> list[str]:
    lines = [f"  {printable(shlex.join(command))}" for command in commands]
    if any("ready" in command[1:3] for command in commands):
        lines.append("  Load the data again between each `begin` and its `ready`.")
    return ["", heading(title), *[f"  {advice}"] * bool(advice), *lines] if lines else []


def datasets_text(listed: "list[Listed]") -> str:
    rows = [
        (
            entry.dataset.name,
            entry.dataset.namespace,
            entry.dataset.kind,
            entry.dataset.owner,
            answer.partition,
            shown_state(answer.state),
            answer.reason,
        )
        for entry in listed
        for answer in entry.partitions
    ]
    header = ("DATASET", "NAMESPACE", "KIND", "OWNER", "PARTITION", "STATE", "WHY")
    return (
        "\n".join(table(rows, header))
        if rows
        else "No datasets. `evidence_tool build` or `generate` registers them."
    )


def dataset_text(listed: "Listed") -> str:
    dataset = listed.dataset
    facts = {
        "Namespace": dataset.namespace,
        "Owner": dataset.owner,
        "Description": dataset.description.strip(),
        "Relation": dataset.relation,
        "Columns": ", ".join(f"{name} {kind}" if kind else name for name, kind in dataset.columns.items()),
        "Partitioned": None if dataset.partitioned else "false: one state answers for every key",
    }
    rows = [
        (answer.partition, shown_state(answer.state), answer.run_id, answer.reason)
        for answer in listed.partitions
    ]
    states = table(rows, ("PARTITION", "STATE", "RUN", "WHY")) if rows else ["Every partition is NONE."]
    return "\n".join(
        [heading(dataset.id), *table((fact for fact in facts.items() if fact[1]), indent=2), "", *states]
    )


def events_text(events: "list[Event]") -> str:
    rows = [
        (
            event.id,
            format_time(event.at),
            event.type,
            short_name(event.asset),
            event.partition,
            shown_state(event.state),
            event.note,
        )
        for event in events
    ]
    return (
        "\n".join(table(rows, ("ID", "AT", "EVENT", "DATASET", "PARTITION", "STATE", "NOTE")))
        if rows
        else "No events."
    )


def plan_text(plan: "Plan") -> str:
    if not plan.gaps:
        return f"Nothing to fix in {partitions.span(plan.partitions)}."
    alike: dict[tuple[str, str, str], list[str]] = defaultdict(list)
    for gap in plan.gaps:
        alike[gap.asset, shown_state(gap.problem), gap.reason].append(gap.partition)
    rows = [
        (span, short_name(asset), *rest)
        for (asset, *rest), keys in alike.items()
        for span in partitions.spans(keys)
    ]
    lines = table(sorted(rows), ("PARTITION", "DATASET", "PROBLEM", "WHY"))
    lines += command_lines("To fix them", plan.commands)
    if plan.consumers:
        affected = [(name, ", ".join(partitions.spans(keys))) for name, keys in plan.consumers.items()]
        lines += ["", heading("Consumers affected"), *table(affected, indent=2)]
    return "\n".join(lines)


def delivery_text(item: "Trigger | Alert") -> str:
    """One line for a delivery or an alert."""
    where = printable(f"{item.consumer}  {item.partition}")
    if hasattr(item, "missing"):
        missing = join_truncated(
            [f"{short_name(asset)} ({reason})" for asset, reason in item.missing.items()], 5
        )
        return f"{painted('late')}  {where}  missing {printable(missing)}"
    what = "  alert command" if item.kind == "alert" else ""
    return f"{painted(item.status)}  {where}{what}  {printable(item.note)}".rstrip()


def dispatched_text(dispatched: "Dispatched") -> str:
    rows = [
        (
            "waiting",
            waiting.consumer,
            waiting.partition,
            join_truncated([f"{short_name(need.asset)} ({need.reason})" for need in waiting.missing]),
        )
        for waiting in dispatched.waiting[-_MOST_WAITING:]
    ]
    ran = [trigger for trigger in dispatched.triggers if trigger.kind == "consumer"]
    failed = sum(trigger.status != "done" for trigger in ran)
    totals = (
        f"{count(len(ran), 'trigger')} run, {failed} failed, {len(dispatched.waiting):,} waiting, "
        f"{count(len(dispatched.alerts), 'alert')}."
    )
    return "\n".join([*table(rows), heading(totals)])
