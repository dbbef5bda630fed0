"""Whether every fact since signing began was written by someone who held one of the keys."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
from msgspec import Struct
from sqlalchemy import select

from evidence_tool.store import facts, tables
from evidence_tool.store.ledger import Db
from evidence_tool.store.problems import Problem
from evidence_tool.store.rows import stream
from evidence_tool.store.signing.envelopes import BadSignature, unseal
from evidence_tool.store.signing.signatures import FACT_PREDICATE, SignedFact

if TYPE_CHECKING:
    from evidence_tool.store.signing.keys import PublicKey

_facts, _signatures = tables.facts.c, tables.signatures.c


class KeyUse(Struct):
    key_id: str
    signatures: int
    first_at: str
    last_at: str


class Signing(Struct):
    keys: list[KeyUse] = []  # those that signed, in order of first use
    earlier_facts: int = 0  # from before signing began, or up to `signed_after`: these need no signature


def read_public_keys(paths: Sequence[Path | str]) -> list["PublicKey"]:
    """With none, the `signing` extra is not needed."""
    if not paths:
        return []
    from evidence_tool.store.signing.keys import load_public_keys

    return load_public_keys([paths] if isinstance(paths, str | Path) else paths)


def check_signatures(
    db: Db, keys: Sequence["PublicKey"], signed_after: str | None
) -> tuple[Signing, list[Problem]]:
    """A signature is compared with its fact's stored link. The caller checks the chain of those links."""
    checker = _Checker(db, keys, may_begin_late=signed_after is None)
    if signed_after not in (None, facts.CHAIN_START):
        position = db.scalar(select(_facts.position).where(_facts.chain == signed_after))
        if position is None:
            detail = "is not on the chain: what led up to it was removed or changed"
            return Signing(), [Problem("head", signed_after or "", detail)]
        checker.checked = checker.earlier_facts = position
    query = (
        select(_signatures.position, _signatures.envelope, _facts.chain)
        .outerjoin(tables.facts, _facts.position == _signatures.position)
        .where(_signatures.position > checker.checked)
    )
    for row in stream(db, query.order_by(_signatures.position)):
        checker.check(row.position, row.envelope, row.chain)
    checker.unsigned_up_to(facts.head(db)[0])
    return Signing(list(checker.uses.values()), checker.earlier_facts), checker.problems


class _Checker:
    def __init__(self, db: Db, keys: Sequence["PublicKey"], may_begin_late: bool) -> None:
        self._db, self._keys, self._may_begin_late = db, keys, may_begin_late
        self.checked = self.earlier_facts = 0  # positions up to `checked` are accounted for
        self.uses: dict[str, KeyUse] = {}
        self.problems: list[Problem] = []
        self._failing: tuple[int, str] | None = None  # since which fact signatures have failed, and why

    def check(self, position: int, envelope: str, chain: str | None) -> None:
        try:
            opened = unseal(envelope, self._keys, FACT_PREDICATE)
            signed = msgspec.json.decode(opened.predicate, type=SignedFact)
            if chain is None:
                raise BadSignature("is for a fact that is gone")
            if signed.position != position:
                raise BadSignature("was made for another fact")
            if signed.chain != chain:
                raise BadSignature("was made for another history: this fact or an earlier one was rewritten")
        except BadSignature as error:
            self._failed(position, str(error))
        else:
            self._passed(signed, opened.key_id)
        self.checked = position

    def unsigned_up_to(self, last: int) -> None:
        if last > self.checked:
            (row,) = facts.rows_after(self._db, self.checked, 1) or (None,)
            first = f" (first: {row.type}, by {row.actor}, at {row.recorded_at})" if row else ""
            detail = f"no signature{first}: it was removed, or the writer had no key"
            verb = "has" if last == self.checked + 1 else "have"
            self.problems.append(Problem("unsigned", _span(self.checked + 1, last), f"{verb} {detail}"))

    def _passed(self, signed: SignedFact, key_id: str) -> None:
        if self._may_begin_late and not self.checked and not signed.previous_signature:
            self.earlier_facts = signed.first_position - 1
        else:
            self.unsigned_up_to(signed.first_position - 1)
        use = self.uses.setdefault(key_id, KeyUse(key_id, 0, signed.recorded_at, signed.recorded_at))
        use.signatures, use.last_at, self._failing = use.signatures + 1, signed.recorded_at, None

    def _failed(self, position: int, cause: str) -> None:
        """Neighbours that fail alike are one problem: a key that was left out fails a year of them."""
        if self._failing and self._failing[1] == cause:
            self.problems.pop()
        else:
            self._failing = (position, cause)
        self.problems.append(
            Problem("signature", f"the signature on {_span(self._failing[0], position)}", cause)
        )


def _span(first: int, last: int) -> str:
    return f"fact {first}" if first == last else f"facts {first} to {last}"
