import json
from dataclasses import replace

import numpy as np
import pytest

import bareface
from bareface.gallery.gallery import Gallery

encoded = pytest.importorskip("bareface.service.client", reason="the serve extra is not installed").encoded

MANAGE, DOOR = "manage-token-of-these-tests", "match-token-of-these-tests"
TOKENS = {"manage_tokens": (MANAGE,), "match_tokens": (DOOR,), "threads": 1}


def opened(client, token=DOOR, route="track"):
    return client.websocket_connect(f"ws://localhost/v1/{route}", headers={"Authorization": f"Bearer {token}"})


def send(socket, scan):
    fields, data = encoded(scan)
    socket.send_json(fields)
    socket.send_bytes(data)


def replies(socket, scans, from_s=0):
    return [send(socket, replace(scan, time_s=scan.time_s + from_s)) or socket.receive_json() for scan in scans]


def ended(socket):
    socket.send_json({"end": True})
    return socket.receive_json()


def told(replies):
    return [(event["event"], event["name"] or event["cause"]) for reply in replies for event in reply["events"]]


@pytest.fixture
def logged(tmp_path):
    def lines():
        entries = map(json.loads, (tmp_path / "people.db.audit.jsonl").read_text().splitlines())
        return [(each["action"], each["outcome"], each["name"] or each.get("cause")) for each in entries]

    return lines


def test_a_door_is_told_what_a_tracker_would_tell_and_pays_for_approaches_alone(connect, videos, ann, logged, tmp_path):
    first = videos.masked[0]
    empty = [bareface.Scan.from_depth(np.zeros(first.shape), first.camera, time_s=n / 15) for n in range(20)]
    with opened(connect(**TOKENS, matches_per_minute=2)) as socket:
        nobody = replies(socket, empty)
        walks = [replies(socket, scans, 10 * n) for n, scans in enumerate([videos.masked, videos.stranger], 1)]
        third = [*replies(socket, videos.masked, 30), ended(socket)]
    with Gallery(tmp_path / "people.db") as gallery:
        here, _ = bareface.Tracker(gallery).events(videos.masked)

    assert nobody == [{"frame": n, "status": "no_face", "advice": [], "events": []} for n in range(20)]
    [event] = [event for reply in walks[0] for event in reply["events"]]
    assert (event["name"], event["score"], event["threshold"]) == ("ann", None, None)
    assert event["time_s"] == pytest.approx(10 + here.time_s, abs=0.11)
    assert told(third) == [("refused", "rate_limit"), ("refused", "no_match"), ("gone", None), ("gone", None)]
    assert "try again" in third[-2]["advice"][0] and "ann" not in json.dumps(third).replace("cannot", "")
    assert sorted(logged()) == [
        ("track", "recognised", "ann"),
        ("track", "refused", "no_match"),
        ("track", "refused", "rate_limit"),
    ]


def test_no_door_opens_for_someone_who_was_removed_a_frame_ago(connect, videos, ann):
    with opened(client := connect(**TOKENS)) as socket:
        before = replies(socket, videos.sitting[:1])
        client.post("/v1/remove", data={"name": "ann"}, headers={"Authorization": f"Bearer {MANAGE}"})
        after = [*replies(socket, videos.sitting[1:3]), ended(socket)]

    assert told([*before, *after]) == [("refused", "no_match"), ("gone", None)]


def test_a_token_without_the_right_is_told_the_least_that_a_door_needs(connect):
    client = connect(**TOKENS, metrics_tokens=(token := "metrics-token-of-these-tests",))

    assert "use a match token" in client.get("/v1/track", headers={"Authorization": f"Bearer {token}"}).json()["reason"]


def test_frames_that_wait_are_dropped_and_a_bad_one_spoils_no_other(connect, videos, ann, logged, eventually):
    with opened(connect(**TOKENS), MANAGE, "track?mm_per_unit=1&fps=10") as socket:
        socket.send_json({"intrinsics": encoded(videos.masked[0])[0]["intrinsics"]})
        for data in [encoded(videos.masked[0])[1]] * 20 + [b"no picture"]:
            socket.send_bytes(data)
        rush = [socket.receive_json() for _ in range(21)]
        socket.send_bytes(encoded(videos.masked[1])[1])
        last = socket.receive_json()

    assert [each["frame"] for each in rush] == list(range(21)) and "dropped" in [each["status"] for each in rush]
    assert (rush[-1]["status"], rush[-1]["cause"], last["status"]) == ("error", "bad_input", "ok")
    assert eventually(lambda: ("track", "gone", None) in logged())  # the door hung up on them


