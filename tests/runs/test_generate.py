import json
from datetime import timedelta

import pytest

from evidence_tool import EvidenceError, Provenance, generate, validate, verify
from evidence_tool.store.bundle import sha256
from tests.support.artifacts import START
from tests.support.fixtures import configure, files_in
from tests.support.ledger import ask, events, record
from tests.support.verdicts import DAY, NEXT_DAY, edit_json

TRACE = "0af7651916cd43dd8448eb211c80319c"


@pytest.fixture
def shop(artifacts):
    return artifacts.model("orders", tests=["unique", "row_count"]).model("bare", tests=[])


def test_the_index_holds_each_digest(local_workspace, shop):
    generated = generate(local_workspace, [folder := shop.build()])
    index = json.loads((generated.folder / "index.json").read_bytes())
    assert index["records"] == {
        path.name: sha256(body)
        for path, body in files_in(generated.folder).items()
        if path.name != "index.json"
    }
    assert {file["name"]: file["sha256"] for file in index["inputs"]} == {
        path.name: sha256(body) for path, body in files_in(folder).items()
    }


def test_the_same_judgement_is_recorded_once(workspace, shop, monkeypatch):
    first = generate(workspace, [folder := shop.build(partition=DAY)])
    before = files_in(workspace.store), events(workspace, "orders")
    monkeypatch.setenv("EVIDENCE_TRACE_ID", "a retry")
    again = generate(workspace, [folder, folder], f"dt={DAY}")
    assert (again.repeated, again.run_id, again.records) == (True, first.run_id, first.records)
    assert (files_in(workspace.store), events(workspace, "orders")) == before


def test_the_later_judgement_stands(workspace, shop):
    folder, seen = shop.build(partition=DAY), []
    for effect, dry_run in [
        ("note", True),
        ("note", False),
        ("block", False),
        ("note", True),
        ("note", False),
    ]:
        configure(workspace, policy=[{"effects": {"no_checks_defined": effect}}])
        generate(workspace, [folder], dry_run=dry_run)
        seen.append(ask(workspace, "bare").state)
    assert seen == ["NONE", "READY", "SKIPPED", "SKIPPED", "READY"]
    assert (verify(workspace).ok, verify(workspace).runs) == (True, 4)


def test_refusals_write_nothing(workspace, shop):
    plain, measured = shop.build(), shop.build(partition=DAY)
    generate(workspace, [plain], DAY)
    before = files_in(workspace.store)
    for folder, options, message in [
        (measured, {"partition": NEXT_DAY}, f"contradicts.*{DAY}"),
        (measured, {"not_before": START + timedelta(days=1)}, "written at 2026-04-18 02:01:00"),
        (plain, {"partition": NEXT_DAY}, f"on record as {DAY}"),
        (plain, {}, f"on record as {DAY}"),
        (plain, {"partition": "17/04/2026"}, "not a date"),
    ]:
        with pytest.raises(EvidenceError, match=message):
            generate(workspace, [folder], **options)
    assert files_in(workspace.store) == before


@pytest.mark.parametrize(
    ("variables", "given", "expected"),
    [
        ({}, None, (None, None, None)),
        (
            {"GITHUB_SHA": "abc", "TRACEPARENT": f"00-{TRACE}-b7ad6b7169203331-01", "DATA_RELEASE_ID": "r1"},
            None,
            ("abc", TRACE, "r1"),
        ),
        ({"TRACEPARENT": f"00-{'0' * 32}-b7ad6b7169203331-01", "GIT_SHA": " "}, None, (None, None, None)),
        ({"GITHUB_SHA": "abc"}, Provenance("def", "t", "r2"), ("def", "t", "r2")),
    ],
)
def test_provenance(local_workspace, shop, monkeypatch, variables, given, expected):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    orders = record(local_workspace, shop.build(), provenance=given)["orders"]
    assert (orders.git_sha, orders.trace_id, orders.data_release_id) == expected


def test_no_secret_is_copied(local_workspace, shop):
    shop.model(
        "file",
        materialized="external",
        location="s3://key:SECRET@bucket/file.parquet?token=SECRET",
        meta={"key": "SECRET"},
    )
    shop.nodes["file"].update(raw_code="SECRET", compiled_code="SECRET", relation_name="read('SECRET')")
    folder = shop.build({"orders": "error"}, vars={"token": "SECRET"}, invocation_command="SECRET")

    def plant(file):
        file["metadata"]["env"] = {"KEY": "SECRET"}
        for result in file["results"]:
            result.update(message="SECRET", compiled_code=result.get("compiled_code", "") + "SECRET")

    edit_json(folder / "run_results.json", plant)
    assert record(local_workspace, folder)["file"].sample_path == "s3://bucket/file.parquet"
    assert not [path for path, body in files_in(local_workspace.store).items() if b"SECRET" in body]


def test_odd_names_and_keys_stay_apart_inside_the_store(workspace, artifacts):
    names, keys = (
        ["../../up", "a:b", "it's", "Case", "case", "x" * 300],
        ["../..", "a=b/c", 'q="', "K", "k", "y" * 300],
    )
    for name in names:
        artifacts.model(name)
    for key in keys:
        generate(workspace, [artifacts.build(partition=key)])
    assert all(ask(workspace, f"model.shop.{name}", key).usable for name in names for key in keys)
    assert [checked.valid for checked in validate([workspace.store])] == [True] * (len(names) + 2) * len(keys)


def test_a_rule_that_matches_nothing_is_pointed_out(local_workspace, shop):
    configure(local_workspace, policy=[{"match": {"tag": "finanse"}, "require_checks": "row_count"}])
    with pytest.warns(RuntimeWarning, match=r"policy\[0\]` matches no asset"):
        generate(local_workspace, [shop.build()])


def test_the_right_manifest_restores_what_a_wrong_one_blocked(workspace, shop):
    manifest = (folder := shop.build(partition=DAY)) / "manifest.json"
    own, usable = manifest.read_text(), []
    for text in (own, own.replace('"invocation_id": "', '"invocation_id": "x'), own):
        manifest.write_text(text)
        generate(workspace, [folder])
        usable.append(ask(workspace, "orders").usable)
    assert usable == [True, False, True]
