import base64
import json
import sys
import traceback
from itertools import count

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec
from sqlalchemy import select

import evidence_tool as tool
from evidence_tool import EvidenceError
from evidence_tool.runs.process import Dbt
from evidence_tool.store import facts, tables
from evidence_tool.store.bundle import sha256
from evidence_tool.store.signing import signatures
from evidence_tool.store.signing.envelopes import pre_authentication, unseal
from evidence_tool.store.signing.keys import load_public_keys, load_signing_key
from tests.support.fixtures import configure, files_in
from tests.support.keys import private_key, private_pem, public_file, set_signing_key, sign_with
from tests.support.kills import killed_at_step
from tests.support.verdicts import DAY

FACTS, SIGNATURES = tables.facts, tables.signatures
PEM = private_pem(private_key("ci"))
SECRET = PEM.splitlines()[1]


@pytest.fixture
def key(workspace, artifacts, monkeypatch):
    """A run, a waiver and a recall, all signed."""
    public = sign_with(monkeypatch, workspace, "ci")
    artifacts.daily("orders").daily("total", ["orders"])
    tool.generate(workspace, [artifacts.build({"orders:unique": "fail"}, partition=DAY)])
    tool.waive(workspace, "orders", DAY, by="ana", reason="a holiday")
    tool.recall(workspace, "total", DAY, by="bo", reason="wrong prices")
    return public


def problems(workspace, *keys, **options):
    return tool.verify(workspace, public_keys=keys, **options).problems


def kinds(workspace, *keys, **options):
    return [problem.kind for problem in problems(workspace, *keys, **options)]


def stored(workspace):
    with workspace.ledger.read() as db:
        return dict(db.execute(select(SIGNATURES).order_by(SIGNATURES.c.position)).all())


def replace_signatures(workspace, envelopes):
    with workspace.ledger.write() as db:
        db.execute(SIGNATURES.delete())
        for position, envelope in envelopes.items():
            db.execute(SIGNATURES.insert().values(position=position, envelope=envelope))


def rewrite_history(workspace):
    """Change who gave the waiver, and make every link again."""
    with workspace.ledger.write() as db:
        chain = facts.CHAIN_START
        for row in facts.rows_after(db, 0, 1000):
            actor = "eve" if row.type == "waiver" else row.actor
            chain = facts.link(chain, row.recorded_at, actor, row.packed or row.body.encode())
            db.execute(
                FACTS.update().where(FACTS.c.position == row.position).values(actor=actor, chain=chain)
            )


def test_the_encoding_matches_the_vector_of_the_specification():
    encoded = pre_authentication("http://example.com/HelloWorld", b"hello world")
    assert encoded == b"DSSEv1 29 http://example.com/HelloWorld 11 hello world"


def test_envelopes_can_be_checked_without_the_tool(workspace, key):
    statements = {}
    with workspace.ledger.read() as db:
        for envelope in map(json.loads, signatures.envelopes(db)):
            payload = base64.b64decode(envelope["payload"])
            message = f"DSSEv1 28 {envelope['payloadType']} {len(payload)} ".encode() + payload
            private_key("ci").public_key().verify(base64.b64decode(envelope["signatures"][0]["sig"]), message)
            statement = json.loads(payload)
            assert statement["_type"] == "https://in-toto.io/Statement/v1"
            statements[statement["predicate"].get("fact", {}).get("type")] = statement
    index = statements["run"]["subject"][0]
    assert index["digest"] == {"sha256": sha256((workspace.store / index["name"]).read_bytes())}
    assert [statements[kind]["predicate"]["actor"] for kind in ("waiver", "recall")] == ["ana", "bo"]
    result = tool.verify(workspace, public_keys=[key])
    assert (result.ok, result.signing.earlier_facts) == (True, 0)
    assert [use.signatures for use in result.signing.keys] == [len(stored(workspace))]


