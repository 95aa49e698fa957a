from dataclasses import replace

import numpy as np
import pytest

import bareface
from bareface.geometry.raster import render_depth
from bareface.output.record import tracked_report
from bareface.pipeline.finding import Finder
from bareface.streams import tracker as tracking


def names(tracked):
    return [each.identification.match for each in tracked]


def told(events):
    return [(each.event, each.name or each.cause) for each in events]


@pytest.mark.parametrize("fps", [7.5, 15, 30])
def test_someone_who_walks_up_in_a_mask_is_recognised_once_whatever_rate_is_assumed(door, fps):
    frames = [replace(each, time_s=None) for each in door.masked]

    recognised, gone = bareface.Tracker(door.gallery, fps=fps).events(frames)

    assert told([recognised, gone]) == [("recognised", "ann"), ("gone", None)]
    assert recognised.score > recognised.threshold and recognised.distance_mm < 1200 and recognised.approach == 1


@pytest.mark.parametrize("fps", [1e-320, 1e308])
def test_an_absurd_rate_is_refused(fps):
    with pytest.raises(bareface.InputError, match="frames a second are not possible"):
        bareface.Tracker(fps=fps)


def test_frames_with_all_but_the_same_time_are_one_approach(door):
    frames = [replace(each, time_s=at) for each, at in zip(door.masked[-4:], [0, 1e-320, 1e-9, 0.1], strict=True)]

    assert [each.approach for each in bareface.Tracker().track(frames)] == [1] * 4


def test_frames_that_are_too_poor_alone_add_up(door):
    frames = door.frames(door.walk("ann", occluders=["mask"], to_mm=1000, walk_s=0, stand_s=1))

    *_, last = bareface.Tracker(door.gallery).track(frames)

    alone = np.median([door.gallery.verify("ann", each).score for each in frames])
    assert last.frames == len(frames) and last.identification.candidates[0].name == "ann"
    assert last.identification.candidates[0].score > alone + 5


def test_a_stranger_is_refused_once_and_someone_beyond_the_distance_has_no_event(door):
    frames = door.frames(door.walk("stranger", stand_s=1.8), fps=7.5)

    refused, gone = bareface.Tracker(door.gallery).events(frames)
    far = list(bareface.Tracker(door.gallery, within_mm=400).track(door.masked))

    assert told([refused, gone]) == [("refused", "no_match"), ("gone", None)]
    assert refused.advice and refused.time_s < gone.time_s
    assert names(far)[-1] == "ann" and far[-1].advice == ("move closer",) and not any(each.events for each in far)


@pytest.mark.parametrize("occluders", [[], ["mask"]])
@pytest.mark.parametrize("follower", ["stranger", "bo"])
def test_whoever_takes_a_place_between_two_frames_does_not_inherit_its_name(door, occluders, follower):
    still = {"occluders": occluders, "walk_s": 0, "stand_s": 0.5}
    frames = door.frames(door.walk("ann", shown_s=(0, 0.25), **still), door.walk(follower, shown_s=(0.25, 1), **still))

    tracked = list(bareface.Tracker(door.gallery).track(frames))

    assert names(tracked)[3] == "ann" and "ann" not in names(tracked)[4:]
    assert [tracked[index].approach for index in (3, -1)] == [1, 2]
    assert names(tracked)[-1] == (follower if follower == "bo" else None)


def test_a_face_that_jumps_is_another_approach_and_one_that_drops_out_is_not(door):
    here, there = (door.frames(door.walk("ann", walk_s=0, stand_s=0.3, aside_mm=x, to_mm=600)) for x in (-220, 220))
    blank = bareface.Scan.from_depth(np.zeros(here[0].shape), here[0].camera)
    frames = [replace(each, time_s=None) for each in (*here[:3], blank, *here[3:], *there)]

    tracked = list(bareface.Tracker(door.gallery).track(frames))

    assert [each.approach for each in tracked] == [1] * 6 + [2] * 5
    assert tracked[3].face is None and tracked[3].identification.status == "no_face"
    events = [event for each in tracked for event in each.events]
    assert told(events) == [("recognised", "ann"), ("gone", None), ("recognised", "ann")]


def test_a_gap_in_time_ends_an_approach(door):
    frames = [replace(scan, time_s=time_s) for scan, time_s in zip(door.masked[-3:], (0, 0.1, 60), strict=True)]

    assert [each.approach for each in bareface.Tracker().track(frames)] == [1, 1, 2]


