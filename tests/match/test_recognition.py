import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import multivariate_normal

import bareface
from bareface.evaluate.metrics.scoring import EnrolledInMemory
from bareface.gallery.storage.snapshot import Snapshot
from bareface.match import decision, evidence
from bareface.match.bayesian import BayesianMatcher, person_key
from bareface.match.calibrate import calibrate
from bareface.match.evidence import SIZE, Evidence, log_ratio
from bareface.match.population import Population
from bareface.match.score import Calibration
from bareface.match.screen import Screen
from bareface.match.template import Template

PEOPLE = 6


def seen(identity, rng, precision=3.0):
    """The evidence of a scan that measures each mode with this precision."""
    return Evidence(precision * np.eye(SIZE), precision * (identity + rng.normal(0, precision**-0.5, SIZE)))


def shot(simulator, person, seed, *occluders, **options):
    options = {"distance_mm": 700, "angles_deg": (5, 0, 0), "window_mm": 400} | options
    return simulator.capture(simulator.person(person), 100 * person + seed, occluders=occluders, **options).scan


@pytest.fixture(scope="module")
def gallery(simulator, tmp_path_factory):
    with bareface.Gallery(tmp_path_factory.mktemp("gallery") / "people.db") as gallery:
        for person, seed in np.ndindex(PEOPLE, 2):
            gallery.enroll(f"p{person}", shot(simulator, person, seed, expression=0, picture=True))
        yield gallery


def test_the_log_ratio_is_that_of_the_two_gaussian_models():
    rng = np.random.default_rng(0)
    first, second = (seen(rng.normal(size=SIZE), rng) for _ in range(2))
    pairs = np.column_stack([first.pull, second.pull]) / 3
    total = evidence.BETWEEN_POPULATIONS + evidence.WITHIN_POPULATION

    def likelihood(shared):
        return multivariate_normal(cov=[[total + 1 / 3, shared], [shared, total + 1 / 3]]).logpdf(pairs).sum()

    assert log_ratio(first, second) == pytest.approx(likelihood(total) - likelihood(evidence.BETWEEN_POPULATIONS))


@given(st.integers(0, 999), st.floats(0.01, 30))
def test_the_ratio_is_symmetric_survives_storage_and_is_nil_for_an_empty_scan(seed, precision):
    rng = np.random.default_rng(seed)
    first, second = (seen(rng.normal(size=SIZE), rng, each) for each in (precision, 2))
    assert log_ratio(Template.unpack(Template(first).packed()).shape, second) == pytest.approx(
        log_ratio(second, first), abs=0.2, rel=1e-3
    )
    assert log_ratio(first.scaled(0), second) == pytest.approx(0, abs=1e-6)


def test_a_large_gallery_is_searched_to_the_same_end_as_by_comparing_everyone():
    rng = np.random.default_rng(1)
    identities = rng.normal(0, 0.8, (2500, SIZE))
    templates = [[Template(seen(identity, rng)).packed()] for identity in identities]
    keys = np.array([person_key(each) for each in templates])
    matcher = BayesianMatcher(EnrolledInMemory(list(map(str, range(2500))), keys, templates), Calibration())
    probe = Template(seen(identities[1234], rng, 0.8)).packed()
    assert matcher.rank(probe, 1) == [matcher.compare(probe, 1234)]
    stranger = Template(seen(rng.normal(size=SIZE), rng, 0.8)).packed()
    everyone = sorted((matcher.compare(stranger, person) for person in range(2500)), key=lambda each: -each.score)
    assert matcher.rank(stranger, 5) == everyone[:5]


def test_covered_people_are_named_and_strangers_are_not(simulator, gallery):
    kinds = ["hand_mouth", "glasses", "hat", "scarf", "hand_eye", "cup"]
    answers = [gallery.identify(shot(simulator, person, 5, kinds[person % 6])) for person in range(2 * PEOPLE)]
    assert [answer.candidates[0].name for answer in answers[:PEOPLE]] == [f"p{person}" for person in range(PEOPLE)]
    assert sum(answer.decision == "match" for answer in answers[:PEOPLE]) >= PEOPLE - 1
    assert not any(answer.match for answer in answers[PEOPLE:])


def test_a_score_is_the_same_in_verify_and_identify(simulator, gallery):
    probe = shot(simulator, 2, 6, "hand")
    for candidate in gallery.identify(probe).candidates:
        assert gallery.verify(candidate.name, probe).score == pytest.approx(candidate.score)


