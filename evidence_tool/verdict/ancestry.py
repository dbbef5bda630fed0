"""Walks over the asset graph. None recurses, and each ends on a graph with a cycle."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import TypeVar

T = TypeVar("T")

# How many ancestors one asset names. The bound keeps a walk linear when thousands fail.
MOST_NAMED = 10


def children_of(parents: Mapping[str, Iterable[str]]) -> dict[str, list[str]]:
    children: dict[str, list[str]] = defaultdict(list)
    for child, own in parents.items():
        for parent in own:
            children[parent].append(child)
    return dict(children)


def nearest_above(
    children: Mapping[str, Sequence[str]], origins: Sequence[tuple[str, T]]
) -> dict[str, list[T]]:
    """For each asset below an origin, the labels of the origins with no other origin in between."""
    stops = {asset for asset, _ in origins}
    found: dict[str, list[T]] = defaultdict(list)
    for origin, label in origins:
        waiting = list(children.get(origin, ()))
        while waiting:
            asset = waiting.pop()
            labels = found[asset]
            if len(labels) < MOST_NAMED and label not in labels:
                labels.append(label)
                if asset not in stops:
                    waiting += children.get(asset, ())
    return dict(found)


def reachable(links: Mapping[str, Iterable[str]], starts: Iterable[str]) -> set[str]:
    """The starts, and all that their links lead to."""
    found = set(starts)
    waiting = list(found)
    while waiting:
        for linked in links.get(waiting.pop(), ()):
            if linked not in found:
                found.add(linked)
                waiting.append(linked)
    return found
