import json
import mimetypes
import os
from base64 import b64decode

import cv2
import numpy as np
import pytest

from bareface.gallery.gallery import Gallery
from bareface.io.read import read_scan_bytes
from bareface.output.record import face_report
from bareface.pipeline.analysis import analyze
from bareface.simulate.sets import camera_json, depth_png

WALL = cv2.imencode(".png", np.full((120, 160), 8000, np.uint16))[1].tobytes()


def test_restore_gives_the_library_report(connect, upload):
    client, request = connect(), upload(1, "hand")
    intrinsics = request["data"]["intrinsics"].encode()
    scan = read_scan_bytes(request["files"]["scan"][1], "frame.png", intrinsics=intrinsics, mm_per_unit=0.1)
    expected = json.loads(json.dumps(face_report(analyze(scan))))
    expected["assumptions"]["mm_per_unit"]["origin"] = "the field `mm_per_unit`"

    assert client.post("/v1/restore", **request).json() == expected and expected["is_occluded"]

    files = request["files"] | {"intrinsics": ("camera.txt", intrinsics)}
    reply = client.post("/v1/restore", files=files, data={"mm_per_unit": 0.1, "files": True}).json()
    assert reply["landmarks"] == expected["landmarks"] and b64decode(reply["files"][".ply"]).startswith(b"ply")


def test_a_person_is_enrolled_recognised_and_removed_and_each_step_is_audited(connect, upload, tmp_path):
    client, name = connect(), 'Zoë "../\n<b>'
    assert client.post("/v1/enroll", **upload(1, name=name)).json()["added"]
    assert client.post("/v1/enroll", **upload(2, name="bo")).status_code == 200
    refused = client.post("/v1/enroll", **upload(2, name="cy"))
    assert (refused.status_code, refused.json()["cause"]) == (409, "already_enrolled")
    assert client.get("/v1/list?limit=1").json()["more"]
    assert [person["name"] for person in client.get("/v1/list").json()["people"]] == [name, "bo"]
    found = client.post("/v1/identify", **upload(1, take=1, top=1)).json()
    assert (found["match"], len(found["candidates"])) == (name, 1)
    assert client.post("/v1/verify", **upload(1, take=1, name="bo")).json()["decision"] == "no_match"
    assert client.post("/v1/remove", data={"name": name}).status_code == 200
    assert client.post("/v1/identify", **upload(1, take=1)).json()["match"] is None

    log = tmp_path / "people.db.audit.jsonl"
    assert [(e["action"], e["outcome"], e["name"]) for e in map(json.loads, log.read_text().splitlines())] == [
        ("enroll", "ok", name),
        ("enroll", "ok", "bo"),
        ("enroll", "refused", "cy"),
        ("identify", "match", name),
        ("verify", "no_match", "bo"),
        ("remove", "ok", name),
        ("identify", "no_match", None),
    ]
    assert os.name != "posix" or log.stat().st_mode & 0o777 == 0o600
    metrics = client.get("/metrics").text
    assert 'bareface_requests_total{code="409",route="/v1/enroll"} 1.0' in metrics and "Zo" not in metrics


def test_of_two_faces_identify_answers_for_the_nearest_as_the_command_does(connect, simulator, command, tmp_path):
    near, far = simulator.person(0), simulator.person(1)
    with Gallery(tmp_path / "people.db") as gallery:
        for name, person in ("near", near), ("far", far):
            gallery.enroll(name, simulator.capture(person, 1, distance_mm=650, expression=0).scan)
    scan = simulator.capture(near, 4, distance_mm=800, bystander=far).scan
    (path := tmp_path / "two.png").write_bytes(depth_png(scan.depth_mm))
    (camera := tmp_path / "camera.json").write_bytes(camera_json(scan.camera, scan.shape, 1.0))
    client, files = connect(), {"scan": (path.name, path.read_bytes()), "intrinsics": camera.read_bytes()}

    printed = json.loads(command("identify", tmp_path / "people.db", path, "--json").stdout)
    served = client.post("/v1/identify", files=files).json()

    assert served == printed | {"source": path.name} and served["match"] == "near"
    assert len(client.post("/v1/restore", files=files, data={"all_faces": True}).json()["faces"]) == 2


def test_a_scan_without_a_face(connect):
    client, request = connect(), {"files": {"scan": ("upload", WALL)}}
    data = {"intrinsics": "150 150 80 60", "mm_per_unit": 0.1}
    for route, more, code in ("restore", {}, 200), ("identify", {}, 200), ("enroll", {"name": "ann"}, 422):
        reply = client.post(f"/v1/{route}", **request, data=data | more)
        assert (reply.status_code, reply.json()["status"]) == (code, "no_face")


