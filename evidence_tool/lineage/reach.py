"""Which partitions of which tables a metric needs, to give its value for one partition."""

from collections.abc import Iterator
from typing import NamedTuple

from evidence_tool.common import limits
from evidence_tool.common.partitions import keys_between, period_at, period_of
from evidence_tool.lineage.bounds import NO_COLUMN, bounding_column, time_field_of
from evidence_tool.lineage.lookup import METRIC_KINDS, NodeIndex, is_metric, reads_known, reads_of
from evidence_tool.lineage.schema import GraphLike, Node, ReadEntry, WindowSettings
from evidence_tool.lineage.windows import EARLIEST, LATEST, Span, Window, hours, merged, moment, spans_read


class Need(NamedTuple):
    """The partitions needed of one table, as keys of the grain that was asked about."""

    keys: tuple[str, ...]  # in order, and never empty; a conversion's lie after the partition too
    all_before: str | None = None  # every partition before this key is needed as well
    all_after: str | None = None  # and every partition after this one
    # The table's columns, in lower case, by which the reads are bounded to those partitions. It holds ""
    # for a bound by any other expression, and for rows with no bound of their own, as through a join.
    # It is empty for a time spine, and where the model says nothing of time.
    time_columns: frozenset[str] = frozenset()


class Reads(NamedTuple):
    tables: dict[str, Need]  # by table node id
    not_understood: tuple[str, ...]  # ids of nodes that may read more than `tables` says


class _Question(NamedTuple):
    """What does this node read, to give its values over this span of time?"""

    node_id: str
    span: Span


class _Answer(NamedTuple):
    spans: dict[str, tuple[Span, ...]]
    not_understood: frozenset[str]
    time_columns: dict[str, frozenset[str]]  # by table, as in `Need`


class Reach:
    """What the metrics of a graph read for one partition key (in its stored spelling).

        reach = Reach(graph, "2026-04-17")
        reach.of("revenue_7d").tables   # {"table:main.orders": Need(keys=("2026-04-11", ..., "2026-04-17"))}

    Windows compose along a chain of metrics, and widen only the tables under them. A key that is not a
    time, such as `region=emea`, is needed as it is. Answers are shared between metrics, so keep one
    `Reach` to ask about many. Where `not_understood` names a node, it may read other tables too.
    """

    def __init__(self, graph: GraphLike, partition: str) -> None:
        self._index = NodeIndex(graph)
        self._partition = partition
        self._period = period = period_of(partition)
        self._span = (hours(period.start), hours(period.end) - 1) if period else (EARLIEST, LATEST)
        self._answers: dict[_Question, _Answer] = {}
        self._knows_time = any(map(_mentions_time, self._index.nodes.values()))
        self._needs: dict[tuple[Span, ...], Need] = {}

    def of(self, metric: str) -> Reads:
        """`metric` is a name, a concept path or a node id. An unknown one is an `EvidenceError`."""
        node = self._index.nodes.get(metric) or self._index.require(metric, METRIC_KINDS)
        answer = self._answer(_Question(node["id"], self._span))
        columns = (
            self._bounds({"node": node["id"], "kind": "aggregates"}, node, answer)
            if node["kind"] == "dataset"
            else answer.time_columns
        )
        tables = {
            table: self._need(spans)._replace(time_columns=columns.get(table, frozenset()))
            for table, spans in sorted(answer.spans.items())
        }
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
        """The nodes and spans that this node reads. More can appear once their answers are known."""
        node = self._index.nodes[node_id]
        if node["kind"] == "dataset":
            yield from (_Question(f"table:{table}", span) for table in node["detail"]["tables"])
        yield from (_Question(table, span) for table in self._index.time_spines.get(node_id, ()))
        for read in reads_of(node):
            for part in self._through(read.get("windows", []), span):
                if "alongside" not in read:
                    yield _Question(read["node"], part)
                    continue
                yield _Question(read["alongside"], part)
                if other := self._answers.get(_Question(read["alongside"], part)):
                    times = merged(time for spans in other.spans.values() for time in spans)
                    yield from (_Question(read["node"], time) for time in times or [part])

    def _through(self, windows: list[WindowSettings], span: Span) -> tuple[Span, ...]:
        spans: tuple[Span, ...] = (span,)
        if self._period:
            for window in (Window(**declared) for declared in windows):
                spans = merged(
                    read for part in spans for read in spans_read(window, part, self._period.grain)
                )
        return spans

    def _combine(self, node_id: str, span: Span, parts: list[_Question]) -> _Answer:
        node = self._index.nodes[node_id]
        if node["kind"] == "table":
            return _Answer({node_id: (span,)}, frozenset(), {})
        answers = [self._answers[part] for part in parts]
        if not (reads_known(node) and (is_metric(node) or node["kind"] == "dataset")):
            answers.append(_Answer({}, frozenset([node_id]), {}))
        columns = self._time_columns(node, {part.node_id: self._answers[part] for part in parts})
        if len(answers) == 1:
            return answers[0]._replace(time_columns=columns)
        spans: dict[str, tuple[Span, ...]] = {}
        for answer in answers:
            for table, more in answer.spans.items():
                spans[table] = merged(spans[table] + more) if spans.get(table, more) != more else more
        return _Answer(spans, frozenset().union(*(answer.not_understood for answer in answers)), columns)

    def _time_columns(self, node: Node, answers: dict[str, _Answer]) -> dict[str, frozenset[str]]:
        """By table, the columns that bound this node's reads. Any span's answer will do for an input."""
        found: dict[str, frozenset[str]] = {}
        for read in reads_of(node):
            answer = answers[read["node"]]
            if "alongside" in read and read["kind"] != "join" and "time_dimension" not in read:
                continue  # a filter on the rows that the other metric reads anyway
            bounds = self._bounds(read, self._index.nodes[read["node"]], answer)
            found |= {table: found.get(table, more) | more for table, more in bounds.items()}
        return found

    def _bounds(self, read: ReadEntry, node: Node, answer: _Answer) -> dict[str, frozenset[str]]:
        if node["kind"] != "dataset":
            if "time_dimension" in read:  # it is read by another time dimension than its own
                return dict.fromkeys(answer.time_columns, frozenset([NO_COLUMN]))
            return answer.time_columns
        if not self._knows_time and read["kind"] != "join" and "time_dimension" not in read:
            return {}
        field, grain = time_field_of(read, node), self._period.grain if self._period else None
        return {
            f"table:{table}": frozenset([bounding_column(field, table, grain)])
            for table in node["detail"]["tables"]
        }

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
                open_start, open_end = (
                    first <= max(EARLIEST, start - horizon),
                    last >= min(LATEST, end + horizon),
                )
                anchor = min(max(start, first), last)
                first, last = anchor if open_start else first, anchor if open_end else last
                keys.update(keys_between(moment(first), moment(last + 1), grain))
                before += [period_at(moment(first), grain).key] if open_start else []
                after += [period_at(moment(last), grain).key] if open_end else []
            need = Need(tuple(sorted(keys)), max(before, default=None), min(after, default=None))
            self._needs[spans] = need
        return self._needs[spans]


def _mentions_time(node: Node) -> bool:
    fields = node["detail"]["fields"] if node["kind"] == "dataset" else []
    return bool(node["detail"].get("time_dimension")) or any(item["is_time"] for item in fields)
