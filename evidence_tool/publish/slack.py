"""Slack: a message in Block Kit for each root cause and each recovery, through incoming webhooks."""

import html
import re
import shlex
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from fnmatch import fnmatchcase
from typing import Any

import msgspec
from msgspec.structs import replace

from evidence_tool.common.errors import EvidenceError
from evidence_tool.common.text import printable
from evidence_tool.common.times import Clock
from evidence_tool.config.settings import SlackSettings
from evidence_tool.publish.bulletins import Bulletin
from evidence_tool.publish.http import Http
from evidence_tool.publish.selection import Selection
from evidence_tool.publish.target import ChatTarget
from evidence_tool.verdict.definitions import Definition

# Slack allows a header 150 characters, a section 3,000, a field 2,000, and a webhook one message a second.
_HEADER, _SECTION, _FIELD = 150, 3000, 1000
_LINE, _MOST_LINES = 500, 10
_PACE = timedelta(seconds=1)


class Slack(ChatTarget[SlackSettings]):
    """A channel is a route's `url_env`, or empty for the target's own address."""

    def __init__(self, settings: SlackSettings, selection: Selection, clock: Clock) -> None:
        super().__init__(settings, selection, clock)
        if not all(route.owner or route.tag for route in settings.routes):
            raise EvidenceError("A route needs an `owner` or a `tag`.")
        self.kinds = settings.events
        self._webhooks = {"": self.http} | {
            route.url_env: Http(replace(settings, url=None, url_env=route.url_env))
            for route in settings.routes
        }
        self._posted_at: datetime | None = None

    def channel_for(self, definition: Definition | None) -> str:
        if definition:
            owners = [definition.dataset.owner] if definition.dataset.owner else []
            for route in self.settings.routes:
                if _matches(route.owner, owners) and _matches(route.tag, definition.tags):
                    return route.url_env
        return ""

    def post(self, channel: str, bulletin: Bulletin) -> None:
        if self._posted_at and (early := self._posted_at + _PACE - self.clock.now()) > timedelta():
            self.clock.sleep(min(early, _PACE).total_seconds())
        try:
            # A route may have been removed since its incident began.
            self._webhooks.get(channel, self.http).request("POST", "", msgspec.json.encode(message(bulletin)))
        finally:
            self._posted_at = self.clock.now()

    def close(self) -> None:
        for webhook in self._webhooks.values():
            webhook.close()


def _matches(patterns: Sequence[str], names: Sequence[str]) -> bool:
    return not patterns or any(
        fnmatchcase(name.casefold(), pattern.casefold()) for pattern in patterns for name in names
    )


def message(bulletin: Bulletin) -> dict[str, Any]:
    """Names and reasons are `plain_text`, in which Slack looks for no formatting, link or mention."""
    blocks: list[dict[str, Any]] = [{"type": "header", "text": _plain(_escaped(bulletin.title, _HEADER))}]
    if bulletin.findings:
        lines = _fitted([_escaped(line, _LINE) for line in bulletin.findings])
        blocks.append({"type": "section", "text": _plain("\n".join(lines))})
    fields = [_plain(f"{label}\n{_escaped(text, _FIELD)}") for label, text in bulletin.facts.items() if text]
    if fields:
        blocks.append({"type": "section", "fields": fields})
    if bulletin.commands:
        blocks.append({"type": "section", "text": _commands(map(shlex.join, bulletin.commands))})
    summary = ". ".join([bulletin.title, *bulletin.findings[:1]])  # for a notification
    return {"text": _escaped(summary, _LINE), "mrkdwn": False, "unfurl_links": False, "blocks": blocks}


def _commands(commands: Iterable[str]) -> dict[str, Any]:
    """Only whole ones, since part of a command may do something else."""
    lines = "\n".join(_fitted([html.escape(printable(command), quote=False) for command in commands]))
    if "`" in lines:  # which could end the code block, and has no escape
        return _plain(f"Next:\n{lines}")
    return {"type": "mrkdwn", "verbatim": True, "text": f"Next:\n```\n{lines}\n```"}


def _fitted(lines: list[str]) -> list[str]:
    """The first ones that fit in a section, and how many more there are."""
    kept, room = list[str](), _SECTION - 50
    for line in lines[:_MOST_LINES]:
        if (room := room - _length(line) - 1) < 0:
            break
        kept.append(line)
    return kept + [f"# and {len(lines) - len(kept):,} more"] * (len(kept) < len(lines))


def _plain(text: str) -> dict[str, Any]:
    return {"type": "plain_text", "emoji": False, "text": text}


def _escaped(text: str, limit: int) -> str:
    """With &, < and > as entities, so that `<!channel>` stays text. It is cut between them, to the limit."""
    escaped = html.escape(printable(text), quote=False)
    if _length(escaped) <= limit:
        return escaped
    cut = escaped.encode("utf-16-le")[: 2 * (limit - 1)].decode("utf-16-le", errors="ignore")
    return re.sub(r"&[a-z]*$", "", cut) + "…"


def _length(text: str) -> int:
    """Slack does not say how it counts, so an emoji counts as two."""
    return len(text.encode("utf-16-le")) // 2


TARGET = Slack
