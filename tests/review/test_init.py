import re

import pytest
import yaml

from evidence_tool import EvidenceError, Workspace, init
from evidence_tool.artifacts.manifest import read_manifest
from evidence_tool.config.load import load_config
from evidence_tool.config.settings import Config
from evidence_tool.render.init import init_text, init_yaml
from evidence_tool.verdict.policy import Match, Rule, policy_for
from tests.support.fixtures import files_in
from tests.support.verdicts import edit_json, judged


@pytest.fixture
def advise(tmp_path, artifacts):
    (tmp_path / "dbt_project.yml").write_text("name: shop")
    return lambda: init(tmp_path, artifacts.build())


def on_column(artifacts, model, kind, column, **config):
    node = artifacts.test(f"{model}:{kind}:{column}", [model], kind).nodes[f"{model}:{kind}:{column}"]
    node["test_metadata"]["kwargs"]["column_name"] = column
    node["config"].update(config)


def test_what_is_inferred(artifacts, advise):
    artifacts.model(
        "lines", tests=["row_count"], unique_key=["id", "line", "DAY"], partition_by={"field": "day"}
    )
    artifacts.model("daily", tests=[], unique_key="day", event_time="day")
    artifacts.model("odd", tests=[], unique_key="a || b").model("inline", tests=[], materialized="ephemeral")
    on_column(artifacts, "lines", "not_null", "ID")
    on_column(artifacts, "lines", "not_null", "line", where="kind = 1")
    on_column(artifacts, "lines", "unique", "id", severity="warn")
    on_column(artifacts, "daily", "unique", '"Day"')
    on_column(artifacts, "odd", "unique", "no")
    by_day = {"partition_column": "day"}
    assert {model.name: model.suggested for model in advise().models} == {
        "lines": {
            "duplicate_idempotency": {"key": ["id", "line", "DAY"], **by_day},
            "required_field_null_rate": {"columns": ["line"], **by_day},  # never the partition column
            "partition_completeness": by_day,
        },
        "daily": {"row_count": {"min_rows": 1, **by_day}, "partition_completeness": by_day},
        "odd": {"row_count": {"min_rows": 1}, "required_field_null_rate": {"columns": ["no"]}},
    }


def test_what_other_tests_cover_is_not_repeated(artifacts, advise):
    artifacts.model("lines", tests=["unique_combination_of_columns", "at_least_one"], unique_key="a, b, c")
    for kind in ("unique_combination_of_columns", "at_least_one"):
        metadata = artifacts.nodes[f"lines:{kind}"]["test_metadata"]
        metadata.update(namespace="dbt_utils", kwargs={"combination_of_columns": ["b", "a"]})
    for column in "abc":
        on_column(artifacts, "lines", "not_null", column)
    (model,) = advise().models
    assert model.suggested == {}
    assert model.covered == ["row_count", "duplicate_idempotency", "required_field_null_rate"]


def time(name, grain="day", **fields):
    return {"name": name, "type": "time", "type_params": {"time_granularity": grain}, **fields}


@pytest.mark.parametrize(
    ("config", "dimensions", "column"),
    [
        ({"event_time": "at", "partition_by": "day"}, [time("sold")], "at"),
        ({"partition_by": {"field": "day"}}, [time("sold")], "day"),
        ({"partition_by": {"field": "id", "range": {"start": 0}}}, [], None),
        ({"partition_by": ["region", "order_date"]}, [], "order_date"),
        ({"partition_by": ["bucket(8, id)", "days(created)"]}, [], "created"),
        ({"partition_by": ["year", "month", "day"]}, [], None),
        ({}, [time("paid"), time("sold", expr="cast(sold_at as date)")], "sold_at"),
        ({}, [time("loaded", is_partition=True), time("sold")], "loaded"),
        ({}, [time("paid"), {"name": "region", "type": "categorical"}], "paid"),
        ({}, [time("paid"), time("shipped")], None),
        ({}, [time("sold", "month")], None),
        ({}, [time("sold", expr="coalesce(a, b)")], None),
        ({"meta": {"partitioned": False}}, [time("sold")], None),
    ],
)
def test_the_partition_column(tmp_path, artifacts, advise, config, dimensions, column):
    target = artifacts.model("orders", **config).build()
    semantic = {"depends_on": {"nodes": [artifacts.id("orders")]}, "defaults": {"agg_time_dimension": "sold"}}
    models = {"semantic_model.shop.orders": semantic | {"dimensions": dimensions}}
    edit_json(target / "manifest.json", lambda file: file.update(semantic_models=models))
    (model,) = init(tmp_path, target).models
    assert model.partition_column == model.suggested["row_count"].get("partition_column") == column