def test_a_search_after_an_enrolment_reads_only_who_has_changed(simulator, tmp_path, monkeypatch):
    probe = bareface.analyze(shot(simulator, 0, 3))
    with bareface.Gallery(tmp_path / "g.db") as door, bareface.Gallery(tmp_path / "g.db") as desk:
        for person in range(3):
            desk.enroll(f"p{person}", shot(simulator, person, 0, expression=0))
        before = door.identify(probe)
        desk.enroll("p0", shot(simulator, 0, 1, expression=0))
        read, templates = [], Snapshot.templates
        monkeypatch.setattr(Snapshot, "templates", lambda self, people: read.extend(people) or templates(self, people))
        after = door.identify(probe)
        assert read == [0] and after.candidates[0].score != before.candidates[0].score
        with bareface.Gallery(tmp_path / "g.db") as fresh:
            assert fresh.identify(probe) == after
        desk.remove("p0")
        assert {each.name for each in door.identify(probe).candidates} == {"p1", "p2"}


def test_too_little_face_cannot_decide(simulator, gallery):
    capture = simulator.capture(simulator.person(0), 9, distance_mm=900, angles_deg=(0, 0, 0))
    _, eye_row = capture.scan.camera.project(capture.landmarks["left_eye_inner"])
    hidden = np.indices(capture.scan.shape)[0] > eye_row - 12
    face = bareface.analyze(replace(capture.scan, landmarks=capture.landmarks), occluded=hidden)
    answer = gallery.verify("p1", face)
    assert answer.decision == "cannot_decide"
    assert "uncover the nose" in answer.advice


def test_a_picture_raises_the_owners_score_and_changes_no_decision(simulator, gallery):
    probe = shot(simulator, 0, 7, "mask", picture=True, expression=0)
    other = np.random.default_rng(0).integers(60, 200, probe.shape, dtype=np.uint8)
    plain, own, wrong = (bareface.analyze(replace(probe, picture=each)) for each in (None, probe.picture, other))
    assert gallery.verify("p0", own).score > gallery.verify("p0", plain).score + 3
    assert gallery.verify("p0", wrong).score == pytest.approx(gallery.verify("p0", plain).score, abs=0.01)
    answers = [[gallery.verify("p0", face, fmr=10.0**-power) for power in range(2, 30)] for face in (plain, own)]
    assert any(each.score > each.threshold and not each for each in answers[1])
    assert list(map(bool, answers[0])) == list(map(bool, answers[1]))
    assert gallery.verify("p0", wrong)


def test_background_and_exposure_do_not_reach_the_picture_score(simulator, gallery):
    capture = simulator.capture(simulator.person(1), 8, distance_mm=700, picture=True, occluders=["hand_mouth"])
    changed = np.where(
        (capture.bare_mm > 0) & ~capture.occluded, capture.scan.picture * 0.7, 255 - capture.scan.picture
    )
    scores = [
        gallery.verify("p1", replace(capture.scan, picture=each)).score
        for each in (capture.scan.picture, changed.astype(np.uint8))
    ]
    assert scores[1] == pytest.approx(scores[0], abs=8)


def site(rng, spread, count=30, scans=3, error=lambda: 0):
    identities = rng.normal(0, spread, (count, SIZE))
    return {
        f"p{n}": [Template(seen(each + error(), rng, 8)).packed() for _ in range(scans)]
        for n, each in enumerate(identities)
    }


def test_calibration_tightens_thresholds_for_people_who_look_alike():
    rng = np.random.default_rng(2)
    usual, alike = calibrate(site(rng, 0.9), Calibration()), calibrate(site(rng, 0.2), Calibration())
    assert (usual.calibration.offset, usual.confused, usual.accepted_after) == (0, (), 1)
    assert alike.calibration.offset < -20 and alike.impostors_before > alike.impostors_after == 0
    assert alike.supported_fmr == pytest.approx(30 / (60 * 29))


def test_calibration_names_the_one_pair_that_passes_and_shuts_it_out():
    rng = np.random.default_rng(3)
    people, face = site(rng, 0.9, count=11), rng.normal(0, 0.9, SIZE)
    for name in ("ann", "twin"):
        own = face + rng.normal(0, 0.2, SIZE)
        people[name] = [Template(seen(own, rng, 8)).packed() for _ in range(2)]
    done = calibrate(people, Calibration())
    assert {(each.visitor, each.taken_for) for each in done.confused} == {("ann", "twin"), ("twin", "ann")}
    assert (done.impostors_before, done.impostors_after) == (2, 0)


