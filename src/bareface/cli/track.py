"""`bareface track`"""

import json
import time
from collections import Counter
from collections.abc import Iterable
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import click

from bareface.cli.options import (
    EXISTING_FILE,
    ScanReader,
    inputs_argument,
    json_option,
    list_scans,
    method_option,
    model_option,
    scan_options,
)
from bareface.cli.recognise import key_option, open_gallery
from bareface.cli.tally import Record, Tally, counted, say
from bareface.core.errors import BarefaceError, InputError
from bareface.output.failure import failure_report

if TYPE_CHECKING:
    from bareface.core.scan import Scan
    from bareface.service.client import ServiceError
    from bareface.streams.webhook import Webhook

_RETRY_S = 1.0  # between tries to reach a service that has gone


@click.command()
@inputs_argument
@click.option("--gallery", metavar="GALLERY", help="Recognise people among those enrolled here.")
@key_option
@click.option("--server", metavar="URL", help="Or send the frames to `bareface serve`, and print its events.")
@click.option("--token", envvar="BAREFACE_TOKEN", help="For the server. Best given in BAREFACE_TOKEN.")
@click.option(
    "--fmr", type=float, metavar="RATE", help="The share of strangers who may be named within 30 s.  [default: 0.001]"
)
@click.option("--events", "as_events", is_flag=True, help="Print a line for each event, and none for each frame.")
@click.option("--within-mm", type=float, default=1200, show_default=True, help="Events are for people this near.")
@click.option("--challenge", is_flag=True, help="Ask for a movement of the face, and name nobody without one.")
@click.option("--webhook", metavar="URL", help="Post each event there, signed.")
@click.option(
    "--webhook-secret-file",
    type=EXISTING_FILE,
    help="Holds the secret that signs them. BAREFACE_WEBHOOK_SECRET can stand for it.  [default: one is made]",
)
@click.option("--fps", type=float, default=15, show_default=True, help="Frames a second, for files.")
@scan_options
@method_option(None)
@model_option
@json_option
def track(
    inputs: tuple[Path, ...],
    gallery: str | None,
    server: str | None,
    token: str | None,
    fmr: float | None,
    as_events: bool,
    within_mm: float,
    challenge: bool,
    webhook: str | None,
    webhook_secret_file: Path | None,
    fps: float,
    read: ScanReader,
    method: str | None,
    model: Path | None,
    as_json: bool,
) -> None:
    """Follow the people in a stream of frames, and recognise them as they walk up.

    INPUT is a recording, a camera (realsense: or realsense:SERIAL), or files in the order of their names.
    """
    from bareface.io.sequences import is_camera, read_frames

    listing = list_scans(inputs, read, cameras=True)
    rules: dict[str, Any] = {"within_mm": within_mm, "challenge": challenge} | ({} if fmr is None else {"fmr": fmr})
    follower: _Here | _Served
    if server is None:
        follower = _Here(gallery, method, model, rules, as_events=as_events)
    elif gallery or method or model or read.color or read.landmarks:
        raise click.UsageError("--server goes with none of --gallery, --method, --model, --color and --landmarks.")
    else:
        follower = _Served(server, token, rules, is_live=any(map(is_camera, inputs)))
    hook = None if webhook is None else _open_webhook(webhook, webhook_secret_file)
    tally = Tally(as_json=as_json, passed_over=listing.passed_over)
    printer = _Printer(tally, hook, as_events=as_events or server is not None)
    scan = None
    try:
        with closing(read_frames(listing, fps=fps, on_error=printer.fail, **vars(read))) as scans:
            for scan in scans:
                follower.follow(scan, printer)
        printer.tell(follower.reset())
    except (BarefaceError, KeyboardInterrupt):
        if scan is not None:
            printer.abandon(scan)
        raise
    printer.finish()


class _Here:
    def __init__(
        self, gallery: str | None, method: str | None, model: Path | None, rules: Record, *, as_events: bool
    ) -> None:
        from bareface.streams.tracker import Tracker

        people = None if gallery is None else open_gallery(gallery, method=method, model=model)
        self._tracker, self._as_events = Tracker(people, **rules, method=method or "default", model=model), as_events

    def follow(self, scan: "Scan", printer: "_Printer") -> None:
        from bareface.output.record import stream_report, tracked_report

        try:
            tracked = self._tracker.update(scan)
            printer.tell(each.to_json() for each in tracked.events)
            record = stream_report(tracked, "command") if self._as_events else tracked_report(tracked, scan)
        except BrokenPipeError:
            raise
        except Exception as error:
            record = failure_report(scan.source, error)
        printer.note({"source": scan.source} | record)

    def reset(self) -> list[Record]:
        return [each.to_json() for each in self._tracker.reset()]


