"""How the service is exposed. Unsafe combinations cannot be constructed."""

import ipaddress
import os
from dataclasses import dataclass, field
from pathlib import Path

from bareface.core.errors import InputError

MIN_TOKEN_LENGTH = 16


@dataclass(frozen=True)
class Settings:
    host: str = "127.0.0.1"
    port: int = 8000
    allowed_hosts: tuple[str, ...] = ()  # names by which clients reach the service, besides its own address
    tls_cert: Path | None = None
    tls_key: Path | None = None
    behind_proxy: bool = False
    manage_tokens: tuple[str, ...] = field(default=(), repr=False)
    match_tokens: tuple[str, ...] = field(default=(), repr=False)
    metrics_tokens: tuple[str, ...] = field(default=(), repr=False)
    matches_per_minute: int = 120  # for each token
    verify_fmr: float | None = None  # None for the library's default
    identify_fmr: float | None = None
    max_upload_mb: int = 64
    threads: int = min(os.cpu_count() or 1, 4)
    queue: int = 32  # requests that may wait for a thread
    audit_log: Path | None = None

    def __post_init__(self) -> None:
        tokens = [token for _, _, token in self.tokens()]
        if any(len(token) < MIN_TOKEN_LENGTH or not token.isascii() for token in tokens):
            raise InputError(f"A token needs {MIN_TOKEN_LENGTH} or more ASCII characters; try `openssl rand -hex 24`.")
        if len(set(tokens)) < len(tokens):
            raise InputError("The same token is given twice; give each client and right its own.")
        if self.tls_key and not self.tls_cert:
            raise InputError("--tls-key needs --tls-cert.")
        local = _is_loopback(self.host)
        if not tokens and (not local or self.behind_proxy or not all(map(_is_loopback, self.allowed_hosts))):
            raise InputError(
                "Other machines could reach this service, so it needs a token; "
                "set BAREFACE_MANAGE_TOKEN or BAREFACE_MATCH_TOKEN."
            )
        if not (local or self.tls_cert or self.behind_proxy):
            raise InputError(
                f"On {self.host}, faces and tokens would cross the network in the clear; give --tls-cert and "
                "--tls-key, or --behind-proxy if a proxy in front provides TLS."
            )

    def tokens(self) -> list[tuple[str, str, str]]:
        """The right, the name in the audit log, and the text of each token."""
        rights = {"manage": self.manage_tokens, "match": self.match_tokens, "metrics": self.metrics_tokens}
        return [
            (right, f"{right}-{number}", token)
            for right, tokens in rights.items()
            for number, token in enumerate(tokens, 1)
        ]


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
