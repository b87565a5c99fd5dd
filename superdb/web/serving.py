"""Runs the page on loopback until it is told to stop."""

import os
import secrets
import signal
import socket
from collections.abc import Sequence
from pathlib import Path

import uvicorn

from superdb.collection import Collection
from superdb.core.errors import SuperdbError
from superdb.web.app import create_app


def serve(collection: Collection, port: int, files: Sequence[Path] = ()) -> None:
    """Prints the link, and returns on Ctrl-C or SIGTERM. Port 0 picks a free one.

    `files` are the photos to label.
    """
    with listen(port) as listener:
        server, link = prepare(collection, listener, files)
        # uvicorn raises the signal again once it has stopped, which would end the process.
        endings = signal.SIGINT, signal.SIGTERM
        handlers = {ending: signal.signal(ending, server.handle_exit) for ending in endings}
        try:
            print(f"Open this link, and stop with Ctrl-C: {link}", flush=True)
            server.run([listener])
        finally:
            for ending, handler in handlers.items():
                signal.signal(ending, handler)


def listen(port: int) -> socket.socket:
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise SuperdbError(
            f"Can't listen on port {port}: {os.strerror(error.errno or 0)}. "
            "Choose another with --port, or a free one with --port 0."
        ) from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or small replies wait 40 ms
    return listener


def prepare(
    collection: Collection, listener: socket.socket, files: Sequence[Path] = ()
) -> tuple[uvicorn.Server, str]:
    """A server with a new token, and the link that holds it."""
    token = secrets.token_hex(16)
    config = uvicorn.Config(
        create_app(collection, token, files),
        log_level="warning",
        ws="none",
        proxy_headers=False,
        timeout_graceful_shutdown=10,
    )
    host, port = listener.getsockname()
    return uvicorn.Server(config), f"http://{host}:{port}/{token}/"
