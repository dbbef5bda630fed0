"""From what a profile measured to a fact: which versions are the same, which are new, and since when."""

from collections.abc import Collection, Sequence
from datetime import datetime

from msgspec import Struct
from msgspec.structs import replace

from evidence_tool.common import partitions
from evidence_tool.common.times import stamp
from evidence_tool.runs.profile_history import ProfileHistory
from evidence_tool.store.view import LedgerView
from evidence_tool.verdict.evaluation import source_of
from evidence_tool.verdict.evaluator import Evaluator
from evidence_tool.verdict.evidence import Question, last_profiled
from evidence_tool.verdict.facts import DAWN, NEVER, Measured, Profiled, Replaced, Report, Work
from evidence_tool.verdict.keys import WHOLE
from evidence_tool.verdict.learning import PartitionHistory, table_checks
from evidence_tool.verdict.policy import ProfilePolicy
from evidence_tool.warehouse.failures import Failure
from evidence_tool.warehouse.profiles import PartitionProfile, Profile


class Taken(Struct):
    """One asset's profile, or why there is none."""

    asset: str
    keys: Sequence[str]  # the partitions that it was taken for. It may cover more
    policy: ProfilePolicy
    result: Profile | Failure
    at: datetime
    run_started: datetime | None = None  # of the run whose versions it describes, if any


def profile_facts(ledger: LedgerView, after: Evaluator, taken: Sequence[Taken]) -> list[Profiled]:
    """`after` also knows the run that the profiles describe, which the ledger does not yet."""
    found = []
    for profile in taken:
        if isinstance(profile.result, Failure):
            found.append(
                Profiled(
                    at=profile.at,
                    asset=profile.asset,
                    keys=tuple(profile.keys),
                    started=profile.at,
                    failure=profile.result.reason,
                )
            )
        else:
            earlier = ledger.facts_about([profile.asset], Profiled)
            history = ProfileHistory((fact for fact in earlier if isinstance(fact, Profiled)), profile.result)
            # What a later profile has read would look like a change back.
            later = history.later()
            if not later or (profile.result.partitioning and not any(fact.whole for fact in later)):
                overtaken = {key for fact in later for key in fact.keys}
                found.append(_Comparison(ledger, after, profile, profile.result, history).fact(overtaken))
            ledger.evaluator.knowledge.forget_facts()
            after.knowledge.forget_facts()
    return found


def has_changed(old: Measured | None, new: PartitionProfile, recipe: str) -> bool:
    """Fingerprints that were made in different ways say nothing, and row counts still do."""
    if old is None:
        return False
    return old.fingerprint != new.fingerprint if old.recipe == recipe else old.rows != new.rows


