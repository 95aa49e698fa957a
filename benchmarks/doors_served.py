"""Four doors that send whole frames to one server at 15 a second, with one person in view at a time.

    python benchmarks/doors_served.py [--doors 4] [--walks 12]

Frames are sent on the clock, as a camera gives them, whether or not the last is answered. An event's delay is from the
moment when its frame was due to its arrival at the door. The doors run on the server's own cores.
"""

import json
import os
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import click
import numpy as np
import psutil
from door import SIMULATOR, Door, frames_of, line, table
from serving import serving
from websockets.sync.client import connect

from bareface.service.client import encoded
from bareface.simulate.walks import film

FPS, TURN = 15, 48  # frames in which one person has the doors to themselves
WARM_UP = 15  # frames before the first


def films(door, doors, walks):
    """Each door's messages. The walks go to the doors in turn, and the other rooms are empty meanwhile."""
    rooms = [[encoded(each) for each in film(SIMULATOR, [], seed=seed, seconds=1)] for seed in range(doors)]
    sent = [[room[number % FPS] for number in range(WARM_UP + TURN * walks)] for room in rooms]
    for number in range(walks):
        walk = door.walk(number, 7000 + number, "mask")
        for frame, scan in enumerate(frames_of(walk, seed=number % doors, window_mm=None)[:TURN]):
            sent[number % doors][WARM_UP + TURN * number + frame] = encoded(scan)
    return sent


def stream(socket, messages, start):
    """Each frame's reply, with its delay in seconds."""

    def send():
        for number, (fields, data) in enumerate(messages):
            time.sleep(max(start + number / FPS - time.monotonic(), 0))
            socket.send(json.dumps(fields | {"time_s": number / FPS}))
            socket.send(data)

    threading.Thread(target=send).start()
    return [(json.loads(socket.recv()), time.monotonic() - start - number / FPS) for number in range(len(messages))]


def cpu_s(process):
    server = psutil.Process(process.pid)
    return sum(sum(each.cpu_times()[:2]) for each in [server, *server.children()])


def measure(gallery, sent):
    tokens = [f"the-token-of-door-{number}" for number in range(len(sent))]
    options = [word for token in tokens for word in ("--match-token", token)]
    with serving(gallery, f"{gallery}.audit", *options) as (process, client), ExitStack() as stack:
        url = f"ws://{client.base_url.netloc.decode()}/v1/track"
        headers = [{"Authorization": f"Bearer {token}"} for token in tokens]
        sockets = [
            stack.enter_context(connect(url, additional_headers=h, proxy=None, open_timeout=99)) for h in headers
        ]
        start, spent, own = time.monotonic(), cpu_s(process), time.process_time()
        psutil.cpu_percent()
        with ThreadPoolExecutor(len(sent)) as pool:
            answered = [each for door in pool.map(stream, sockets, sent, [start] * len(sent)) for each in door]
        seconds, spent = time.monotonic() - start, cpu_s(process) - spent
        others = psutil.cpu_percent() / 100 * os.cpu_count() - (spent + time.process_time() - own) / seconds
    events = [(event, 1000 * delay_s) for reply, delay_s in answered for event in reply["events"]]
    delays_ms, named = [delay for _, delay in events], sum(event["name"] is not None for event, _ in events)
    dropped = sum(reply["status"] == "dropped" for reply, _ in answered)
    table("Frames", "Dropped", "Recognised", "Events", "Median delay, ms", "Longest", "Server's cores", "Others' cores")
    delays = round(np.median(delays_ms)), round(max(delays_ms))
    line(len(answered), dropped, named, len(events), *delays, f"{spent / seconds:.2f}", f"{others:.2f}")


@click.command(help=__doc__)
@click.option("--doors", default=4)
@click.option("--walks", default=12)
def main(doors, walks):
    with tempfile.TemporaryDirectory() as scratch:
        door = Door(Path(scratch), 1, narrow=False)
        measure(str(door.gallery.path), films(door, doors, walks))


if __name__ == "__main__":
    main()