def test_an_envelope_in_the_url_safe_alphabet_and_with_no_key_id(workspace, key):
    for text in stored(workspace).values():
        envelope = json.loads(text.replace("/", "_").replace("+", "-"))
        envelope["payloadType"] = json.loads(text)["payloadType"]
        del envelope["signatures"][0]["keyid"]
        assert unseal(json.dumps(envelope), load_public_keys([key]), signatures.FACT_PREDICATE).digests


def test_each_stripped_moved_or_damaged_signature_is_found(workspace, key):
    signed = stored(workspace)
    positions = list(signed)
    for position, other in zip(positions, positions[1:] + positions[:1], strict=True):
        replace_signatures(workspace, {at: text for at, text in signed.items() if at != position})
        assert kinds(workspace, key) == ["unsigned"]
        edited = json.loads(signed[position]) | {"payload": json.loads(signed[other])["payload"]}
        for wrong in (signed[other], json.dumps(edited), "{}", None):
            replace_signatures(workspace, signed | {position: wrong})
            assert kinds(workspace, key) == ["signature"]
    replace_signatures(workspace, {})
    assert (kinds(workspace, key), kinds(workspace)) == (["unsigned"], [])


def test_a_rewritten_chain(workspace, key):
    rewrite_history(workspace)
    (problem,) = problems(workspace, key)
    assert "rewritten" in problem.detail and not problems(workspace)


def test_a_chain_that_is_rewritten_stripped_and_signed_on_needs_a_kept_head(workspace, key):
    head = tool.verify(workspace).head
    rewrite_history(workspace)
    replace_signatures(workspace, {})
    tool.skip(workspace, "orders", DAY)
    assert tool.verify(workspace, public_keys=[key]).signing.earlier_facts > 0
    assert kinds(workspace, key, signed_after=head) == ["head"]
    assert kinds(workspace, key, signed_after="0" * 64) == ["unsigned"]


def test_a_write_without_the_key_is_not_covered_by_later_signatures(workspace, key, artifacts, monkeypatch):
    set_signing_key(monkeypatch, workspace, None)
    with pytest.warns(RuntimeWarning, match="ledger is signed"):
        tool.generate(workspace, [artifacts.build(partition=DAY)])
    reviewed = tool.verify(workspace).head
    sign_with(monkeypatch, workspace, "ci")
    tool.skip(workspace, "orders", DAY)
    assert (kinds(workspace, key), kinds(workspace, key, signed_after=reviewed)) == (["unsigned"], [])


def test_facts_from_before_signing_began_and_a_new_key(workspace, artifacts, monkeypatch):
    tool.generate(workspace, [artifacts.daily("orders").build({"orders:unique": "fail"}, partition=DAY)])
    tool.waive(workspace, "orders", DAY, by="ana", reason="a holiday")
    before, keys = tool.verify(workspace).facts, []
    for name in ("old", "new"):
        keys.append(sign_with(monkeypatch, workspace, name))
        tool.generate(workspace, [artifacts.build(partition=name)])
    (both := workspace.project_dir / "both.pub").write_text(keys[0].read_text() + keys[1].read_text())
    for given in (keys, [both]):
        result = tool.verify(workspace, public_keys=given)
        assert (result.ok, result.signing.earlier_facts, len(result.signing.keys)) == (True, before, 2)
    for given in keys:
        (problem,) = problems(workspace, given)
        assert "not among the public keys" in problem.detail
    rewrite_history(workspace)
    assert kinds(workspace, both) == ["signature"]


