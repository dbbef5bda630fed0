"""A JSON body for each notice and alert, signed as the Standard Webhooks specification says."""

import base64
import hmac
from collections.abc import Mapping

import msgspec

from evidence_tool.common.errors import EvidenceError
from evidence_tool.common.times import Clock
from evidence_tool.config.settings import WebhookSettings
from evidence_tool.publish.http import from_environment
from evidence_tool.publish.notices import Notice
from evidence_tool.publish.selection import Selection
from evidence_tool.publish.target import Target
from evidence_tool.store.triggers import Alert

_ENCODED = "whsec_"


class Webhook(Target[WebhookSettings]):
    def __init__(self, settings: WebhookSettings, selection: Selection, clock: Clock) -> None:
        super().__init__(settings, selection, clock)
        self.kinds = settings.events
        self._secret = _signing_key(from_environment("secret_env", settings.secret_env))

    def send(self, notice: Notice) -> None:
        dataset = notice.dataset
        named = {"name": self.selection.names.get(dataset.id, dataset.name), "namespace": dataset.namespace}
        self._post(f"dataset.{notice.kind}", notice.idempotency_key, notice.at, named | notice.facts)

    def send_alert(self, alert: Alert) -> None:
        facts = {
            "consumer": alert.consumer,
            "partition_key": alert.partition,
            "deadline": alert.deadline,
            "missing": alert.missing,
            "idempotency_key": alert.idempotency_key,
        }
        self._post("consumer.late", alert.idempotency_key, alert.at, facts)

    def _post(self, kind: str, key: str, at: str, facts: Mapping[str, object]) -> None:
        body = msgspec.json.encode({"type": kind, "timestamp": at, "data": facts})
        now = str(int(self.clock.now().timestamp()))
        digest = hmac.digest(self._secret, f"{key}.{now}.".encode() + body, "sha256")
        headers = {
            "Idempotency-Key": key,
            "Webhook-Id": key,
            "Webhook-Timestamp": now,
            "Webhook-Signature": f"v1,{base64.b64encode(digest).decode()}",
        }
        self.http.request("POST", "", body, headers)


def _signing_key(secret: str) -> bytes:
    """A secret without the prefix is the key itself, even if it looks like base64.

    A second signature, by its decoded form, would break receivers that compare the whole header.
    """
    if not secret.startswith(_ENCODED):
        return secret.encode(errors="surrogateescape")
    encoded = secret.removeprefix(_ENCODED)
    try:
        if key := base64.b64decode(encoded + "=" * (-len(encoded) % 4), validate=True):
            return key
    except ValueError:
        pass
    raise EvidenceError(f"Its secret starts with {_ENCODED}, and no base64 follows. Correct it.")


TARGET = Webhook
