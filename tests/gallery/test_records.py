"""A template made again from a stored face, by the same model, is the one that was enrolled."""

from dataclasses import replace

import numpy as np
import pytest

import bareface
from bareface import Scan
from bareface.gallery.records import Probe, analyze_measured, make_enrolment


def mirrored(scan):
    return Scan.from_depth(
        scan.depth_mm[:, ::-1], replace(scan.camera, cx=scan.shape[1] - 1 - scan.camera.cx), mirrored=True
    )


def finer(scan):
    return Scan.from_depth(np.kron(scan.depth_mm, np.ones((2, 2))), scan.camera.window(0, 0, 2))


def masked(scan):
    row = scan.camera.project(bareface.analyze(scan).landmarks["mouth_left"])[1]
    return bareface.analyze(scan, occluded=np.indices(scan.shape)[0] > row)


FORMS = {
    "frame": lambda capture: capture.scan,
    "mirrored": lambda capture: mirrored(capture.scan),
    "cloud": lambda capture: Scan.from_points(capture.scan.points_mm()[capture.bare_mm > 0]),
    "marked": lambda capture: replace(capture.scan, landmarks=capture.landmarks),
    "finer than is kept": lambda capture: finer(capture.scan),
    "masked": lambda capture: masked(capture.scan),
}
CASES = [
    *(("frame", sensor) for sensor in ("laser", "structured_light", "time_of_flight", "stereo")),
    *((form, "laser") for form in [*FORMS, "mesh"][1:]),
]


@pytest.mark.parametrize(("form", "sensor"), CASES)
def test_a_rebuild_by_the_same_model_moves_no_score(simulator, tmp_path, form, sensor):
    method, seed = bareface.load_method(), CASES.index((form, sensor))
    person = simulator.person(seed)
    settings = {"sensor": sensor, "angles_deg": (8, -4, 5), "picture": seed % 2 == 1}
    if form == "mesh":
        bust = simulator.bust(person, seed)
        given = Scan.from_points(bust.vertices_mm, bust.triangles)
    else:
        given = FORMS[form](simulator.capture(person, seed, **settings))
    enrolment = make_enrolment(given, method)
    again = replace(enrolment, template=analyze_measured(enrolment.measured, method).template)
    probe = Probe(method.version, bareface.analyze(simulator.capture(person, 99, **settings).scan).template)

    with bareface.Gallery(tmp_path / "g.db") as gallery:
        gallery.enroll("first", enrolment, force=True)
        gallery.enroll("again", again, force=True)
        first, second = (gallery.verify(name, probe).score for name in gallery.names())

    assert first > 0 and abs(first - second) < 1


@pytest.mark.parametrize(("sensor", "seed", "occluders"), [("laser", 14, ["mask"]), ("laser", 13, [])])
@pytest.mark.parametrize("form", ["frame", "cloud"])
def test_the_stored_face_gives_the_enrolled_template_to_the_last_bit(simulator, form, sensor, seed, occluders):
    """The first lies between two strengths of expression."""
    method = bareface.load_method()
    scan = simulator.capture(simulator.person(seed), seed, sensor=sensor, occluders=occluders).scan
    enrolment = make_enrolment(
        scan if form == "frame" else Scan.from_points(scan.points_mm()[scan.depth_mm > 0]), method
    )

    np.testing.assert_array_equal(analyze_measured(enrolment.measured, method).template, enrolment.template)
