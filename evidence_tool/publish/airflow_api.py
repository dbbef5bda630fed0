"""The parts of Airflow 3's REST API that publishing needs."""

from collections.abc import Collection, Iterator
from typing import Any
from urllib.parse import quote

from msgspec import Struct

from evidence_tool.publish.errors import BusyError, RefusedError, TargetError
from evidence_tool.publish.http import Http

_PAGE_SIZE = 100


class Reference(Struct):
    dag_id: str


class Asset(Struct):
    id: int
    name: str
    uri: str
    scheduled_dags: list[Reference]


class AssetEvent(Struct):
    extra: dict[str, Any] | None = None
    partition_key: str | None = None


class Dag(Struct):
    dag_id: str
    is_paused: bool
    is_stale: bool
    timetable_partitioned: bool = False
    asset_expression: dict[str, Any] | None = None


class _Page(Struct):
    total_entries: int
    assets: list[Asset] = []
    asset_events: list[AssetEvent] = []


class _Queued(Struct):
    asset_id: int


class _Queue(Struct):
    queued_events: list[_Queued]


class _Login(Struct):
    access_token: str


class AirflowApi:
    def __init__(self, http: Http) -> None:
        self._http = http

    def log_in(self, username: str, password: str) -> str:
        try:
            answer = self._http.post("auth/token", {"username": username, "password": password}, _Login)
        except RefusedError as error:  # of the login, and so of every message
            raise TargetError(f"It refused the login with {error.status}. Check its credentials.") from None
        return answer.access_token

    def assets(self) -> Iterator[Asset]:
        offset = 0
        while True:
            page = self._page("assets", limit=_PAGE_SIZE, offset=offset, order_by="id")
            yield from page.assets
            offset += len(page.assets)
            if not page.assets or offset >= page.total_entries:
                return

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

    def add_event(self, asset: Asset, partition_key: str | None, extra: object) -> None:
        keyed = {"partition_key": partition_key} if partition_key else {}
        self._http.post("api/v2/assets/events", {"asset_id": asset.id, "extra": extra, **keyed}, AssetEvent)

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
        queue = self._http.get(f"api/v2/dags/{quote(dag.dag_id, safe='')}/assets/queuedEvents", _Queue)
        queued = {one.asset_id for one in queue.queued_events}
        return asset.id in queued and _is_met(dag.asset_expression or {}, queued)

    def _listable_events(self, dags: list[Dag], **query: object) -> list[AssetEvent]:
        """Airflow 3.3 answers 500 for a page that has an event whose run has no start date."""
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


def _is_met(condition: dict[str, Any], queued: Collection[int]) -> bool:
    for word, combine in (("all", all), ("any", any)):
        if word in condition:
            return combine(_is_met(part, queued) for part in condition[word])
    # An alias or a reference has no id to look for. Taking it as met costs a wait, and loses nothing.
    asset_id = condition.get("asset", {}).get("id")
    return asset_id is None or asset_id in queued
