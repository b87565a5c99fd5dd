"""Lets in only requests that hold the token and come from this page or a local program.

The token is the path's first part. A cookie would be sent to every other port of the machine too.
"""

import re
import secrets

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse, PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?")  # any port, for SSH tunnels
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class Guard:
    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app, self._token = app, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        refusal = self._refusal(Headers(scope=scope), scope["path"])
        answer = self._app
        if refusal:  # a person who follows an old link should read words, not JSON
            is_page = "text/html" in Headers(scope=scope).get("accept", "")
            answer = (
                PlainTextResponse(refusal, 403)
                if is_page
                else JSONResponse({"error": refusal}, 403)
            )
        await answer({**scope, "root_path": f"/{self._token}"}, receive, send_with_headers)

    def _refusal(self, headers: Headers, path: str) -> str | None:
        host = headers.get("host", "")
        if not _LOOPBACK.fullmatch(host):
            return "superdb answers only as 127.0.0.1 or localhost. Use one of those names."
        if headers.get("origin") not in (None, f"http://{host}"):
            return "superdb doesn't answer other sites. Use its own page, or a local program."
        given = path.removeprefix("/").partition("/")[0]
        if not secrets.compare_digest(given.encode(), self._token.encode()):
            return "The token is missing or old. Open the link that `superdb serve` last printed."
        return None
