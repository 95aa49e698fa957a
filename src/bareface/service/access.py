"""Who is asking, and whether they may. All of it is settled from the headers, before an upload is read."""

import hashlib
import hmac
import math
import time
from typing import NamedTuple
from urllib.parse import urlsplit

from limits import RateLimitItemPerMinute
from limits.storage import MemoryStorage
from limits.strategies import MovingWindowRateLimiter
from starlette.exceptions import HTTPException
from starlette.requests import Request

from bareface.service.settings import Settings

MATCHING = ("/v1/identify", "/v1/verify")
# Every other path is for managers alone.
_PUBLIC = ("/", "/healthz", "/openapi.json", "/plotly.min.js")
_PATHS_OF_RIGHT = {"match": MATCHING, "metrics": ("/metrics",)}


class Caller(NamedTuple):
    right: str
    name: str  # such as "match-2"; never the token
    address: str | None = None

    @property
    def manages(self) -> bool:
        return self.right == "manage"


class Access:
    def __init__(self, settings: Settings) -> None:
        self._named_hosts = {host.lower() for host in settings.allowed_hosts}
        self._hosts = {"localhost", "127.0.0.1", "::1", settings.host.lower(), *self._named_hosts}
        self._behind_proxy = settings.behind_proxy
        self._callers = [(_digest(token), Caller(right, name)) for right, name, token in settings.tokens()]
        self._rate = RateLimitItemPerMinute(settings.matches_per_minute)
        self._limiter = MovingWindowRateLimiter(MemoryStorage())

    def admit(self, request: Request) -> Caller | None:
        """The caller, or None for a public path. Raises HTTPException."""
        path = request.scope["path"]
        self._check_site(request, path)
        if path in _PUBLIC or path.startswith("/page/"):
            return None
        caller = self._caller(request)
        if not caller.manages and path not in _PATHS_OF_RIGHT[caller.right]:
            raise HTTPException(403, f"A {caller.right} token may not do this; use a manage token.")
        if path in MATCHING and not self._limiter.hit(self._rate, caller.name):
            wait_s = math.ceil(self._limiter.get_window_stats(self._rate, caller.name).reset_time - time.time())
            raise HTTPException(
                429,
                f"Matching is limited to {self._rate.amount} requests a minute; wait {wait_s} s.",
                {"Retry-After": str(wait_s)},
            )
        return caller._replace(address=request.client and request.client.host)

    def _check_site(self, request: Request, path: str) -> None:
        """A foreign page can send requests here, and can point its own name at this address."""
        host, origin = request.headers.get("host", ""), request.headers.get("origin")
        own_address = (request.scope.get("server") or [""])[0]
        if _hostname(host) not in self._hosts and _hostname(host) != own_address:
            raise HTTPException(403, "This service has another name; if this one is right, add --allow-host.")
        if origin is not None:
            site = origin.partition("://")[2]
            foreign = site != host and not (self._behind_proxy and _hostname(site) in self._named_hosts)
        else:  # a link to the page is harmless
            foreign = request.headers.get("sec-fetch-site", "none") not in ("none", "same-origin") and path != "/"
        if foreign:
            raise HTTPException(403, "Requests from another site's page are refused.")

    def _caller(self, request: Request) -> Caller:
        if not self._callers:
            return Caller("manage", "local")
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        given = _digest(token.strip())
        found = [caller for known, caller in self._callers if hmac.compare_digest(given, known)]
        if not found or scheme.lower() != "bearer":
            raise HTTPException(
                401, "Give a valid token, as `Authorization: Bearer TOKEN`.", {"WWW-Authenticate": "Bearer"}
            )
        return found[0]


def _digest(token: str) -> bytes:
    """Digests are of one length, so comparing them tells nothing of a token's."""
    return hashlib.sha256(token.encode()).digest()


def _hostname(authority: str) -> str | None:
    try:
        return urlsplit(f"//{authority}").hostname
    except ValueError:
        return None
