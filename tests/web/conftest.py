"""A real server on loopback, with an HTTP client or a browser in front of it."""

import inspect
import os
import shutil
import threading
from contextlib import ExitStack, contextmanager

import httpx
import pytest
from person import Person
from playwright.sync_api import expect, sync_playwright
from scenes import write_scenes

import superdb
from superdb.web import drafts
from superdb.web.serving import listen, prepare
from superdb.workflows import build

BROWSER = os.environ.get("SUPERDB_BROWSER", "chromium")


@pytest.fixture(autouse=True)
def state_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.setattr(drafts, "user_state_path", lambda name: tmp_path / "state" / name)
    return tmp_path / "state"


@pytest.fixture(autouse=True)
def _one_build(monkeypatch):
    """A first save would also make the papers' build, which these tests never use."""
    monkeypatch.setattr(build, "DEFAULT_BUILDS", ("exemplars",))


@pytest.fixture(scope="session")
def few_template(new_database, tmp_path_factory):
    folder = tmp_path_factory.mktemp("few")
    with superdb.open(new_database()) as collection:
        collection.ingest(write_scenes(folder / "train", range(3)), builds="exemplars")
        collection.ingest(write_scenes(folder / "test", [100]), split="test", builds="exemplars")
        return collection.url


@pytest.fixture
def few(new_database, few_template):
    """Three training scenes and one for testing, with one build, so that changes are quick."""
    with superdb.open(new_database(few_template)) as collection:
        yield collection


@contextmanager
def served(collection, files=(), port=0):
    with listen(port) as listener:
        server, link = prepare(collection, listener, files)
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield link
        finally:
            server.should_exit = True
            thread.join()


@pytest.fixture
def serving():
    return served


@pytest.fixture
def link_to():
    with ExitStack() as stack:
        yield lambda *arguments: stack.enter_context(served(*arguments))


@pytest.fixture
def api_of(link_to):
    with ExitStack() as stack:
        yield lambda *arguments: stack.enter_context(
            httpx.Client(base_url=f"{link_to(*arguments)}api/", timeout=120, trust_env=False)
        )


@pytest.fixture(scope="module")
def browsers():
    """Starts each when it is first asked for."""
    expect.set_options(timeout=60_000)
    with pytest.MonkeyPatch.context() as patch, sync_playwright() as playwright:
        # Playwright looks up every frame's source file at each call, which takes longer than it.
        patch.setattr(inspect, "getsourcefile", inspect.getfile)
        started = {}

        def browser(name):
            variable = f"SUPERDB_{name.upper()}"
            path = os.environ.get(variable) or shutil.which(name) or shutil.which(f"{name}-esr")
            assert path, f"The page's tests need {name}. Install it, or set {variable}."
            if name not in started:
                channel = "moz-firefox" if name == "firefox" else None  # the ordinary build
                started[name] = getattr(playwright, name).launch(
                    executable_path=path, channel=channel
                )
            return started[name]

        yield browser


@pytest.fixture
def visit(browsers, link_to):
    """Opens a link or a collection. A script error or a breach of the CSP fails the test."""
    errors, contexts = [], {}

    def open_page(place, files=(), browser=BROWSER, **device):
        if browser not in contexts:
            device = {"viewport": {"width": 1100, "height": 700}} | device
            contexts[browser] = browsers(browser).new_context(**device)
        page = contexts[browser].new_page()
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda said: "Security" in said.text and errors.append(said.text))
        page.goto(place if isinstance(place, str) else link_to(place, files))
        return Person(page)

    yield open_page
    for context in contexts.values():
        context.close()
    assert not errors