def test_policy_can_say_that_a_model_has_no_partitions(tmp_path, artifacts, advise):
    artifacts.model("people", event_time="joined")
    (tmp_path / "evidence.yml").write_text("policy: [{match: {name: people}, partitioned: false}]")
    assert advise().models[0].suggested == {"row_count": {"min_rows": 1}}


def test_a_packages_unchecked_models_are_offered_policy(artifacts, advise):
    artifacts.model("leads", tests=[]).nodes["leads"]["unique_id"] = "model.crm.leads"
    artifacts.model("deals", tests=[]).nodes["deals"]["unique_id"] = "model.crm.deals"
    artifacts.test("deals:unique", ["deals"], "unique")
    advice = advise()
    (package,) = advice.packages
    assert (advice.models, package.unchecked) == ([], ["leads"])
    assert "name: model.crm.*" in init_text(advice)
    records = judged(artifacts.build(), policy=[package.rule])
    assert [records[name].downstream_decision for name in ("leads", "deals")] == ["block", "release"]


def test_versions_share_one_entry(artifacts, advise):
    for version in (1, 2):
        artifacts.model(f"people.v{version}", tests=[]).nodes[f"people.v{version}"].update(
            name="people", version=version
        )
    (entry,) = yaml.safe_load(init_yaml(advise()))["models"]
    assert (entry["name"], [version["v"] for version in entry["versions"]]) == ("people", [1, 2])


def test_the_other_settings_do_nothing_until_uncommented_and_are_then_valid(tmp_path, artifacts, advise):
    artifacts.model("orders")
    assert advise().config_written and Workspace(tmp_path).config == Config(
        (Rule(Match(name=("orders",)), profile=True),)
    )
    path = tmp_path / "evidence.yml"
    heading, rest = path.read_text().split("\n", 1)
    path.write_text(heading + "\n" + re.sub(r"(?m)^# ?(?!#)", "", rest))
    config = load_config(path)
    assert (len(config.policy), list(config.consumers), bool(config.alert_command)) == (
        5,
        ["export_orders"],
        True,
    )
    before = files_in(tmp_path)
    assert not advise().config_written and before.items() <= files_in(tmp_path).items()


def test_a_project_that_was_never_parsed(tmp_path, advise):
    with pytest.raises(EvidenceError, match="dbt parse"):
        init(tmp_path)
    assert not (tmp_path / "evidence.yml").exists()


@pytest.mark.parametrize("in_marts", [True, False])
def test_the_first_policy_profiles_the_marts_and_says_what_that_costs(tmp_path, artifacts, advise, in_marts):
    artifacts.model("staged").daily("lines", ["staged"], partition_by={"field": "day"}).model(
        "sums", ["staged"]
    )
    for name in ("lines", "sums") if in_marts else ():
        artifacts.nodes[name]["original_file_path"] = f"models/marts/finance/{name}.sql"
    text = init_text(advise())
    assert "the rows of 2 marts" in text and "all rows of sums" in text and "the 7 before of lines" in text
    rules = load_config(tmp_path / "evidence.yml").policy
    assets = read_manifest(artifacts.build()).project.assets.values()
    policies = {asset.name: policy_for(asset, rules) for asset in assets}
    assert {name: policy.partition_column for name, policy in policies.items() if policy.profile} == {
        "lines": "day",
        "sums": None,
    }
    assert advise().profiling is None
