import threading

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from bareface import load_method
from bareface.core.errors import InputError
from bareface.gallery import upkeep
from bareface.gallery.errors import GalleryError
from bareface.gallery.storage.database import Database


def count_templates(gallery):
    with gallery._database.reading() as tables:
        return tables.value("SELECT count(*) FROM bareface_templates")


def test_two_releases_serve_one_gallery(gallery, open_gallery, blocks, scan):
    newer = open_gallery(blocks("blocks-2", scale=-3))
    assert not newer.enroll("ann", scan(1)).added
    newer.enroll("cy", scan(3))
    gallery.enroll("di", scan(4))
    gallery.enroll("cy", scan(3, 1))
    newer.remove("bo")
    for program in gallery, newer, open_gallery():
        assert [program.identify(scan(person, 2)).match for person in (1, 2, 3, 4)] == ["ann", None, "cy", "di"]
        assert [len(each) for each in program.refresh().templates([0, 1, 2])] == [1, 2, 1]


def test_an_older_release_takes_nothing_from_a_newer(open_gallery, blocks, scan):
    analysed = []
    newer = open_gallery(blocks("blocks-2", scale=-3, finds=lambda scan: not analysed.append(scan)))
    newer.enroll("ann", scan(1))
    newer.calibration = {"offset": -1}
    with pytest.warns(UserWarning, match="calibrate again"):
        assert open_gallery(blocks("blocks-1")).identify(scan(1, 1)).match == "ann"
    analysed.clear()
    for program in newer, open_gallery(newer.method):
        assert (program.refresh().names, program.calibration, analysed) == (["ann"], {"offset": -1}, [])


def test_a_long_backlog_stops_no_door(gallery, open_gallery, blocks, scan, monkeypatch):
    monkeypatch.setattr(upkeep, "PATIENCE_S", 0.01)
    go_on, door = threading.Event(), threading.current_thread()
    open_gallery(blocks("blocks-2", scale=-3)).enroll("cy", scan(3))
    gallery.method.finds = lambda scan: threading.current_thread() is door or go_on.wait(30)
    assert gallery.identify(scan(1, 1)).match == "ann"
    assert gallery.identify(scan(3, 1)).decision == gallery.verify("cy", scan(3, 1)).decision == "cannot_decide"
    go_on.set()
    gallery._follower._thread.join()
    assert gallery.identify(scan(3, 1)).match == "cy" and gallery.identify(scan(4)).decision == "no_match"


def test_a_program_that_cannot_write_answers_for_everyone_else(
    gallery, open_gallery, blocks, scan, monkeypatch, caplog
):
    def read_only(_):
        raise GalleryError("It is read-only.")

    open_gallery(blocks("blocks-2", scale=-3)).enroll("cy", scan(3))
    monkeypatch.setattr(Database, "writing", read_only)
    for door in gallery, open_gallery():
        assert [door.identify(scan(person, 1)).decision for person in (1, 3)] == ["match", "cannot_decide"]
    assert "read-only" in caplog.text


def test_pruning_erases_other_releases_templates_and_stops_their_programs(gallery, open_gallery, blocks, scan):
    newer = open_gallery(blocks("blocks-2", scale=-3))
    newer.rebuild()
    assert count_templates(newer) == 4 and gallery.identify(scan(1, 1))
    assert newer.prune() == 1 and count_templates(newer) == 2 and newer.identify(scan(1, 1))
    for use in lambda: gallery.identify(scan(1, 1)), lambda: gallery.enroll("cy", scan(3), force=True):
        with pytest.raises(GalleryError, match="pruned"):
            use()
    newer.remove("bo")
    open_gallery().refresh()
    assert gallery.refresh().names == ["ann"]


def test_only_a_rebuild_changes_the_method_variant_or_model(gallery, open_gallery, blocks, scan, tmp_path):
    (tmp_path / "ours").write_text("trained parts")
    trained = blocks("ours-1", scale=2)
    trained.model = tmp_path / "ours"
    for other in blocks(name="alyuz", scale=4), blocks("blocks-1+wary", scale=3), trained:
        door = open_gallery(gallery.method)
        for use in lambda opened: opened.identify(scan(1)), lambda opened: opened.enroll("cy", scan(3)):
            with pytest.raises(InputError, match=r"Gallery\.rebuild"):
                use(open_gallery(other))
        assert count_templates(gallery) == 2 and door.identify(scan(1, 1))
        gallery.rebuild(method=other)
        assert gallery.identify(scan(2, 1)).match == open_gallery(other).identify(scan(2, 1)).match == "bo"
        with pytest.raises(GalleryError, match="rebuilt"):
            door.identify(scan(1, 1))


