"""in-toto statements (v1) in DSSE envelopes (v1)."""

import base64
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Generic, NamedTuple, TypeVar

import msgspec
from msgspec import Struct, field

if TYPE_CHECKING:
    from evidence_tool.store.signing.keys import PublicKey, SigningKey

PAYLOAD_TYPE = "application/vnd.in-toto+json"
STATEMENT_TYPE = "https://in-toto.io/Statement/v1"

P = TypeVar("P")


class Subject(Struct):
    name: str
    digest: dict[str, str]


class Statement(Struct, Generic[P], rename="camel"):
    type: str = field(name="_type")
    subject: list[Subject]
    predicate_type: str
    predicate: P


class Signature(Struct):
    sig: str
    keyid: str = ""


class Envelope(Struct, rename="camel"):
    payload_type: str
    payload: str
    signatures: list[Signature]


class Opened(NamedTuple):
    """The statement of an envelope whose signature is good."""

    key_id: str
    digests: dict[str, str]  # the SHA-256 of each subject, by its name
    predicate: bytes  # as JSON


class BadSignature(Exception):
    """The message completes "The signature ..."."""


def seal(key: "SigningKey", digests: Mapping[str, str], predicate_type: str, predicate: object) -> str:
    """The envelope, as JSON on one line. `digests` has the SHA-256 of each subject."""
    subjects = [Subject(name, {"sha256": digest}) for name, digest in digests.items()]
    payload = msgspec.json.encode(Statement(STATEMENT_TYPE, subjects, predicate_type, predicate))
    signature = Signature(_to_base64(key.sign(pre_authentication(PAYLOAD_TYPE, payload))), key.public.id)
    return msgspec.json.encode(Envelope(PAYLOAD_TYPE, _to_base64(payload), [signature])).decode()


def unseal(text: str | bytes, keys: Sequence["PublicKey"], predicate_type: str) -> Opened:
    try:
        envelope = msgspec.json.decode(text, type=Envelope)
        payload = _from_base64(envelope.payload)
        key_id = _signer(envelope, pre_authentication(envelope.payload_type, payload), keys)
        statement = msgspec.json.decode(payload, type=Statement[msgspec.Raw])
    except (ValueError, TypeError, msgspec.DecodeError):
        raise BadSignature("cannot be read") from None
    kinds = (envelope.payload_type, statement.type, statement.predicate_type)
    if kinds != (PAYLOAD_TYPE, STATEMENT_TYPE, predicate_type):
        raise BadSignature("was made for something else")
    digests = {subject.name: subject.digest.get("sha256", "") for subject in statement.subject}
    return Opened(key_id, digests, bytes(statement.predicate))


def pre_authentication(payload_type: str, payload: bytes) -> bytes:
    """The bytes that DSSE signs, which it calls PAE."""
    kind = payload_type.encode()
    return b"DSSEv1 %d %b %d %b" % (len(kind), kind, len(payload), payload)


def _signer(envelope: Envelope, message: bytes, keys: Sequence["PublicKey"]) -> str:
    """Nothing signs a `keyid`, so it only orders the attempts and words the failure."""
    claimed = [signature.keyid for signature in envelope.signatures if signature.keyid]
    for key in sorted(keys, key=lambda key: key.id not in claimed):
        if any(key.signed(message, _from_base64(signature.sig)) for signature in envelope.signatures):
            return key.id
    if claimed and not any(key.id in claimed for key in keys):
        raise BadSignature(f"names the key {claimed[0][:16]}, which is not among the public keys given")
    raise BadSignature("is not valid")


def _to_base64(content: bytes) -> str:
    return base64.b64encode(content).decode()


def _from_base64(text: str) -> bytes:
    """DSSE allows both alphabets."""
    return base64.b64decode(text.replace("-", "+").replace("_", "/") + "=" * (-len(text) % 4), validate=True)
