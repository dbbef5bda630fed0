"""The service's tokens, by their digests. The table is a cache of the facts about them."""

from msgspec import Struct
from msgspec.structs import astuple
from sqlalchemy import bindparam, select

from evidence_tool.common.times import stamp
from evidence_tool.store import facts, tables
from evidence_tool.store.ledger import Db
from evidence_tool.store.rows import fetch, put_rows

_BY_DIGEST = select(tables.tokens).where(tables.tokens.c.digest == bindparam("digest"))


class Token(Struct):
    name: str
    role: str
    created_at: str
    created_by: str
    revoked_at: str | None = None
    revoked_by: str | None = None


def find(db: Db, digest: str) -> Token | None:
    row = db.execute(_BY_DIGEST, {"digest": digest}).first()
    return Token(*row[1:]) if row else None


def stored(db: Db) -> dict[str, Token]:
    """By digest."""
    return {digest: Token(*rest) for digest, *rest in fetch(db, select(tables.tokens))}


def on_record(db: Db) -> dict[str, Token]:
    """By digest, oldest first, from the facts alone."""
    found: dict[str, Token] = {}
    for fact in facts.token_changes(db):
        token = found.setdefault(fact.digest, Token(fact.name, fact.role, stamp(fact.at), fact.by))
        if fact.revoked:
            token.revoked_at, token.revoked_by = stamp(fact.at), fact.by
    return found


def rebuild(db: Db) -> None:
    db.execute(tables.tokens.delete())
    put_rows(db, tables.tokens, [(digest, *astuple(token)) for digest, token in on_record(db).items()])
