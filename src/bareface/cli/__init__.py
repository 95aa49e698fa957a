"""The `bareface` command: arguments, printing and exit status.

A subcommand's module is imported only when it runs, so that `--help` does not wait for NumPy.
"""

import io
import os
import signal
import sys
import warnings
from importlib import import_module
from typing import Any

import click

from bareface.batch import ONE_THREAD
from bareface.core.errors import BarefaceError, reason
from bareface.core.heap import keep_freed_memory

# The module beside this one that holds a click command of the same name, and its line in `--help`.
COMMANDS = {
    "demo": ("demo", "Simulate a few people, restore and recognise them."),
    "info": ("info", "Show what is assumed about each scan, and why."),
    "restore": ("restore", "Find the face, mark what covers it and restore it."),
    "enroll": ("recognise", "Add people to a gallery."),
    "identify": ("recognise", "Say who each scan shows."),
    "verify": ("recognise", "Check scans against one enrolled person."),
    "track": ("track", "Follow and recognise people as they walk up."),
    "gallery": ("gallery", "List or remove people; copy, encrypt or rebuild a gallery."),
    "serve": ("serve", "Serve a gallery over HTTP, with a web page."),
    "simulate": ("simulate", "Render covered faces with their ground truth."),
    "train": ("train", "Build a model file."),
    "calibrate": ("calibrate", "Fit a gallery to your own cameras and people."),
    "evaluate": ("evaluate", "Compare methods, on a database or on simulated people."),
}
_EXTRA_OF_MODULE = {
    "OpenEXR": "exr",
    "dask": "cluster",
    "distributed": "cluster",
    "fastapi": "serve",
    "limits": "serve",
    "onnx": "train",
    "plotly": "serve",
    "prometheus_client": "serve",
    "psycopg": "postgres",
    "python_multipart": "serve",
    "starlette": "serve",
    "torch": "train",
    "uvicorn": "serve",
    "websockets": "client",
}


class _Failure(click.ClickException):
    exit_code = 2


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        return getattr(import_module(f"bareface.cli.{COMMANDS[cmd_name][0]}"), cmd_name)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, summary) for name, (_, summary) in COMMANDS.items()])

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            # Without this, Python complains when it flushes standard output on the way out.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            ctx.exit(141)
        except KeyboardInterrupt:
            ctx.exit(130)
        except (BarefaceError, OSError) as error:
            raise _Failure(" ".join(reason(error, "command").splitlines())) from error
        except ModuleNotFoundError as error:
            extra = _EXTRA_OF_MODULE.get((error.name or "").partition(".")[0])
            if extra is None:
                raise
            raise _Failure(f'this needs the {extra} extra: pip install "bareface[{extra}]"') from error


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="bareface", prog_name="bareface")
def app() -> None:
    """Find, uncover, restore and recognise partly covered faces in 3D scans and depth frames.

    New here? Run `bareface demo`.
    """


def _stop(number: int, _: object) -> None:
    """Unwind, so that half-written files are removed and a camera is closed. A second signal ends it at once."""
    signal.signal(number, signal.SIG_DFL)
    sys.exit(128 + number)


def main() -> None:
    """Set up the process, which is the command's own, and run `app`."""
    if sys.argv[1:2] != ["train"]:
        # The arrays of one scan are too small to gain from threads; --jobs uses more cores.
        os.environ.update({**ONE_THREAD, **os.environ})
    keep_freed_memory()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    signal.signal(signal.SIGTERM, _stop)
    warnings.formatwarning = lambda message, *_, **__: f"Warning: {message}\n"
    app(prog_name="bareface")
