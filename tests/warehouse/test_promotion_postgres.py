"""Promotion on PostgreSQL while others read, write and promote, and when it is cut off."""

import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import psycopg
import pytest

from evidence_tool.warehouse.places import Partitioning
from evidence_tool.warehouse.promotion import promote
from tests.warehouse.harness import Site

pytestmark = pytest.mark.integration

DAY, ROWS = "2026-04-01", 2000
STEPS = 32  # more than a promotion has statements
# Runs `before(job, step, sql, connection)` ahead of each statement, in dbt's own process.
HOOK = """
import collections, os, re, socket, time
from dbt.adapters.sql import SQLConnectionManager as Manager
steps, add_query = collections.Counter(), Manager.add_query
def hooked(self, sql, *args, **kwargs):
    connection = self.get_thread_connection()
    if ".job_" in connection.name:
        job = int(connection.name.rpartition("_")[2])
        before(job, steps[job], re.sub(r'^/[*].*?[*]/', '', sql).strip(), connection.handle)
        steps[job] += 1
    return add_query(self, sql, *args, **kwargs)
Manager.add_query = hooked
def before(job, step, sql, handle):
"""
NAMES = [f"t{number}" for number in range(STEPS)]


class Warehouse:
    """Working tables whose rows all have one `version`, and their copies."""

    def __init__(self, site, url):
        self.site, self.url = site, url

    def start(self):
        self.live = f"live_{uuid.uuid4().hex[:8]}"
        return self

    def sql(self, sql):
        with psycopg.connect(self.url, autocommit=True) as connection:
            cursor = connection.execute(sql)
            return cursor.fetchall() if cursor.description else None

    def load(self, version, names=NAMES[:1]):
        """Gives the requests that promote this version."""
        for name in names:
            self.sql(f"update {self.site.assets[name].relation} set version = {version}")
        return {name: self.site.promotion(name, self.profiles[version], [DAY], self.live) for name in names}

    def promote(self, requests, before="pass"):
        site = Site(replace(self.site.project, prelude=f"{HOOK}    {before}"))
        return site.promote(requests, "--threads", "4")

    def held(self, name="t0"):
        try:
            return self.sql(f"select version, count(*) from {self.live}.{name} group by 1")
        except psycopg.errors.UndefinedTable:
            return None


@pytest.fixture(scope="module")
def built(postgres_engine, postgres_port, tmp_path_factory):
    url = f"postgresql://evidence@127.0.0.1:{postgres_port}/postgres"
    reader = f"reader_{uuid.uuid4().hex[:8]}"
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(f"create role {reader}")
    project = postgres_engine.project(tmp_path_factory.mktemp("postgres"), models={"+materialized": "table"})
    sql = f"select date '{DAY}' as d, n, {{}} as version from generate_series(1, {ROWS}) as n"
    models = {name: sql.format(number) for number, name in enumerate(NAMES)}
    models["t0"] += f" {{{{ config(grants={{'select': ['{reader}']}}) }}}}"
    warehouse = Warehouse(Site(project).build(models, "--threads", "4"), url)
    warehouse.reader = reader
    by_day = Partitioning("d")
    warehouse.profiles = warehouse.site.profile(
        {version: warehouse.site.request(NAMES[version], by_day, [DAY]) for version in (1, 2)}
    )
    return warehouse


@pytest.fixture
def warehouse(built):
    return built.start()


def outcome(result):
    return result.partitions[DAY].outcome


def test_a_polling_reader_sees_no_gap_and_no_mixture(warehouse):
    warehouse.promote(warehouse.load(1))
    seen, done = [], threading.Event()

    def poll():
        while not done.wait(0.005):
            seen.append(tuple(warehouse.held()))

    with ThreadPoolExecutor() as pool:
        polling = pool.submit(poll)
        try:
            # Long enough between statements for the reader to see each state that there is.
            warehouse.promote(warehouse.load(2), "time.sleep(0.2)")
        finally:
            done.set()
        polling.result()
    assert list(dict.fromkeys(seen)) == [((1, ROWS),), ((2, ROWS),)]


