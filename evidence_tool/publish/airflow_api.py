"""The parts of Airflow's REST API that publishing needs, from 3.0 on."""

import re
from collections.abc import Collection, Iterator
from functools import cached_property
from typing import Any
from urllib.parse import quote

from msgspec import Struct

from evidence_tool.publish.errors import BusyError, RefusedError, TargetError
from evidence_tool.publish.http import Http

_PAGE_SIZE = 100
_UNMAPPED_KEY = "failed to map partition_key"  # an event of the audit log


class Reference(Struct):
    dag_id: str


class Asset(Struct):
    id: int
    name: str
    uri: str
    scheduled_dags: list[Reference] = []
    consuming_dags: list[Reference] = []  # Airflow 3.0's name for it

    @property
    def dag_ids(self) -> list[str]:
        return [reference.dag_id for reference in self.scheduled_dags or self.consuming_dags]


class AssetEvent(Struct):
    extra: dict[str, Any] | None = None
    partition_key: str | None = None
    timestamp: str | None = None


class Dag(Struct):
    dag_id: str
    is_paused: bool
    is_stale: bool
    timetable_partitioned: bool = False
    asset_expression: dict[str, Any] | None = None
    scheduling_state: str = "active"

    @property
    def takes_events(self) -> bool:
        """Airflow forgets an event that comes while a DAG is paused, or is draining before a pause."""
        return not self.is_paused and self.scheduling_state == "active"


class _LogEntry(Struct):
    extra: str | None = None


class _Page(Struct):
    total_entries: int
    assets: list[Asset] = []
    asset_events: list[AssetEvent] = []
    event_logs: list[_LogEntry] = []


class _Queued(Struct):
    asset_id: int


class _Queue(Struct):
    queued_events: list[_Queued]


class _Login(Struct):
    access_token: str


class _Version(Struct):
    version: str


class AirflowApi:
    def __init__(self, http: Http) -> None:
        self._http = http
        self._reads_audit_log = True  # until it is refused

    def log_in(self, username: str, password: str) -> str:
        try:
            answer = self._http.post("auth/token", {"username": username, "password": password}, _Login)
        except RefusedError as error:  # of the login, and so of every message
            raise TargetError(f"It refused the login with {error.status}. Check its credentials.") from None
        return answer.access_token

    @cached_property
    def version(self) -> tuple[int, ...]:
        """Major and minor. Empty where it does not say, as behind a proxy that passes only some routes."""
        try:
            version = self._http.get("api/v2/version", _Version).version
        except TargetError as error:
            if error.status not in (403, 404):
                raise
            return ()
        return tuple(map(int, re.findall(r"[0-9]{1,9}", version)[:2]))

    @cached_property
    def assets(self) -> list[Asset]:
        assets: list[Asset] = []
        while True:
            page = self._page("assets", limit=_PAGE_SIZE, offset=len(assets), order_by="id")
            assets += page.assets
            if not page.assets or len(assets) >= page.total_entries:
                return assets

    def events(self, asset: Asset, since: str, dags: list[Dag]) -> Iterator[AssetEvent]:
        """All but those whose run ended without starting, which Airflow can never list."""
        query = {"asset_id": asset.id, "timestamp_gte": since, "order_by": "timestamp"}
        total = self._page("assets/events", limit=0, **query).total_entries
        offset, limit = 0, _PAGE_SIZE
        while offset < total:
            found = self._listable_events(dags, limit=limit, offset=offset, **query)
            if found or limit == 1:
                yield from found
                offset += len(found) or 1
            else:
                limit = 1

    def add_event(self, asset: Asset, partition_key: str | None, extra: object) -> AssetEvent:
        keyed = {"partition_key": partition_key} if partition_key else {}
        body = {"asset_id": asset.id, "extra": extra, **keyed}
        return self._http.post("api/v2/assets/events", body, AssetEvent)

    def could_not_map(self, asset: Asset, event: AssetEvent) -> bool:
        """Whether a DAG's partition mapper rejected the event's key. Only the audit log shows that."""
        if not (self._reads_audit_log and event.partition_key and event.timestamp):
            return False
        try:
            page = self._page("eventLogs", event=_UNMAPPED_KEY, after=event.timestamp, limit=_PAGE_SIZE)
        except TargetError as error:  # the event has gone out, so this is no failure to send it
            self._reads_audit_log = error.status not in (403, 404)
            return False
        words = f"'{event.partition_key}' for asset (name='{asset.name}'"
        return any(words in (entry.extra or "") for entry in page.event_logs)

    def dag(self, dag_id: str) -> Dag | None:
        """None for one whose file is gone."""
        try:
            dag = self._http.get(f"api/v2/dags/{quote(dag_id, safe='')}/details", Dag)
        except TargetError as error:
            if error.status == 404:
                return None
            raise
        return None if dag.is_stale else dag

    def is_about_to_run(self, dag: Dag, asset: Asset) -> bool:
        """Whether the DAG has all the events that it waits for, the asset's among them, and no run yet."""
        try:
            queue = self._http.get(f"api/v2/dags/{quote(dag.dag_id, safe='')}/assets/queuedEvents", _Queue)
        except TargetError as error:
            if error.status == 404:  # an empty queue, in 3.0 and early in 3.1
                return False
            raise
        queued = {event.asset_id for event in queue.queued_events}
        if asset.id not in queued:
            return False
        return _is_met(dag.asset_expression or {}, [known for known in self.assets if known.id not in queued])

    def _listable_events(self, dags: list[Dag], **query: object) -> list[AssetEvent]:
        """Before 3.4, Airflow answers 500 for a page that has an event whose run has no start date."""
        for _ in range(2):  # the run may start between the failure and the look at the queue
            try:
                return self._page("assets/events", **query).asset_events
            except TargetError as error:
                if error.status != 500:
                    raise
            for dag in dags:
                path = f"dags/{quote(dag.dag_id, safe='')}/dagRuns"
                if self._page(path, limit=0, state="queued").total_entries:
                    raise BusyError(
                        f"{dag.dag_id} has a queued run, and until that starts Airflow cannot list the "
                        "events that it has had. Check the DAG's max_active_runs, and publish again."
                    )
        return []

    def _page(self, path: str, **query: object) -> _Page:
        return self._http.get(f"api/v2/{path}", _Page, **query)


def _is_met(condition: dict[str, Any], unqueued: Collection[Asset]) -> bool:
    """An alias, or an asset that is not listed, is taken as met. That costs a wait, and loses nothing."""
    for word, combine in (("all", all), ("any", any)):
        if word in condition:
            return combine(_is_met(part, unqueued) for part in condition[word])
    # Airflow 3.0 gives no id, and a reference has only a name or a URI.
    wanted = condition.get("asset") or condition.get("asset_ref") or {}
    return not any(
        wanted.get("id") == asset.id or wanted.get("name") == asset.name or wanted.get("uri") == asset.uri
        for asset in unqueued
    )
