"""Profiles and promotion through the commands, with real dbt. The tests are steps of one story."""

import subprocess
import sys
import uuid
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import duckdb
import psycopg
import pytest

import evidence_tool as tool
from evidence_tool.runs.process import Dbt
from evidence_tool.runs.promote import Promoter
from tests.support.dbt import user_project
from tests.support.ledger import ask
from tests.support.postgres import administer
from tests.support.tools import BIN

pytestmark = pytest.mark.integration

FIRST, BAD, LAST = "2026-03-01", "2026-03-02", "2026-03-03"
FILES = {
    "models/visits.sql": """
        {{ config(materialized='table', event_time='day') }}
        select * from {{ source('raw', 'hits') }}""",
    "models/pages.sql": "{{ config(materialized='table') }} select 'a' as page",
    "models/schema.yml": """
sources: [{name: raw, schema: raw, tables: [{name: hits}]}]
models:
  - name: visits
    data_tests:
      - run_evidence.required_field_null_rate: {arguments: {columns: [page]}}
  - name: pages
    columns: [{name: page, data_tests: [unique]}]
""",
    "evidence.yml": """
policy: [{match: {resource_type: model}, promote_to: live, withdraw: true}]
status_schema: everything
consumers:
  refresh: {needs: [visits], after_promotion: true, command: [sh, -c, "echo $EVIDENCE_PARTITION >>sent"]}
""",
}


class Story:
    def __init__(self, project, connect, schema):
        self.project, self.connect, self.working = project, connect, f"{schema}.visits"
        for path, text in FILES.items():
            project.write(path, text)
        self.workspace, self.dbt = tool.Workspace(project.folder), str(project.program())
        self.sql("create schema raw")
        self.sql("create table raw.hits (day date, page text)")
        self.sql(f"insert into raw.hits values ('{FIRST}', 'a'), ('{BAD}', null), ('{LAST}', 'c')")

    def sql(self, query):
        with self.connect() as connection:
            cursor = connection.execute(query)
            return cursor.fetchall() if query.startswith("select") else None

    def promoted(self):
        return {str(day): page for day, page in self.sql("select day, page from live.visits")}

    def status(self, key, schema="live"):
        where = f"name = 'visits' and partition_key = '{key}'"
        return self.sql(f"select usable, verdict, behind from {schema}.evidence_status where {where}")[0]

    def build(self, partition, **options):
        return tool.build(self.workspace, partition, dbt=self.dbt, output=subprocess.DEVNULL, **options)

    def promote(self, **options):
        done = tool.promote(self.workspace, dbt=self.dbt, output=subprocess.DEVNULL, **options)
        return {step.partition: step.action for step in done.steps if step.asset.endswith("visits")}

    def sent(self):
        tool.dispatch(self.workspace)
        path = self.project.folder / "sent"
        return sorted(path.read_text().split()) if path.exists() else []


@pytest.fixture(scope="module", params=["duckdb", "postgres"])
def story(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("promote")
    if request.param == "duckdb":
        return Story(user_project(folder), lambda: duckdb.connect(folder / "user.duckdb"), "main")
    port, name = request.getfixturevalue("postgres_port"), f"w_{uuid.uuid4().hex}"
    server = f"postgresql://evidence@127.0.0.1:{port}"
    administer(f"{server}/postgres", f"create database {name}")
    engine = request.getfixturevalue("postgres_engine")
    project = replace(engine, output=engine.output | {"dbname": name, "schema": "work"}).project(folder)
    return Story(project, lambda: psycopg.connect(f"{server}/{name}"), "work")


def test_nothing_reaches_the_copy_or_its_consumer_before_promotion(story):
    assert not story.build(f"{FIRST}..{LAST}").ok
    assert story.promote(dry_run=True) == {FIRST: "copied", BAD: "waiting", LAST: "copied"}
    assert story.sql("select 1 from information_schema.tables where table_schema = 'live'") == []
    assert (story.status(FIRST, "everything"), story.sent()) == ((True, "release", False), [])


def test_the_usable_partitions_are_copied_in_two_starts_of_dbt(story, monkeypatch):
    starts, run = [], Dbt.run
    monkeypatch.setattr(
        Dbt, "run", lambda self, words, *rest: starts.append(words) or run(self, words, *rest)
    )
    story.promote()
    assert (story.promoted(), len(starts)) == ({FIRST: "a", LAST: "c"}, 2)
    assert story.sql("select page from live.pages") == [("a",)]
    assert [story.status(key) for key in (FIRST, BAD)] == [(True, "release", False), (False, "blocked", True)]
    assert story.sent() == [FIRST, LAST]


def test_rows_that_change_between_the_check_and_the_copy_are_not_promoted(story):
    story.sql("update raw.hits set page = 'b' where page is null")
    story.sql(f"update raw.hits set page = 'late' where day = '{FIRST}'")
    built = story.build(BAD)
    assert [(change.answer.partition, change.answer.verdict) for change in built.rechecked.restated] == [
        (FIRST, "release")
    ]
    story.sql(f"update {story.working} set page = 'by hand' where day = '{BAD}'")
    assert story.promote() == {FIRST: "copied", BAD: "failed"}
    assert story.promoted() == {FIRST: "late", LAST: "c"}
    assert ask(story.workspace, "visits", BAD).reason.startswith("changed_since_checked")


def test_a_kill_between_the_two_commits_is_repaired_by_the_next_run(story, monkeypatch):
    assert tool.recheck(story.workspace, "visits", BAD, dbt=story.dbt, output=subprocess.DEVNULL).ok
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(Promoter, "_record", lambda *_: sys.exit(9))
        story.promote()
    assert (story.promoted()[BAD], ask(story.workspace, "visits", BAD, promoted=True).usable) == (
        "by hand",
        False,
    )
    tool.recall(story.workspace, "visits", BAD, reason="it's not ours; --")
    assert story.promote()[BAD] == "removed"
    assert (story.promoted(), story.status(BAD)[:2]) == ({FIRST: "late", LAST: "c"}, (False, "blocked"))


def test_a_copy_that_was_dropped_is_made_again(story):
    story.sql("drop table live.visits")
    assert story.build(BAD, promote=True).ok
    assert story.promoted() == {FIRST: "late", BAD: "b", LAST: "c"}
    assert tool.verify(story.workspace).ok


def test_two_promotions_at_once_give_the_same_table(story):
    if story.working.startswith("main"):
        pytest.skip("DuckDB has one process at a time")
    story.sql("update raw.hits set page = 'again'")
    story.build(LAST)
    command = [BIN / "evidence_tool", "promote", "--dbt", story.dbt, "--project-dir", story.project.folder]
    with ThreadPoolExecutor() as pool:
        runs = list(pool.map(lambda _: subprocess.run(command, capture_output=True, text=True), range(2)))
    assert [run.returncode for run in runs] == [0, 0], runs
    assert story.sql("select page, count(*) from live.visits group by 1") == [("again", 3)]
    assert {story.status(key) for key in (FIRST, BAD, LAST)} == {(True, "release", False)}
