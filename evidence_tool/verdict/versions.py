"""What a profile changes in an asset's timeline. Equal fingerprints mean the same version, whatever ran."""

from msgspec.structs import replace

from evidence_tool.artifacts.model import PRODUCER
from evidence_tool.verdict.build_faults import RECALLED
from evidence_tool.verdict.check_faults import Past
from evidence_tool.verdict.definitions import Definition
from evidence_tool.verdict.facts import NEVER, Measured, Profiled, WaiverGiven
from evidence_tool.verdict.keys import WHOLE
from evidence_tool.verdict.reasons import RANGE_CODES
from evidence_tool.verdict.table import Fault, ProfiledFailure, TableState
from evidence_tool.verdict.taints import OUTDATED, Failure, Taint, grants_for


class Versions:
    def __init__(self, state: TableState, definition: Definition, past: Past) -> None:
        self._state, self._definition, self._past = state, definition, past

    def add(self, profile: Profiled) -> None:
        state = self._state
        if profile.failure:
            return
        state.recipe = profile.recipe
        if profile.complete:
            state.surveyed, state.surveyed_at = f"{profile.recipe} {profile.grain}", profile.started
        self._end_waivers(profile)
        self._keep_recalls(profile)
        self._weigh_failures(profile)
        self._note_restatements(profile)
        if any(self._definition.policy.effect(code) == "fail" for code in RANGE_CODES):
            self._fail_by_policy(profile)

    def _note_restatements(self, profile: Profiled) -> None:
        """What read an earlier version is outdated. A key has one such taint, however often it changes."""
        past = self._state.past
        known = {taint.key: position for position, taint in enumerate(past) if taint.outdated}
        for key, measured, replaced in profile.new_versions():
            if key in known:
                past[known[key]] = replace(past[known[key]], until=measured.began)
            else:
                failure = Failure(self._definition.id, key, OUTDATED, profile.at)
                past.append(Taint(failure, key, replaced.began, measured.began))

    def _end_waivers(self, profile: Profiled) -> None:
        """A waiver was given for rows that someone had looked at. What was built from those stays waived."""
        state, whole = self._state, profile.whole
        changed = {key: new.began for key, new, _ in profile.new_versions() if self._definition.divided}
        if not self._definition.divided and whole and whole.replaced and whole.first_seen == profile.at:
            changed[WHOLE] = whole.began
        for fault in state.faults:
            taint, began = fault.taint, changed.get(fault.taint.key)
            is_of_rows = (taint.failure.code, taint.scope) == ("check_failed", "rows")
            if began and is_of_rows and any(grants_for(taint, state.waivers)):
                # The new rows' failure is a new one.
                state.past += [replace(taint, until=began)] * (taint.since < began)
                failure = replace(taint.failure, first_seen=profile.at)
                fault.taint = replace(taint, failure=failure, since=max(taint.since, began))
        state.waivers = [
            replace(waiver, until=min(waiver.until or NEVER, profile.at))
            if waiver.keys[0] in changed and self._may_cover_new_rows(waiver)
            else waiver
            for waiver in state.waivers
        ]

    def _may_cover_new_rows(self, waiver: WaiverGiven) -> bool:
        if {(covered.asset, covered.code) for covered in waiver.covers} != {
            (self._definition.id, "check_failed")
        }:
            return True
        return any(any(grants_for(fault.taint, [waiver])) for fault in self._state.faults)

    def _keep_recalls(self, profile: Profiled) -> None:
        """A rebuild that gave the very same rows has not fixed them, even with other rows in between."""
        state, ended = self._state, []
        for taint in state.past:
            failure = taint.failure
            is_recall = failure.code == RECALLED and self._definition.dataset.has_build
            version = self._version(profile, taint.key) if is_recall else None
            if (
                version
                and version.began <= max(failure.first_seen, taint.since)
                and version.first_seen < taint.until
            ):
                state.faults.append(Fault(replace(taint, until=NEVER), failure.first_seen))
                continue
            ended.append(taint)
            if version and version.first_seen == profile.at and self._was_recalled(version, taint):
                state.faults.append(Fault(Taint(failure, taint.key, version.began), profile.at))
        state.past = ended

    def _was_recalled(self, version: Measured, taint: Taint) -> bool:
        failure = taint.failure
        profiles = [
            fact
            for key, fact in self._past.covering(self._definition.id, failure.key)
            if isinstance(fact, Profiled) and key == failure.key and not fact.failure
            if taint.since <= fact.at <= failure.first_seen
        ]
        if not profiles:
            return False
        newest = max(profiles, key=lambda fact: fact.at)
        recalled = newest.whole if taint.key == WHOLE else newest.partitions.get(taint.key)
        return recalled is not None and recalled.fingerprint == version.fingerprint

    def _weigh_failures(self, profile: Profiled) -> None:
        """Rows that fail were bad for as long as they have been there. If they then pass, they never were."""
        state = self._state
        standing = {(fault.taint.failure, fault.taint.key) for fault in state.faults}
        known = {}
        for entry in state.profiled_failures:
            slot, version = (entry.failure, entry.key), self._version(profile, entry.key)
            if version is None:
                known[slot] = entry
            elif slot not in standing and version.first_seen == entry.version:
                state.past = [taint for taint in state.past if (taint.failure, taint.key) != slot]
            elif slot in standing:
                known[slot] = entry
        for fault in state.faults:
            taint = fault.taint
            version = self._version(profile, taint.key) if taint.scope == "rows" else None
            # A loader may have changed a source between its test and its profile.
            if version and (version.first_seen if state.drifts else version.began) <= fault.last_seen:
                if taint.failure.code in ("check_failed", RECALLED) and taint.failure.check != PRODUCER:
                    fault.taint = replace(taint, since=min(taint.since, version.began))
                if taint.failure.check not in ("", PRODUCER):
                    known.setdefault(
                        (taint.failure, taint.key),
                        ProfiledFailure(taint.failure, taint.key, version.first_seen),
                    )
        state.profiled_failures = list(known.values())

    def _fail_by_policy(self, profile: Profiled) -> None:
        state, definition = self._state, self._definition
        judged = profile.versions() | ({WHOLE: profile.whole} if profile.whole else {})
        found = {
            (key, check.reason)
            for key, measured in judged.items()
            for check in measured.checks
            if check.reason
            and check.reason in RANGE_CODES
            and definition.policy.effect(check.reason) == "fail"
        }
        standing = []
        for fault in state.faults:
            taint, code = fault.taint, fault.taint.failure.code
            if code not in RANGE_CODES or taint.key not in judged or (taint.key, code) in found:
                standing.append(fault)
                found.discard((taint.key, code))
            elif judged[taint.key].began > taint.since:
                state.past.append(replace(taint, until=judged[taint.key].began))
        for key, code in sorted(found):
            taint = Taint(Failure(definition.id, key, code, profile.at), key, judged[key].began)
            standing.append(Fault(taint, profile.at, by_policy=True))
        state.faults = standing

    def _version(self, profile: Profiled, key: str) -> Measured | None:
        """What the profile found for the key, if it looked."""
        if key == WHOLE:
            return profile.whole
        if key in profile.partitions or not profile.complete:
            return profile.partitions.get(key)
        earlier = [
            fact
            for _, fact in self._past.covering(self._definition.id, key)
            if isinstance(fact, Profiled) and fact.at < profile.at and key in fact.partitions
        ]
        newest = max(earlier, key=lambda fact: fact.at, default=None)
        return (
            newest.partitions[key]
            if newest and (newest.recipe, newest.grain) == (profile.recipe, profile.grain)
            else None
        )
