"""What a consumer needs, as the ledger has it now: for which partitions it is due, or late."""

from collections.abc import Container
from datetime import datetime

import msgspec
from msgspec.structs import replace

from evidence_tool.common import partitions
from evidence_tool.common.partitions import Grain
from evidence_tool.common.times import stamp, utc
from evidence_tool.config.settings import Consumer
from evidence_tool.datasets.answers import Answer, answer_from
from evidence_tool.datasets.promoted import PromotedCopies
from evidence_tool.store import states
from evidence_tool.store.bundle import sha256
from evidence_tool.store.triggers import Reliance
from evidence_tool.store.view import LedgerView
from evidence_tool.verdict.definitions import Dataset, Definition
from evidence_tool.verdict.evaluation import Evaluation
from evidence_tool.verdict.keys import WHOLE

_GRAIN_PREFERENCE: tuple[Grain, ...] = ("day", "hour", "month", "year")
_GAPS_WATCHED = 100  # partitions back from the newest


class Needs:
    def __init__(
        self, view: LedgerView, name: str, consumer: Consumer, keys: list[str] | None = None
    ) -> None:
        """With `keys`, only what answers for them is read."""
        self.name, self.consumer, self._asked, self._view = name, consumer, keys, view
        self.definitions = [view.find(need) or Definition(Dataset(need, need, "")) for need in consumer.needs]
        partitioned = [definition.id for definition in self.definitions if definition.dataset.partitioned]
        stored = states.near(view.db, partitioned, keys) if keys else states.of_assets(view.db, partitioned)
        self._stored = {state.partition for state in stored if state.state != "NONE"}
        grains = {period.grain for key in self._stored if (period := partitions.period_of(key))}
        self._grain = consumer.grain or next((grain for grain in _GRAIN_PREFERENCE if grain in grains), None)
        self._partitioned = bool(partitioned)
        self._copies = PromotedCopies(view)
        self._parts: dict[str, list[Evaluation]] = {}
        view.evaluator.knowledge.load(
            [definition.id for definition in self.definitions], keys or self._stored
        )

    def known_keys(self) -> list[str]:
        """The consumer's partitions of which any dataset has a state, among those asked about."""
        if not self._partitioned:
            return [WHOLE]
        keys = {
            regrained for key in self._stored for regrained in partitions.regrain(key, self._grain or "day")
        }
        if len(keys) > 1 or self.consumer.grain:
            keys.discard(WHOLE)  # from a run with no partition, which is not this consumer's work
        if self._asked:
            keys &= {
                regrained
                for key in self._asked
                for regrained in partitions.regrain(key, self._grain or "day")
            }
        return sorted(keys)

    def expected_keys(self, now: datetime) -> list[str]:
        """The known partitions, recent gaps between them, and the last one whose deadline has passed."""
        keys = set(self.known_keys())
        periods = sorted(filter(None, map(partitions.period_of, keys)))
        if periods:
            recent = (periods[-1].shifted(-steps) for steps in range(_GAPS_WATCHED))
            keys.update(period.key for period in recent if period > periods[0])
        if self.consumer.deadline is not None and self._partitioned and (periods or not keys):
            last = partitions.period_at(now - self.consumer.deadline, self._grain or "day").shifted(-1)
            if not periods or last >= periods[0]:
                keys.add(last.key)
        return sorted(keys)

    def next_expected(self, now: datetime, settled: Container[str]) -> list[str]:
        """The first partition, if it has any, whose deadline is yet to come and that is not settled."""
        if self.consumer.deadline is None or not self._partitioned:
            return []
        period = partitions.period_at(now - self.consumer.deadline, self._grain or "day")
        while period.key in settled:
            period = period.shifted(1)
        return [period.key]

    def missing(self, key: str) -> list[Answer]:
        if all(part.is_usable(self.consumer.strict) for part in self.parts(key)):
            return self._unpromoted(key) if self.consumer.after_promotion else []
        answers = (
            answer_from(self._view.evaluator.answer(need.id, key), key, self.consumer.strict)
            for need in self.definitions
        )
        return [answer for answer in answers if not answer.usable]

    def _unpromoted(self, key: str) -> list[Answer]:
        """Of the needs that policy promotes, those whose copy does not yet have the working table's rows."""
        statuses = [self._copies.status(need, key, self.consumer.strict) for need in self.definitions]
        if not any(statuses):
            reason = "it runs after promotion, and policy promotes none of its needs"
            return [Answer(self.definitions[0].id, key, False, "unknown", "NONE", reason, key)]
        return [
            replace(status.answer, usable=False, reason="not promoted yet")
            if status.behind
            else status.answer
            for status in statuses
            if status and (status.behind or not status.answer.usable)
        ]

    def parts(self, key: str) -> list[Evaluation]:
        """The evaluation of each stored partition that answers for the key."""
        if key not in self._parts:
            found = (part for need in self.definitions for part in self._view.evaluator.parts(need.id, key))
            by_slot = {
                (part.asset, part.decided_by, part.is_usable(self.consumer.strict)): part for part in found
            }
            self._parts[key] = list(by_slot.values())
        return self._parts[key]

    def reliances(self, key: str) -> list[Reliance]:
        return [
            Reliance(part.asset, part.decided_by, part.basis, part.run_id, part.verdict == "waived")
            for part in self.parts(key)
        ]

    def idempotency_key(self, key: str) -> str:
        """Changes only with new evidence for the partition. A rebuilt dimension does not rerun every day."""
        first_ids = {need.id: need.former_ids[0] for need in self.definitions if need.former_ids}
        own = (part for part in self.parts(key) if part.source and (part.decided_by != WHOLE or key == WHOLE))
        evidence = sorted(
            (first_ids.get(part.asset, part.asset), part.decided_by, part.source) for part in own
        )
        return sha256(msgspec.json.encode([self.name, key, evidence]))[:32]

    def repair_key(self, key: str) -> str | None:
        """For one more run, where what it produced was made from bad data and its inputs are now good."""
        products = [found for name in self.consumer.produces if (found := self._view.find(name))]
        failures = sorted(
            {
                taint.failure
                for product in products
                for taint in self._view.evaluator.answer(product.id, key).upstream
            }
        )
        return sha256(msgspec.json.encode([self.idempotency_key(key), failures]))[:32] if failures else None

    def deadline(self, key: str) -> str | None:
        """Counted from the partition's end in UTC, or for a key that is no time from its first state."""
        if self.consumer.deadline is None:
            return None
        if period := partitions.period_of(key):
            return stamp(utc(period.end) + self.consumer.deadline)
        known = [
            self._view.evaluator.facts_at(need.id, key)
            for need in self.definitions
            if need.stored_key(key) == key
        ]
        times = [
            fact.at
            for partition in known
            for fact in (partition.work, partition.report, partition.hold)
            if fact
        ]
        times += [since for partition in known for since in partition.started.values()]
        return stamp(min(times) + self.consumer.deadline) if times else None
