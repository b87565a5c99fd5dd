"""A real server on loopback, with an HTTP client or a browser in front of it."""

import os
import shutil
import threading
from contextlib import ExitStack

import httpx
import pytest
from playwright.sync_api import expect, sync_playwright

from superdb.web.serving import listen, prepare


@pytest.fixture
def link_to():
    with ExitStack() as stack:

        def start(collection):
            listener = stack.enter_context(listen(0))
            server, link = prepare(collection, listener)
            thread = threading.Thread(target=server.run, args=([listener],))
            thread.start()
            stack.callback(thread.join)
            stack.callback(setattr, server, "should_exit", True)
            return link

        yield start


@pytest.fixture
def api_of(link_to):
    with ExitStack() as stack:
        yield lambda collection: stack.enter_context(
            httpx.Client(base_url=f"{link_to(collection)}api/", timeout=120, trust_env=False)
        )


@pytest.fixture(scope="module")
def browser():
    chromium = os.environ.get("SUPERDB_CHROMIUM") or shutil.which("chromium")
    assert chromium, "The page's tests need Chromium. Install it, or set SUPERDB_CHROMIUM."
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def visit(browser, link_to):
    """Opens a collection's page. A script error or a breach of the CSP fails the test."""
    errors = []
    with browser.new_context(viewport={"width": 1280, "height": 800}) as context:

        def open_page(collection):
            page = context.new_page()
            page.on("pageerror", lambda error: errors.append(error))
            page.on("console", lambda said: "Security" in said.text and errors.append(said.text))
            page.goto(link_to(collection))
            return page

        yield open_page
    assert not errors
