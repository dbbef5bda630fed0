import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

import evidence_tool as tool
from evidence_tool import EvidenceError
from evidence_tool.store.transaction import transaction
from evidence_tool.verdict.facts import Consumed, Stopped
from tests.support.artifacts import Artifacts
from tests.support.fixtures import configure
from tests.support.ledger import ask, events, record
from tests.support.verdicts import DAY

TTL_HOURS = 10


def test_the_ledger_agrees_with_a_simple_model(workspace, tmp_path):
    configure(workspace, policy=[{"ttl": f"{TTL_HOURS}h"}])
    clock, names = workspace.clock, (f"asset{number}" for number in range(10_000))

    class Lifecycle(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            self.name = next(names)
            self.project = Artifacts(tmp_path / self.name).daily(self.name)
            self.id = tool.register(workspace, self.project.id(self.name)).id
            self.settled, self.pending, self.hours_old = "NONE", False, 0
            self.reported_failure = self.check_failed = False

        @property
        def state(self):
            expired = self.settled in ("READY", "CONSUMED") and self.hours_old >= TTL_HOURS
            return "PENDING" if self.pending else "EXPIRED" if expired else self.settled

        def about(self, ledger):
            return {"at": ledger.moment_for(self.id), "asset": self.id, "keys": (DAY,), "by": "ana"}

        def enter(self, state):
            self.settled, self.pending, self.hours_old = state, False, 0

        @rule()
        def begin(self):
            tool.begin(workspace, self.id, DAY)
            self.pending = True

        @rule(succeeded=st.booleans())
        def report(self, succeeded):
            step = tool.ready if succeeded else tool.fail
            if self.pending or not succeeded or self.reported_failure:
                step(workspace, self.id, DAY)
                self.reported_failure = not succeeded
                self.enter("READY" if succeeded and not self.check_failed else "FAILED")
            else:
                with pytest.raises(EvidenceError, match="only follows PENDING"):
                    step(workspace, self.id, DAY)

        @rule()
        def skip(self):
            tool.skip(workspace, self.id, DAY)
            self.enter("SKIPPED")

        @rule()
        def never_start(self):
            with transaction(workspace) as ledger:
                ledger.add([Stopped(producer="producer", **self.about(ledger))])
            self.pending = False

        @rule(test=st.sampled_from(["pass", "warn", "fail", "skipped"]))
        def generate(self, test):
            at = clock.now()
            record(workspace, self.project.build({f"{self.name}:unique": test}, partition=DAY, at=at))
            clock.advance(minutes=1)
            self.reported_failure = False
            self.check_failed = test == "fail" or (test == "skipped" and self.check_failed)
            self.enter("FAILED" if self.check_failed else "SKIPPED" if test == "skipped" else "READY")

        @rule()
        def consume(self):
            if self.state == "READY":
                with transaction(workspace) as ledger:
                    source = ledger.evaluator.evaluate(self.id, DAY).source
                    ledger.add([Consumed(consumer="job", source=source, **self.about(ledger))])
                self.settled = "CONSUMED"

        @rule(hours=st.sampled_from([3, 11]))
        def wait(self, hours):
            clock.advance(hours=hours)
            self.hours_old += hours

        @invariant()
        def agrees(self):
            clock.advance(seconds=1)
            answer = ask(workspace, self.id)
            assert (answer.state, answer.usable) == (self.state, self.state in ("READY", "CONSUMED"))
            told = [event.state for event in tool.list_events(workspace, self.id) if event.state]
            assert ["NONE", *told][-1] == self.state

    run_state_machine_as_test(Lifecycle, settings=settings(max_examples=12, stateful_step_count=20))


def test_each_change_has_its_event(workspace, artifacts):
    configure(workspace, policy=[{"ttl": "2d"}])
    artifacts.model("orders")
    record(workspace, artifacts.build({"orders:unique": "fail"}, partition=DAY))
    artifacts.nodes["orders"]["description"] = "One row per order."
    record(workspace, artifacts.build(partition=DAY))
    workspace.clock.advance(days=2)
    assert ask(workspace, "orders").state == "EXPIRED"
    assert events(workspace, "orders") == [
        *("CREATE", "UPDATE PENDING", "FAIL FAILED"),
        *("UPDATE", "UPDATE PENDING", "READY READY", "EXPIRE EXPIRED"),
    ]


def test_metadata_comes_from_dbt(workspace, artifacts):
    artifacts.model("orders", meta={"owner": {"name": "ana"}, "namespace": "sales"}).model("people")
    artifacts.nodes["orders"].update(description="Orders.", columns={"id": {"data_type": "int"}})
    record(workspace, artifacts.build(partition=DAY))
    shown = tool.show_dataset(workspace, "sales/orders")
    assert (shown.dataset.owner, shown.dataset.description, shown.dataset.columns) == (
        "ana",
        "Orders.",
        {"id": "int"},
    )
    assert [(state.partition, state.state) for state in shown.partitions] == [(DAY, "READY")]
    assert [listed.dataset.name for listed in tool.list_datasets(workspace, namespace="shop")] == ["people"]


def test_ready_only_once_the_block_has_ended(workspace):
    with tool.producing(workspace, "clicks", DAY):
        assert ask(workspace, "clicks").state == "PENDING"
    answer = ask(workspace, "clicks")
    assert (answer.usable, answer.basis, "not checked" in answer.reason) == (True, "producer", True)
    assert not ask(workspace, "clicks", strict=True).usable


@pytest.mark.parametrize("error", [ValueError, KeyboardInterrupt])
def test_a_block_that_raises_fails_the_partition(workspace, error):
    with pytest.raises(error), tool.producing(workspace, "clicks", DAY):
        raise error("password=hunter2")
    answer = ask(workspace, "clicks")
    assert (answer.state, answer.reason) == ("FAILED", f"the producer failed: {error.__name__}")


def test_a_partition_stays_pending_while_a_later_producer_works(workspace):
    first, second = tool.producing(workspace, "clicks", DAY), tool.producing(workspace, "clicks", DAY)
    first.__enter__()
    workspace.clock.advance(seconds=1)
    second.__enter__()
    first.__exit__(None, None, None)
    assert ask(workspace, "clicks").state == "PENDING"
    second.__exit__(None, None, None)
    assert ask(workspace, "clicks").state == "READY"
