"""Why a scan shows no face: tried at other scales and in other encodings, once somebody asks."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np

from bareface.core.camera import Intrinsics
from bareface.core.encodings import ENCODINGS, Encoding, Reciprocal, is_smoother
from bareface.core.errors import BarefaceError, InputError, Interface, NoFaceError, Remedy
from bareface.core.frames import Floats
from bareface.core.scan import Scan
from bareface.core.threads import one_thread
from bareface.locate.search import proposals
from bareface.pipeline.head import USUAL_WIDTH_MM, Proportions, measure_head, not_human

if TYPE_CHECKING:
    from bareface.pipeline.finding import Finder

# Each a factor of about 1.5 from the next, which is less than the range of sizes that the networks find.
_FRONTS_MM = (650.0, 430.0, 950.0, 290.0, 1300.0)  # how far the nearest part of a frame with a face can be
_EXTENTS_MM = (520.0, 340.0, 800.0, 220.0, 1200.0, 1850.0)  # the diagonal of a bust, a head, a face or a body
_SAME_SCALE = 1.2  # a scale this near to one that was searched is not tried
_MOST_TRIED = 300_000  # vertices; a larger scan is thinned


class NothingFoundError(NoFaceError):
    """The reason takes several searches, and a door sees mostly empty frames, so it is found when it is read."""

    def __init__(self, finder: "Finder", scan: Scan) -> None:
        super().__init__("No face was found")
        self._finder, self._scan = finder, scan

    @cached_property
    def _explained(self) -> BarefaceError:
        explained = diagnose(self._finder, self._scan)
        explained.cause = self.cause  # a program that branches on it must not have to pay for the reason
        return explained

    def worded(self, interface: Interface) -> str:
        return self._explained.worded(interface)

    def about(self, name: object) -> Any:
        return self._explained.about(name)

    def __reduce__(self) -> Any:
        return self._explained.__reduce__()


@one_thread
def diagnose(finder: "Finder", scan: Scan) -> NoFaceError:
    with suppress(InputError), np.errstate(all="ignore"):  # such as a limit that another scale exceeds
        if misread := _misread(finder, scan):
            meaning, remedy = misread
            return NoFaceError(f"No face was found, and the values look like {meaning}", remedy=remedy)
        for factor, rounds in _other_scales(scan):
            if head := _glance(finder, _thinned(scan).in_unit(scan.mm_per_unit * factor, ""), rounds):
                head = head._replace(width_mm=head.width_mm / factor)
                if not 1 / _SAME_SCALE < head.width_mm / USUAL_WIDTH_MM < _SAME_SCALE:
                    return not_human(scan, head)
    if scan.unit_candidates:
        tried = ", ".join(f"{unit:g}" for unit in scan.unit_candidates)
        cause = f"No face of human size was found at {tried} mm per unit"
        return NoFaceError(cause, remedy="if there is one, give --mm-per-unit")
    check = "check that a face is in view, and the unit and camera"
    return NoFaceError("No face was found", remedy=Remedy(check, command=f"{check} that `bareface info` shows"))


def _misread(finder: "Finder", scan: Scan) -> tuple[str, str] | None:
    """What a depth image's values look like, if that is not z and no encoding was stated; and the remedy."""
    if scan.depth_mm is None or not isinstance(scan.camera, Intrinsics) or "encoding" in scan.assumptions:
        return None
    values = scan.depth_mm / np.float32(scan.mm_per_unit)
    if encoding := _likely_encoding(finder, values, scan.camera, is_whole=scan.integer_depth):
        return encoding.meaning, f"give --encoding {encoding.name}"
    if gain_mm := _stereo_gain(finder, values, scan.camera):
        remedy = f"give --encoding disparity, and focal length x baseline as --mm-per-unit: about {gain_mm:.0f}"
        return "a stereo camera's disparity", remedy
    return None


def _likely_encoding(finder: "Finder", values: Floats, camera: Intrinsics, *, is_whole: bool) -> Encoding | None:
    """One that makes the values far smoother, or that shows an adult's face."""
    names = ["disparity"]
    if is_whole and values.max() < 2**16:
        values = np.rint(values).astype(np.uint16)
        names = ["swapped"] + ["depth16", "ros-inverse"] * bool(values.max() >= 2**13)
    for encoding in (ENCODINGS[name] for name in names):
        decoded = encoding.decode(values, camera)
        if decoded.dtype == np.uint16 and is_smoother(decoded, values):
            return encoding
        head = _glance(finder, Scan.from_depth(decoded, camera), rounds=3)
        if head is not None and head.is_adult:
            return encoding
    return None


def _stereo_gain(finder: "Finder", values: Floats, camera: Intrinsics) -> float | None:
    """The depth at which the value is 1, if the values show a face when the largest are taken for the nearest."""
    some = values[::4, ::4]
    for gain_mm in np.percentile(some[some > 0], 98) * np.array(_FRONTS_MM[:3]) if some.any() else ():
        if head := _glance(finder, Scan.from_depth(Reciprocal(gain_mm)(values, camera), camera), rounds=1):
            return float(gain_mm * USUAL_WIDTH_MM / head.width_mm)
    return None


def _other_scales(scan: Scan) -> Iterator[tuple[float, int]]:
    """Factors by which the scan could have a face, likeliest first, and how many rounds of the search each gets."""
    lengths_mm: tuple[float, ...]
    rounds: tuple[int, ...]
    if scan.vertices_mm is not None:
        some = _thinned(scan, 10_000).points_mm().reshape(-1, 3)
        length = np.linalg.norm(np.ptp(np.nanpercentile(some, [1, 99], axis=0), axis=0))
        lengths_mm, rounds = _EXTENTS_MM, (1, 3)
    elif isinstance(scan.camera, Intrinsics) and scan.depth_mm is not None and (some := scan.depth_mm[::4, ::4]).any():
        length, lengths_mm, rounds = np.percentile(some[some > 0], 2), _FRONTS_MM, (1,)
    else:
        return
    searched = np.log(np.array(scan.unit_candidates or [scan.mm_per_unit]) / scan.mm_per_unit)
    factors = [float(each / length) for each in lengths_mm if 0 < length < np.inf]
    factors = [each for each in factors if np.abs(np.log(each) - searched).min() > np.log(_SAME_SCALE)]
    yield from ((factor, count) for count in rounds for factor in factors)


def _thinned(scan: Scan, most: int = _MOST_TRIED) -> Scan:
    """Without a user's landmarks, which are in millimetres and would not scale, or a picture."""
    scan = replace(scan, landmarks={}, picture=None)
    if scan.vertices_mm is None or scan.vertices_mm.size <= 3 * most:
        return scan
    points = scan.vertices_mm.reshape(-1, 3)
    return replace(scan, vertices_mm=points[:: len(points) // most + 1 | 1], triangles=None)


def _glance(finder: "Finder", scan: Scan, rounds: int) -> Proportions | None:
    """The head that the two best proposals of each of the first `rounds` show, if any does."""
    for round_ in islice(proposals(scan, finder.detector, nearest_only=True), rounds):
        for proposal in round_[:2]:
            if (sighting := finder.look(scan, *proposal.render())).is_sure:
                return measure_head(finder, sighting)
    return None
