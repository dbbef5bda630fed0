"""What `verify` finds wrong."""

from collections.abc import Iterator, Mapping

from msgspec import Struct


class Problem(Struct):
    kind: str  # edited, missing, extra, chain, state, head, signature or unsigned
    where: str
    detail: str


def compare_digests(expected: Mapping[str, str], found: Mapping[str, str], prefix: str) -> Iterator[Problem]:
    """A run's files against its index. Both give the SHA-256 of each file by its name."""
    for name in sorted(expected.keys() | found.keys()):
        if name not in found:
            yield Problem("missing", prefix + name, "is in the run's index, and is gone")
        elif name not in expected:
            yield Problem("extra", prefix + name, "is not in the run's index")
        elif expected[name] != found[name]:
            yield Problem("edited", prefix + name, "differs from its digest")
