"""Two nights of builds and promotions, and then the status table, as any engine can play them."""

import uuid
from dataclasses import dataclass, field
from datetime import UTC, datetime

from msgspec.structs import replace

from evidence_tool.warehouse.failures import Failure
from evidence_tool.warehouse.places import Partitioning
from evidence_tool.warehouse.status import StatusRow, StatusTable, write_status
from tests.dbt_package import tables
from tests.dbt_package.tables import AWKWARD
from tests.warehouse.harness import Site

D1, D2, D3, D4 = (f"2026-04-0{day}" for day in (1, 2, 3, 4))
DAYS = {"id": "int", "d": "date"}
TWO_DAYS = (DAYS, [(1, D1), (2, D2)])
HOURS = {"id": "int", "d": "timestamptz"}
TEXTS = {"id": "int", "d": "text"}
BY_DAY = Partitioning("d")
# Each model's partitioning, and its rows on the first night and the second.
MODELS = {
    "days": (
        BY_DAY,
        (DAYS, [(1, D1), (None, D1), (2, D2), (3, D3), (9, None)]),
        (DAYS, [(11, D1), (12, D2), (13, D3), (9, None)]),
    ),
    "hours": (
        Partitioning("d", "hour", "America/New_York"),
        (HOURS, [(n, f"2026-11-01 0{n}:30:00+00:00") for n in (4, 5, 6, 7)]),
        (HOURS, [(4, "2026-11-01 04:30:00+00:00")]),
    ),
    "texts": (BY_DAY, *[(TEXTS, [(1, "2026-04-30"), (2, "20260430"), (3, "2026-04-31")])] * 2),
    "regions": (Partitioning("d", None), *[(TEXTS, [(1, "emea"), (2, AWKWARD), (3, "amer")])] * 2),
    "whole": (None, ({"id": "int"}, [[1], [2]]), ({"id": "int"}, [[2], [3]])),
    "grows": (BY_DAY, TWO_DAYS, ({"Select Me": "int"} | DAYS, [(7, 1, D1), (8, 12, D2)])),
    "shrinks": (BY_DAY, (DAYS | {"n": "int"}, [(1, D1, 1), (2, D2, 1)]), TWO_DAYS),
    "retyped": (BY_DAY, TWO_DAYS, ({"id": "text", "d": "date"}, [("11", D1)])),
    "redivided": (BY_DAY, TWO_DAYS, TWO_DAYS),
    "taken": (BY_DAY, TWO_DAYS, TWO_DAYS),
}
NOON = datetime(2026, 4, 17, 12, tzinfo=UTC)
STATUS = [
    StatusRow("model.user.days", "days", D1, True, "pass", None, False, "run", NOON),
    StatusRow("model.user.days", "days", AWKWARD, False, None, f"{AWKWARD}\n\t'), ('", True, None, NOON),
]


@dataclass
class Nights:
    profiles: list = field(default_factory=list)
    results: list = field(default_factory=list)
    ids: list = field(default_factory=list)  # of each promoted table after each night, sorted
    status: list = field(default_factory=list)
    extra: dict = field(default_factory=dict)


def play(engine, folder):
    """`ids` are read by plain SQL, so they owe nothing to fingerprints."""
    live = f"live_{uuid.uuid4().hex[:8]}"
    site = Site(engine.project(folder, models={"+materialized": "table"}))
    nights = Nights()

    def build(night):
        site.build({name: tables.select(model[night], engine.adapter) for name, model in MODELS.items()})
        profiles = site.profile(
            {name: site.request(name, model[0], every_partition=True) for name, model in MODELS.items()}
        )
        assert not any(isinstance(profile, Failure) for profile in profiles.values()), profiles
        nights.profiles.append(profiles)
        return lambda name, keys, **more: site.promotion(name, profiles[name], keys, live, **more)

    def promote(requests):
        nights.results.append(site.promote(requests))
        assert site.dbt.commands == ["test"]
        broken = [
            found.detail
            for found in nights.results[-1].values()
            if getattr(found, "cause", "").endswith("failed")
        ]
        assert not broken, "\n".join(broken)

    def read(*more):
        found = site.sql(*(f"select coalesce(id, 0) as id from {live}.{name}" for name in MODELS), *more)
        nights.ids.append({name: sorted(int(row[0]) for row in found.pop(0)) for name in MODELS})
        return found

    site.project.write(
        "models/hook.sql",
        f"{{{{ config(pre_hook='create schema if not exists {live}', "
        f"post_hook='create table {live}.taken as select 77 as id') }}}} select 1 as n",
    )
    ask = build(1)
    (folder / "models/hook.sql").unlink()
    requests = {name: ask(name, [D1, D2]) for name, model in MODELS.items() if model[0] == BY_DAY}
    requests["days"] = ask("days", [D1, D2, D4])
    requests["hours"] = ask("hours", ["2026-11-01T00", "2026-11-01T01"])
    requests["texts"] = ask("texts", ["2026-04-30"])
    requests["regions"] = ask("regions", ["emea", AWKWARD])
    requests["whole"] = ask("whole", ["unpartitioned"])
    promote(requests)
    many = [replace(STATUS[0], partition_key=str(number), reason="x" * 900) for number in range(200)]
    assert write_status(site.connect(), [StatusTable(live, many)]) == [None]
    nights.status += read(f"select count(distinct partition_key) as n from {live}.evidence_status")

    ask = build(2)
    days, stale = ask("days", [D1]), nights.profiles[0]["days"].partitions
    promote(
        {
            "days": replace(days, copy=days.copy | {key: stale[key].fingerprint for key in (D2, D3)}),
            "hours": ask("hours", ["2026-11-01T01"], inspect=["2026-11-01T00", "2026-11-01T02"]),
            "texts": ask("texts", ["2026-04-30"]),
            "regions": ask("regions", ["amer"], remove=[AWKWARD, "apac"]),
            "whole": ask("whole", ["unpartitioned"]),
            "grows": ask("grows", [D2]),
            "shrinks": ask("shrinks", [D1], remove=[D2]),
            "retyped": ask("retyped", [D1]),
            "redivided": replace(ask("redivided", []), partitioning=None, remove=["unpartitioned"]),
            "taken": ask("taken", [], remove=[D1]),
        }
    )
    assert write_status(site.connect(), [StatusTable(live, STATUS)]) == [None]
    flags = ", ".join(
        f"case when {name} then 'yes' else 'no' end as {name}_text" for name in ("usable", "behind")
    )
    noon = "timestamptz" if engine.adapter in ("duckdb", "postgres") else "timestamp"
    noon = (
        "'2026-04-17 12:00:00+00:00'"
        if engine.adapter == "snowflake"
        else f"{noon} '2026-04-17 12:00:00+00:00'"
    )
    status, nights.extra["grown"] = read(
        f"select asset_key, name, partition_key, {flags}, verdict, reason, run_id "
        f"from {live}.evidence_status where evaluated_at = {noon} order by usable desc",
        f"select * from {live}.grows order by id",
    )
    nights.status.append(status)

    return nights
