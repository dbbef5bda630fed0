"""How a route reaches the ledger: under the name of the request's token, and holding up no other."""

from collections.abc import Callable, Collection
from typing import Annotated, Any, Literal, TypeVar

import anyio
from fastapi import Depends, HTTPException, Request

from evidence_tool.common.partitions import UNPARTITIONED
from evidence_tool.service import tokens
from evidence_tool.store.tokens import Token
from evidence_tool.store.workspace import Workspace

T = TypeVar("T")

# Each kind of work has threads of its own, so that neither a page nor a wait for the ledger's lock
# holds up the gate.
Lane = Literal["quick", "slow", "write", "page"]
_THREADS: dict[Lane, int] = {"quick": 4, "slow": 4, "write": 4, "page": 1}


class Backend:
    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self._lanes = {lane: anyio.CapacityLimiter(threads) for lane, threads in _THREADS.items()}

    async def run(self, lane: Lane, work: Callable[[], T]) -> T:
        # A read of a file waits for no writer, and handing it to a thread costs as much as doing it.
        if lane == "quick" and self.workspace.ledger.file:
            return work()
        return await anyio.to_thread.run_sync(work, limiter=self._lanes[lane])

    async def authenticate(self, secret: str) -> Token | None:
        return await self.run("quick", lambda: tokens.authenticate(self.workspace, secret))


class RequestWorkspace(Workspace):
    """The service's workspace, for one request. It reads evidence.yml anew, if it needs that."""

    def __init__(self, shared: Workspace, actor: str) -> None:
        vars(self).update(vars(shared), actor=actor)
        vars(self).pop("config", None)

    def command(self, *words: str, partition: str = UNPARTITIONED) -> list[str]:
        """Without this host's folders, which mean nothing to the client."""
        options = [] if partition == UNPARTITIONED else ["--partition", partition]
        end = words.index("--") if "--" in words else len(words)
        return ["evidence_tool", *words[:end], *options, *words[end:]]


class Caller:
    """Whoever sent a request."""

    def __init__(self, request: Request) -> None:
        self.request = request
        self.token: Token = request.state.token
        self._backend: Backend = request.app.state.backend

    async def run(self, lane: Lane, work: Callable[[Workspace], T]) -> T:
        workspace = RequestWorkspace(self._backend.workspace, self.token.name)
        return await self._backend.run(lane, lambda: work(workspace))

    def require(self, role: str, what: str = "This") -> None:
        if not tokens.allows(self.token, role):
            has = f"the token `{self.token.name}` has `{self.token.role}`"
            raise HTTPException(403, f"{what} needs the role `{role}`, and {has}.")

    def authenticate_again(self, workspace: Workspace) -> None:
        """For work that has waited, in which time the token may have been revoked."""
        if tokens.authenticate(workspace, self.request.state.secret) is None:
            raise HTTPException(401, "The token has been revoked.", {"WWW-Authenticate": "Bearer"})


def needs(role: str, repeatable: Collection[str] = ()) -> Any:
    """A route's caller, who must have the role. Only the `repeatable` parameters may be given twice."""

    async def caller_of(request: Request) -> Caller:
        caller, query = Caller(request), request.query_params
        caller.require(role)
        if query and request.method == "POST":
            raise HTTPException(400, "A POST takes no query parameters. Put them in its JSON body.")
        # Keeping the last, as is usual, would let a gate say yes without asking about the first.
        for name in query:
            if name not in repeatable and len(query.getlist(name)) > 1:
                raise HTTPException(400, f"Give `{name[:60]}` once.")
        return caller

    return Depends(caller_of)


Reader = Annotated[Caller, needs("read")]
Producer = Annotated[Caller, needs("produce")]
Operator = Annotated[Caller, needs("operate")]
