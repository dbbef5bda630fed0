"""Targets that are down, slow or wrong, and the secrets that must not show when they are."""

import base64
import logging
import threading

import pytest

from tests.publish.shop import SECRET, webhook
from tests.publish.stand_ins import HANG_UP
from tests.support.fixtures import files_in


@pytest.fixture(autouse=True)
def _evidence(shop):
    shop.build()


@pytest.mark.parametrize(
    ("answer", "attempts", "words"),
    [
        (503, 4, "503 Service Unavailable"),
        (429, 4, "429"),
        (HANG_UP, 4, "connection broke"),
        (401, 1, "Check its credentials"),
        (404, 1, "Check the address"),
    ],
)
def test_retries_are_bounded_and_only_for_what_may_pass(shop, server, answer, attempts, words):
    shop.target(**webhook(server))
    server.answer = lambda _: answer
    outcome = shop.publish()
    assert (outcome.up_to_date, len(server.requests)) == (False, attempts)
    assert words in outcome.error
    server.answer_next()
    assert shop.publish().sent == 1


def test_pauses_grow_and_follow_retry_after_within_a_limit(shop, server):
    shop.target(**webhook(server, retries=5))
    server.answer_next(503, 503, *[(429, {}, {"Retry-After": wait}) for wait in (9, 86400, "soon")])
    pauses = []
    shop.clock.sleep = pauses.append
    assert shop.publish().sent == 1
    assert pauses == [1, 2, 9, 30, 16]


@pytest.mark.parametrize(
    ("date", "pause"),
    [
        ("Sun, 06 Nov 1994 08:49:37 GMT", 17),
        ("Sunday, 06-Nov-94 08:49:37 GMT", 17),
        ("Sun Nov  6 08:49:37 1994", 17),
        ("Mon, 07 Nov 1994 08:49:37 GMT", 30),
        ("Sat, 05 Nov 1994 08:49:37 GMT", 1),
        ("Sun, 99 Nov 1994 08:49:37 GMT", 1),
    ],
)
def test_retry_after_as_a_date_counts_from_the_targets_clock(shop, server, date, pause):
    shop.target(**webhook(server))
    server.answer_next((503, {}, {"Retry-After": date, "Date": "Sun, 06 Nov 1994 08:49:20 GMT"}))
    pauses = []
    shop.clock.sleep = pauses.append
    assert (shop.publish().sent, pauses) == (1, [pause])


def test_a_slow_target_is_given_up_on(shop, server):
    shop.target(**webhook(server, timeout="0.1s", retries=0))
    done = threading.Event()
    server.answer = lambda _: done.wait(60) and 200
    assert "did not answer in time" in shop.publish().error
    done.set()


def test_a_target_that_is_gone_or_speaks_no_tls(shop, server):
    shop.target(**webhook(server, url=server.url.replace("http", "https"), timeout="1s", retries=0))
    assert not shop.publish().up_to_date
    shop.target(**webhook(server))
    server.stop()
    assert "cannot be reached" in shop.publish().error


@pytest.mark.parametrize("status", [302, 307])
def test_a_redirect_is_not_followed(shop, server, other_server, status):
    shop.target(**webhook(server))
    server.answer = lambda _: (status, {}, {"Location": other_server.url})
    assert "redirects are not followed" in shop.publish().error
    assert other_server.requests == []


def test_a_login_page_is_not_taken_for_success(shop, server):
    shop.target("dagster", server.url)
    server.answer = lambda _: (200, b"<html>Sign in</html>")
    assert "Check the address" in shop.publish().error


def test_the_environments_proxy_is_used(shop, server, other_server, monkeypatch):
    shop.target(**webhook(server))
    monkeypatch.setenv("http_proxy", other_server.url.replace("//", "//me:pw@"))
    shop.publish()
    assert other_server.requests[0].headers["Proxy-Authorization"] == "Basic bWU6cHc="
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    shop.build()
    shop.publish()
    assert (len(other_server.requests), len(server.requests)) == (1, 1)


@pytest.mark.parametrize("status", [200, 302, 400, 403, 503, None])
def test_secrets_reach_the_target_and_show_nowhere(shop, server, tool, monkeypatch, caplog, status):
    monkeypatch.setenv("HOOK_URL", server.url.replace("//", "//me:hush%40pw@") + "/hush-path?code=hush")
    shop.target(**webhook(server, url=None, url_env="HOOK_URL", retries=0))
    server.answer = lambda request: (status, request.path, {"Location": request.path}) if status else HANG_UP
    caplog.set_level(logging.DEBUG)
    shown = [tool("publish", *flags, status=status != 200).output for flags in ([], ["--json"])]
    request = server.requests[0]
    assert (request.path, request.query) == ("/hush-path", {"code": "hush"})
    assert base64.b64decode(request.headers["Authorization"].removeprefix("Basic ")) == b"me:hush@pw"
    everything = repr([shown, caplog.text, files_in(shop.workspace.store)])
    assert "hush" not in everything
    assert SECRET not in everything
