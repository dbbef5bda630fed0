import pytest

from evidence_tool import EvidenceError
from evidence_tool.common.yaml_files import parse_yaml

TEXT = "no: on\nday: 2026-04-17\ncafé: [1, 0.5, 007, true, ~, '2']\nb: &b {x: 1, y: 2}\nc: {<<: *b, y: 3}\n"
BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 60))
DEEP_ALIASES = "a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}]\n" for n in range(1, 200))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_values_are_what_people_mean(encoding, line_end):
    assert parse_yaml(TEXT.replace("\n", line_end).encode(encoding), "f") == {
        "no": "on",
        "day": "2026-04-17",
        "café": [1, 0.5, "007", True, None, "2"],
        "b": {"x": 1, "y": 2},
        "c": {"x": 1, "y": 3},
    }


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("a: 1\na: 2", "f.yml, line 2: the key `a` is repeated"),
        ("a: [1\nb: 2", "f.yml, line 2"),
        ("a: 1\n---\nb: 2", "second document"),
        ("a: &a [*a]", "no finished anchor"),
        ("[" * 100_000, "nesting"),
        (DEEP_ALIASES, "nesting"),
        (BOMB, "aliases expand"),
        ("a: café".encode("cp1252"), "UTF-8"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_refusals(source, message):
    with pytest.raises(EvidenceError, match=message):
        parse_yaml(source, "f.yml")
