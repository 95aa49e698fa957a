"""`serve`: a gallery over HTTP, with a web page."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from bareface.cli.options import EXISTING_FILE, Command, method_option, model_option
from bareface.cli.recognise import fmr_option, gallery_argument, open_gallery
from bareface.cli.tally import say
from bareface.service.settings import Settings


def _token_option(right: str, meaning: str) -> Callable[[Command], Command]:
    variable = f"BAREFACE_{right.upper()}_TOKEN"
    return click.option(
        f"--{right}-token",
        f"{right}_tokens",
        multiple=True,
        envvar=variable,
        metavar="TOKEN",
        help=f"{meaning} Best given in {variable}, several with spaces between.",
    )


def _count_option(flag: str, least: int, meaning: str) -> Callable[[Command], Command]:
    default = getattr(Settings, flag.removeprefix("--").replace("-", "_"))
    return click.option(
        flag,
        type=click.IntRange(min=least),
        metavar="N",
        default=default,
        help=f"{meaning}  [default: {default}]",
    )


@click.command()
@gallery_argument
@click.option("--host", default=Settings.host, show_default=True, help="Beyond loopback it needs a token and TLS.")
@click.option(
    "--port", type=click.IntRange(0, 65535), default=Settings.port, show_default=True, help="0 takes a free one."
)
@click.option(
    "--allow-host", "allowed_hosts", multiple=True, metavar="NAME", help="A host name by which clients reach it."
)
@click.option("--tls-cert", type=EXISTING_FILE, help="The certificate chain, as PEM.")
@click.option("--tls-key", type=EXISTING_FILE, help="Its private key, as PEM.")
@click.option("--behind-proxy", is_flag=True, help="A proxy in front provides TLS.")
@_token_option("manage", "May do everything.")
@_token_option("match", "May identify, verify and track, and sees no score.")
@_token_option("metrics", "May read /metrics.")
@click.option("--token-file", type=EXISTING_FILE, help="Lines of RIGHT NAME TOKEN. An edit counts at once.")
@_count_option("--matches-per-minute", 1, "Requests to identify or verify, and approaches, for each token.")
@fmr_option("False match rate of verify.  [default: 0.0001]", "--verify-fmr")
@fmr_option("False match rate of identify.  [default: 0.001]", "--identify-fmr")
@_count_option("--max-upload-mb", 1, "The largest request.")
@_count_option("--max-points", 1, "The largest cloud or mesh; an image may have thrice the pixels.")
@_count_option("--max-seconds", 1, "The longest work on one scan.")
@_count_option("--threads", 1, "Scans analysed at once.")
@_count_option("--queue", 0, "Requests that may wait.")
@_count_option("--max-streams", 1, "Open at once; a token's first is never refused.")
@click.option(
    "--audit-log",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Lists changes and decisions.  [default: GALLERY.audit.jsonl]",
)
@method_option(None)
@model_option
def serve(location: str, method: str | None, model: Path | None, **options: Any) -> None:
    """Serve GALLERY, a file or a postgresql:// URL, which is started if need be."""
    settings = Settings(**options)

    from bareface.service import server

    gallery = open_gallery(location, method=method, model=model)
    server.serve(gallery, settings, lambda url: say(f"Serving at {url}; Ctrl+C stops.", err=True))
