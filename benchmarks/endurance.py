"""Whether a service stays right under load, kills and a full disk: the commands of `service.py` for those."""

import random
import shutil
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import click
import httpx
import psutil
from serving import frame, read, serving, upload

import bareface
from bareface.output.record import face_report

gallery_option = click.option("--gallery", help="A postgresql:// URL.  [default: a temporary SQLite file]")


def resident_mb(process):
    server = psutil.Process(process.pid)
    return round(sum(each.memory_info().rss for each in [server, *server.children()]) / 1e6)


def new_gallery(location, scratch):
    location = location or str(scratch / "people.db")
    with bareface.Gallery(location) as gallery:
        if gallery.create().names():
            raise click.ClickException("This gallery holds people; give a scratch database.")
    return location


def mixed_requests(gallery):
    """Good and bad requests, each with a test of its reply. Right answers come from the library."""

    def answers(expected, *keys):
        return lambda reply: reply.status_code == 200 and all(reply.json()[k] == expected[k] for k in keys)

    def code(*allowed):
        return lambda reply: reply.status_code in allowed

    for person in range(1, 5):
        gallery.enroll(f"p{person}", read(*frame(person, 0)), force=True)
    good = []
    for person in range(1, 7):
        for scan in frame(person, 1), frame(person, 2, cover=("hand",)):
            claim = f"p{person % 2 + 1}"
            try:
                face = bareface.analyze(read(*scan))
            except bareface.NoFaceError:
                good.append(("identify", upload(*scan), answers({"status": "no_face"}, "status")))
                continue
            good += [
                ("restore", upload(*scan), answers(face_report(face), "landmarks", "occluded_fraction")),
                # The threshold follows who is enrolled, and with it whether a refusal is `cannot_decide`.
                ("identify", upload(*scan), answers(gallery.identify(face).to_json(), "match")),
                (
                    "verify",
                    upload(*scan, name=claim),
                    answers(gallery.verify(claim, face).to_json(), "score"),
                ),
            ]
    for visitor in range(11, 15):  # they come and go, and must not disturb the others' answers
        name = f"v{visitor}"
        good += [
            ("enroll", upload(*frame(visitor, 0), name=name, force=True), answers({"name": name}, "name")),
            ("remove", {"data": {"name": name}}, code(200, 404)),
            (
                "list",
                {},
                lambda reply: [p["name"] for p in reply.json()["people"][:4]] == ["p1", "p2", "p3", "p4"],
            ),
        ]
    png, intrinsics = frame(1, 1)
    bad = [
        ("restore", upload(png[: len(png) // 2], intrinsics), code(422)),
        ("identify", upload(b"", intrinsics), code(422)),
        ("identify", upload(random.Random(0).randbytes(5000), intrinsics), code(422)),
        ("restore", upload(png, "a camera"), code(422)),
        ("enroll", upload(png, intrinsics), code(422)),
        ("verify", upload(png, intrinsics, name="nobody"), code(404)),
        ("restore", upload(bytes(1_100_000), intrinsics), code(413)),
        ("identify", {"content": b"--", "headers": {"content-type": "multipart/form-data"}}, code(400)),
        ("list", {"headers": {"origin": "http://other.example"}}, code(403)),
    ]
    return good, bad


@click.command()
@click.option("--clients", default=32)
@click.option("--requests", default=10_000)
@gallery_option
@click.pass_obj
def load(scratch, clients, requests, gallery):
    """Many clients at once, with one request in ten bad."""
    location = new_gallery(gallery, scratch)
    with bareface.Gallery(location) as opened:
        good, bad = mixed_requests(opened)
    choose = random.Random(1).choice
    plan = [choose(bad if number % 10 == 9 else good) for number in range(requests)]
    codes, wrong, memory_mb = Counter(), Counter(), []
    with serving(location, scratch / "audit", "--max-upload-mb", "1") as (process, client):

        def ask(step):
            route, arguments, is_right = step
            reply = client.request("GET" if route == "list" else "POST", f"/v1/{route}", **arguments)
            return route, reply.status_code, "queue is full" in reply.text or is_right(reply)

        started = time.perf_counter()
        with ThreadPoolExecutor(clients) as pool:
            for done, (route, status, right) in enumerate(pool.map(ask, plan), 1):
                codes[status] += 1
                wrong[route, status] += not right
                if done % max(requests // 10, 1) == 0:
                    memory_mb.append(resident_mb(process))
    rate = requests / (time.perf_counter() - started)
    print(f"{rate:.1f} requests a second; codes {dict(sorted(codes.items()))}")
    print(f"wrong answers: {wrong.total()} {dict(+wrong) or ''}\nMB after each tenth: {memory_mb}")
    sys.exit(bool(wrong.total()))


def damage(location, acknowledged):
    """The acknowledged names that are missing, and the people who lack a scan, a template or a key."""
    with bareface.Gallery(location) as gallery:
        snapshot, people = gallery.refresh(), gallery.people()
        templates = dict(zip(snapshot.names, snapshot.templates(range(len(snapshot.names))), strict=True))
    partial = [p.name for p in people if not (p.scans == len(templates.get(p.name, ())) == 1 and p.usable)]
    return sorted(set(acknowledged) - templates.keys()), partial, len(people)


@click.command()
@click.option("--kills", default=100)
@gallery_option
@click.pass_obj
def kills(scratch, kills, gallery):
    """Kill the server while four clients enrol, again and again."""
    location, scan, acknowledged, in_commit = new_gallery(gallery, scratch), frame(1, 0), [], 0

    def enrol(client, prefix, going):
        with suppress(httpx.TransportError):
            for number in range(1000):
                name = f"{prefix}-{number}"
                client.post("/v1/enroll", **upload(*scan, name=name, force=True)).raise_for_status()
                acknowledged.append(name)
                going.set()

    for kill in range(kills):
        going, journal = threading.Event(), scratch / "people.db-journal"
        with serving(location, scratch / "audit") as (process, client), ThreadPoolExecutor(4) as pool:
            clients = [pool.submit(enrol, client, f"{kill}-{number}", going) for number in range(4)]
            going.wait(120)
            time.sleep(random.Random(kill).uniform(0, 0.2))
            if kill % 2 and not gallery:  # every other kill waits until SQLite is in the middle of writing
                deadline = time.monotonic() + 5
                while not journal.exists() and time.monotonic() < deadline:
                    time.sleep(0.0002)
            process.kill()
            for each in clients:
                each.result()
        in_commit += journal.exists()
    lost, partial, people = damage(location, acknowledged)
    print(f"{kills} kills" + ("" if gallery else f", {in_commit} of them leaving a journal"))
    print(f"{len(acknowledged)} acknowledged, {people} stored, {len(lost)} lost, {len(partial)} half written")
    sys.exit(bool(lost or partial or not acknowledged))


@click.command("full-disk")
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.pass_obj
def full_disk(scratch, folder):
    """Enrol until the disk of FOLDER, a small one made for the purpose, is full."""
    if shutil.disk_usage(folder).total > 50e6:
        raise click.ClickException("This fills the disk; give a folder on one of under 50 MB.")
    with tempfile.TemporaryDirectory(dir=folder) as place:
        location, spare, acknowledged = Path(place, "people.db"), Path(place, "spare"), []
        spare.write_bytes(bytes(500_000))
        with serving(location, scratch / "audit") as (_, client):

            def enrol():
                return client.post("/v1/enroll", **upload(*frame(1, 0), name=len(acknowledged), force=True))

            while (reply := enrol()).status_code == 200:
                acknowledged.append(reply.json()["name"])
            matching = client.post("/v1/verify", **upload(*frame(1, 1), name="0")).status_code
            lost, partial, _ = damage(location, acknowledged)
            spare.unlink()
            again = enrol().status_code
    print(f"After {len(acknowledged)} enrolments: {reply.status_code} {reply.json()['reason']}")
    print(f"{len(lost)} lost, {len(partial)} half written; verify {matching}; enroll with space freed {again}")
    sys.exit(bool(lost or partial) or (reply.status_code, matching, again) != (503, 200, 200))
