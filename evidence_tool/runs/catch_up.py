"""Which skipped nodes a range build runs after all.

One failed test makes dbt skip the descendants for every partition of the range, the good ones too.
To *catch up* is to build and test those descendants afterwards.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from evidence_tool.artifacts.dag import Dag

_SOUND = ("success", "pass", "warn", "reused", "no-op", "skipped")
_BUILT = ("model", "function", "unit_test")


def to_build(dag: Dag, statuses: Mapping[str, str], favor_state: bool) -> set[str]:
    """The skipped models, with their unit tests, that only a failed data test has kept from running."""
    return {node for node in _free(dag, statuses, favor_state) if _kind(node) in _BUILT}


def to_test(dag: Dag, statuses: Mapping[str, str], favor_state: bool) -> set[str]:
    """The skipped data tests whose tables have been built since."""
    return {node for node in _free(dag, statuses, favor_state) if _kind(node) == "test"}


def a_test_failed(statuses: Mapping[str, str]) -> bool:
    return any(_kind(node) == "test" and status not in _SOUND for node, status in statuses.items())


def _free(dag: Dag, statuses: Mapping[str, str], favor_state: bool) -> set[str]:
    skipped = {node for node, status in statuses.items() if status == "skipped" and node in dag.parents}
    failed = {node for node, status in statuses.items() if status not in _SOUND}
    held = failed | (skipped & dag.irreversible)
    for node in failed:
        if _kind(node) == "unit_test":
            held.update(dag.parents.get(node, ()))
    if favor_state:
        # Catching up cannot favor the state, or it would read that in place of what has just been built.
        held.update(node for node in skipped if _reads_unselected(dag, node, statuses))
    return skipped - _with_descendants(dag, held) - dag.ephemeral


def _reads_unselected(dag: Dag, node: str, selected: Mapping[str, str]) -> bool:
    return any(
        _reads_unselected(dag, parent, selected)
        if parent in dag.ephemeral
        else parent not in selected and _kind(parent) != "source"
        for parent in dag.parents.get(node, ())
    )


def _with_descendants(dag: Dag, nodes: Iterable[str]) -> set[str]:
    children = defaultdict(list)
    for child, parents in dag.parents.items():
        for parent in parents:
            children[parent].append(child)
    found = set(nodes)
    waiting = list(found)
    while waiting:
        new = set(children[waiting.pop()]) - found
        found |= new
        waiting += new
    return found


def _kind(node: str) -> str:
    return node.partition(".")[0]
