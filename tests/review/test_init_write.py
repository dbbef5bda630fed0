"""`init --write` on files as people lay them out, and once through real dbt."""

import difflib
import json

import pytest
import yaml

from evidence_tool import EvidenceError, init
from evidence_tool.render.init import init_text, init_yaml
from tests.support.dbt import user_project
from tests.support.fixtures import files_in

CHECK = {"run_evidence.row_count": {"name": "orders_row_count", "arguments": {"min_rows": 1}}}
LAYOUTS = {
    "no tests": "models:\n  - name: orders  # ours\n\n  # theirs\n  - name: other\n",
    "before columns": "models:\n  - name: orders\n    # the columns\n    columns:\n      - name: id\n",
    "a list": "models:\n  - name: orders\n    data_tests:\n      - a  # why\n# note\n      - b: {}\n",
    "the older key": "models:\n- name: orders\n  tests:\n  - a\n  columns:\n  - name: id\n- name: other\n",
    "wide indents": "models:\n    -   name: 'orders'\n        data_tests:\n            -   a\nsources: []\n",
    "a flow list": "models:\n  - name: orders\n    data_tests: [a, {b: {c: 1}},  # why\n    ]\n",
    "an empty list": "models:\n  - name: orders\n    data_tests: []\n",
    "an empty key": "models:\n  - name: orders\n    data_tests:  # none yet\n    description: x\n",
    "a flow entry": "models: [{name: orders}, {name: other}]\n",
    "text last": "---\nmodels:\n  - name: orders\n    description: |\n      北京 😀\n\n      # Use\n...\n",
    "no last line end": "models:\n  - name: orders\n    description: \"{{ doc('orders') }}\"",
    "Windows": "\ufeffmodels:\r\n  - name: orders\r\n    data_tests:\r\n      - a\r\n",
    "merged in": "x: &x\n  data_tests: [a]\nmodels:\n  - <<: *x\n    name: orders\n  - {<<: *x, name: b}\n",
    "an alias at the end": "x: &x {a: 1}\nmodels:\n  - name: orders\n    meta: *x\n",
}


@pytest.fixture
def write(tmp_path, artifacts):
    """Runs `init --write` on these files of models/, with a manifest that has `orders` in the first."""
    (tmp_path / "dbt_project.yml").write_text("name: shop")
    for folder in ("models", "dbt_packages/run_evidence"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "models/orders.sql").touch()
    artifacts.model("orders", tests=[])

    def run(files, parsed=True):
        for name, content in files.items():
            (tmp_path / "models" / name).write_bytes(content.encode())
        if files and parsed:
            artifacts.nodes["orders"]["patch_path"] = f"shop://models/{next(iter(files))}"
        return init(tmp_path, artifacts.build(), write=True)

    return run


def only_adds(before, after):
    rest = iter(after)
    return all(character in rest for character in before)


@pytest.mark.parametrize("before", LAYOUTS.values(), ids=LAYOUTS)
def test_a_check_is_added_and_all_else_stays(tmp_path, write, before):
    (addition,) = write({"s.yml": before}).additions
    after = (tmp_path / "models/s.yml").read_bytes().decode()
    expected = yaml.safe_load(before)
    entry = expected["models"][0]
    entry[addition.key] = [*(entry.get(addition.key) or []), CHECK]
    assert (addition.written, yaml.safe_load(after)) == (True, expected)
    assert only_adds(before, after) and after.count("\r\n") in (0, after.count("\n"))
    assert write({}).additions == []
    assert (tmp_path / "models/s.yml").read_bytes().decode() == after


def test_the_new_lines_look_like_their_neighbours(tmp_path, write):
    (tmp_path / "models/s.yml").touch(0o640)
    write({"s.yml": LAYOUTS["before columns"]})
    assert (tmp_path / "models/s.yml").stat().st_mode & 0o777 == 0o640
    assert (tmp_path / "models/s.yml").read_text().splitlines()[1:8] == [
        "  - name: orders",
        "    data_tests:",
        "      - run_evidence.row_count:",
        "          name: orders_row_count",
        "          arguments:",
        "            min_rows: 1",
        "    # the columns",
    ]


