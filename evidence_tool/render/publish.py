"""What `publish` did, for the terminal."""

import shlex
from collections.abc import Callable, Iterator

from evidence_tool.common.text import count, join_truncated, printable
from evidence_tool.publish.outcome import Published
from evidence_tool.render.terminal import heading, painted, table
from evidence_tool.verdict.wording import short_name

_MOST_UNSENT = 10

Command = Callable[..., list[str]]


def published_text(outcomes: list[Published], command: Command) -> str:
    """`command` makes a command line from its words."""
    return "\n".join(line for outcome in outcomes for line in _lines(outcome, command))


def _lines(outcome: Published, command: Command) -> Iterator[str]:
    state = painted("up to date", "done") if outcome.up_to_date else painted("left behind", "failed")
    yield f"{heading(outcome.target)}: {state}, {count(outcome.sent, 'message')} sent"
    if outcome.error:
        yield f"  {printable(outcome.error)}"
    unsent = sorted(outcome.unsent, key=lambda message: message.fate == "waiting")
    rows = [
        (message.fate, message.kind, short_name(message.subject), message.partition, message.reason)
        for message in unsent
    ]
    yield from table(rows[:_MOST_UNSENT], indent=2)
    if len(rows) > _MOST_UNSENT:
        yield f"  and {len(rows) - _MOST_UNSENT:,} more, which --json lists"
    if any(message.fate == "refused" for message in unsent):
        drop = shlex.join(command("publish", outcome.target, "--drop-refused"))
        yield f"  Each publish tries refused messages again. To give them up: {printable(drop)}"
    if outcome.unknown:
        names = printable(join_truncated([short_name(asset) for asset in outcome.unknown]))
        yield f"  Passed over, as it has no such asset: {names}"