@pytest.mark.parametrize(
    "text",
    [
        PEM,
        PEM.replace("\n", "\r\n"),
        PEM.replace("\n", " "),
        json.dumps(PEM),
        "\ufeff" + PEM,
        private_pem(private_key("ci"), serialization.PrivateFormat.OpenSSH),
    ],
    ids=["plain", "crlf", "one line", "escaped", "bom", "openssh"],
)
def test_a_key_as_people_store_it(tmp_path, text):
    (expected,) = load_public_keys([public_file(tmp_path, "ci")])
    (tmp_path / "narrow").write_bytes(text.encode())
    (tmp_path / "wide").write_bytes(text.encode("utf-16"))
    for setting in (
        text,
        base64.encodebytes(text.encode()).decode(),
        f"{tmp_path}/narrow\r\n",
        f"{tmp_path}/wide",
    ):
        assert load_signing_key(setting).public.id == expected.id


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        (" ", "is empty"),
        (SECRET, "neither PEM text nor"),
        (PEM[:-20], "no whole private key"),
        (PEM.replace(SECRET, SECRET[:-9]), "damaged"),
        (PEM + PEM, "several"),
        (private_pem(ec.derive_private_key(7, ec.SECP256R1())), "not Ed25519"),
        (
            private_pem(private_key("ci"), encryption=serialization.BestAvailableEncryption(b"x")),
            "passphrase",
        ),
    ],
    ids=range(7),
)
def test_an_unusable_key_is_refused_before_writing(local_workspace, artifacts, monkeypatch, setting, cause):
    set_signing_key(monkeypatch, local_workspace, setting)
    folder = artifacts.model("orders").build()
    for write in (
        lambda: tool.generate(local_workspace, [folder]),
        lambda: tool.build(local_workspace),
        lambda: tool.promote(local_workspace),
        lambda: tool.fail(local_workspace, "web/clicks", DAY),
    ):
        with pytest.raises(EvidenceError, match=cause) as raised:
            write()
        assert SECRET[24:40] not in "".join(traceback.format_exception(raised.value))
    assert not local_workspace.store.exists()
    assert not tool.gate(local_workspace, "orders")[0].usable  # a reader needs no key


def test_public_key_files(tmp_path):
    ssh = (
        private_key("ci")
        .public_key()
        .public_bytes(serialization.Encoding.OpenSSH, serialization.PublicFormat.OpenSSH)
    )
    (path := tmp_path / "key").write_bytes(ssh + b" ci@example\r\n")
    assert [key.id for key in load_public_keys([path])] == [load_signing_key(PEM).public.id]
    for text, cause in (
        (PEM, "holds a private key"),
        ("", "not a file of Ed25519"),
        ("ssh-rsa AA", "not a file"),
    ):
        path.write_text(text)
        with pytest.raises(EvidenceError, match=cause):
            load_public_keys([path])


def test_the_key_reaches_no_file_and_no_child(local_workspace, artifacts, monkeypatch):
    workspace, script = local_workspace, "import os; open('seen', 'a').write(repr(os.environ))"
    public = sign_with(monkeypatch, workspace, "ci")
    monkeypatch.chdir(workspace.project_dir)
    configure(
        workspace, consumers={"export": {"needs": ["orders"], "command": [sys.executable, "-c", script]}}
    )
    tool.generate(workspace, [artifacts.daily("orders").build(partition=DAY)])
    assert tool.dispatch(workspace).ok
    with Dbt(sys.executable, {}) as program:
        program.run(["-c", script])
    assert (workspace.project_dir / "seen").read_text().count("environ(") == 2
    assert not [path for path, body in files_in(workspace.project_dir).items() if SECRET.encode() in body]
    assert not problems(workspace, public)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_kill_never_parts_a_fact_from_its_signature(workspace, key):
    signed, recorded = len(stored(workspace)), tool.verify(workspace).facts
    for last in count(1):
        killed = killed_at_step(
            last, lambda: tool.skip(workspace, "orders", DAY), workspace.store, lambda sql: "INSERT" in sql
        )
        result = tool.verify(workspace, public_keys=[key])
        assert (result.problems, len(stored(workspace)) - signed) == ([], result.facts - recorded)
        if not killed:
            break
    assert last > 3 and result.facts > recorded
