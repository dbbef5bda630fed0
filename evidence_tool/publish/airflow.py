"""Airflow 3: an asset event for each readiness, once, in a form and at a time that starts the DAGs.

An event cannot be taken back, so a withdrawal is an event of the companion asset `NAME.withdrawn`.
"""

import warnings
from datetime import datetime, timedelta
from functools import cached_property

from evidence_tool.common.errors import EvidenceError
from evidence_tool.common.text import join_truncated
from evidence_tool.common.times import Clock, stamp
from evidence_tool.config.settings import AirflowSettings
from evidence_tool.publish.airflow_api import AirflowApi, Asset, Dag
from evidence_tool.publish.errors import BusyError, PassedOverError, RefusedError
from evidence_tool.publish.http import from_environment
from evidence_tool.publish.notices import Notice
from evidence_tool.publish.selection import Selection
from evidence_tool.publish.target import Target
from evidence_tool.store.states import StoredEvent
from evidence_tool.verdict.definitions import Dataset

_COMPANION = ".withdrawn"
_LONGEST_KEY = 250
_CLOCK_SKEW = timedelta(days=1)
_PARTITIONS_SINCE = (3, 2)  # earlier versions refuse an event that has a `partition_key`
_HIDES_DAGS_SINCE = (3, 4)  # an asset then lists only the DAGs that the user may read

SentEvents = set[tuple[str, str | None]]  # each event's idempotency key and partition key


