"""Whether the cached definitions and states are what the facts give."""

from collections import Counter
from collections.abc import Iterator
from datetime import datetime

import msgspec
from msgspec.structs import replace

from evidence_tool.common.errors import EvidenceError
from evidence_tool.common.times import stamp
from evidence_tool.store import states, tokens
from evidence_tool.store.announcing import evaluated, state_after
from evidence_tool.store.cache import LedgerSource
from evidence_tool.store.ledger import Db
from evidence_tool.store.states import PartitionState
from evidence_tool.store.transaction import replayed
from evidence_tool.verdict.table import TableState

_DETAIL = "is not what the facts give. Run `evidence_tool ledger rebuild`"


def stale_caches(db: Db, now: datetime) -> Iterator[tuple[str, str]]:
    """Where each difference is, and what to say of it."""
    if tokens.stored(db) != tokens.on_record(db):
        yield "the list of tokens", _DETAIL
    evaluator, touches = replayed(db, now)
    knowledge, cached = evaluator.knowledge, LedgerSource(db)
    try:
        definitions, tables, past_parents = (
            cached.definitions(None),
            cached.states(touches),
            cached.past_parents(),
        )
    except EvidenceError:
        yield "the ledger's cache", _DETAIL
        return
    fresh = knowledge.all_definitions()
    for asset in sorted(definitions.keys() | fresh.keys()):
        if definitions.get(asset) != fresh.get(asset):
            yield f"the definition of {asset}", _DETAIL
    for asset in sorted(touches):
        state = knowledge.state(asset)
        past = state.past_parents(knowledge.definition(asset).reads)
        if comparable(tables.get(asset, TableState())) != comparable(state) or past != past_parents.get(
            asset, []
        ):
            yield f"the state of {asset}", _DETAIL
    stored = {(state.asset, state.partition): state for state in states.of_assets(db, touches)}
    slots = {(asset, key) for asset, touch in touches.items() for key in touch.keys} | stored.keys()
    for old, evaluation in evaluated(
        evaluator, (stored.get(slot) or PartitionState(*slot) for slot in slots)
    ):
        is_due = old.recheck_at is not None and old.recheck_at <= stamp(now)  # the next write sees to it
        if not is_due and state_after(old, evaluation)[:7] != old[:7]:
            yield f"the state of {old.asset} at {old.partition}", _DETAIL


def comparable(state: TableState) -> object:
    """The order of inherited taints depends on the order in which facts came, and means nothing."""
    encode = msgspec.json.Encoder(order="deterministic").encode
    return (
        encode(replace(state, copied=[], shown=[])),
        Counter(map(encode, state.copied)),
        Counter(map(encode, state.shown)),
    )
