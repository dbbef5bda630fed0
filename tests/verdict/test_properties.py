"""Worsening a result, or removing a passing one, never improves a decision."""

import tempfile
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.artifacts import ABSENT, Artifacts
from tests.support.verdicts import DAY, TWO_DAYS, judged

RANK = {"release": 0, "continue_with_note": 1, "block": 2}
WORSE = {
    "success": ["warn", "reused", "skipped", "error", "novel", ABSENT],
    "pass": ["warn", "skipped", "fail", "error", "novel", ABSENT],
    "warn": ["error"],
    "reused": ["skipped", "error"],
    "skipped": ["error"],
}
EFFECTS = st.dictionaries(
    st.sampled_from(["no_checks_defined", "partition_not_measured", "checks_incomplete"]),
    st.sampled_from(["none", "block"]),
)


def random_project(random, folder):
    project, assets = Artifacts(folder).model("anchor"), []
    for number in range(random.randint(1, 5)):
        parents = random.sample(assets, min(len(assets), random.randint(0, 2)))
        tests = random.sample(["unique", "not_null", "row_count"], random.randint(0, 3))
        kind = random.choice(["model", "model", "seed"] + ["source"] * (not parents))
        config = random.choice([{}, {"event_time": "at"}, {"meta": {"partitioned": False}}])
        project.model(f"a{number}", parents, tests, kind, **config)
        assets.append(f"a{number}")
    return project.test("singular", random.sample(assets, random.randint(0, min(2, len(assets)))))


@settings(max_examples=250)
@given(st.randoms(use_true_random=True), st.sampled_from([None, DAY, TWO_DAYS]), EFFECTS)
def test_nothing_improves(random, partition, effects):
    with tempfile.TemporaryDirectory() as folder:
        project = random_project(random, Path(folder))
        statuses = project.passing("model", "seed", "test")
        names = [name for name in statuses if not name.startswith("anchor")]
        policy = [{"effects": effects}, {"match": {"name": "a1"}, "require_checks": "unique"}]
        before = judged(project.invoke(statuses, partition=partition), policy=policy)
        for _ in range(3):
            name = random.choice(names)
            statuses[name] = random.choice(WORSE.get(statuses[name], [statuses[name]]))
            after = judged(project.invoke(statuses, partition=partition), policy=policy)
            for slot in before.keys() & after.keys():
                if not after[slot].is_dependency:
                    assert RANK[after[slot].downstream_decision] >= RANK[before[slot].downstream_decision], (
                        slot,
                        statuses,
                    )
            assert all(after[slot].status != "passed" for slot in after.keys() - before.keys())
            before = after
