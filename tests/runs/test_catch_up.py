import pytest

from evidence_tool.artifacts.dag import Dag
from evidence_tool.runs.catch_up import to_build, to_test

PARENTS = {
    "model.a": ["source.raw"],
    "test.a": ["model.a"],
    "model.inline": ["model.a"],
    "model.b": ["model.inline"],
    "unit_test.b": ["model.b"],
    "test.b": ["model.b"],
    "model.c": ["model.b", "model.other"],
    "test.c": ["model.c"],
    "exposure.c": ["model.c"],
}
FAILED = dict.fromkeys(PARENTS, "skipped") | {"model.a": "success", "test.a": "fail"}
B, C = {"model.b", "unit_test.b", "test.b"}, {"model.c", "test.c"}


@pytest.mark.parametrize(
    ("statuses", "irreversible", "favor_state", "expected"),
    [
        ({}, set(), False, B | C),
        ({}, {"model.c"}, False, B),
        ({}, {"model.b"}, False, set()),
        ({}, {"model.a"}, False, B | C),
        ({"model.other": "error"}, set(), False, B),
        ({"model.other": "partial success"}, set(), False, B),
        ({"unit_test.b": "fail"}, set(), False, set()),
        ({}, set(), True, B),
        ({"model.other": "success"}, set(), True, B | C),
    ],
)
def test_what_is_caught_up(statuses, irreversible, favor_state, expected):
    given = Dag(PARENTS, irreversible, {"model.inline"}), FAILED | statuses, favor_state
    assert to_test(*given) == {node for node in expected if node.startswith("test.")}
    assert to_build(*given) == expected - to_test(*given)
