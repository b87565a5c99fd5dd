"""Fetches a checkpoint's files from the model hub, and says why when that fails."""

import logging
import os
import re
import ssl
from collections.abc import Iterator
from pathlib import Path
from urllib.request import getproxies

from huggingface_hub import constants, hf_hub_download
from huggingface_hub.errors import OfflineModeIsEnabled

from superdb.core.errors import SuperdbError
from superdb.encoders.protocol import Checkpoint

log = logging.getLogger("superdb")

_HUB = "https://huggingface.co"
_DAY = 86_400  # seconds


def download(checkpoint: Checkpoint, files: tuple[str, ...], again: bool = False) -> Path:
    """The folder with the files. Those in the hub client's cache are kept, unless `again`."""
    log.info("Fetching the encoder %s (once).", checkpoint.source)
    endpoint = os.environ.get("HF_ENDPOINT", _HUB).rstrip("/")
    # People set this huge to mean "never", which overflows in the hub client's transport.
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, _DAY)
    try:
        paths = [
            hf_hub_download(
                checkpoint.source,
                name,
                revision=checkpoint.revision,
                endpoint=endpoint,
                token=False,  # the model is public, and an expired token would be refused
                force_download=again,
            )
            for name in files
        ]
    except Exception as error:  # the hub's client raises its own, its transport's and the OS's
        causes = list(_causes(error))
        told = [text for cause in causes if (text := str(cause).strip())]
        reason = told[-1].splitlines()[0].rstrip(".") if told else type(error).__name__
        message = (
            f"Can't download the encoder from {endpoint}: {reason}. {_remedy(causes, endpoint)} "
            f"Or get {' and '.join(files)} from "
            f"{_HUB}/{checkpoint.source}/tree/{checkpoint.revision} "
            "and set SUPERDB_ENCODER_DIR to their folder. The thesis's method needs no encoder: "
            "ingest with `--build slico100` and parse with `--method crf`."
        )
        raise SuperdbError(re.sub(r"://[^/\s]*@", "://", message)) from error  # no passwords
    return Path(paths[0]).parent


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    """From the outermost, which only says that something failed, to the first."""
    while error:
        yield error
        error = error.__cause__ or error.__context__


def _remedy(causes: list[BaseException], endpoint: str) -> str:
    if any(isinstance(cause, OfflineModeIsEnabled) for cause in causes):
        return "Unset HF_HUB_OFFLINE."
    if any(isinstance(cause, ssl.SSLCertVerificationError) for cause in causes):
        return (
            "If your network signs sites with a certificate of its own, "
            "set SSL_CERT_FILE to a file that holds it."
        )
    if isinstance(causes[0], OSError) and causes[0].errno:
        return f"Make room in {constants.HF_HUB_CACHE}, or set HF_HOME to a folder you can write."
    proxies = getproxies()
    routes = [
        f"the proxy {proxies[scheme]} ({scheme.upper()}_PROXY)"
        for scheme in (endpoint.partition(":")[0], "all")
        if scheme in proxies
    ][:1] + ["the mirror that HF_ENDPOINT names"] * (endpoint != _HUB)
    if routes:
        return f"Check {' and '.join(routes)}."
    return "Connect to the network, and set HTTPS_PROXY if it needs a proxy."
