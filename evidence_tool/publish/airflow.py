"""Airflow 3: an asset event for each readiness, once, in a form and at a time that starts the DAGs."""

from datetime import datetime, timedelta
from functools import cached_property

from evidence_tool.common.errors import EvidenceError
from evidence_tool.common.text import some
from evidence_tool.common.times import Clock, stamp
from evidence_tool.config.settings import AirflowSettings
from evidence_tool.datasets.catalog import Dataset
from evidence_tool.publish.airflow_api import AirflowApi, Asset, Dag
from evidence_tool.publish.errors import BusyError, RefusedError
from evidence_tool.publish.http import from_environment
from evidence_tool.publish.notices import Notice
from evidence_tool.publish.selection import Selection
from evidence_tool.publish.target import Target

_LONGEST_KEY = 250
_CLOCK_SKEW = timedelta(days=1)

Said = set[tuple[str, str | None]]  # each event's idempotency key and partition key


class Airflow(Target[AirflowSettings]):
    kinds = ("ready",)

    def __init__(self, settings: AirflowSettings, selection: Selection, clock: Clock) -> None:
        super().__init__(settings, selection, clock)
        self._api, self._login = AirflowApi(self.http), _login(settings)
        self._dags: dict[str, Dag | None] = {}
        self._said: dict[int, tuple[str, Said]] = {}  # for each asset: since when, and what

    def knows(self, dataset: Dataset) -> bool:
        """A dataset that the settings ask for is never passed over: `send` refuses it instead."""
        return self._asset(dataset) is not None or self.selection.asks_for(dataset)

    def send(self, notice: Notice) -> None:
        asset = self._asset(notice.dataset)
        if asset is None:
            name = self.selection.names.get(notice.dataset.id, notice.dataset.name)
            raise RefusedError(f"Airflow has no asset `{name}`. Schedule a DAG on it, or correct `names`.")
        dags = self._listeners(asset)
        for partition_key in _forms(notice, dags):
            said = self._said_since(asset, notice, dags)
            if (notice.idempotency_key, partition_key) in said:
                continue
            if partition_key is None:
                self._require_room(asset, dags)
            # If the answer is lost, only Airflow knows whether the event arrived.
            known = self._said.pop(asset.id)
            self._api.add_event(asset, partition_key, notice.facts)
            said.add((notice.idempotency_key, partition_key))
            self._said[asset.id] = known

    @cached_property
    def _assets(self) -> dict[str, Asset]:
        """By name and by URI. Every other request follows this one, so it logs in."""
        if self._login:
            self.use_token(self._api.log_in(*self._login))
        assets = list(self._api.assets())
        return {one.uri: one for one in assets} | {one.name: one for one in assets}

    def _asset(self, dataset: Dataset) -> Asset | None:
        """One dataset's readiness must never pass for that of another with the same name."""
        names, name = self.selection.names, dataset.name
        if dataset.id in names or dataset.id in self._assets:
            return self._assets.get(names.get(dataset.id, dataset.id))
        if name not in self._assets or name in names.values():
            return None
        if len(rivals := self.selection.called(name)) > 1:
            raise RefusedError(f"The asset `{name}` could be {some(rivals)}. Say which in `names`.")
        return self._assets[name]

    def _listeners(self, asset: Asset) -> list[Dag]:
        """The DAGs that an event would start. Airflow forgets one that comes while a DAG is paused."""
        for one in asset.scheduled_dags:
            if one.dag_id not in self._dags:
                self._dags[one.dag_id] = self._api.dag(one.dag_id)
        dags = [dag for one in asset.scheduled_dags if (dag := self._dags[one.dag_id])]
        if dags and all(dag.is_paused for dag in dags):
            raise RefusedError(f"Each DAG on `{asset.name}` is paused. Unpause {_named(dags)}.")
        return [dag for dag in dags if not dag.is_paused]

    def _said_since(self, asset: Asset, notice: Notice, dags: list[Dag]) -> Said:
        """Airflow does not deduplicate, and cannot filter events by what they say."""
        since = stamp(datetime.fromisoformat(notice.as_of) - _CLOCK_SKEW)
        if asset.id not in self._said or since < self._said[asset.id][0]:
            events = self._api.events(asset, since, dags)
            said = {(str((one.extra or {}).get("idempotency_key")), one.partition_key) for one in events}
            self._said[asset.id] = since, said
        return self._said[asset.id][1]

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


def _forms(notice: Notice, dags: list[Dag]) -> list[str | None]:
    """The `partition_key` of each event: one starts only partitioned DAGs, and none only the others."""
    has_plain = any(not dag.timetable_partitioned for dag in dags)
    partitioned = [dag for dag in dags if dag.timetable_partitioned]
    if not notice.partitioned and partitioned and not has_plain:
        raise RefusedError(
            f"It has no partition, and {_named(partitioned)} needs one. Build it with a partition."
        )
    if not notice.partitioned or (has_plain and not partitioned):
        return [None]
    if len(notice.partition) > _LONGEST_KEY:
        raise RefusedError(f"Airflow takes partition keys of up to {_LONGEST_KEY} characters. Shorten it.")
    return [notice.partition, None] if has_plain else [notice.partition]


def _login(settings: AirflowSettings) -> tuple[str, str] | None:
    user, password = settings.username_env, settings.password_env
    if settings.token_env and not user and not password:
        return None
    if settings.token_env or not user or not password:
        raise EvidenceError("Give either `token_env`, or both `username_env` and `password_env`.")
    return from_environment("username_env", user), from_environment("password_env", password)


def _named(dags: list[Dag]) -> str:
    return some([dag.dag_id for dag in dags])


TARGET = Airflow
