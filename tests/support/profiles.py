"""A warehouse in a dict, for the many cases of profiles that a real dbt would take minutes to make.

shop.rows["orders"] = {"2026-04-17": [1, 2, None]}   # one column, `value`
shop.build("2026-04-17")
"""

import hashlib
from datetime import timedelta

from evidence_tool.artifacts.run import read_run
from evidence_tool.common import partitions
from evidence_tool.runs import profiling
from evidence_tool.runs.generate import record_run
from evidence_tool.runs.profile_facts import Taken, profile_facts
from evidence_tool.store.transaction import transaction
from evidence_tool.store.view import reading
from evidence_tool.verdict.definitions import define_project
from evidence_tool.verdict.observed import run_keys
from evidence_tool.verdict.table import newest_label
from evidence_tool.warehouse.failures import Failure
from evidence_tool.warehouse.profiles import PartitionProfile, Profile, combine
from tests.support.fixtures import configure
from tests.support.ledger import ask


def _part(values):
    digests = (hashlib.sha256(repr(value).encode()).hexdigest()[:16] for value in values)
    rows = (
        PartitionProfile(1, {"value": 1} if value is None else {}, digest)
        for value, digest in zip(values, digests, strict=True)
    )
    return combine(rows)


class ProfiledShop:
    """Each step is an hour after the last, by the workspace's clock."""

    def __init__(self, workspace, artifacts):
        self.workspace, self.artifacts = workspace, artifacts
        self.rows = {}  # by table and key. A table that is missing fails its profile
        self.engine_version, self.columns = "1", {"value": "int"}
        self.requests = {}
        self.policy()

    def policy(self, *rules, **settings):
        configure(self.workspace, policy=[{"profile": True}, *rules], **settings)

    def build(self, partition=None, statuses=(), command="build", profiled=True, **settings):
        start = self._tick()
        run = read_run(
            [getattr(self.artifacts, command)(statuses, partition=partition, at=start, **settings)]
        )
        keys = run_keys(run, None)
        with reading(self.workspace) as view:
            wanted = profiling.wanted_by_run(
                view, run, keys, define_project(run.project, self.workspace.config.policy)
            )
        taken = [self._take(asked, run.started) for asked in wanted if profiled]
        return record_run(self.workspace, run, keys, False, None, profiles=taken)

    def test(self, partition=None, statuses=()):
        """As `recheck` does after its profile."""
        return self.build(partition, statuses, "check", profiled=False)

    def look(self, name, partition=None):
        """As `gate --live` does."""
        self.record(self.take(name, partition))

    def take(self, name, partition=None):
        self._tick()
        with reading(self.workspace) as view:
            definition = view.require(name)
            keys = profiling.as_last_profiled(
                view, definition, partitions.expand(partition) if partition else []
            )
            if not definition.divided:
                keys = [newest_label(definition, view.evaluator.knowledge.state(definition.id))]
            return self._take(
                profiling.wanted(view, definition, definition.policy.profile, keys, False), None
            )

    def record(self, taken):
        with transaction(self.workspace) as ledger:
            ledger.add(profile_facts(ledger, ledger.evaluator, [taken]))

    def says(self, name, key=None):
        """The gate's verdict, and the code of its reason."""
        answer = ask(self.workspace, name, key)
        return (
            answer.verdict
            if answer.verdict == "release"
            else f"{answer.verdict} {answer.reason.split(':')[0]}"
        )

    def _tick(self):
        self.workspace.clock.advance(hours=1)
        return self.workspace.clock.now() - timedelta(minutes=10)

    def _take(self, wanted, run_started):
        request, name = wanted.request, wanted.definition.id.rpartition(".")[2]
        at, table = self.workspace.clock.now() - timedelta(minutes=5), self.rows.get(name)
        self.requests[name] = request
        if table is None:
            return Taken(
                request.asset_id, wanted.keys, wanted.policy, Failure("query_failed"), at, run_started
            )
        if split := request.partitioning:
            values = {key: [] for key in request.keys}
            for own, rows in table.items():
                key = partitions.regrain(own, split.grain)[0] if split.grain else own
                if key in values or (request.every_partition and rows):
                    values.setdefault(key, []).extend(rows)
            parts = {key: _part(values[key]) for key in sorted(values)}
        else:
            parts = {"unpartitioned": combine(map(_part, table.values()))}
        complete, end = request.every_partition or not request.partitioning, at + timedelta(seconds=1)
        columns = {name: kind for name, kind in self.columns.items() if name not in request.exclude}
        profile = Profile("dict", self.engine_version, columns, split, at, end, parts, complete)
        return Taken(request.asset_id, wanted.keys, wanted.policy, profile, at, run_started)