def test_a_model_replaced_in_place_is_no_new_release(open_gallery, blocks, scan, tmp_path):
    def with_model(version):
        method = blocks(version)
        method.model = tmp_path / "ours"
        return open_gallery(method)

    (tmp_path / "ours").write_text("trained parts")
    with_model("ours-1").enroll("ann", scan(1))
    assert with_model("ours-2").identify(scan(1, 1))
    with pytest.raises(InputError, match="not the bundled model"):
        open_gallery().refresh()
    (tmp_path / "ours").write_text("other parts")
    with pytest.raises(InputError, match="has been replaced"):
        with_model("others-2").refresh()


def test_others_can_work_during_a_rebuild(gallery, open_gallery, blocks, scan):
    changes = [
        lambda: gallery.enroll("ann", scan(1, 1)),
        lambda: gallery.enroll("cy", scan(3)),
        lambda: gallery.remove("bo"),
    ]

    def meanwhile(_):
        if changes:
            changes.pop(0)()
            assert gallery.identify(scan(1, 5)).match == "ann"
        return True

    newer = open_gallery(blocks("blocks-2", scale=-3, finds=meanwhile))
    snapshot = newer.refresh()
    assert not changes and snapshot.names == ["ann", "cy"]
    assert [len(templates) for templates in snapshot.templates([0, 1])] == [2, 1]
    assert newer.identify(scan(3, 1)).match == "cy"


def test_a_stopped_rebuild_leaves_the_old_model_working_and_resumes(gallery, open_gallery, blocks, scan, monkeypatch):
    monkeypatch.setattr(upkeep, "PEOPLE_AT_ONCE", 1)
    seen = []

    def stop_at_second(face):
        seen.append(face)
        if len(seen) == 2:
            raise KeyboardInterrupt
        return True

    newer = blocks("blocks-2", scale=-3, finds=stop_at_second)
    with pytest.raises(KeyboardInterrupt):
        open_gallery(newer).refresh()
    assert gallery.identify(scan(1, 1)).match == "ann"
    assert open_gallery(newer).refresh().names == ["ann", "bo"] and len(seen) == 3


def test_stored_landmarks_rescue_a_face_that_the_new_model_misses(gallery, open_gallery, blocks):
    given = []
    needs_help = blocks("blocks-2", finds=lambda scan: given.append(scan.landmarks) or scan.landmarks)
    assert open_gallery(needs_help).refresh().names == ["ann", "bo"]
    assert given[0] == {} and list(given[1]["nose_tip"]) == [0, -1, 598]


def test_nobody_is_dropped_by_a_model_that_cannot_see_them(gallery, open_gallery, blocks, scan):
    blind = open_gallery(blocks("blocks-2", finds=lambda scan: False))
    with pytest.warns(UserWarning, match="2 of its people"):
        blind.refresh()
    blind.method.finds = lambda scan: True
    assert [person.usable for person in blind.people()] == [False, False]
    assert blind.verify("ann", scan(1, 1)).decision == "cannot_decide"
    blind.enroll("bo", scan(2, 1))
    assert blind.verify("bo", scan(2, 2))
    assert open_gallery(blocks("blocks-3")).identify(scan(1, 1)).match == "ann"


def test_a_calibration_is_carried_over_until_a_version_has_its_own(gallery, open_gallery, blocks):
    wary = blocks("blocks-2")
    wary.carried_over = lambda calibration: {"offset": min(calibration["offset"], 0)}
    gallery.calibration = {"offset": 2}
    newer = open_gallery(wary)
    with pytest.warns(UserWarning, match="calibrate again"):
        assert newer.refresh().calibration == {"offset": 0}
    gallery.calibration = {"offset": -3}
    assert newer.refresh().calibration == {"offset": -3}
    newer.calibration = {"offset": 1}
    assert (newer.refresh().calibration, gallery.refresh().calibration) == ({"offset": 1}, {"offset": -3})


def test_a_calibration_waits_for_the_return_of_its_method(gallery, blocks):
    gallery.calibration = {"offset": 2}
    with pytest.warns(UserWarning, match="another method"):
        gallery.rebuild(method=blocks(name="alyuz"))
    assert gallery.calibration == {}
    gallery.rebuild(method=blocks())
    assert gallery.calibration == {"offset": 2}


@given(*[st.floats(low, high) for low, high in ((0.1, 9), (-30, 30), (0, 900), (0, 1), (0, 50), (-1, 1), (0, 1))])
@example(5.0, -1.0, 0.0, 0.0, 1.0, 0.0, 0.0)  # a gain above today's
def test_the_default_method_never_carries_over_a_laxer_calibration(gain, offset, weight, neutral, ratio, alike, shown):
    method = load_method()
    for grants in False, True:
        site = {"gain": gain, "offset": offset, "picture_gain": weight, "picture_neutral": neutral}
        site["picture_grants"] = grants
        carried = method.calibration.updated(method.carried_over(site))
        granted = min(carried.scores(ratio, alike, shown))
        assert granted <= max(0, min(method.calibration.updated(site).scores(ratio, alike, shown))) + 1e-9
        assert granted <= max(0, method.calibration.scores(ratio, 0, 0)[0]) + 1e-9