def test_several_people_are_followed_at_once_each_under_their_own_name(door):
    first = door.walk("bo", 5, walk_s=0, stand_s=1.4, to_mm=650, aside_mm=-170)
    second = door.walk("ann", start_s=0.3, from_mm=1100, stand_s=0.5, aside_mm=170)

    tracked = list(bareface.Tracker(door.gallery).track(door.frames(first, second)))

    events = [event for each in tracked for event in each.events]
    assert [(each.name, each.approach, each.others) for each in events] == [("bo", 1, 0), ("ann", 2, 1)]
    assert names([tracked[-1], *tracked[-1].others]) == ["ann", "bo"]
    assert tracked[-1].others[0].face.distance_mm == pytest.approx(680, abs=60)


def test_repeated_frames_add_nothing_and_open_no_door(door):
    pair = [replace(each, time_s=None) for each in door.masked[-2:]]
    tracker = bareface.Tracker(door.gallery)

    frozen = list(tracker.track(pair[:1] * 20))
    events = [event for each in frozen for event in each.events] + list(tracker.reset())
    looped = list(tracker.track(pair * 10))

    assert told(events) == [("refused", "frozen"), ("gone", None)]
    assert names(frozen) == ["ann"] + [None] * 19
    assert len({each.identification.candidates[0].score for each in frozen}) == 1 == frozen[-1].frames
    assert looped[-1].frames == 2 and looped[-1].identification.decision == "cannot_decide"


def test_a_picture_that_freezes_on_its_first_good_frame_opens_no_door(door):
    far, near = door.frames(door.walk("stranger", walk_s=0, stand_s=0.2, to_mm=520)), door.masked[-1]
    frames = [replace(each, time_s=None) for each in (*far, *[near] * 10)]

    assert "recognised" not in [each.event for each in bareface.Tracker(door.gallery).events(frames)]


def test_a_removed_person_loses_their_name_while_they_stand_there(door, tmp_path):
    door.gallery.export(tmp_path / "copy.db")
    frames = door.frames(door.walk("ann", walk_s=0, stand_s=1))
    with bareface.Gallery(tmp_path / "copy.db") as gallery:
        tracker = bareface.Tracker(gallery)
        before = list(tracker.track(frames[:4]))
        gallery.remove("ann", "bo")
        after = list(tracker.track(frames[4:]))

    assert names(before)[-1] == "ann" and names(after)[-1] is None


def test_no_door_opens_for_someone_who_was_removed_since_the_last_search(door, tmp_path):
    door.gallery.export(tmp_path / "copy.db")
    first, *later = door.frames(door.walk("ann", walk_s=0, stand_s=0.4))
    with bareface.Gallery(tmp_path / "copy.db") as gallery:
        tracker = bareface.Tracker(gallery)
        assert names([tracker.update(first)]) == ["ann"]
        gallery.remove("ann")

        assert "recognised" not in [each.event for each in tracker.events(later)]


def test_an_empty_room_is_seldom_searched_and_whoever_appears_is_found_at_once(door, monkeypatch):
    frames = door.frames(door.walk("ann", start_s=0.8, walk_s=0, stand_s=0.1), window_mm=None)
    searches, propose, find = [], tracking.proposals, Finder.find
    monkeypatch.setattr(tracking, "proposals", lambda *given, **more: searches.append(1) or propose(*given, **more))
    monkeypatch.setattr(Finder, "find", lambda *given: searches.append(1) or find(*given))

    tracked = list(bareface.Tracker().track(frames))

    assert [each.frames for each in tracked] == [0] * 12 + [1, 2]
    assert len(searches) <= 4


def test_the_first_face_settles_the_unit_for_all_later_frames(door):
    frames = [
        bareface.Scan.from_depth(8 * each.depth_mm, each.camera, unit_candidates=(1.0, 0.125), integer_depth=True)
        for each in door.masked[-3:]
    ]

    tracked = list(bareface.Tracker(door.gallery).track(frames))

    assert [each.face.scan.mm_per_unit for each in tracked] == [0.125] * 3 and names(tracked)[-1] == "ann"
    assert "earlier frame" in tracked[-1].face.scan.assumptions["mm_per_unit"].origin


