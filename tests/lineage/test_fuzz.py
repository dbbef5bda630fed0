"""Valid documents, mutated: the only outcomes are a valid graph or a clear error."""

import copy

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from evidence_tool import EvidenceError
from evidence_tool.lineage.impact import impact
from evidence_tool.lineage.reach import Reach
from tests.lineage.models import (
    EXAMPLE_MODEL,
    EXAMPLE_ONTOLOGY,
    dbt_metric,
    graph_of,
    library,
    manifest,
    metric,
)

WEEK = {"count": 7, "granularity": "day"}
DOCUMENTS = {
    "flat": ("model_path", yaml.safe_load(EXAMPLE_MODEL.read_bytes())),
    "listed": (
        "model_path",
        library(
            metric("a", window={"offset": WEEK, "base": "fees"}),
            metric("b", derive={"type": "compose", "expr": "a / fined"}, time_dimension="loans.day"),
        ),
    ),
    "ontology": ("ontology_path", yaml.safe_load(EXAMPLE_ONTOLOGY.read_bytes())),
    "dbt": (
        "target_dir",
        manifest(
            dbt_metric(
                "a", "cumulative", "{{ Dimension('member__plan') }} = 1", measure={"name": "fee"}, window=WEEK
            ),
            dbt_metric(
                "b",
                "derived",
                "{{ Metric('fined', ['loan']) }} > 1",
                expr="a",
                metrics=[{"name": "a", "offset_window": WEEK}],
            ),
        ),
    ),
}
ODD_VALUES = [None, True, 0, -1, 10**12, 1.5, "", " ", "*", ".", "名", [], [[]], [None], {}, {"name": "x"}]
SCRAPS = [
    *"()[]'\".,*;",
    " select ",
    " from ",
    " where ",
    " as ",
    " union ",
    " over ()",
    "{{",
    "}}",
    "__",
    "sum(",
]


def slots(value):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from slots(value[key])


def mutate(document, random):
    places = list(slots(document))
    holder, key = random.choice(places)
    value, way = holder[key], random.randrange(5)
    if way == 0:
        del holder[key]
    elif way == 1:
        holder[key] = copy.deepcopy(random.choice(ODD_VALUES))
    elif way == 2 and isinstance(value, str):
        start = random.randint(0, len(value))
        holder[key] = value[:start] + random.choice(SCRAPS) + value[start + random.randrange(4) :]
    else:  # another value of the same type makes repeated names, cycles and wrong references
        holder[key] = copy.deepcopy(
            random.choice([place[at] for place, at in places if type(place[at]) is type(value)])
        )


@pytest.mark.parametrize("name", DOCUMENTS)
@settings(max_examples=250)
@given(random=st.randoms(use_true_random=True), changes=st.integers(1, 3))
def test_a_mutated_document_gives_a_graph_or_an_error(name, random, changes):
    kind, original = DOCUMENTS[name]
    document = copy.deepcopy(original)
    for _ in range(changes):
        if document:
            mutate(document, random)
    try:
        graph = graph_of(document, kind, redact_sql=changes == 2)
    except EvidenceError as error:
        assert ".json" in str(error)
        return
    reach = Reach(graph.data, "2026-03-31")
    for key in (key for key in graph.nodes if key.startswith("metric:")):
        tables = impact(graph.data, key, upstream=True)["tables"]
        assert list(reach.of(key).tables) == [f"table:{table}" for table in tables]