class Airflow(Target[AirflowSettings]):
    kinds = ("ready",)

    def __init__(self, settings: AirflowSettings, selection: Selection, clock: Clock) -> None:
        super().__init__(settings, selection, clock)
        self._api, self._login = AirflowApi(self.http), _login(settings)
        self._dags: dict[str, Dag | None] = {}
        self._sent: dict[int, tuple[str, SentEvents]] = {}  # for each asset: since when, and which
        self._warned: set[str] = set()

    def hears(self, event: StoredEvent) -> bool:
        """An expiry says nothing against the rows, so it must start no DAG that undoes work."""
        return super().hears(event) or bool(event.withdrawal and event.state != "EXPIRED")

    def knows(self, dataset: Dataset) -> bool:
        """A dataset that the settings ask for is never passed over: `send` refuses it instead."""
        return bool(self._asset(dataset) or self._companion(dataset)) or self.selection.asks_for(dataset)

    def send(self, notice: Notice) -> None:
        asset = self._companion(notice.dataset) if notice.withdrawal else self._asset(notice.dataset)
        if asset is None:
            raise self._no_asset(notice)
        scheduled = self._scheduled_dags(asset)
        dags = [dag for dag in scheduled if dag.takes_events]
        if scheduled and not dags:
            raise RefusedError(f"Each DAG on `{asset.name}` is paused. Unpause {_named(scheduled)}.")
        for partition_key in self._partition_keys(notice, dags):
            self._send_once(asset, notice, partition_key, dags)
        self._warn_of_missed_dags(asset, notice, scheduled)

    @cached_property
    def _assets(self) -> dict[str, Asset]:
        """By name and by URI. Every other request follows this one, so it logs in."""
        if self._login:
            self.use_token(self._api.log_in(*self._login))
        assets = self._api.assets
        return {asset.uri: asset for asset in assets} | {asset.name: asset for asset in assets}

    def _no_asset(self, notice: Notice) -> PassedOverError | RefusedError:
        dataset, own = notice.dataset, self._asset(notice.dataset)
        name = own.name if own else self.selection.names.get(dataset.id, dataset.name)
        if notice.withdrawal:
            return PassedOverError(f"No DAG hears of this withdrawal. Schedule one on `{name}{_COMPANION}`.")
        if self._companion(dataset):  # its DAGs ask the gate, and want only the withdrawals
            return PassedOverError("")
        return RefusedError(f"Airflow has no asset `{name}`. Schedule a DAG on it, or correct `names`.")

    def _companion(self, dataset: Dataset) -> Asset | None:
        own = self._asset(dataset)
        return (self._assets.get(own.name + _COMPANION) if own else None) or self._asset(dataset, _COMPANION)

    def _asset(self, dataset: Dataset, ending: str = "") -> Asset | None:
        """One dataset's readiness must never pass for that of another with the same name."""
        names, name = self.selection.names, dataset.name
        if dataset.id in names or dataset.id + ending in self._assets:
            return self._assets.get(names.get(dataset.id, dataset.id) + ending)
        if name + ending not in self._assets or name in names.values():
            return None
        if len(rivals := self.selection.called(name)) > 1:
            raise RefusedError(f"The asset `{name}` could be {join_truncated(rivals)}. Say which in `names`.")
        return self._assets[name + ending]

    def _scheduled_dags(self, asset: Asset) -> list[Dag]:
        for dag_id in asset.dag_ids:
            if dag_id not in self._dags:
                self._dags[dag_id] = self._api.dag(dag_id)
        return [dag for dag_id in asset.dag_ids if (dag := self._dags[dag_id])]

    def _partition_keys(self, notice: Notice, dags: list[Dag]) -> list[str | None]:
        """One for each event. An event with a key starts only partitioned DAGs, and one without the rest."""
        partitioned = [dag for dag in dags if dag.timetable_partitioned]
        has_plain = len(partitioned) < len(dags)
        if not notice.partitioned:
            if partitioned and not has_plain:
                raise RefusedError(
                    f"It has no partition, and {_named(partitioned)} needs one. Build it with a partition."
                )
            return [None]
        key_fits = len(notice.partition) <= _LONGEST_KEY
        if partitioned and not key_fits:
            raise RefusedError(
                f"Airflow takes partition keys of up to {_LONGEST_KEY} characters. Shorten it."
            )
        version = self._api.version
        # A DAG that is not listed may be of either kind.
        maybe_unlisted = not dags or version >= _HIDES_DAGS_SINCE
        takes_keys = not version or version >= _PARTITIONS_SINCE
        keys: list[str | None] = []
        if partitioned or (maybe_unlisted and takes_keys and key_fits):
            keys.append(notice.partition)
        return [*keys, None] if has_plain or maybe_unlisted else keys

    def _send_once(self, asset: Asset, notice: Notice, partition_key: str | None, dags: list[Dag]) -> None:
        sent = self._sent_since(asset, notice, dags)
        if (notice.idempotency_key, partition_key) in sent:
            return
        if partition_key is None:
            self._require_room(asset, dags)
        # If the answer is lost, only Airflow knows whether the event arrived.
        known = self._sent.pop(asset.id)
        try:
            event = self._api.add_event(asset, partition_key, notice.facts)
        except RefusedError as error:
            if error.status == 422 and partition_key and not dags and not self._api.version:
                return  # it is too old for partitioned DAGs, so the event without a key serves all
            raise
        sent.add((notice.idempotency_key, partition_key))
        self._sent[asset.id] = known
        if self._api.could_not_map(asset, event):
            self._warn(
                f"A DAG on `{asset.name}` did not start for {partition_key}: its partition mapper "
                "cannot read that key. Set the mapper's input_format, and start the run in Airflow."
            )

    def _sent_since(self, asset: Asset, notice: Notice, dags: list[Dag]) -> SentEvents:
        """Airflow does not deduplicate, and before 3.4 cannot filter events by what they say."""
        since = stamp(datetime.fromisoformat(notice.at) - _CLOCK_SKEW)
        if asset.id not in self._sent or since < self._sent[asset.id][0]:
            events = self._api.events(asset, since, dags)
            sent = {
                (str((event.extra or {}).get("idempotency_key")), event.partition_key) for event in events
            }
            self._sent[asset.id] = since, sent
        return self._sent[asset.id][1]

    def _require_room(self, asset: Asset, dags: list[Dag]) -> None:
        """An event that comes between another and its run is left out of that run, and starts none."""
        busy = [
            dag for dag in dags if not dag.timetable_partitioned and self._api.is_about_to_run(dag, asset)
        ]
        if busy:
            raise BusyError(
                f"{_named(busy)} has not started on the event before. "
                "Check Airflow's scheduler and the DAG's max_active_runs, and publish again."
            )

    def _warn_of_missed_dags(self, asset: Asset, notice: Notice, scheduled: list[Dag]) -> None:
        """Airflow answers 200 to an event whether or not it starts anything."""
        if not scheduled:
            self._warn(
                f"Airflow lists no DAG on `{asset.name}`, so its events may have started nothing. "
                "Schedule a DAG on Asset(...), and let this user read it."
            )
        if paused := [dag for dag in scheduled if not dag.takes_events]:
            self._warn(f"Paused, and so not started by the events of `{asset.name}`: {_named(paused)}.")
        if not notice.partitioned and (keyed := [dag for dag in scheduled if dag.timetable_partitioned]):
            self._warn(f"`{asset.name}` was built with no partition, which does not start {_named(keyed)}.")

    def _warn(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            warnings.warn(message, RuntimeWarning, stacklevel=2)


def _login(settings: AirflowSettings) -> tuple[str, str] | None:
    user, password = settings.username_env, settings.password_env
    if settings.token_env and not user and not password:
        return None
    if settings.token_env or not user or not password:
        raise EvidenceError("Give either `token_env`, or both `username_env` and `password_env`.")
    return from_environment("username_env", user), from_environment("password_env", password)


def _named(dags: list[Dag]) -> str:
    return join_truncated([dag.dag_id for dag in dags])


TARGET = Airflow
