import json
import re

import pytest

from evidence_tool import EvidenceError
from evidence_tool.artifacts.log import LogTail
from evidence_tool.artifacts.manifest import read_manifest
from evidence_tool.artifacts.project import find_project_dir, find_target_dir
from evidence_tool.artifacts.run import read_run
from evidence_tool.common import limits
from tests.support.verdicts import DAY, edit_json, judged, told


@pytest.fixture
def shop(artifacts):
    return artifacts.source("raw").model("people").model("orders", ["raw"], ["unique", "row_count"])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "does not exist"),
        (b"", "cut short"),
        (b'{"metadata": {"dbt_version": "1', "cut short"),
        (b"\xff\xfe\x00", "cut short"),
        (b"[1, 2]", "not the dbt artifact"),
        (b'{"name": "package.json"}', "not the dbt artifact"),
        (b'{"x": ' + b"[" * 200_000, "nests too deeply"),
        (
            b'{"metadata": {"dbt_schema_version": "x/dbt/catalog/v1.json"}, "nodes": {}, "results": []}',
            "catalog",
        ),
    ],
    ids=lambda value: str(value)[:20],
)
@pytest.mark.parametrize("name", ["manifest.json", "run_results.json"])
def test_unusable_files(shop, name, content, message):
    path = shop.build() / name
    path.unlink() if content is None else path.write_bytes(content)
    with pytest.raises(EvidenceError, match=f"{re.escape(str(path))}.*{message}"):
        read_run([path.parent])


def test_a_file_over_the_limit_is_not_read(shop):
    path = shop.build() / "manifest.json"
    with path.open("wb") as file:
        file.truncate(limits.ARTIFACT_BYTES + 1)
    with pytest.raises(EvidenceError, match="over the limit"):
        read_run([path.parent])


@pytest.mark.parametrize("which", ["compile", "generate", "show", "clone", "run-operation", None])
def test_commands_that_prove_nothing(shop, which):
    with pytest.raises(EvidenceError, match=f"{which or 'which command'}.*proves nothing"):
        read_run([shop.build(which=which)])


def test_results_that_cover_no_asset(shop):
    with pytest.raises(EvidenceError, match="no result for any"):
        read_run([shop.invoke({"operation.shop.hook": "success"})])


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_as_windows_saves_them(shop, encoding):
    folder = shop.build()
    for path in folder.iterdir():
        path.write_bytes(
            json.dumps(json.loads(path.read_bytes()), indent=1).replace("\n", "\r\n").encode(encoding)
        )
    assert judged(folder)["orders"].status == "passed"


def test_infinity_as_dbt_writes_it(shop):
    shop.nodes["orders:unique"]["test_metadata"]["kwargs"]["max_value"] = float("inf")
    assert judged(shop.build())["orders"].status == "passed"


def test_an_unfamiliar_label_is_read_with_a_warning(shop):
    folder = shop.build()
    edit_json(
        folder / "manifest.json",
        lambda file: file["metadata"].update(dbt_schema_version="x/dbt/manifest/v20.json"),
    )
    with pytest.warns(RuntimeWarning, match="v20"):
        assert judged(folder)["orders"].status == "passed"


@pytest.mark.parametrize(
    "variables", [{"partition_key": 20260417}, f"{{partition_key: {DAY}}}", {"partition_key": f"dt={DAY}"}]
)
def test_the_partition_var_in_each_form(shop, variables):
    assert read_run([shop.run(vars=variables)]).invocations[0].keys == [DAY]


def test_dbt_2_keeps_markers_in_the_manifest(shop):
    folder = shop.build(partition=DAY, version="2.0.0", vars=None)
    results = json.loads((folder / "run_results.json").read_bytes())
    code = (
        results["results"][-1]
        .pop("compiled_code")
        .replace('{"partition_key"', '{"run_flags": {}, "partition_key"')
    )
    (folder / "run_results.json").write_text(json.dumps(results))
    edit_json(
        folder / "manifest.json",
        lambda file: file["nodes"][shop.id("orders:row_count")].update(compiled_code=code),
    )
    record = judged(folder)[f"orders@{DAY}"]
    assert (told(record), record.output_row_count) == ("passed release checks_passed", 20)


def test_a_marker_of_a_newer_package_is_refused(shop):
    path = shop.build() / "run_results.json"
    path.write_text(path.read_text().replace("run_evidence:v1", "run_evidence:v3"))
    with pytest.raises(EvidenceError, match="format v3"):
        read_run([path.parent])


def test_freshness_accounts_for_the_manifest_that_it_rewrote(shop):
    folder, sources = shop.build(), shop.freshness({"raw": "pass"})
    invocation = json.loads(sources.read_bytes())["metadata"]["invocation_id"]
    edit_json(folder / "manifest.json", lambda file: file["metadata"].update(invocation_id=invocation))
    assert told(judged(folder)["orders"]) == "skipped block artifacts_mismatch"
    assert judged(folder, sources=sources)["orders"].status == "passed"
    (folder / "run_results.json").unlink()
    assert judged(folder, sources=sources).keys() == {"raw", "analytics", "lakehouse"}


@pytest.mark.parametrize(
    ("fields", "owner"),
    [
        ({"model": "{{ get_where_subquery(ref('orders')) }}"}, "orders"),
        ({"model": '{{ ref("shop", "people") }}'}, "people"),
        ({"model": "{{ get_where_subquery(source('raw', 'raw')) }}"}, "raw"),
        ({"file_key_name": "models.orders"}, "orders"),
        ({"file_key_name": "sources.raw"}, "raw"),
    ],
)
def test_the_owner_of_a_test_with_no_attached_node(shop, fields, owner):
    node = shop.test("link", ["people", "raw", "orders"], "relationships").nodes["link"]
    node.update(attached_node=None, file_key_name=fields.get("file_key_name"))
    node["test_metadata"]["kwargs"] = {"to": "ref('people')", "model": fields.get("model")}
    assert read_manifest(shop.build()).project.checks[shop.id("link")].owners == (shop.id(owner),)


def test_a_disabled_test_is_not_expected(shop):
    shop.nodes["orders:unique"]["config"]["enabled"] = False
    assert judged(shop.build({"orders:unique": None}))["orders"].status == "passed"


def test_dbt_conventions_find_the_artifacts(tmp_path, monkeypatch):
    (tmp_path / "models").mkdir()
    (tmp_path / "dbt_project.yml").write_text("name: a\nname: b\ntarget-path: out\n")
    monkeypatch.chdir(tmp_path / "models")
    assert find_target_dir(find_project_dir()).resolve() == tmp_path / "out"
    monkeypatch.setenv("DBT_TARGET_PATH", "elsewhere")
    monkeypatch.setenv("DBT_PROJECT_DIR", ".")
    assert find_target_dir(find_project_dir()).resolve() == tmp_path / "models" / "elsewhere"


def test_a_log_tells_what_began_only_if_it_is_whole(tmp_path):
    log = tmp_path / "dbt.log"
    log.write_text("running dbt with arguments\nBegan running node model.shop.old\n")
    tail = LogTail(tmp_path)
    assert tail.started_nodes() is None
    log.write_text(log.read_text() + "running dbt with arguments\r\nBegan running node model.shop.new\r\n")
    assert tail.started_nodes() == {"model.shop.new"}
    (tmp_path / "dbt.log.1").write_text("rotated")
    assert tail.started_nodes() is None
