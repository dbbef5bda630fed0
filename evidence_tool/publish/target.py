"""What the module of an outside system provides: a `Target` or a `ChatTarget`, under the name `TARGET`."""

from abc import ABC, abstractmethod
from collections.abc import Collection
from typing import Generic, TypeVar

from evidence_tool.common.times import Clock
from evidence_tool.config.settings import TargetSettings
from evidence_tool.publish.bulletins import Bulletin
from evidence_tool.publish.http import Http, from_environment, header_text
from evidence_tool.publish.notices import Notice
from evidence_tool.publish.selection import Selection
from evidence_tool.store.announcing import KINDS
from evidence_tool.store.states import StoredEvent
from evidence_tool.store.triggers import Alert
from evidence_tool.verdict.definitions import Dataset, Definition

S = TypeVar("S", bound=TargetSettings)


class Endpoint(ABC, Generic[S]):
    """Making one checks its settings and credentials, and uses no network."""

    kinds: Collection[str]  # the kinds of notice that it is sent, and perhaps `alert`

    def __init__(self, settings: S, selection: Selection, clock: Clock) -> None:
        self.settings, self.selection, self.clock = settings, selection, clock
        self.http = Http(settings)
        if settings.token_env:
            self.use_token(from_environment("token_env", settings.token_env))

    def use_token(self, token: str) -> None:
        self.http.headers["Authorization"] = f"Bearer {header_text(token)}"

    def close(self) -> None:
        self.http.close()


class Target(Endpoint[S]):
    """A system that hears of each partition."""

    starts_work = True  # if so, it hears of a readiness only while that holds
    needs_record = False  # if so, it hears a person's or a producer's word only as a withdrawal or a return

    def hears(self, event: StoredEvent) -> bool:
        return KINDS.get(event.state) in self.kinds

    def knows(self, dataset: Dataset) -> bool:
        """False for a dataset that is of no concern to it."""
        return True

    @abstractmethod
    def send(self, notice: Notice) -> None:
        """One attempt, which raises a `TargetError` if it fails. It may follow one that in fact arrived."""

    def send_alert(self, alert: Alert) -> None:
        """Only for a target with `alert` among its kinds."""
        raise NotImplementedError


class ChatTarget(Endpoint[S]):
    """People, who hear of each root cause. A channel is any text by which the target knows where to post."""

    @abstractmethod
    def channel_for(self, definition: Definition | None) -> str:
        """Where a root cause in that dataset is told, or with None a consumer's alert."""

    @abstractmethod
    def post(self, channel: str, bulletin: Bulletin) -> None:
        """One attempt, which raises a `TargetError` if it fails."""
