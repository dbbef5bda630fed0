"""What must hold of a ledger's answers, given what really happened in the world."""

from evidence_tool.store.verify_caches import comparable
from evidence_tool.verdict.evaluator import Evaluator
from evidence_tool.verdict.keys import WHOLE
from tests.simulation.ledgers import MemoryLedger
from tests.simulation.scenarios import TTL


def assert_each_answer_is_right(simulation):
    slots = simulation.slots() + simulation.slots([WHOLE])
    for (asset, day), found in simulation.ledger.answers(slots).items():
        name = simulation.names[asset]
        where = f"{name} at {day} is {found.verdict} {found.reason_codes}"
        if found.is_usable():
            _assert_not_known_to_be_bad(simulation, name, day, found, where)
            _assert_built_and_checked(simulation.world, name, day, found, where)
        elif day != WHOLE:
            _assert_the_block_has_a_cause(simulation, name, day, found, where)


def _assert_not_known_to_be_bad(simulation, name, day, found, where):
    world, now = simulation.world, simulation.clock.now()
    parts = [world.rows(name, period) for period in (world.days if day == WHOLE else [day])]
    waivers = [
        waiver for waiver in simulation.waivers if waiver.name in world.above(name) and waiver.until > now
    ]
    for finding in (finding for rows in parts for finding in world.known_bad(rows.stamps)):
        assert found.verdict == "waived", f"known to be bad: {where}, after {finding.cause}"
        assert any(waiver.given >= finding.began for waiver in waivers), f"not waived: {where}"
    if any(world.known_bad(rows.doubts) for rows in parts) and not (waivers or world.has_profiles):
        assert found.verdict != "release", f"may have kept bad rows: {where}"


def _assert_built_and_checked(world, name, day, found, where):
    node = world.nodes[name]
    written = world.written_at.get((name, day if node.by_day else WHOLE))
    if written and name == "m2":
        assert world.clock.now() < max(written, world.checked_at.get(name, written)) + TTL, (
            f"expired: {where}"
        )
    if found.verdict == "waived":
        return
    assert (name, day) not in world.errored, f"its build failed: {where}"
    if (
        written
        and node.checks
        and not (world.has_profiles and (name, world.rows(name, day).content) in world.checked_content)
    ):
        assert world.checked_at[name] > written, f"not checked: {where}"
    if (
        found.verdict == "release"
        and day != WHOLE
        and not (world.drifts(node) or world.has_hidden_changes or world.has_profiles)
    ):
        unseen = [kind for kind in node.checks if (kind, world.rows(name, day).own) not in world.checked]
        assert not unseen, f"these rows were never checked: {where}"


def _assert_the_block_has_a_cause(simulation, name, day, found, where):
    """A table that cannot drift holds up only what really has rows from a version that failed."""
    world = simulation.world
    if (
        world.had_keyless_run
        or world.has_hidden_changes
        or world.has_profiles
        or "build_skipped" in found.reason_codes
    ):
        return
    rows = world.rows(name, day)
    for taint in found.upstream:
        root = world.nodes[simulation.names[taint.failure.asset]]
        if root.kind in ("table", "daily") and (taint.scope, taint.failure.code) == ("rows", "check_failed"):
            assert world.suspects[root.name] & {*rows.stamps, *rows.doubts}, f"blocked for nothing: {where}"


def assert_a_rebuild_releases_all(simulation):
    world = simulation.world
    for node in world.nodes.values():
        for day in world.days if node.kind == "source" else ():
            world.tick()
            world.load(node.name, day)
            simulation.ledger.report(node.id, day)
    # What a run without a partition found or wrote, only another such run sets right.
    for days in (world.days, [], world.days) if world.had_keyless_run else (world.days,):
        simulation.run("build", days, full_refresh=True)
    simulation.finish_rebuild()
    harmless = {"checks_passed", "no_checks_defined", "partition_not_measured"}
    if any(node.kind == "snapshot" for node in world.nodes.values()):
        harmless.add("rebuild_unconfirmed")  # dbt never rebuilds one
    for slot, found in simulation.ledger.answers(simulation.slots()).items():
        is_clean = found.is_usable() and harmless.issuperset(found.reason_codes)
        assert is_clean, f"still held: {slot} is {found.verdict} {found.reason_codes}"


def assert_the_commands_finish_the_job(simulation):
    """One round is enough, unless it brings bad rows to light, or outdates a waiver or a keyless pass."""
    world = simulation.world
    world.fix_sources()
    held, commands = simulation.held(), []
    for _ in range(8):
        if not held:
            return
        before, findings = held, world.count_findings()
        commands = simulation.ledger.commands(list(held), world.days)
        simulation.follow(commands)
        assert_each_answer_is_right(simulation)
        held = simulation.held()
        if any((node.id, day) not in held for node, day in world.bad_partitions()):
            return  # bad rows that were waived, or that no check has seen, are in no plan
        has_ended_a_pass = (simulation.waivers or world.had_keyless_run) and held.keys() - before
        if world.count_findings() == findings and not has_ended_a_pass:
            break
    assert not held, f"left after the commands: {held}, by {list(map(' '.join, commands))}"


def assert_arrival_and_caching_change_nothing(simulation, random):
    """Facts that come one at a time, in any order, give the states and answers that all at once do."""
    ledger, slots = simulation.ledger, simulation.slots() + simulation.slots([WHOLE])
    shuffled = MemoryLedger(ledger.workspace, simulation.world.project)
    for facts in random.sample(ledger.batches, len(ledger.batches)):
        shuffled.add(facts)
    facts = [fact for batch in ledger.batches for fact in batch]
    fresh = Evaluator.of(ledger.known.values(), facts, ledger.clock.now())
    expected = {slot: _summary(fresh.answer(*slot)) for slot in slots}
    for name, other in (("the cache", ledger), ("another order", shuffled)):
        assert {slot: _summary(found) for slot, found in other.answers(slots).items()} == expected, name
        for asset, state in other.states(ledger.known).items():
            assert comparable(state) == comparable(fresh.knowledge.state(asset)), (
                f"a state in {name}: {asset}"
            )


def _summary(evaluation):
    return evaluation.verdict, evaluation.state, evaluation.reason_codes, evaluation.run_id