def test_a_head_of_no_human_size_is_refused_with_the_reason_for_as_long_as_it_is_there(door):
    frames = door.frames(door.walk("ann", walk_s=0, stand_s=0.3), seconds=1.4)
    tracked = list(bareface.Tracker(door.gallery).track(each.in_unit(1.4, "") for each in frames))

    assert [each.refusal.cause for each in tracked[:5]] == ["not_human"] * 5 and tracked[-1].refusal is None
    report = tracked_report(tracked[4], frames[4])
    assert report["cause"] == "not_human" and "--mm-per-unit" in report["reason"] and "unit" in tracked[4].advice[0]


@pytest.mark.parametrize("kind", ["mirrored", "on its side", "cloud"])
def test_other_kinds_of_frame_are_followed_too(door, kind):
    def changed(scan):
        camera, (rows, cols) = scan.camera, scan.shape
        if kind == "cloud":
            return bareface.Scan.from_points(scan.points_mm()[scan.depth_mm > 0])
        if kind == "mirrored":
            return bareface.Scan.from_depth(scan.depth_mm[:, ::-1], camera, mirrored=True)
        return bareface.Scan.from_depth(np.rot90(scan.depth_mm), replace(camera, cx=(rows - 1) / 2, cy=(cols - 1) / 2))

    events = bareface.Tracker(door.gallery).events(map(changed, door.frames(door.walk("ann", from_mm=650), fps=6)))

    assert told(events) == [("recognised", "ann"), ("gone", None)]


def test_tracking_knows_from_earlier_frames_what_the_hand_now_hides(door):
    walk = door.walk("bo", 3, occluders=["hand_mouth"], to_mm=700, walk_s=0, stand_s=1.25)
    *_, last = bareface.Tracker().track(frames := door.frames(walk, sensor="structured_light"))

    scan, (head_mm, triangles) = frames[-1], walk.head(frames[-1].time_s)
    truth = render_depth(walk.view_from_face(scan.time_s).apply(head_mm), triangles, scan.camera, scan.shape)
    hidden = (scan.depth_mm > 0) & (scan.depth_mm < truth - 10)
    pooled, alone = (
        np.abs(face.depth_mm - truth)[hidden & (face.depth_mm > 0)].mean()
        for face in (last.face, bareface.analyze(scan))
    )
    assert pooled < 0.7 * alone
    assert last.face.surface.restored.mean() > 0.15


def test_a_face_is_the_same_whenever_it_is_read(door):
    at_once = [each.face.landmarks["nose_tip"] for each in bareface.Tracker().track(door.masked[-8:])]
    later = [each.face.landmarks["nose_tip"] for each in list(bareface.Tracker().track(door.masked[-8:]))]

    np.testing.assert_array_equal(at_once, later)
    np.testing.assert_allclose(later[-1], bareface.analyze(door.masked[-1]).landmarks["nose_tip"], atol=10)


def test_a_face_that_is_carried_over_has_this_frames_pose_and_masks(door):
    tracked = list(bareface.Tracker().track(door.masked))

    carried = [each for each in tracked[-9:] if each.face is not each.fresh_face]
    assert len(carried) >= 4
    for each in carried:
        np.testing.assert_allclose(*(f.landmarks["left_eye_outer"] for f in (each.face, each.fresh_face)), atol=5)
        assert each.face.scan is each.fresh_face.scan and np.array_equal(each.face.occluded, each.fresh_face.occluded)


def test_a_swapped_occlusion_stage_decides_what_is_pooled(door):
    default = bareface.load_method()

    def left_half_hidden(view, seen, surface_mm, noise_mm):
        hidden = np.zeros(view.shape, bool)
        hidden[:, : int(view.camera.project(seen.crop.crop_from_view.rotation[2])[0])] = True
        return default.occlusion(view, seen, surface_mm, noise_mm)._replace(occluded=hidden)

    *_, last = bareface.Tracker(method=replace(default, occlusion=left_half_hidden)).track(door.sitting("bo")[:2])

    assert 0.3 < last.face.occluded_fraction < 0.7


def test_a_real_head_is_one_approach_from_ear_to_ear_and_never_passes_the_challenge(shared, tmp_path):
    frames = list(bareface.read_frames(shared / "data/real/truedepth_mannequin", fps=30))
    with bareface.Gallery(tmp_path / "real.db") as gallery:
        bareface.enroll_video(gallery, "mannequin", frames[::6])
        plain, challenged = (list(bareface.Tracker(gallery, challenge=on).events(frames)) for on in (False, True))

    assert told(plain) == [("recognised", "mannequin"), ("gone", None)]
    assert told(challenged) == [("challenge", None), ("refused", "no_movement"), ("gone", None)]
