"""The download of PostgreSQL, into caches of the tests' own."""

import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

import superdb
from superdb import SuperdbError
from superdb.store.server import install, mirror


@pytest.fixture
def condarc(tmp_path, monkeypatch):
    path = tmp_path / "condarc"
    monkeypatch.setattr(mirror, "_SETTINGS_FILES", [str(path)])
    for name in ("CONDA_CHANNELS", "CONDA_CHANNEL_ALIAS"):
        monkeypatch.delenv(name, raising=False)
    return path


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.delenv("SUPERDB_POSTGRES_BIN", raising=False)
    monkeypatch.setattr(install, "cache_folder", lambda: tmp_path)
    return tmp_path


@pytest.mark.parametrize(
    ("settings", "url"),
    [
        ("", "https://conda.anaconda.org/conda-forge"),
        ("channels: [conda-forge, defaults]", "https://conda.anaconda.org/conda-forge"),
        ("channel_alias: https://a.example/conda/", "https://a.example/conda/conda-forge"),
        ("channels:\r\n - https://a.example/conda-forge/\r\n", "https://a.example/conda-forge"),
        (
            "channel_alias: https://a.example\ncustom_channels: {conda-forge: https://b.example}",
            "https://b.example/conda-forge",
        ),
        (
            "mirrored_channels: {conda-forge: [https://a.example/conda-forge]}",
            "https://a.example/conda-forge",
        ),
    ],
)
def test_condas_settings_name_the_mirror(condarc, settings, url):
    condarc.write_text(settings, "utf-8-sig")
    assert mirror.channel_url() == url


def test_the_mirror_is_asked_and_its_failure_explained(cache, condarc):
    asked = []

    class Refusing(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_error(403)

        do_HEAD = do_GET

    with HTTPServer(("127.0.0.1", 0), Refusing) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        condarc.write_text(f"channel_alias: http://me:hunter2@127.0.0.1:{server.server_port}/ours")
        try:
            with pytest.raises(SuperdbError, match=r"127\.0\.0\.1.+403") as error:
                install.program("postgres")
        finally:
            server.shutdown()
    assert asked and all(path.startswith("/ours/conda-forge/") for path in asked)
    assert "hunter2" not in str(error.value)


def test_a_database_follows_the_pins_and_a_damaged_install_is_replaced(cache, monkeypatch):
    def opened():
        with superdb.open(cache / "db") as collection:
            collection.add_class("kept")
            version = collection.sql("SHOW server_version")[0]["server_version"]
            return version, collection.classes

    with monkeypatch.context() as earlier:
        earlier.setitem(install.PINNED, 18, {"postgresql": "18.4", "pgvector": "0.8.1"})
        assert opened() == ("18.4", {0: "kept"})
    expected = install.PINNED[18]["postgresql"], {0: "kept"}
    assert opened() == expected
    (library,) = install.program("postgres").parents[1].glob("lib/vector.*")
    library.write_bytes(library.read_bytes()[:1000])
    assert opened() == expected