def test_bad_requests_get_a_4xx_with_the_cause(connect, upload):
    client, good = connect(), upload()
    png = good["files"]["scan"][1]
    for route, request, code, cause in [
        ("restore", good | {"files": {"scan": ("a.png", png[:900])}}, 422, "a.png"),
        ("restore", good | {"files": {"scan": ("a.png", b"")}}, 422, "empty"),
        ("restore", good | {"files": {"scan": ("a.docx", png)}}, 422, "suffix"),
        ("restore", {"files": good["files"]}, 422, "intrinsics"),
        ("restore", {"data": good["data"]}, 422, "scan: Field required"),
        ("restore", {"json": {"scan": "frame.png"}}, 422, "scan"),
        ("restore", upload(mm_per_unit="nan"), 422, "mm_per_unit"),
        ("restore", upload(mirored="true"), 422, "mirored"),
        ("restore", upload(camera="brownie"), 422, "brownie"),
        (
            "restore",
            {"content": b"junk", "headers": {"content-type": "multipart/form-data"}},
            400,
            "boundary",
        ),
        ("identify", upload(fmr="0"), 422, "false match rate"),
        ("enroll", upload(name=" "), 422, "name"),
        ("verify", upload(name="cy"), 404, "'cy'"),
        ("remove", {"data": {"name": "cy"}}, 404, "'cy'"),
        ("nothing", {}, 404, "Not Found"),
    ]:
        reply = client.post(f"/v1/{route}", **request)
        assert (reply.status_code, reply.json()["status"]) == (code, "error") and cause in reply.json()["reason"]


def test_nothing_sent_is_taken_for_a_path_and_nothing_is_kept(connect, upload, tmp_path):
    client, camera = connect(), tmp_path / "camera.txt"
    camera.write_text(upload()["data"]["intrinsics"])
    before = set(tmp_path.iterdir())
    for field in "intrinsics", "landmarks", "color":
        assert client.post("/v1/restore", **upload(**{field: str(camera)})).status_code == 422
    assert client.post("/v1/restore", **upload(filename=f"{tmp_path}/kept.png")).json()["source"] == "kept.png"
    assert set(tmp_path.iterdir()) == before


def test_the_list_is_searched_counted_and_paged_past_a_removal(connect, enrolled, tmp_path):
    enrolled("ann", "bo", "Zoë 100%", "cy", "ZOE  B")
    client = connect()

    def page(**query):
        reply = client.get("/v1/list", params=query).json()
        return [person["name"] for person in reply["people"]], reply["total"], reply["next"]

    names, total, after = page(limit=2)
    assert (names, total) == (["ann", "bo"], 5) and page(limit=1, offset=1)[0] == ["bo"]
    client.post("/v1/remove", data={"name": "ann"})
    assert page(after=after) == (["Zoë 100%", "cy", "ZOE  B"], 4, None)
    names, total, after = page(search="zoe", limit=1)
    assert (names, total) == (["Zoë 100%"], 2) and page(search="zoe", after=after) == (["ZOE  B"], 2, None)
    assert page(search="%")[0] == ["Zoë 100%"] and page(search="dee") == ([], 0, None)


def test_the_page_has_its_types_whatever_the_system_says(connect, monkeypatch):
    mimetypes.init()
    for suffix in ".js", ".css", ".html":
        monkeypatch.setitem(mimetypes.types_map, suffix, "text/plain")
    assert mimetypes.guess_type("page.js")[0] == "text/plain"
    client = connect()
    types = [client.get(path).headers["content-type"] for path in ("/", "/page/page.css", "/page/page.js")]
    assert [each.partition(";")[0] for each in types] == ["text/html", "text/css", "text/javascript"]
    assert client.get("/page/..%2Fapp.py").status_code == 404


def test_the_openapi_document_lists_the_routes_and_fields(connect):
    client = connect()
    document = client.get("/openapi.json").json()
    assert {f"/v1/{verb}" for verb in ("restore", "enroll", "identify", "verify", "list", "remove")} <= set(
        document["paths"]
    )
    assert "multipart/form-data" in document["paths"]["/v1/restore"]["post"]["requestBody"]["content"]
    assert {"scan", "intrinsics", "mm_per_unit"} <= set(document["components"]["schemas"]["RestoreForm"]["properties"])
    assert client.get("/healthz").json() == {"status": "ok"}


@pytest.mark.parametrize("chunked", [False, True])
def test_an_upload_over_the_limit_is_413(connect, chunked):
    body = b'--x\r\nContent-Disposition: form-data; name="scan"; filename="a.png"\r\n\r\n' + bytes(1_100_000)
    reply = connect(max_upload_mb=1).post(
        "/v1/restore",
        content=iter([body]) if chunked else body,
        headers={"content-type": "multipart/form-data; boundary=x"},
    )
    assert reply.status_code == 413 and "1 MB" in reply.json()["reason"]
