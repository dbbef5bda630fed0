import json
from functools import cache
from importlib import import_module
from pkgutil import iter_modules

import jsonschema_rs
import msgspec
import pytest
from jsonschema import Draft202012Validator
from openlineage.client import generated

from evidence_tool.runs.generate import generate
from tests.publish.shop import DAY

# What the specification asks of these strings, and the client's classes do not keep.
_FORMATS = {"eventTime": "date-time", "runId": "uuid", "producer": "uri", "_producer": "uri"}
FORMATS = jsonschema_rs.Draft202012Validator(
    {"properties": {name: {"format": form} for name, form in _FORMATS.items()}}, validate_formats=True
)


@cache
def validator(url):
    """The client ships OpenLineage's schemas as the classes that were generated from them."""
    modules = [
        import_module(f"{generated.__name__}.{module.name}") for module in iter_modules(generated.__path__)
    ]
    classes = {
        member for module in modules for member in vars(module).values() if hasattr(member, "_get_schema")
    }
    (found,) = [
        candidate
        for candidate in classes
        if "_get_schema" in vars(candidate) and candidate._get_schema() == url
    ]
    schema = msgspec.json.schema(found)
    for name, part in schema["$defs"].items():
        if "properties" in part and (name == found.__name__ or not name.endswith("Facet")):
            part["additionalProperties"] = False
    return Draft202012Validator(schema)


def validated(server):
    """The events, each of which and each of whose facets fits the schema that it names."""
    events = [request.json for request in server.accepted]
    for event in events:
        validator(event["schemaURL"]).validate(event)
        FORMATS.validate(event | event["run"])
        (table,) = event["inputs"]
        for facet in (event["run"]["facets"] | table["facets"] | table["inputFacets"]).values():
            validator(facet["_schemaURL"]).validate(facet)
            FORMATS.validate(facet)
    return events


@pytest.fixture(autouse=True)
def _target(shop, server):
    shop.target("openlineage", server.url, dataset_namespace="duckdb://shop")


def test_a_record_is_a_run_with_its_facets(shop, server):
    shop.artifacts.test("orders:nulls", ["orders"], "required_field_null_rate")
    target = shop.artifacts.build(partition=DAY)
    results = json.loads((target / "run_results.json").read_text())
    measured = {"rows": 20, "nulls": {"amount": 1}, "rates": {"amount": 0.05}}
    marker = {"partition_key": DAY, "partitions": [{"key": DAY, "level": "pass", "measurements": measured}]}
    results["results"][-1]["compiled_code"] = f"/* run_evidence:v1 {json.dumps(marker)} */\nselect 1"
    (target / "run_results.json").write_text(json.dumps(results))
    run_id = generate(shop.workspace, [target]).run_id
    shop.publish()
    start, end = validated(server)
    assert {request.path for request in server.accepted} == {"/api/v1/lineage"}
    assert (start["eventType"], end["eventType"]) == ("START", "COMPLETE")
    assert start["run"]["runId"] == end["run"]["runId"]
    assert (end["job"]["namespace"], end["job"]["name"]) == ("shop", "model.shop.orders.evidence")
    assert {tag["key"]: tag["value"] for tag in end["run"]["facets"]["tags"]["tags"]}["partition_key"] == DAY
    (table,) = end["inputs"]
    assert (table["namespace"], table["name"]) == ("duckdb://shop", "db.main.orders")
    assert table["facets"]["version"]["datasetVersion"] == run_id
    metrics = table["inputFacets"]["dataQualityMetrics"]
    assert (metrics["rowCount"], metrics["columnMetrics"]["amount"]["nullCount"]) == (20, 1)
    assert not validator(metrics["_schemaURL"]).is_valid(metrics | {"rowCount": "20"})


@pytest.mark.parametrize(
    ("statuses", "ending", "status", "severity"),
    [
        ({}, "COMPLETE", "pass", "error"),
        ({"orders:unique": "warn"}, "COMPLETE", "fail", "warn"),
        ({"orders:unique": "skipped"}, "COMPLETE", "skip", "error"),
        ({"orders:unique": "fail"}, "FAIL", "fail", "error"),
        ({"orders:unique": "error"}, "FAIL", "error", "error"),
        ({"orders:unique": None, "orders:row_count": None}, "ABORT", "skip", "error"),
    ],
)
def test_each_check_keeps_its_status(shop, server, statuses, ending, status, severity):
    shop.build(DAY, statuses)
    shop.publish()
    _, end = validated(server)
    assertions = end["inputs"][0]["inputFacets"]["dataQualityAssertions"]["assertions"]
    (unique,) = [assertion for assertion in assertions if assertion["assertion"] == "unique"]
    assert (end["eventType"], unique["status"], unique["severity"]) == (ending, status, severity)
    assert unique["success"] == (status == "pass")


def test_it_gets_every_record_and_nothing_that_has_none(shop, server):
    shop.build()
    shop.fail()
    shop.produce("feed")
    server.answer_next(200, 503)
    shop.publish()
    events = validated(server)
    assert [event["eventType"] for event in events] == ["START", "START", "COMPLETE", "START", "FAIL"]
    assert len({event["run"]["runId"] for event in events}) == 2


@pytest.mark.parametrize(
    ("variable", "words"),
    [
        ("OPENLINEAGE_DISABLED", "would have the client drop"),
        ("OPENLINEAGE__FACETS", "cannot read its settings"),
    ],
)
def test_a_client_that_would_send_nothing_is_an_error(shop, tool, monkeypatch, variable, words):
    shop.build()
    monkeypatch.setenv(variable, "true")
    assert words in tool("publish", status=2).stderr
