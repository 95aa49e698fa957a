"""What every request passes through: access, the size and queue limits, safe headers and metrics."""

import asyncio
import time
from collections.abc import Collection

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from bareface.service.access import Access
from bareface.service.metrics import Metrics
from bareface.service.settings import Settings

STALLED_AFTER_S = 30  # an upload that stops for this long gives up its place in the queue
_HEADERS = [
    # Plotly writes its own style sheets. Scripts and requests may come from and go to this service alone.
    (
        b"content-security-policy",
        b"default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data: blob:; "
        b"frame-ancestors 'none'; base-uri 'none'; form-action 'none'",
    ),
    (b"x-content-type-options", b"nosniff"),
    (b"referrer-policy", b"same-origin"),
    (b"cache-control", b"no-store"),
]


def refusal(error: HTTPException) -> JSONResponse:
    return JSONResponse({"status": "error", "reason": error.detail}, error.status_code, error.headers)


class Gate:
    """ASGI middleware. It leaves the `Caller` in the request's state."""

    def __init__(self, app: ASGIApp, settings: Settings, metrics: Metrics, routes: Collection[str]) -> None:
        self._app, self._settings, self._metrics, self._routes = app, settings, metrics, routes
        self._access = Access(settings)
        self._in_hand = 0
        metrics.in_hand.set_function(lambda: self._in_hand)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started, request = time.perf_counter(), Request(scope)
        route = scope["path"] if scope["path"] in self._routes else "other"
        queued = route.startswith("/v1/")

        async def answer(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *_HEADERS]
                self._metrics.requests.labels(route, message["status"]).inc()
                self._metrics.seconds.labels(route).observe(time.perf_counter() - started)
            await send(message)

        try:
            request.state.caller = self._access.admit(request)
            self._check_size(int(request.headers.get("content-length", 0)))
            if queued and self._in_hand >= self._settings.threads + self._settings.queue:
                raise HTTPException(503, "The queue is full; try again in a second.", {"Retry-After": "1"})
        except HTTPException as error:
            return await refusal(error)(scope, receive, answer)
        self._in_hand += queued
        try:
            await self._app(scope, self._limited(receive), answer)
        finally:
            self._in_hand -= queued

    def _check_size(self, size: int) -> None:
        limit_mb = self._settings.max_upload_mb
        if size > limit_mb * 1_000_000:
            raise HTTPException(413, f"The upload is over {limit_mb} MB; crop the scan, or raise --max-upload-mb.")

    def _limited(self, receive: Receive) -> Receive:
        """A chunked upload states no length, so its bytes are counted as they come."""
        size, complete = 0, False

        async def limited() -> Message:
            nonlocal size, complete
            try:
                async with asyncio.timeout(None if complete else STALLED_AFTER_S):
                    message = await receive()
            except TimeoutError:
                raise HTTPException(408, "The upload stalled; send it again.") from None
            size, complete = size + len(message.get("body", b"")), not message.get("more_body")
            self._check_size(size)
            return message

        return limited
