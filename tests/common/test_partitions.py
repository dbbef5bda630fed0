import json
from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evidence_tool import EvidenceError
from evidence_tool.common import partitions
from tests.support.tools import ROOT

KEYS = json.loads((ROOT / "tests/data/partition_keys.json").read_bytes())


@pytest.mark.parametrize(("text", "keys"), KEYS["valid"].items())
def test_spellings(text, keys):
    assert partitions.expand(text) == keys


@pytest.mark.parametrize("text", [*KEYS["invalid"], "", "x" * 501, "yesterday"])
def test_refusals(text):
    with pytest.raises(EvidenceError, match="partition"):
        partitions.expand(text)


def test_grains_nest():
    assert partitions.enclosing("2026-04-17T06") == ("2026-04-17", "2026-04", "2026")
    assert len(partitions.parts("2024-02")) == 29
    assert partitions.parts("2026-04-17")[-1] == "2026-04-17T23"
    assert (partitions.parts("region=emea"), partitions.enclosing("region=emea")) == ([], ())


@given(st.sets(st.dates(date(2026, 1, 25), date(2026, 2, 5))))
def test_spans_expand_to_the_same_keys(days):
    keys = sorted(day.isoformat() for day in days)
    assert [key for span in partitions.spans(keys) for key in partitions.expand(span)] == keys