@pytest.mark.parametrize(
    ("before", "words"),
    [
        ("models:\n- {name: orders, data_tests: &x [a]}\n- {name: other, data_tests: *x}\n", "anchor"),
        ("models:\n- {name: other, data_tests: &x [a]}\n- {name: orders, data_tests: *x}\n", "anchor"),
        ("models:\n- name: orders\n  data_tests: [a]\n  data_tests: [b]\n", "repeated"),
        ("models:\n- name: orders\n  data_tests: unique\n", "not a list"),
        ("models:\n- name: renamed\n", "dbt parse"),
        ("models: [", "line 2"),
    ],
)
def test_what_cannot_be_edited_safely_is_printed(tmp_path, write, before, words):
    advice = write({"s.yml": before})
    assert (tmp_path / "models/s.yml").read_text() == before
    assert words in init_text(advice)
    assert yaml.safe_load(init_yaml(advice))["models"] == [{"name": "orders", "data_tests": [CHECK]}]


@pytest.mark.parametrize(
    ("files", "home"),
    [
        ({}, "orders.yml"),
        ({"orders.yml": "sources:\n  - name: raw\n"}, "orders.yml"),
        ({"orders.yml": "models:\n  - name: other\n"}, "orders.yml"),
        ({"since_parsed.yaml": "models:\n  - name: orders\n"}, "since_parsed.yaml"),
    ],
)
def test_a_model_that_had_no_entry_gets_exactly_one(tmp_path, write, files, home):
    write(files, parsed=False)
    assert write({}).additions == []
    (path,) = (tmp_path / "models").glob("*.y*ml")
    assert path.name == home and only_adds(files.get(home, ""), path.read_text())
    assert yaml.safe_load(path.read_text())["models"][-1] == {"name": "orders", "data_tests": [CHECK]}


def test_nothing_is_written_until_the_package_is_installed(tmp_path, write):
    (tmp_path / "dbt_packages/run_evidence").rmdir()
    with pytest.raises(EvidenceError, match="dbt deps"):
        write({})
    assert not list(tmp_path.glob("models/*.yml"))


VERSIONED = """\
models:
  - name: alike
    data_tests:
      - accepted_values: {arguments: {column_name: qty, values: [5], quote: false}}
    versions: [{v: 1}, {v: 2}]

  - name: unlike
    tests:
      - not_null: {arguments: {column_name: qty}}
    versions:
      - v: 1
      - v: 2
        config: {event_time: sold_on, unique_key: [id, sold_on]}
      - v: 3
        data_tests:
          - unique: {arguments: {column_name: id}}
"""


@pytest.mark.integration
def test_dbt_runs_every_old_test_and_the_new_ones(tmp_path):
    project = user_project(tmp_path)
    for name in ("alike_v1", "alike_v2", "unlike_v1", "unlike_v2", "unlike_v3", "bare"):
        project.write(f"models/{name}.sql", "select 1 as id, 5 as qty, date '2026-04-17' as sold_on")
    project.write("models/s.yml", VERSIONED)

    def tests():
        nodes = json.loads((tmp_path / "target/manifest.json").read_bytes())["nodes"]
        return {key for key in nodes if key.startswith("test.")}

    project.dbt("parse")
    old, advice = tests(), init(tmp_path, write=True)
    run = project.dbt("build", "--vars", "{partition_key: 2026-04-17}")
    assert run.code == 0, run.output
    assert old < tests() and len(tests() - old) == sum(len(model.suggested) for model in advice.models) == 10
    changes = difflib.ndiff(VERSIONED.splitlines(), (tmp_path / "models/s.yml").read_text().splitlines())
    assert not [line for line in changes if line.startswith("-")]
    files = files_in(tmp_path / "models")
    assert init(tmp_path, write=True).additions == [] and files_in(tmp_path / "models") == files
