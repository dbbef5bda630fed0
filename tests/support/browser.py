"""Chromium, for pages that must work over file://. Import both fixtures into a test module."""

import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright

_OFFLINE = (
    "--disable-gpu",
    "--disable-background-networking",
    "--disable-component-update",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
)


@contextmanager
def chromium():
    """The system's Chromium or Chrome, else the one from `playwright install chromium`."""
    names = ("chromium", "chromium-browser", "google-chrome")
    program = next(filter(None, map(shutil.which, names)), None)
    with sync_playwright() as playwright:
        if not program and not shutil.which(playwright.chromium.executable_path):
            pytest.skip("needs Chromium: install it, or run `playwright install chromium`")
        with playwright.chromium.launch(executable_path=program, args=_OFFLINE) as launched:
            yield launched


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def open_page(browser, tmp_path):
    """`open_page(html, fragment="", **context_options)`. A console error, dialog or request fails the test.

    The pages' policy forbids `eval`, so wait with `expect`, not with `wait_for_function`.
    """
    faults, pages = [], []

    def open_page(html, fragment="", **options):
        file = tmp_path / f"page{len(pages)}.html"
        file.write_text(html, encoding="utf-8")
        page = browser.new_page(**{"viewport": {"width": 1440, "height": 900}} | options)
        pages.append(page)
        page.on(
            "console", lambda message: message.type in ("error", "warning") and faults.append(message.text)
        )
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("dialog", lambda dialog: (faults.append(f"dialog: {dialog.message}"), dialog.dismiss()))
        page.on(
            "request", lambda request: request.url.startswith(file.as_uri()) or faults.append(request.url)
        )
        page.goto(f"{file.as_uri()}#{fragment}" if fragment else file.as_uri())
        return page

    yield open_page
    for page in pages:
        page.close()
    assert faults == []