class _Comparison:
    def __init__(
        self, ledger: LedgerView, after: Evaluator, taken: Taken, profile: Profile, history: ProfileHistory
    ) -> None:
        self._ledger, self._after, self._taken, self._profile = ledger, after, taken, profile
        self._history, self._at, self._recipe = history, profile.finished, profile.recipe
        self._definition = after.knowledge.definition(taken.asset)
        self._table = table = after.knowledge.state(taken.asset)
        self._excepted = {key for text in taken.policy.except_dates for key in partitions.expand(text)}
        built_at = max(table.changed_at, table.version.built_at if table.version else DAWN)
        self._is_reshaped = self._definition.dataset.has_build and history.has_new_shape(
            built_at, taken.policy.exclude
        )
        ended = {(taint.failure, taint.key): taint.until for taint in self._table.past}
        # By key: the version that failed a check, and when the rows that then passed it were written.
        self._mended = {
            entry.key: (entry.version, ended[entry.failure, entry.key])
            for entry in self._table.profiled_failures
            if (entry.failure, entry.key) in ended
        }

    def fact(self, overtaken: Collection[str]) -> Profiled:
        profile, taken, split = self._profile, self._taken, self._profile.partitioning
        whole = self._whole(profile.whole) if profile.whole else None
        if split:
            listed = self._partitions(overtaken)
        elif self._definition.divided:
            listed = self._after_builds()
        else:
            assert whole
            listed = {key: self._under_label(key, whole) for key in taken.keys if key != WHOLE}
        no_longer_failed = () if split else self._history.failed() - {*listed, WHOLE}
        return Profiled(
            at=self._at,
            asset=taken.asset,
            keys=(*listed, *sorted(no_longer_failed), *[WHOLE] * (WHOLE in taken.keys)),
            started=profile.started,
            recipe=self._recipe,
            divided=split is not None,
            grain=(split and split.grain) or "",
            method=profile.method,
            engine_version=profile.engine_version,
            columns=profile.columns if self._history.is_new_recipe else {},
            excluded=taken.policy.exclude,
            divided_by=self._history.divided_by,
            reshaped=self._is_reshaped,
            complete=profile.complete and (split is not None or not self._definition.divided),
            partitions=listed,
            whole=whole,
        )

    def _whole(self, rows: PartitionProfile) -> Measured:
        version = self._version(WHOLE, rows)
        if self._definition.divided and WHOLE not in self._taken.keys:
            return version
        earlier = self._history.wholes()
        checks = table_checks(version, earlier, self._history.columns, self._table, self._excepted, self._at)
        return replace(version, checks=checks)

    def _under_label(self, key: str, whole: Measured) -> Measured:
        """What the whole table held for one run's key. Another night's rows are no restatement of it."""
        before, question = self._ledger.evaluator.question(self._taken.asset, key), self._question(key)
        old = before.own.profile
        if old and (old.recipe, old.fingerprint) == (whole.recipe, whole.fingerprint):
            return replace(old, checks=whole.checks, source=self._kept_source(key, old))
        if old and whole.replaced and whole.first_seen == self._at:
            replaced = Replaced(old.rows, old.began, before.own.profiled_at)
            return replace(whole, replaced=replaced, source=stamp(self._at))
        return replace(whole, replaced=None, source=question.own.source)

    def _after_builds(self) -> dict[str, Measured]:
        """With no column to divide by, a key's version is known only as the whole table's after its build."""
        rows, since = self._profile.partitions[WHOLE], self._taken.run_started or NEVER
        built = [
            key for key in self._taken.keys if key != WHOLE and self._question(key).own.built_at >= since
        ]
        return {key: self._version(key, rows, can_be_restated=False) for key in built}

    def _partitions(self, overtaken: Collection[str]) -> dict[str, Measured]:
        profile, asset, asked = self._profile, self._taken.asset, set(self._taken.keys)
        versions = {key: version for key, version in self._history.versions().items() if self._is_alike(key)}
        failed = self._history.failed()
        stated = set(self._ledger.keys_of(asset))
        measured = dict(profile.partitions)
        if profile.complete:
            gone = [key for key in (*versions, *stated) if key not in measured and self._is_alike(key)]
            measured |= dict.fromkeys(gone, PartitionProfile())
        first = min((key for key, rows in measured.items() if rows.rows), default="")
        chosen, judged = [], []
        for key, rows in sorted(measured.items()):
            old = versions.get(key)
            is_same = old is not None and (old.recipe, old.fingerprint) == (self._recipe, rows.fingerprint)
            is_noted = old is not None and any(check.status == "warning" for check in old.checks)
            is_wanted = key in asked or key in failed or is_noted or key in self._mended
            is_idle = (is_same and profile.complete) or (not old and key < first and key not in stated)
            if key in overtaken or (is_idle and not is_wanted):
                continue
            chosen.append(key)
            if is_wanted or (not is_same and key in stated):
                judged.append(key)
        for evaluator in (self._ledger.evaluator, self._after):
            evaluator.knowledge.load([asset], chosen)
        listed = {key: self._version(key, measured[key]) for key in chosen}
        versions |= listed
        history = PartitionHistory(versions, self._history.columns, self._table, self._excepted)
        for key in judged:
            listed[key] = replace(listed[key], checks=history.checks(key, profile.complete, self._at))
        return listed

    def _is_alike(self, key: str) -> bool:
        """Whether the key is of the kind by which this profile divides."""
        split, period = self._profile.partitioning, partitions.period_of(key)
        assert split
        if split.grain:
            return period is not None and period.grain == split.grain
        return key != WHOLE and period is None and key.startswith(split.prefix)

    def _question(self, key: str) -> Question:
        return self._after.question(self._taken.asset, key)

    def _version(self, key: str, rows: PartitionProfile, can_be_restated: bool = True) -> Measured:
        question, taken = self._question(key), self._taken
        old, seen, changed_at = question.own.profile, last_profiled(question), _last_change(question)
        on_record = max(changed_at, self._table.rebuilt_at)
        is_loaded = self._table.drifts and self._definition.changes != "unknown"  # even while its checks run
        attested_from = (not is_loaded and taken.run_started) or self._profile.started
        new = Measured(
            rows.rows, rows.fingerprint, self._recipe, self._at, on_record, attested_from, nulls=rows.nulls
        )
        changed_at = max(changed_at, old.changed_at if old else DAWN)
        if old and key != WHOLE and old.recipe in self._history.otherwise_divided:
            old = None
        if old and (
            has_changed(old, rows, self._recipe) or self._is_other_version(key, old, on_record, seen)
        ):
            if can_be_restated and not self._changed_in_parts(question, seen):
                return self._restated(question, old, new, seen)
            old = None
        if old and old.recipe == new.recipe:
            return replace(old, source=self._kept_source(key, old))
        if old and on_record <= seen:
            since = old.attested_from if old.fingerprint == new.fingerprint else attested_from
            return replace(
                old, fingerprint=new.fingerprint, recipe=new.recipe, nulls=new.nulls, attested_from=since
            )
        new.changed_at, new.rebuilt_at, new.source = changed_at, self._table.rebuilt_at, source_of(question)
        return new

    def _is_other_version(self, key: str, old: Measured, on_record: datetime, seen: datetime) -> bool:
        """Where the fingerprints show no change, and the checks on record are not of these rows even so."""
        if old.recipe != self._recipe:
            return self._is_reshaped or self._history.reshaped_at > seen
        # These rows failed, others that had no profile passed, and now these are back.
        version, mended_at = self._mended.get(key, (None, NEVER))
        return version == old.first_seen and seen < mended_at < min(
            on_record, self._taken.run_started or NEVER
        )

    def _changed_in_parts(self, question: Question, seen: datetime) -> bool:
        """A month whose days have had new versions of their own is not restated as a whole."""
        if question.key == WHOLE or question.own.built_at > seen:
            return False
        index = self._after.knowledge.by_key(self._taken.asset, question.key)
        return any(
            isinstance(fact, Report)
            or (isinstance(fact, Work) and fact.wrote)
            or (isinstance(fact, Profiled) and any(fact.new_versions()))
            for fact in index.inside(question.key)
            if fact.at > seen
        )

    def _restated(self, question: Question, old: Measured, new: Measured, seen: datetime) -> Measured:
        """`new.began` is the partition's last change on record."""
        run_started, table, own = self._taken.run_started, self._table, question.own
        is_explained = new.began > seen
        if not is_explained:
            # A model that chooses its own rows may have written these too, if this run built it.
            by_build = self._definition.changes == "unknown" and table.changed_at > max(
                seen, run_started or NEVER
            )
            new.began = table.changed_at if by_build else max(run_started or self._profile.started, seen)
        if self._definition.changes in ("source", "view"):  # a loader may have written while its checks ran
            new.changed_at = new.attested_from = self._profile.started
        else:
            new.changed_at = new.began
        new.replaced = Replaced(old.rows, old.began, seen, not is_explained)
        new.source = own.source if is_explained and own.renewed_at > seen else stamp(self._at)
        return new

    def _kept_source(self, key: str, old: Measured) -> str:
        """The same rows are nothing new, unless consumers may have had others in between."""
        before = self._ledger.evaluator.question(self._taken.asset, key)
        was_current = source_of(before) == old.source
        return (was_current and old.source) or self._question(key).own.source


def _last_change(question: Question) -> datetime:
    own = question.own
    if question.key == WHOLE:
        return question.table.changed_at
    built_at = DAWN if question.definition.changes == "view" else own.built_at
    return max(built_at, own.loaded_at, question.changed_indirectly)
