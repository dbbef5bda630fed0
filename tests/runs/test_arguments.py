import datetime

import pytest
import yaml

from evidence_tool import EvidenceError
from evidence_tool.runs.arguments import DbtArguments, project_dir_in
from tests.support.verdicts import DAY, TWO_DAYS


def no_help(command):
    raise AssertionError("known flags must not cost a start of dbt")


def after(words, option):
    return words[words.index(option) + 1]


@pytest.mark.parametrize(
    "given", [["--vars", "{since: 2026-01-01, city: 北京}"], ['--vars={since: 2026-01-01, "city": "北京"}']]
)
def test_the_partition_joins_the_users_vars(tmp_path, given):
    step = DbtArguments([*given, "-s", "a", "b"], tmp_path, f"dt={DAY}").build(microbatch=False)
    assert step[:4] == ["build", "--select", "a", "b"] and step.count("--vars") == 1
    assert yaml.safe_load(after(step, "--vars")) == {
        "since": datetime.date(2026, 1, 1),
        "city": "北京",
        "partition_key": DAY,
    }
    assert "--event-time-start" not in step


@pytest.mark.parametrize(
    ("partition", "words", "window"),
    [
        (TWO_DAYS, [], ("2026-04-17T00:00:00", "2026-04-19T00:00:00")),
        ("2026-12", [], ("2026-12-01T00:00:00", "2027-01-01T00:00:00")),
        (
            DAY,
            ["--vars", "partition_timezone: Asia/Shanghai"],
            ("2026-04-16T16:00:00", "2026-04-17T16:00:00"),
        ),
    ],
)
def test_microbatch_gets_the_window(tmp_path, partition, words, window):
    step = DbtArguments(words, tmp_path, partition).build(microbatch=True)
    assert (after(step, "--event-time-start"), after(step, "--event-time-end")) == window


def test_catching_up_replaces_the_selection_and_keeps_the_rest(tmp_path):
    words = ["--threads", "4", "--show", "-tprod", "--selector", "nightly", "--resource-types", "model"]
    arguments = DbtArguments([*words, "--defer", "--favor-state", "--state", "old"], tmp_path, TWO_DAYS)
    build, test = arguments.build_skipped(tmp_path, True), arguments.test_skipped(tmp_path, no_help)
    for step in (build, test):
        given = [
            after(step, name) for name in ("--select", "--state", "--defer-state", "--target", "--threads")
        ]
        assert given == ["result:skipped", str(tmp_path), "old", "prod", "4"]
        assert not {"--selector", "--resource-type", "--favor-state"} & set(step)
    assert {"--show", "--event-time-start"} <= set(build) - set(test)
    assert "--threads" not in arguments.listing(no_help)


@pytest.mark.parametrize(
    ("partition", "words", "expected"),
    [(TWO_DAYS, [], True), (DAY, [], False), (TWO_DAYS, ["--empty"], False), (TWO_DAYS, ["-qx"], False)],
)
def test_only_a_range_catches_up(tmp_path, partition, words, expected):
    assert DbtArguments(words, tmp_path, partition).may_catch_up is expected


def test_an_unknown_flag_goes_to_the_commands_whose_help_lists_it(tmp_path):
    text = """Options:
  --new / --no-new    Unlike --sqlparse, this is for
                      --sqlparse every command.
  -r, --record PATH   Where to.
"""
    arguments = DbtArguments(["--sqlparse", "{}", "--no-new", "-r", "x"], tmp_path, None)
    assert arguments.listing(lambda command: text)[:5] == ["ls", "--no-new", "-r", "x", "--project-dir"]
    assert after(arguments.build(False), "--sqlparse") == "{}"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--full-refresh"], "cut a microbatch table"),
        (["-f"], "cut a microbatch table"),
        (["--event-time-start", DAY], "sets dbt's --event-time-start"),
        (["--vars", "partition_key: 2026-01-01"], "contradicts"),
        (["--vars", "{secret: ["], "not valid YAML"),
        (["--no-write-json"], "no results"),
        (["orders"], "--select orders"),
    ],
)
def test_refusals(tmp_path, words, message):
    with pytest.raises(EvidenceError, match=message):
        DbtArguments(words, tmp_path, DAY)


def test_dbts_environment_counts(tmp_path, monkeypatch):
    monkeypatch.setenv("DBT_EMPTY", "true")
    monkeypatch.setenv("DBT_ENGINE_FULL_REFRESH", "1")
    assert DbtArguments([], tmp_path, None).empty_or_sampled
    assert not DbtArguments(["--no-empty"], tmp_path, None).empty_or_sampled
    with pytest.raises(EvidenceError, match="--full-refresh"):
        DbtArguments([], tmp_path, DAY)


def test_the_users_own_window(tmp_path):
    words = ["--event-time-start", DAY, "--event-time-end", "2026-04-19"]
    assert DbtArguments(words, tmp_path, None).window_keys == [DAY, "2026-04-18"]


def test_the_projects_profile_serves_where_dbt_would_find_none(tmp_path, monkeypatch):
    (project := tmp_path / "project").mkdir()
    (project / "profiles.yml").touch()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    assert after(DbtArguments([], project, None).listing(no_help), "--profiles-dir") == str(project)
    (tmp_path / "profiles.yml").touch()
    assert "--profiles-dir" not in DbtArguments([], project, None).listing(no_help)


def test_where_dbt_works(tmp_path):
    (tmp_path / "dbt_project.yml").write_text(f"name: shop\nvars: {{shop: {{partition_key: {DAY}}}}}")
    arguments = DbtArguments(["--target-path=out"], tmp_path, None)
    assert (arguments.target_dir, arguments.expected_keys) == (tmp_path / "out", [DAY])
    assert project_dir_in(["--project-dir", "elsewhere"]) == "elsewhere"
