"""What `publish` did for one target."""

from typing import Literal

from msgspec import Struct

DeliveryStatus = Literal["waiting", "busy", "refused", "dropped"]


class Unsent(Struct):
    """A message that did not go out. Unless it was dropped, the next `publish` tries it again."""

    fate: DeliveryStatus  # the name is a key of `publish --json`
    kind: str
    subject: str  # a dataset's id, or for an alert the consumer
    partition: str
    reason: str


class Published(Struct):
    target: str
    type: str
    up_to_date: bool = True  # False where the target is left behind
    sent: int = 0
    unsent: list[Unsent] = []
    unknown: list[str] = []  # the datasets that were passed over, since the target has no such asset
    error: str | None = None  # what stopped the delivery
