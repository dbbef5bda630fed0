import contextlib
import re
from datetime import timedelta

import pytest
from hypothesis import given, settings

from evidence_tool import EvidenceError, Workspace
from evidence_tool.common.schemas import load_schema
from evidence_tool.common.yaml_files import parse_yaml
from evidence_tool.config.load import load_config, parse_config
from evidence_tool.config.settings import Config
from evidence_tool.verdict.reasons import REASONS
from tests.support.mutations import mutated

TEXT = """
version: "1"
policy:
  - match: {tag: no, name: [on, 2026-04-17, 1.10, café]}
    effects: {check_warned: Block}
    ttl: 1 day 12h
    partitioned: No
consumers:
  on: {needs: 订单, command: [sleep, 1, true], strict: yes, retries: "2", produces: out}
alert_command:
"""


def load(tmp_path, text, encoding="utf-8"):
    (tmp_path / "evidence.yml").write_bytes(text.encode(encoding))
    return load_config(tmp_path / "evidence.yml")


@pytest.mark.parametrize(
    ("line_end", "encoding"), [("\n", "utf-8"), ("\r\n", "utf-8-sig"), ("\r\n", "utf-16")]
)
def test_settings_as_people_type_them(tmp_path, line_end, encoding):
    config = load(tmp_path, TEXT.replace("\n", line_end), encoding)
    (rule,), consumer = config.policy, config.consumers["on"]
    assert (rule.match.tag, rule.match.name) == (("no",), ("on", "2026-04-17", "1.10", "café"))
    assert (rule.effects, rule.ttl, rule.partitioned) == (
        {"check_warned": "block"},
        timedelta(hours=36),
        False,
    )
    assert (consumer.needs, consumer.command, consumer.strict, consumer.retries) == (
        ("订单",),
        ("sleep", "1", "true"),
        True,
        2,
    )


def test_an_empty_file_sets_nothing(tmp_path):
    assert load(tmp_path, "# nothing yet\n") == Config()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("polcy: []", "no setting `polcy`. Did you mean `policy`?"),
        ("policy: [{match: {tags: a}}]", "`policy[0].match` has no setting `tags`. Did you mean `tag`?"),
        ("policy: [{match: {tag: }}]", "`policy[0].match.tag` must be a list"),
        ("policy: [{effects: {check_failed: note}}]", "cannot change the effect of `check_failed`"),
        ("policy: [{effects: {check_warned: stop}}]", "must be one of: none, note, block, fail"),
        ("policy: [{ttl: 36}]", "`policy[0].ttl`: '36' is not a duration"),
        ("policy: {ttl: 1d}", "`policy` must be a list"),
        ("policy: []\npolicy: []", "line 2: the key `policy` is repeated"),
        ("consumers: {a: {needs: x, command: echo hi}}", "`consumers.a.command` must be a list"),
        ("consumers: {a: {need: x, command: [a]}}", "Did you mean `needs`?"),
        ("consumers: {a: {needs: x}}", "'command' is a required property"),
        (
            "consumers: {a: {needs: x, produces: y, command: [a]}, b: {needs: y, produces: x, command: [b]}}",
            "cycle: a -> b -> a",
        ),
        ("version: 2", "newer evidence_tool"),
        ("just words", "the file must be a mapping"),
        ("policy:\n\t- a", "Indent with spaces"),
    ],
)
def test_a_fault_is_named(tmp_path, text, message):
    with pytest.raises(EvidenceError, match=f"evidence.yml.*{re.escape(message)}"):
        load(tmp_path, text)


def test_a_file_under_a_near_name_is_not_passed_over(tmp_path):
    (tmp_path / "evidence.yaml").write_text("policy: []")
    with pytest.raises(EvidenceError, match="Rename it"):
        _ = Workspace(tmp_path).config


def test_the_schema_allows_just_the_adjustable_codes():
    allowed = load_schema("evidence_config")["$defs"]["rule"]["properties"]["effects"]["properties"]
    assert set(allowed) == {code for code, reason in REASONS.items() if reason.adjustable}
    assert all(REASONS[code].effect != "fail" for code in allowed)


@settings(max_examples=300)
@given(
    mutated(parse_yaml(TEXT, "") | {"lakehouse": {"catalog": "a", "properties": {"b": 1}, "timeout": "1s"}})
)
def test_mutated_settings(document):
    with contextlib.suppress(EvidenceError):
        assert isinstance(parse_config(document), Config)
