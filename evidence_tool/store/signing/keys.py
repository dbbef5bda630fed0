"""Ed25519 keys, in the forms in which people store them. No message quotes a private key, or its path."""

import base64
import codecs
import hashlib
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from evidence_tool.common import limits
from evidence_tool.common.environment import SIGNING_KEY
from evidence_tool.common.errors import EvidenceError, MissingExtraError
from evidence_tool.common.files import read_bytes

try:
    from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
    from cryptography.hazmat.primitives import serialization
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
except ImportError as error:
    raise MissingExtraError("Signing", "signing") from error

_PEM = re.compile(r"-----BEGIN ([A-Z0-9 ]+)-----(.*?)-----END \1-----", re.DOTALL)
_SSH_PUBLIC = re.compile(r"^(?:ssh|ecdsa)-\S+ \S+", re.MULTILINE)
_MAKE_PUBLIC = "Make one with `openssl pkey -in signing.pem -pubout`."


class PublicKey:
    def __init__(self, key: Ed25519PublicKey) -> None:
        self._key = key
        encoded = key.public_bytes(
            serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo
        )
        self.id = hashlib.sha256(encoded).hexdigest()

    def signed(self, message: bytes, signature: bytes) -> bool:
        try:
            self._key.verify(signature, message)
        except InvalidSignature:
            return False
        return True


class SigningKey:
    def __init__(self, key: Ed25519PrivateKey) -> None:
        self.sign = key.sign
        self.public = PublicKey(key.public_key())


def load_signing_key(setting: str) -> SigningKey:
    """`setting` is a private key's text, that text in base64, or the path of its file."""
    setting = setting.strip().strip("\"'")
    if not setting:
        raise _unusable("is empty, as a secret that CI does not pass on would be")
    blocks = _pem_blocks(_key_text(setting))
    private = [(label, pem) for label, pem in blocks if label.endswith("PRIVATE KEY")]
    if len(private) != 1:
        raise _unusable("holds several private keys" if private else "holds no whole private key in PEM")
    ((label, pem),) = private
    load = serialization.load_ssh_private_key if "OPENSSH" in label else serialization.load_pem_private_key
    try:
        key = load(pem, None)
    except TypeError:
        raise _unusable("is locked with a passphrase") from None
    except (ValueError, UnsupportedAlgorithm):
        raise _unusable("holds a key that is damaged, or locked with a passphrase") from None
    if not isinstance(key, Ed25519PrivateKey):
        raise _unusable("holds a key that is not Ed25519")
    return SigningKey(key)


def load_public_keys(paths: Iterable[Path | str]) -> list[PublicKey]:
    """A file may hold several, in PEM or as OpenSSH writes them."""
    return [key for path in paths for key in _public_keys_in(Path(path))]


def _public_keys_in(path: Path) -> list[PublicKey]:
    text = _decoded(read_bytes(path, limits.KEY_BYTES))
    if "PRIVATE KEY" in text:
        raise EvidenceError(
            f"{path} holds a private key, and --public-key takes a public one. {_MAKE_PUBLIC}"
        )
    try:
        keys: list[object] = [serialization.load_pem_public_key(pem) for _, pem in _pem_blocks(text)]
        keys += [serialization.load_ssh_public_key(line.encode()) for line in _SSH_PUBLIC.findall(text)]
    except (ValueError, UnsupportedAlgorithm):
        keys = []
    usable = [PublicKey(key) for key in keys if isinstance(key, Ed25519PublicKey)]
    if not keys or len(usable) < len(keys):
        raise EvidenceError(f"{path} is not a file of Ed25519 public keys. {_MAKE_PUBLIC}")
    return usable


def _key_text(setting: str) -> str:
    if "-----BEGIN" in setting:
        return setting
    with suppress(ValueError):
        if "-----BEGIN" in (text := _decoded(base64.b64decode(setting))):
            return text
    try:
        with Path(setting).expanduser().open("rb") as file:
            return _decoded(file.read(limits.KEY_BYTES))
    except (OSError, RuntimeError) as error:
        cause = getattr(error, "strerror", "no such home folder")
    # Outside the handler, so that no traceback carries the other error, which quotes the setting.
    raise _unusable(f"is neither PEM text nor the path of a file that can be read ({cause})")


def _decoded(content: bytes) -> str:
    """Windows PowerShell's `>` writes UTF-16."""
    is_wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return content.decode("utf-16" if is_wide else "utf-8-sig", errors="replace")


def _pem_blocks(text: str) -> list[tuple[str, bytes]]:
    r"""Each block's label and text. A secret store may turn line ends into spaces, or into `\n`."""
    blocks = []
    for label, body in _PEM.findall(text):
        joined = re.sub(r"\\[nr]|\s", "", body)
        lines = [f"-----BEGIN {label}-----", *re.findall(".{1,64}", joined), f"-----END {label}-----", ""]
        blocks.append((label, "\n".join(lines).encode(errors="replace")))
    return blocks


def _unusable(cause: str) -> EvidenceError:
    return EvidenceError(
        f"{SIGNING_KEY} {cause}. Set it to the file that `openssl genpkey -algorithm ed25519` writes, "
        "or to that file's text. Nothing was recorded."
    )