@pytest.mark.parametrize("first", [True, False], ids=["creating", "replacing"])
def test_of_two_racing_promotions_one_copies_and_the_other_finds_it_done(warehouse, first, tmp_path):
    if not first:
        warehouse.promote(warehouse.load(1))
    requests = warehouse.load(2)
    # Each waits at its first statement until the other is there too.
    meet = (
        f"open(os.path.join({str(tmp_path)!r}, str(os.getpid())), 'w').close(); time.sleep(0.1)\n"
        f"    while len(os.listdir({str(tmp_path)!r})) < 2: time.sleep(0.01)"
    )
    site = Site(replace(warehouse.site.project, prelude=f"{HOOK}    {meet}"))
    with ThreadPoolExecutor() as pool:
        results = list(
            pool.map(
                lambda connection: promote(connection, [requests["t0"]])[0], [site.connect(), site.connect()]
            )
        )
    assert [outcome(result) for result in sorted(results, key=lambda result: result.at)] == [
        "copied",
        "already_there",
    ]
    assert warehouse.held() == [(2, ROWS)]


def test_a_connection_cut_at_each_step_leaves_old_or_new_rows_and_the_next_run_repairs_it(warehouse):
    cut = "step == job and socket.socket(fileno=os.dup(handle.fileno())).shutdown(socket.SHUT_RDWR)"
    for version, old in ((1, None), (2, [(1, ROWS)])):
        requests = warehouse.load(version, NAMES)
        results = warehouse.promote(requests, cut)
        failed = [name for name in NAMES if hasattr(results[name], "cause")]
        assert 10 < len(failed) < STEPS and failed == NAMES[: len(failed)]
        assert [warehouse.held(name) for name in failed] == [old] * len(failed)
        assert {outcome(result) for result in warehouse.promote(requests).values()} == {
            "copied",
            "already_there",
        }
        assert [warehouse.held(name) for name in NAMES] == [[(version, ROWS)]] * STEPS


def test_a_kill_just_before_or_after_the_commit_is_repaired(warehouse):
    warehouse.promote(warehouse.load(1))
    requests = warehouse.load(2)
    before_commit = "sql.startswith('drop table') and os.kill(os.getpid(), 9)"
    assert warehouse.promote(requests, before_commit)["t0"].cause == "dbt_failed"
    assert warehouse.held() == [(1, ROWS)]

    after_commit = "sql == 'commit' and step > 10 and (handle.cursor().execute(sql), os.kill(os.getpid(), 9))"
    assert warehouse.promote(requests, after_commit)["t0"].cause == "dbt_failed"
    # Nobody was told of version 2, and the working table has moved on. The next run still learns of it.
    warehouse.sql(f"update {requests['t0'].relation} set version = 3")
    assert outcome(warehouse.promote(requests)["t0"]) == "already_there"
    assert warehouse.held() == [(2, ROWS)]


def test_a_working_table_that_changes_before_or_during_the_copy_never_reaches_it(warehouse):
    requests = warehouse.load(1)

    def spoil_at(statement):
        update = f"update {requests['t0'].relation} set version = 99 where n = 1"
        connect = f"__import__('psycopg2').connect({warehouse.url!r})"
        return f"sql.startswith({statement!r}) and {connect}.cursor().execute('{update}; commit')"

    assert outcome(warehouse.promote(requests, spoil_at("create temporary"))["t0"]) == "changed"
    assert warehouse.held() is None
    assert outcome(warehouse.promote(warehouse.load(1), spoil_at("delete"))["t0"]) == "copied"
    assert warehouse.held() == [(1, ROWS)]
    assert warehouse.sql(f"select max(version) from {requests['t0'].relation}") == [(99,)]


def test_grants_apply_and_rows_that_the_copy_would_alter_are_rolled_back(warehouse):
    warehouse.promote(warehouse.load(1))
    copy = f"{warehouse.live}.t0"
    assert warehouse.sql(f"select has_table_privilege('{warehouse.reader}', '{copy}', 'select')") == [(True,)]
    warehouse.sql(f"create rule lossy as on insert to {copy} where new.n = 1 do instead nothing")
    assert warehouse.promote(warehouse.load(2))["t0"].cause == "copy_differs"
    assert warehouse.held() == [(1, ROWS)]