class _Served:
    """A door may start before its service and must outlast its restarts, so with a camera it keeps trying."""

    def __init__(self, url: str, token: str | None, rules: Record, *, is_live: bool) -> None:
        from bareface.service.client import Client, ServiceError

        self._client = click.get_current_context().with_resource(closing(Client(url, token, **rules)))
        self._is_live, self._is_lost, self._source = is_live, False, ""
        try:
            self._client.open()
        except ServiceError as error:
            self._bear(error)

    def follow(self, scan: "Scan", printer: "_Printer") -> None:
        from bareface.service.client import ServiceError

        try:
            reply = self._client.update(scan)
        except InputError as error:
            return printer.fail(scan.source, error)
        except ServiceError as error:
            self._bear(error)
            printer.abandon(scan)
            return time.sleep(_RETRY_S)
        if self._is_lost:
            say("The service is back.", err=True)
        self._is_lost, self._source = False, scan.source
        printer.tell(each | {"source": scan.source} for each in reply["events"])
        printer.note(reply | {"source": scan.source})

    def reset(self) -> list[Record]:
        return [each | {"source": self._source} for each in self._client.reset()]

    def _bear(self, error: "ServiceError") -> None:
        """Raise it, unless it is worth waiting out."""
        if not (self._is_live and error.may_pass):
            raise error
        if not self._is_lost:
            say(f"{error.worded('command')} Trying again.", err=True)
        self._is_lost = True


def _open_webhook(url: str, secret_file: Path | None) -> "Webhook":
    from bareface.gallery.storage.encryption import Secret
    from bareface.streams.webhook import Webhook, make_secret

    if (secret := Secret.given(None, secret_file, "BAREFACE_WEBHOOK_SECRET")) is None:
        make_secret(secret_file := Path(click.get_app_dir("bareface"), "webhook-secret"))
        say(f"Events are signed with the secret in {secret_file}.", err=True)
        secret = Secret(file=secret_file)
    return click.get_current_context().with_resource(Webhook(url, secret.read()))


class _Printer:
    """Prints either frames or events, and posts the events either way."""

    def __init__(self, tally: Tally, hook: "Webhook | None", *, as_events: bool) -> None:
        self._tally, self._hook, self._as_events = tally, hook, as_events
        self._frames, self._people, self._refused = 0, Counter[str](), set[int]()
        self._near: dict[int, Record] = {}  # the last event of each person who has not gone
        self._failed, self._has_face, self._has_warned = 0, False, False

    def fail(self, source: str, error: Exception) -> None:
        self.note(failure_report(source, error))

    def note(self, record: Record) -> None:
        self._frames, self._has_face = self._frames + 1, self._has_face or record["status"] == "ok"
        self._failed += record["status"] == "error"
        if not self._as_events or record["status"] == "error":
            self._tally.add(record, _describe)
        elif record.get("cause") == "not_human" and not self._has_warned:
            self._has_warned = True
            say(f"{record['source']}: no face: {record['reason']}", err=True)

    def abandon(self, scan: "Scan") -> None:
        """Nobody is followed any more, so no display may go on showing them."""
        from bareface.streams.events import Event

        gone = partial(Event, event="gone", time_s=scan.time_s or 0.0, source=scan.source)
        self.tell([gone(approach=key, distance_mm=last["distance_mm"]).to_json() for key, last in self._near.items()])

    def tell(self, events: Iterable[Record]) -> None:
        for event in events:
            if self._hook is not None:
                self._hook.post(event)
            if self._as_events:
                say(json.dumps(event) if self._tally.as_json else _describe_event(event))
            kind, approach = event["event"], event["approach"]
            self._people[kind] += 1
            self._near[approach] = event
            if kind == "refused":
                self._refused.add(approach)
            elif kind == "recognised" and approach in self._refused:
                self._people["refused"] -= 1
            elif kind == "gone":
                self._refused.discard(approach)
                del self._near[approach]

    def finish(self) -> NoReturn:
        if self._hook is not None:
            self._hook.close()
        lost = [f"{counted(self._hook.lost, 'event')} not delivered"] if self._hook and self._hook.lost else []
        if not self._as_events:
            self._tally.finish(*lost)
        people = self._people
        outcomes = f"{people['gone']} came near, {people['recognised']} recognised, {people['refused']} refused"
        outcomes = outcomes if self._has_face else "no face in any (`bareface restore` on one says why)"
        told = [outcomes] * (self._failed < self._frames or not self._failed)
        told += [f"{self._failed} failed"] * bool(self._failed)
        say(f"{counted(self._frames, 'frame')}: {'; '.join([*told, *lost])}.", err=True)
        raise click.exceptions.Exit(self._tally.exit_status or int(people["refused"] > 0 or not self._has_face))


def _describe(record: Record) -> str:
    told = f"approach {record['approach']}, frame {record['frames']}, {record['occluded_fraction']:.0%} hidden"
    return f"{told}, {record['match'] or record['decision'].replace('_', ' ')}" if "decision" in record else told


def _describe_event(event: Record) -> str:
    told = " ".join(filter(None, [event["event"], event["name"]]))
    advice = f": {'; '.join(event['advice'])}" if event["advice"] else ""
    return f"{event['time_s']:.2f} s: approach {event['approach']} at {event['distance_mm']:.0f} mm, {told}{advice}"
