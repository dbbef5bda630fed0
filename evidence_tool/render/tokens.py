"""The service's tokens on the terminal."""

from evidence_tool.common.times import format_time
from evidence_tool.render.terminal import table
from evidence_tool.store.tokens import Token


def tokens_text(tokens: list[Token]) -> str:
    rows = [
        (
            token.name,
            token.role,
            f"{format_time(token.created_at)} by {token.created_by}",
            token.revoked_at and f"{format_time(token.revoked_at)} by {token.revoked_by}",
        )
        for token in tokens
    ]
    if not rows:
        return "No tokens. `evidence_tool token create` makes one."
    return "\n".join(table(rows, ("NAME", "ROLE", "CREATED", "REVOKED")))