def test_three_people_teach_the_error_of_a_sites_cameras():
    rng = np.random.default_rng(4)
    biases = rng.normal(0, 0.7, (2, SIZE))

    def accepted(calibration, people):
        names, templates = list(people), [own[:1] for own in people.values()]
        matcher = BayesianMatcher(
            EnrolledInMemory(names, np.array(list(map(person_key, templates))), templates), calibration
        )
        return np.mean([decision.identify(matcher, len(names), people[name][1]).match == name for name in names])

    learnt = calibrate(site(rng, 0.9, 3, 8, lambda: rng.normal(size=2) @ biases), Calibration()).calibration
    others = site(rng, 0.9, 20, 2, lambda: rng.normal(size=2) @ biases)
    assert accepted(Calibration(), others) < 0.7 and accepted(learnt, others) > 0.9


@pytest.mark.parametrize("size", [10, 80, 300])
def test_the_threshold_follows_a_gallery_of_lookalikes_and_the_score_does_not(size):
    rng = np.random.default_rng(size)
    shared, modes = rng.normal(0, 0.8, SIZE), rng.normal(0, 0.09, (30, SIZE))
    identities = shared + rng.normal(size=(size + 150, 30)) @ modes
    enrolled, probes = ([Template(seen(each, rng, 10)).packed() for each in identities] for _ in range(2))

    def matcher(templates):
        keys = np.array([person_key([each]) for each in templates])
        return BayesianMatcher(
            EnrolledInMemory(list(map(str, range(len(keys)))), keys, [[t] for t in templates]), Calibration()
        )

    narrow = matcher(enrolled[:size])
    strangers = [decision.identify(narrow, size, each) for each in probes[size:]]
    assert sum(each.candidates[0].score > narrow.threshold(1e-3 / size) for each in strangers) > 8
    assert sum(map(bool, strangers)) <= 1
    assert sum(decision.identify(narrow, size, probes[n]).match == str(n) for n in range(10)) >= 6
    coarse = Template.unpack(probes[size])._replace(coarseness=5.0).packed()  # a poor probe gets no allowance
    assert decision.identify(narrow, size, coarse).threshold == pytest.approx(strangers[0].threshold, abs=0.5)
    wide = matcher([enrolled[0], *(Template(seen(rng.normal(size=SIZE), rng, 10)).packed() for _ in range(size - 1))])
    among_alike, among_others = (decision.verify(each, 0, probes[0]) for each in (narrow, wide))
    assert among_alike.score == among_others.score and among_alike.threshold > among_others.threshold + 20


def test_someone_enrolled_alone_and_covered_is_known_by_a_better_scan(simulator, tmp_path):
    with bareface.Gallery(tmp_path / "one.db") as gallery:
        gallery.enroll("ann", shot(simulator, 0, 1, "hand_mouth", expression=0), force=True)
        answer = gallery.identify(simulator.capture(simulator.person(0), 2, sensor="laser", expression=0).scan)
        assert answer.match == "ann" and answer.threshold < 0.8 * answer.candidates[0].score


def test_someone_enrolled_at_a_sharp_camera_is_known_at_a_smoothing_one(simulator):
    default = bareface.load_method()
    unready = replace(default, errors=replace(default.errors, smoothing=0.0))

    def ratio(method, seed):
        still = {"angles_deg": (0, 0, 0), "expression": 0, "window_mm": 300}
        scans = (
            simulator.capture(simulator.person(seed), seed, sensor=s, **still).scan for s in ("laser", "coded_light")
        )
        return log_ratio(*(Template.unpack(bareface.analyze(scan, method=method).template).shape for scan in scans))

    assert sum(ratio(default, seed) - ratio(unready, seed) for seed in range(3)) > 5


def test_the_calibrate_command_stores_its_result_and_enrols_nobody(command, tmp_path):
    command("simulate", "-o", tmp_path / "site", "--people", 10, "--probes", 0, "--sensor", "time_of_flight")
    camera = ["--intrinsics", tmp_path / "site/intrinsics.json"]
    command("enroll", tmp_path / "g.db", tmp_path / "site/gallery/p000", "--name", "ann", *camera)
    assert (
        "at least 3"
        in command("calibrate", tmp_path / "g.db", tmp_path / "site/gallery/p000", *camera, status=2).stderr
    )
    done = json.loads(command("calibrate", tmp_path / "g.db", tmp_path / "site/gallery", *camera, "--json").stdout)
    with bareface.Gallery(tmp_path / "g.db") as gallery:
        assert gallery.calibration["offset"] == done["calibration"]["offset"]
        assert (gallery.names(), done["impostor_pairs"]) == (["ann"], 90)


