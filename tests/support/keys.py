"""Ed25519 keys for tests, made from a name so that each run has the same ones."""

import hashlib

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat, PublicFormat

from evidence_tool.common.environment import SIGNING_KEY


def private_key(name):
    return Ed25519PrivateKey.from_private_bytes(hashlib.sha256(name.encode()).digest())


def private_pem(key, form=PrivateFormat.PKCS8, encryption=None):
    return key.private_bytes(Encoding.PEM, form, encryption or NoEncryption()).decode()


def public_file(folder, name):
    path = folder / f"{name}.pub"
    path.write_bytes(
        private_key(name).public_key().public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo)
    )
    return path


def set_signing_key(monkeypatch, workspace, setting):
    if setting is None:
        monkeypatch.delenv(SIGNING_KEY, raising=False)
    else:
        monkeypatch.setenv(SIGNING_KEY, setting)
    vars(workspace).pop("signing_key", None)


def sign_with(monkeypatch, workspace, name):
    """Gives the file of the public key."""
    set_signing_key(monkeypatch, workspace, private_pem(private_key(name)))
    return public_file(workspace.project_dir, name)
