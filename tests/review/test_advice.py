import re

import pytest
import yaml

from evidence_tool import EvidenceError, Workspace, init
from evidence_tool.config.load import load_config
from evidence_tool.config.settings import Config
from evidence_tool.render.advice import advice_yaml
from tests.support.fixtures import files_in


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
        "lines", tests=["row_count"], unique_key=["order_id", "line"], partition_by={"field": "day"}
    )
    artifacts.model("daily", tests=[], unique_key="day", event_time="day")
    artifacts.model("odd", tests=[], unique_key="a || b").model("inline", tests=[], materialized="ephemeral")
    on_column(artifacts, "lines", "not_null", "amount")
    on_column(artifacts, "lines", "not_null", "note", where="kind = 1")
    on_column(artifacts, "lines", "not_null", "email", severity="warn")
    on_column(artifacts, "odd", "unique", "no")
    by_day = {"partition_column": "day"}
    assert {model.name: model.suggested for model in advise().models} == {
        "lines": {
            "duplicate_idempotency": {"key": ["order_id", "line"], **by_day},
            "required_field_null_rate": {"columns": ["amount"], **by_day},
            "partition_completeness": by_day,
        },
        "daily": {"row_count": {"min_rows": 1, **by_day}, "partition_completeness": by_day},
        "odd": {
            "row_count": {"min_rows": 1},
            "duplicate_idempotency": {"key": "no"},
            "required_field_null_rate": {"columns": ["no"]},
        },
    }


def test_versions_share_one_entry(artifacts, advise):
    for version in (1, 2):
        artifacts.model(f"people.v{version}", tests=[]).nodes[f"people.v{version}"].update(
            name="people", version=version
        )
    (entry,) = yaml.safe_load(advice_yaml(advise()))["models"]
    assert (entry["name"], [version["v"] for version in entry["versions"]]) == ("people", [1, 2])


def test_the_settings_do_nothing_until_uncommented_and_are_then_valid(tmp_path, artifacts, advise):
    artifacts.model("orders")
    assert advise().config_written and Workspace(tmp_path).config == Config()
    path = tmp_path / "evidence.yml"
    heading, rest = path.read_text().split("\n", 1)
    path.write_text(heading + "\n" + re.sub(r"(?m)^# ?(?!#)", "", rest))
    config = load_config(path)
    assert (len(config.policy), list(config.consumers), bool(config.alert_command)) == (
        3,
        ["export_orders"],
        True,
    )
    before = files_in(tmp_path)
    assert not advise().config_written and before.items() <= files_in(tmp_path).items()


def test_a_project_that_was_never_parsed(tmp_path, advise):
    with pytest.raises(EvidenceError, match="dbt parse"):
        init(tmp_path)
    assert not (tmp_path / "evidence.yml").exists()
