from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evidence_tool import EvidenceError, Workspace
from evidence_tool.store.urls import display_name, parse_url
from tests.support.ledger import ask
from tests.support.tools import free_port

PASSWORDS = st.lists(st.sampled_from([*"@/?:,#&=% []1", "SECRET", "x=SECRET"]), max_size=7).map("".join)
PLACES = st.sampled_from(["h/db", "h:5432/db?sslmode=require", "h:1,i:2/db", "[::1]/db", "/db?host=/run"])


@given(PASSWORDS, PLACES)
def test_a_password_is_read_whole_or_refused_and_never_shown(password, place):
    password = f"p{password}SECRET"
    assert parse_url(f"postgresql://ana:{quote(password, safe='')}@{place}").password == password
    try:
        url = parse_url(f"postgresql://ana:{password}@{place}")
    except EvidenceError as error:
        assert "@" in password and "SECRET" not in str(error)
    else:
        assert "@" not in password
        assert display_name(url) == display_name(parse_url(f"postgresql://ana:other@{place}"))


@pytest.mark.parametrize(
    ("text", "user", "password", "hosts", "ports"),
    [
        ("postgres://ana@a,b:6432/db", "ana", None, "a,b", "5432,6432"),
        ("postgresql://ana:p,q/r?s@[::1]:1,b:2/db?sslmode=require", "ana", "p,q/r?s", "::1,b", "1,2"),
        ("postgresql://ana@azure:p@a,b/db", "ana@azure", "p", "a,b", "5432,5432"),
        ("postgresql:///db?host=a,b&port=1,2&user=ana@azure", None, None, "a,b", "1,2"),
    ],
)
def test_several_hosts(text, user, password, hosts, ports):
    url = parse_url(text)
    assert (url.username, url.password, url.database) == (user, password, "db")
    assert (url.query["host"], url.query["port"]) == (hosts, ports)


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://ana:hunter2@127.0.0.1:{port}/db?password=hunter2",
        "postgresql://ana:hunter2@127.0.0.1:{port},127.0.0.1:{port}/db?sslpassword=hunter2",
        "postgresql://ana:hunter2@/db?host=127.0.0.1,127.0.0.1&port=1,2,3",
        "postgresql://127.0.0.1:{port}/db?password=x@hunter2",
        "postgresql://ana:hunter2/db",
        "mysql://a:hunter2@b/c",
        "hunter2",
    ],
)
def test_no_message_shows_the_password(tmp_path, url):
    with pytest.raises(EvidenceError, match="ledger") as raised:
        ask(Workspace(tmp_path, ledger=url.format(port=free_port())), "orders")
    assert "hunter2" not in str(raised.value)
