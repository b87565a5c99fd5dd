"""Fetching the encoder from a mirror on this machine, and mending what was cached."""

import hashlib
import ssl
import subprocess
import threading
from contextlib import ExitStack
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import huggingface_hub
import numpy as np
import pytest
from huggingface_hub import constants
from huggingface_hub.utils import _http

from superdb import SuperdbError
from superdb.encoders import weights
from superdb.encoders.protocol import Checkpoint

SERVED = {"config.json": b'{"model_type": "dinov2", "hidden_size": 4}', "model.safetensors": b"w"}
TINY = Checkpoint("lab/tiny", "a" * 40, hashlib.sha256(b"w").hexdigest(), 4)


class Mirror(BaseHTTPRequestHandler):
    def do_HEAD(self):
        body = SERVED[self.path.rpartition("/")[2]]
        self.send_response(200 if self.path.startswith("/lab/tiny/") else 403)
        self.send_header("X-Repo-Commit", TINY.revision)
        self.send_header("ETag", hashlib.sha256(body).hexdigest())
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        return body

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def do_CONNECT(self):
        self.send_error(407)


@pytest.fixture
def serve(tmp_path, monkeypatch):
    """Starts a mirror, points HF_ENDPOINT at it, and gives its host and port."""
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", 1_500_000_000)
    monkeypatch.setattr(_http.time, "sleep", lambda seconds: None)  # the client's retries
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy", "superdb_encoder_dir"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)

    def start(tls=None):
        server = stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Mirror))
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        stack.callback(server.shutdown)
        address = f"127.0.0.1:{server.server_port}"
        monkeypatch.setenv("HF_ENDPOINT", f"{'https' if tls else 'http'}://{address}")
        return address

    huggingface_hub.close_session()  # it reads the proxies once
    with ExitStack() as stack:
        yield start
    huggingface_hub.close_session()


@pytest.mark.parametrize("name", SERVED)
def test_a_damaged_download_is_fetched_again(serve, name):
    serve()
    (weights.weights_folder(TINY) / name).write_bytes(b"\0")
    assert (weights.weights_folder(TINY) / name).read_bytes() == SERVED[name]


def test_a_mirror_that_refuses_is_named(serve):
    address = serve()
    with pytest.raises(SuperdbError, match=f"from http://{address}: .*403.* HF_ENDPOINT"):
        weights.weights_folder(replace(TINY, source="lab/other"))


def test_a_proxy_that_refuses_is_named_without_its_password(serve, monkeypatch):
    address = serve()
    monkeypatch.setenv("HF_ENDPOINT", f"https://{address}")
    monkeypatch.setenv("HTTPS_PROXY", f"http://me:secret@{address}")
    with pytest.raises(
        SuperdbError, match=rf"407.* proxy http://{address} \(HTTPS_PROXY"
    ) as caught:
        weights.weights_folder(TINY)
    assert "secret" not in str(caught.value)


def test_an_unknown_certificate_is_named_and_the_remedy_works(serve, tmp_path, monkeypatch):
    request = (
        "openssl req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out mirror.pem "
        "-subj /CN=mirror -addext subjectAltName=IP:127.0.0.1"
    )
    subprocess.run(request.split(), cwd=tmp_path, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "mirror.pem", tmp_path / "key.pem")
    serve(tls)
    with pytest.raises(SuperdbError, match=r"certificate verify failed.* SSL_CERT_FILE"):
        weights.weights_folder(TINY)
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "mirror.pem"))
    huggingface_hub.close_session()
    assert (weights.weights_folder(TINY) / "model.safetensors").read_bytes() == b"w"


def test_offline_mode_is_named(serve, monkeypatch):
    serve()
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(SuperdbError, match="Unset HF_HUB_OFFLINE"):
        weights.weights_folder(TINY)


def test_a_damaged_graph_is_made_again(tmp_path, monkeypatch):
    monkeypatch.setenv("SUPERDB_CACHE", str(tmp_path))
    small = weights.PINNED[weights.DEFAULT_ENCODER]
    graph = weights.prepare(small)["graph"]
    (cached,) = tmp_path.glob("*.npz")
    whole = cached.read_bytes()
    for damaged in (whole[:1000], whole[:9_000_000] + bytes(4096) + whole[9_004_096:]):
        cached.write_bytes(damaged)
        assert np.array_equal(weights.prepare(small)["graph"], graph)
        assert cached.read_bytes() != damaged
