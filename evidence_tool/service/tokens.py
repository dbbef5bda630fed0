"""Who may use the service, and for what. A token's name is the actor of what is done with it."""

import hashlib
import re
import secrets

from evidence_tool.common.errors import EvidenceError
from evidence_tool.common.text import did_you_mean
from evidence_tool.store import tokens
from evidence_tool.store.tokens import Token
from evidence_tool.store.transaction import StateTransaction, transaction
from evidence_tool.store.workspace import Workspace
from evidence_tool.verdict.facts import TokenChanged

ROLES = ("read", "produce", "operate")  # each may do all that those before it may
TOKEN = re.compile(r"evt_[0-9a-f]{64}")  # the prefix lets a secret scanner find one

_LONGEST_NAME = 100


def create_token(workspace: Workspace, name: str, role: str) -> str:
    """A new bearer token. The ledger keeps only its digest, so it cannot be shown again."""
    name = _checked(name)
    if role not in ROLES:
        raise EvidenceError(f"There is no role `{role}`. Choose one of: {', '.join(ROLES)}.")
    secret = f"evt_{secrets.token_hex(32)}"
    with transaction(workspace) as ledger:
        if in_use := _in_use(ledger, name):
            raise EvidenceError(
                f"There is already a token `{in_use[1].name}`. Revoke it first, or choose another name."
            )
        _record(ledger, name, role, digest_of(secret), revoked=False)
    return secret


def revoke_token(workspace: Workspace, name: str) -> Token:
    """It stops working at once, in every worker. Revoking it again changes nothing."""
    name = _checked(name)
    known = list_tokens(workspace)
    if not any(token.name.casefold() == name.casefold() for token in known):
        hint = did_you_mean(name, [token.name for token in known]) or " `token list` shows them."
        raise EvidenceError(f"The ledger {workspace.ledger.name} has no token `{name}`.{hint}")
    with transaction(workspace) as ledger:
        if in_use := _in_use(ledger, name):
            digest, token = in_use
            _record(ledger, token.name, token.role, digest, revoked=True)
        on_record = tokens.on_record(ledger.db).values()
        return [token for token in on_record if token.name.casefold() == name.casefold()][-1]


def list_tokens(workspace: Workspace) -> list[Token]:
    """Oldest first, with those that were revoked."""
    with workspace.ledger.read() as db:
        return list(tokens.on_record(db).values())


def authenticate(workspace: Workspace, secret: str) -> Token | None:
    """None for a token that is unknown or revoked."""
    with workspace.ledger.read() as db:
        token = tokens.find(db, digest_of(secret))
    return token if token and not token.revoked_at else None


def allows(token: Token, role: str) -> bool:
    return token.role in ROLES[ROLES.index(role) :]


def digest_of(secret: str) -> str:
    """A fast hash is enough: 256 random bits cannot be guessed."""
    return hashlib.sha256(secret.encode()).hexdigest()


def _checked(name: str) -> str:
    if TOKEN.search(name):
        raise EvidenceError("Give the token's name, and not the token. `token list` shows the names.")
    if not (name := name.strip()) or not name.isprintable() or len(name) > _LONGEST_NAME:
        raise EvidenceError(f"A token's name is 1 to {_LONGEST_NAME} printable characters, on one line.")
    return name


def _in_use(ledger: StateTransaction, name: str) -> tuple[str, Token] | None:
    for digest, token in tokens.on_record(ledger.db).items():
        if token.name.casefold() == name.casefold() and not token.revoked_at:
            return digest, token
    return None


def _record(ledger: StateTransaction, name: str, role: str, digest: str, revoked: bool) -> None:
    ledger.append(
        [TokenChanged(at=ledger.now, name=name, role=role, digest=digest, by=ledger.actor, revoked=revoked)]
    )
    tokens.rebuild(ledger.db)
