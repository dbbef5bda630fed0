"""Short ways to put evidence into a workspace, and to ask about it."""

from evidence_tool import gate, generate, list_events
from tests.support.verdicts import DAY, by_name


def record(workspace, folder, **options):
    """`generate`, giving the records by name."""
    return by_name(generate(workspace, [folder], **options).records)


def ask(workspace, asset, partition=DAY, **options):
    (answer,) = gate(workspace, asset, partition, **options)
    return answer


def events(workspace, asset):
    return [f"{event.type} {event.state}".removesuffix(" None") for event in list_events(workspace, asset)]