def test_a_scan_enrolled_under_another_camera_is_not_passed_over_in_silence(simulator, tmp_path):
    scan = shot(simulator, 0, 0)
    with bareface.Gallery(tmp_path / "people.db") as gallery:
        gallery.enroll("ann", replace(scan, camera=replace(scan.camera, fx=550)))
        with pytest.raises(bareface.RefusedError, match="another camera"):
            gallery.enroll("ann", scan, force=True)


@pytest.mark.parametrize("grey", [0, 255])
def test_a_blank_picture_says_nothing(simulator, gallery, grey):
    probe = shot(simulator, 0, 7)
    blank = replace(probe, picture=np.full(probe.shape, grey, np.uint8))
    assert gallery.verify("p0", blank).score == pytest.approx(gallery.verify("p0", probe).score)


def test_what_the_user_masked_is_not_kept_for_later_models(simulator):
    scan = shot(simulator, 0, 7)
    hidden = np.indices(scan.shape)[0] > scan.shape[0] // 2
    kept = bareface.analyze(scan, occluded=hidden).measured().depth_mm
    assert kept[: len(kept) // 2].any() and not kept[-len(kept) // 3 :].any()


def in_memory(templates):
    keys = np.array([person_key([each]) for each in templates])
    return EnrolledInMemory(list(map(str, range(len(keys)))), keys, [[each] for each in templates])


def test_a_key_gives_the_ratio_of_someone_seen_as_the_form_expects():
    rng = np.random.default_rng(5)
    probe, person = (Evidence(each @ each.T, rng.normal(size=SIZE)) for each in rng.normal(0, 0.2, (2, SIZE, SIZE)))
    [ratio] = evidence.KeyForm.of(probe, person.precision).ratios(person.likeliest()[None])
    assert ratio == pytest.approx(log_ratio(probe, person), abs=1e-3)


def test_a_strangers_first_candidate_is_found_among_people_enrolled_unequally_well():
    rng = np.random.default_rng(6)
    enrolled = in_memory(
        [Template(seen(rng.normal(0, 0.8, SIZE), rng, rng.uniform(2, 4))).packed() for _ in range(300)]
    )
    matcher = BayesianMatcher(enrolled, Calibration())
    for _ in range(10):
        stranger = Template(seen(rng.normal(0, 0.8, SIZE), rng, 5)).packed()
        assert matcher.rank(stranger, 1) == matcher.rank(stranger, 300)[:1]


def test_a_screen_passes_the_best_keys_before_and_after_it_takes_to_bytes():
    rng = np.random.default_rng(7)
    keys = (rng.normal(size=SIZE) + rng.normal(0, np.linspace(0.8, 0.3, SIZE), (12_000, SIZE))).astype(np.float32)
    screen = Screen(keys)
    for owner in range(30):
        form = evidence.KeyForm.of(seen(keys[owner], rng, 1), 3 * np.eye(SIZE))
        assert set(np.argsort(form.ratios(keys))[-10:]) <= set(screen.best(form, 50)[0])
    assert "_bytes" in vars(screen)
    assert len(screen.best(evidence.KeyForm(np.zeros((SIZE, SIZE)), np.zeros(SIZE), 0), 50)[0]) == 50


@pytest.mark.filterwarnings("error")
def test_one_face_under_two_names_does_not_undo_the_rise_of_the_threshold():
    rng = np.random.default_rng(8)
    shared = rng.normal(0, 2, SIZE)
    faces = [seen(shared + rng.normal(0, 0.2, SIZE), rng, 300) for _ in range(30)]
    keys = np.array([each.likeliest() + rng.normal(0, 1e-6, SIZE) for each in faces * 2], np.float32)
    probe, population = seen(shared, rng, 300), Population(keys[:50], faces[0].precision, 0.0)
    form = evidence.KeyForm.of(probe, population.precision)
    assert population.least_ratio(probe, form, 0, faces[0], 1e-4) > -np.log(1e-4)