def test_a_stream_ends_with_the_cause_of_what_is_wrong(connect, videos, tmp_path):
    (tokens := tmp_path / "tokens").write_text(f"match front {DOOR}")
    client, frame = connect(token_file=tokens, threads=1), b"frame"
    for messages, cause in [
        (['{"chalenge": true}'], "bad_request"),
        (["challenge"], "bad_request"),
        (['{"within_mm": -1}'], "bad_request"),
        (['{"fps": 1e-320}', frame, '{"end": true}'], "bad_request"),
        (['{"fps": 1e308}', frame, '{"end": true}'], "bad_request"),
        ([frame, '{"challenge": true}'], "bad_request"),
        (['{"fmr": 0.5}', frame], "no_right"),
        (['{"view": true}', frame], "no_right"),
        (['{"enroll": "me"}', frame], "no_right"),
        (['{"example": {}}'], "no_right"),
        (['{"source": "a.BAG"}', frame], "no_right"),
        ([], "bad_token"),
    ]:
        with opened(client) as socket:
            for message in messages:
                socket.send_bytes(message) if message is frame else socket.send_text(message)
            if not messages:
                tokens.write_text("")
            while "events" in (reply := socket.receive_json()):
                pass
            assert reply["cause"] == cause, messages
            assert socket.receive()["code"] == 1008


def test_no_name_is_told_that_the_log_does_not_hold(connect, videos, ann, tmp_path):
    with opened(connect(**TOKENS)) as socket:
        (log := tmp_path / "people.db.audit.jsonl").unlink()
        log.mkdir()
        answers = (replies(socket, [scan])[0] for scan in videos.masked)
        assert next(each for each in answers if each.get("events") != [])["cause"] == "audit_log"


def test_a_token_without_a_stream_gets_one_however_many_are_open(connect):
    from starlette.testclient import WebSocketDenialResponse

    client = connect(**TOKENS, max_streams=1)
    with opened(client, MANAGE):
        with pytest.raises(WebSocketDenialResponse) as denied, opened(client, MANAGE):
            pass
        with opened(client) as door:
            assert ended(door)["status"] == "ended"
    assert (denied.value.status_code, denied.value.json()["cause"]) == (503, "busy")


def test_a_manager_watches_a_door_and_enrols_whoever_stands_there(connect, videos, logged, eventually):
    client = connect(**TOKENS)
    with opened(client) as door:
        replies(door, videos.stranger[:1])
        [stream] = client.get("/v1/streams", headers={"Authorization": f"Bearer {MANAGE}"}).json()["streams"]
        with opened(client, MANAGE, f"watch?id={stream['id']}") as watcher:
            watcher.send_json({"enroll": "ann"})
            assert eventually(lambda: ("watch", "ok", None) in logged())
            at_the_door = [*replies(door, videos.sitting, 10), *replies(door, videos.masked, 20), ended(door)]
            seen = []
            while (reply := watcher.receive_json())["status"] != "ended":
                seen.append(reply)

    [enrolment] = [each["enrolment"] for each in seen if "enrolment" in each]
    assert (enrolment["name"], enrolment["scans"], stream["caller"]) == ("ann", 3, "match-1")
    assert seen[-1]["view"]["people"][0]["name"] == "ann" and ("recognised", "ann") in told(at_the_door)
    assert not any(each.keys() & {"view", "enrolment"} for each in at_the_door)
    assert logged().count(("enroll", "ok", "ann")) == 3


def test_a_recording_is_enrolled_and_two_people_or_a_damaged_one_are_not(connect, videos, recorder, tmp_path):
    client = connect(**TOKENS)

    def enrolled(data):
        with opened(client, MANAGE, "track?enroll=ann&source=walk.r3d") as socket:
            socket.send_bytes(data)
            socket.send_json({"end": True})
            while "events" in (reply := socket.receive_json()) and "enrolment" not in reply:
                pass
            return reply.get("enrolment", reply)

    def recorded(scans):
        recorder.write_record3d(path := tmp_path / "a.r3d", [scan.depth_mm for scan in scans], scans[0].camera)
        return path.read_bytes()

    assert enrolled(b"damaged")["reason"].startswith("walk.r3d: ")
    assert enrolled(recorded([*videos.sitting[:3], *videos.stranger[-2:]]))["cause"] == "unclear_who"
    assert enrolled(recorded(videos.sitting[:5]))["added"]
