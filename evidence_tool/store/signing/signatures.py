"""The signatures on the ledger's facts.

Each run and each statement of a person has its own. So has the last fact of each write. A signature answers
for the facts that were written with it, so one that someone else slipped in between is left unsigned.
"""

import warnings
import zlib
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import msgspec
from msgspec import Struct
from sqlalchemy import func, select

from evidence_tool.common.environment import SIGNING_KEY
from evidence_tool.store import facts, tables
from evidence_tool.store.bundle import INDEX_FILE, sha256
from evidence_tool.store.ledger import Db
from evidence_tool.store.rows import put_rows, stream
from evidence_tool.store.signing.envelopes import seal
from evidence_tool.verdict.facts import Consumed, Fact, RunRecorded, Started, Stopped

if TYPE_CHECKING:
    from evidence_tool.store.signing.keys import SigningKey

FACT_PREDICATE = "urn:evidence-tool:fact:v1"

_BOOKKEEPING = (Started, Stopped, Consumed)  # a build writes a thousand of these at once
_signatures, _runs = tables.signatures.c, tables.runs.c


class SignedFact(Struct, rename="camel", omit_defaults=True):
    """The predicate of a fact's statement. It is a stored format."""

    position: int
    first_position: int  # the signature answers for the facts from here to `position`
    previous_signature: int  # the position of the signed fact before these, or 0 if signing begins here
    chain: str  # the fact's link, which holds the hash of every fact up to it
    recorded_at: str
    actor: str
    fact: Any = None  # left out for the kinds that come in bulk


def sign(db: Db, key: "SigningKey | None", new: Sequence[Fact], rows: Sequence[facts.FactRow]) -> None:
    """Sign the facts that have just been appended as these rows."""
    if not rows:
        return
    previous = last_signed(db)
    if key is None:
        if previous:
            warnings.warn(
                f"This ledger is signed, and {SIGNING_KEY} is not set. "
                "`verify --public-key` will list what is recorded now as unsigned.",
                RuntimeWarning,
                stacklevel=1,
            )
        return
    first, signed = rows[0].position, []
    for fact, row in zip(new, rows, strict=True):
        if row is rows[-1] or _has_own_signature(fact):
            said = msgspec.Raw(row.body) if row.body else None
            predicate = SignedFact(row.position, first, previous, row.chain, row.recorded_at, row.actor, said)
            signed.append((row.position, seal(key, _subjects(db, fact, row), FACT_PREDICATE, predicate)))
            first, previous = row.position + 1, row.position
    put_rows(db, tables.signatures, signed, replace=True)


def last_signed(db: Db) -> int:
    """The position of the last signed fact, or 0."""
    return db.scalar(select(func.max(_signatures.position))) or 0


def envelopes(db: Db) -> Iterator[str]:
    """Every signature, oldest first."""
    return (row.envelope for row in stream(db, select(_signatures.envelope).order_by(_signatures.position)))


def _has_own_signature(fact: Fact) -> bool:
    return isinstance(fact, RunRecorded) or (hasattr(fact, "by") and not isinstance(fact, _BOOKKEEPING))


def _subjects(db: Db, fact: Fact, row: facts.FactRow) -> dict[str, str]:
    digests = {}
    if isinstance(fact, RunRecorded):
        index: bytes = db.execute(select(_runs.index_body).where(_runs.run_id == fact.run_id)).scalar_one()
        digests[f"{fact.run_id}/{INDEX_FILE}"] = sha256(zlib.decompress(index))
    return digests | {f"fact/{row.position}": sha256(row.packed or (row.body or "").encode())}
