"""Which partitions of which tables a metric needs, to give its value for one partition."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from evidence_tool.common import limits
from evidence_tool.common.partitions import keys_between, period_at, period_of
from evidence_tool.lineage.lookup import METRIC_KINDS, NodeIndex
from evidence_tool.lineage.windows import DAWN, DUSK, Span, Window, hours, merged, moment, spans_read


class Need(NamedTuple):
    """The partitions needed of one table, as keys of the grain that was asked about."""

    keys: tuple[str, ...]  # in order, and never empty; a conversion's lie after the partition too
    all_before: str | None = None  # every partition before this key is needed as well
    all_after: str | None = None  # and every partition after this one


class Reads(NamedTuple):
    tables: dict[str, Need]  # by table node id
    not_understood: tuple[str, ...]  # ids of nodes that may read more than `tables` says


_Question = tuple[str, Span]  # a node, and the time that it is asked about


class _Answer(NamedTuple):
    spans: dict[str, tuple[Span, ...]]
    not_understood: frozenset[str]


class Reach:
    """What the metrics of a graph read for one partition key (in its stored spelling).

        reach = Reach(graph, "2026-04-17")
        reach.of("revenue_7d").tables   # {"table:main.orders": Need(keys=("2026-04-11", ..., "2026-04-17"))}

    Windows compose along a chain of metrics, and widen only the tables under them. A key that is no
    time, such as `region=emea`, is needed as it is. Answers are shared between metrics, so keep one
    `Reach` to ask about many. Where `not_understood` names a node, the tables are not the whole truth.
    """

    def __init__(self, graph: dict[str, Any], partition: str) -> None:
        self._index = NodeIndex(graph)
        self._partition = partition
        self._period = period = period_of(partition)
        self._span = (hours(period.start), hours(period.end) - 1) if period else (DAWN, DUSK)
        self._answers: dict[_Question, _Answer] = {}
        self._needs: dict[tuple[Span, ...], Need] = {}

    def of(self, metric: str) -> Reads:
        """`metric` is a name, a concept path or a node id. An unknown one is an `EvidenceError`."""
        node = self._index.nodes.get(metric) or self._index.one(metric, METRIC_KINDS)
        answer = self._answer((node["id"], self._span))
        tables = {table: self._need(spans) for table, spans in sorted(answer.spans.items())}
        return Reads(tables, tuple(sorted(answer.not_understood)))

    def _answer(self, question: _Question) -> _Answer:
        stack = [question]  # not recursion: chains of metrics can be thousands long
        while stack:
            if stack[-1] in self._answers:
                stack.pop()
                continue
            parts = list(self._parts(*stack[-1]))
            if missing := [part for part in parts if part not in self._answers]:
                stack += missing
            else:
                self._answers[stack[-1]] = self._combine(*stack[-1], parts)
        return self._answers[question]

    def _parts(self, node_id: str, span: Span) -> Iterator[_Question]:
        """The questions that this one rests on, as far as the answers so far can tell."""
        node = self._index.nodes[node_id]
        if node["kind"] == "dataset":
            yield from ((f"table:{table}", span) for table in node["detail"]["tables"])
        for read in node["detail"].get("reads", ()):
            for part in self._through(read.get("windows", ()), span):
                if "alongside" not in read:
                    yield read["node"], part
                    continue
                yield read["alongside"], part
                if other := self._answers.get((read["alongside"], part)):
                    times = merged(time for spans in other.spans.values() for time in spans)
                    yield from ((read["node"], time) for time in times or [part])

    def _through(self, windows: list[dict[str, Any]], span: Span) -> tuple[Span, ...]:
        spans: tuple[Span, ...] = (span,)
        if self._period:
            for window in (Window(**declared) for declared in windows):
                spans = merged(read for one in spans for read in spans_read(window, one, self._period.grain))
        return spans

    def _combine(self, node_id: str, span: Span, parts: list[_Question]) -> _Answer:
        node = self._index.nodes[node_id]
        if node["kind"] == "table":
            return _Answer({node_id: (span,)}, frozenset())
        answers = [self._answers[part] for part in parts]
        if not node["detail"].get("reads_known", False):
            answers.append(_Answer({}, frozenset([node_id])))
        if len(answers) == 1:
            return answers[0]
        spans: dict[str, tuple[Span, ...]] = {}
        for answer in answers:
            for table, more in answer.spans.items():
                spans[table] = merged(spans[table] + more) if spans.get(table, more) != more else more
        return _Answer(spans, frozenset().union(*(answer.not_understood for answer in answers)))

    def _need(self, spans: tuple[Span, ...]) -> Need:
        if self._period is None:
            return Need((self._partition,))
        if spans not in self._needs:
            grain, (start, end) = self._period.grain, self._span
            # A window of more partitions than a range may hold counts as unbounded, which needs more.
            horizon = (end - start + 1) * (limits.PARTITIONS_IN_RANGE * 9 // 20)
            keys: set[str] = set()
            before, after = [], []
            for first, last in spans:
                open_start, open_end = first <= max(DAWN, start - horizon), last >= min(DUSK, end + horizon)
                anchor = min(max(start, first), last)
                first, last = anchor if open_start else first, anchor if open_end else last
                keys.update(keys_between(moment(first), moment(last + 1), grain))
                before += [period_at(moment(first), grain).key] if open_start else []
                after += [period_at(moment(last), grain).key] if open_end else []
            need = Need(tuple(sorted(keys)), max(before, default=None), min(after, default=None))
            self._needs[spans] = need
        return self._needs[spans]
