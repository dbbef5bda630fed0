"""`build` with real dbt, on a project that is not the example. The tests are steps of one story."""

import json
import os
import signal
import subprocess

import pytest
import yaml

from evidence_tool import Workspace, gate, list_datasets, verify
from tests.support.dbt import user_project
from tests.support.tools import BIN

FIRST, BAD, LAST = "2026-03-01", "2026-03-02", "2026-03-03"

FILES = {
    "seeds/raw.csv": f"id,visited_at,page\n1,{FIRST} 00:00:00,a\n2,{BAD} 23:59:59,\n3,{LAST} 00:00:00,c\n",
    "models/visits.sql": "select * from {{ ref('raw') }} where '{{ var('mine', '') }}' <> 'never'",
    "models/by_day.sql": """
        {{ config(materialized='incremental', incremental_strategy='microbatch') }}
        {{ config(batch_size='day', begin='2020-01-01', event_time='visited_at') }}
        select * from {{ ref('visits') }}""",
    "models/slow.sql": """
        {{ config(materialized='table', event_time='visited_at') }}
        select id, visited_at from {{ ref('visits') }}
        {% if execute and var('hang', false) %}
            {{ print('HANGING') }} where id < (select max(hash(range)) from range(1000000000000))
        {% endif %}""",
    "models/after_slow.sql": """
        {{ config(materialized='table', event_time='visited_at') }}
        select * from {{ ref('slow') }}""",
    "models/schema.yml": """
models:
  - name: visits
    config: {event_time: visited_at}
    data_tests:
      - run_evidence.required_field_null_rate: {arguments: {columns: [page]}}
  - name: by_day
    columns: [{name: id, data_tests: [not_null, unique]}]
  - name: slow
    columns: [{name: id, data_tests: [unique]}]
  - name: after_slow
    columns:
      - name: id
        data_tests: [relationships: {arguments: {to: ref('visits'), field: id}}]
""",
}


class Story:
    def __init__(self, folder):
        self.project = user_project(folder)
        for path, text in FILES.items():
            self.project.write(path, text)
        self.workspace = Workspace(folder)

    def start(self, *words):
        environment = os.environ | {
            "PYTHONDONTWRITEBYTECODE": "",
            "PYTHONUNBUFFERED": "1",
            "EVIDENCE_DBT": str(BIN / "dbt"),
        }
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(
            [BIN / "evidence_tool", *words], cwd=self.project.folder, env=environment, text=True, **pipes
        )

    def run(self, *words):
        process = self.start(*words)
        out, errors = process.communicate()
        assert "Traceback" not in errors
        return process.returncode, out, errors

    def states(self, key):
        return {
            listed.dataset.name: listed.partitions[0].state for listed in list_datasets(self.workspace, key)
        }


@pytest.fixture(scope="module")
def story(tmp_path_factory):
    return Story(tmp_path_factory.mktemp("story"))


@pytest.fixture(scope="module")
def three_days(story):
    """The range, built with the checks that `init` printed merged in."""
    assert story.project.dbt("parse").code == 0
    status, printed, _ = story.run("init")
    schema = yaml.safe_load(FILES["models/schema.yml"])
    suggested = {model["name"]: model["data_tests"] for model in yaml.safe_load(printed)["models"]}
    for model in schema["models"]:
        model["data_tests"] = model.get("data_tests", []) + suggested[model["name"]]
    story.project.write("models/schema.yml", schema)
    assert status == 0
    return story.run("build", "--partition", f"{FIRST}..{LAST}", "--json", "--", "--vars", "{mine: kept}")


def test_a_range_blocks_exactly_the_faulty_day(story, three_days):
    status, out, errors = three_days
    records = [record for record in json.loads(out) if record["asset_key"].startswith("model.")]
    assert status == 1 and "Running with dbt" in errors
    assert {(record["partition_key"], record["downstream_decision"]) for record in records} == {
        (FIRST, "release"),
        (BAD, "block"),
        (LAST, "release"),
    }
    assert story.states(BAD) == {
        "raw": "READY",
        "visits": "FAILED",
        "by_day": "SKIPPED",
        "slow": "SKIPPED",
        "after_slow": "SKIPPED",
    }
    assert [record["output_row_count"] for record in records if record["asset_key"].endswith("by_day")] == [
        1,
        1,
        1,
    ]
    assert "kept" in (story.project.folder / "target/compiled/user/models/visits.sql").read_text()


def test_what_init_printed_ran(three_days):
    by_day = next(record for record in json.loads(three_days[1]) if record["asset_key"].endswith("by_day"))
    assert {check["kind"] for check in by_day["checks"] if check["status"] == "passed"} == {
        *("not_null", "unique", "row_count", "partition_completeness")
    }


def test_a_parse_error_cannot_pass_off_leftovers(story, three_days):
    before = verify(story.workspace).head, story.states(FIRST)
    story.project.write("models/broken.sql", "select * from {{ ref('nowhere') }}")
    status, out, errors = story.run("build", "--partition", FIRST, "--json")
    (story.project.folder / "models/broken.sql").unlink()
    assert (status, json.loads(out), "nowhere" in errors) == (1, [], True)
    assert (verify(story.workspace).head, story.states(FIRST)) == before


def test_a_blocked_neighbour_does_not_fail_the_build(story, three_days):
    story.project.write(
        "evidence.yml", {"policy": [{"match": {"name": "after_slow"}, "require_checks": "unique"}]}
    )
    status, out, _ = story.run("build", "--partition", FIRST, "--", "--select", "visits")
    (story.project.folder / "evidence.yml").unlink()
    assert (status, story.states(FIRST)["after_slow"]) == (0, "SKIPPED"), out
    assert "3 assets not covered" in out


def test_an_interrupted_build_leaves_nothing_pending(story, three_days):
    process = story.start("build", "--partition", LAST, "--", "--select", "slow+", "--vars", "{hang: true}")
    assert any("HANGING" in line for line in iter(process.stdout.readline, ""))
    during = story.states(LAST)
    process.send_signal(signal.SIGTERM)
    out, _ = process.communicate()
    assert (during["slow"], during["after_slow"], during["visits"]) == ("PENDING", "PENDING", "READY")
    assert (process.returncode, "run_incomplete" in out) == (1, True)
    assert (story.states(LAST)["slow"], story.states(LAST)["after_slow"]) == ("SKIPPED", "READY")
    assert gate(story.workspace, "slow", LAST)[0].reason.startswith("run_incomplete")
    assert verify(story.workspace).ok
