"""The default method: find, segment, fit, restore, and keep the evidence of what was seen."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import cv2
import numpy as np

from bareface.core.errors import InputError, NoFaceError
from bareface.core.frames import LANDMARKS, Bools, Floats
from bareface.core.matching import Enrolled, Matcher
from bareface.core.rangeface import Label, RangeFace
from bareface.core.regions import visibility_by_region
from bareface.core.scan import Scan, require_metric
from bareface.facespace.fit import Fit, fit_face, residuals
from bareface.facespace.space import GRID, FaceSpace
from bareface.geometry.crop import PITCH_MM, SHAPE
from bareface.geometry.raster import render_depth
from bareface.geometry.view import mask_in_view
from bareface.match.bayesian import BayesianMatcher, Calibration, person_key
from bareface.match.evidence import Evidence
from bareface.match.picture import skin_pattern
from bareface.match.quality import advice, quality
from bareface.model.file import Model
from bareface.model.network import load_network
from bareface.occlusion.pixels import Cover, cover_in_view
from bareface.pipeline.face import Face
from bareface.pipeline.finding import Finder, Sighting
from bareface.pipeline.method import Method
from bareface.restore.hidden import Surface, restore_surface

PARTS = ("space", "detector", "segmenter")
_TEMPLATE_RECIPE = 1  # raise it with any change to the code that changes templates
_FEWEST_CELLS = 120  # of skin, about 7 cm²


@dataclass(frozen=True, eq=False, kw_only=True)
class Default:
    """Its stages are fields, so `dataclasses.replace` swaps one."""

    name = "default"

    version: str
    space: FaceSpace
    finder: Finder
    locate: Callable[[Scan, int], list[Sighting]]
    fit: Callable[..., Fit] = fit_face
    occlusion: Callable[..., Cover] = cover_in_view
    restore: Callable[..., Surface] = restore_surface
    calibration: Calibration = field(default_factory=Calibration)
    match: Callable[[Enrolled], Matcher] | None = None  # in place of the BayesianMatcher

    def analyze(self, scan: Scan, *, max_faces: int = 1, occluded: Bools | None = None) -> list[Face]:
        require_metric(scan)
        faces = []
        for sighting in self.locate(scan, max_faces):
            given = None if occluded is None else mask_in_view(sighting.scan, sighting.view, occluded)
            if given is not None:
                sighting = sighting.covered_by(given)
            fit = self.fit(self.space, sighting.seen.crop_from_face, sighting.seen.samples)
            if face := self.describe(sighting, fit, given):
                faces.append(face)
        if not faces:
            raise NoFaceError("Too little of a face was measured; uncover it, or move it into the camera's range.")
        return faces

    def describe(self, sighting: Sighting, fit: Fit, occluded_in_view: Bools | None = None) -> Face | None:
        """Everything that follows from the fit; None if too little of the face bears it out."""
        space, (scan, view, seen) = self.space, (sighting.scan, sighting.view, sighting.seen)
        found = residuals(space, fit, seen.samples)
        both = cv2.merge([seen.cover, cv2.dilate(seen.cover, np.ones((5, 5), dtype=np.uint8))])
        hidden, beside_cover = cv2.remap(both, found.col[None], found.row[None], cv2.INTER_LINEAR)[0].T > 0.5
        # Beside an occluder, what stands proud of the fit is a mixture of the two.
        proud_mm = np.where(beside_cover, 0.5, 6) + 3 * fit.noise_mm
        visible = found.seen & (found.z_mm > -6 - 3 * fit.noise_mm) & (found.z_mm < proud_mm)
        if visible.sum() < _FEWEST_CELLS:
            return None
        labels = np.where(
            visible, np.uint8(Label.VISIBLE), np.where(hidden, np.uint8(Label.OCCLUDED), np.uint8(Label.MISSING))
        )
        z_mm, sigma_mm = self.restore(space, fit, fit.z_mm + found.z_mm, visible, seen.cover_samples)
        range_face = RangeFace(GRID, space.image(z_mm, np.nan), space.image(labels), space.image(sigma_mm, np.nan))

        cells, triangles = space.coarse_mesh
        surface = render_depth(
            fit.camera_from_face.apply(space.points_mm(z_mm[cells], cells)), triangles, seen.crop.camera, SHAPE
        )
        cover = self.occlusion(view, seen, surface, fit.noise_mm)

        view_from_face = seen.crop.crop_from_view.inverse() @ fit.camera_from_face
        landmarks = space.landmarks_of(fit.weights)
        for name in scan.landmarks.keys() & set(LANDMARKS):
            landmarks[LANDMARKS.index(name)] = (view_from_face.inverse() @ view.view_from_input).apply(
                np.asarray(scan.landmarks[name])
            )

        evidence = Evidence.of_fit(fit)
        template = evidence.template()
        if view.picture is not None:
            col, row = view.camera.project(view_from_face.apply(GRID.points_mm(np.nan_to_num(range_face.z_mm))))
            pattern = skin_pattern(view.picture, col, row, space.image(visible), PITCH_MM / seen.crop.source_pitch_mm)
            template = np.concatenate([template, pattern])
        return Face(
            scan=scan,
            method=self.name,
            view=view,
            view_from_face=view_from_face,
            range_face=range_face,
            landmarks_in_face_mm=landmarks,
            occluded_in_view=cover.occluded if occluded_in_view is None else occluded_in_view,
            objects_in_view=cover.objects if occluded_in_view is None else occluded_in_view,
            template=template,
            quality=quality(evidence.information, seen.faceness),
            advice=advice(
                visibility_by_region(range_face, landmarks[0], Label.OCCLUDED),
                turn_deg=float(np.degrees(np.arccos(-fit.camera_from_face.rotation[2, 2]))),
                error_mm=fit.noise_mm * fit.redundancy**0.5,
                pitch_mm=seen.crop.source_pitch_mm,
                missing=float((labels == Label.MISSING).mean()),
            ),
            noise_mm=fit.noise_mm,
            version=self.version,
            at_rest=partial(_at_rest, space, fit, range_face),
        )

    def key(self, templates: Sequence[Floats]) -> Floats:
        return person_key(templates)

    def matcher(self, enrolled: Enrolled) -> Matcher:
        return self.match(enrolled) if self.match else BayesianMatcher(enrolled, self.calibration)


def require_default(method: Method) -> Default:
    if not isinstance(method, Default):
        raise InputError(
            f"This needs the default method, but the gallery uses {method.name}; see `bareface gallery rebuild`."
        )
    return method


def _at_rest(space: FaceSpace, fit: Fit, face: RangeFace) -> tuple[RangeFace, Floats]:
    """The surface and landmarks without the expression. What that moves noticeably is no longer as measured."""
    expression = np.zeros_like(fit.weights)
    moves = np.s_[space.identities : space.identities + space.expressions]
    expression[moves] = fit.weights[moves]
    change = space.image(space.modes_mm @ expression)
    moved = np.abs(change) > 0.5
    labels = np.where(moved & (face.labels == Label.VISIBLE), np.uint8(Label.MISSING), face.labels)
    smooth = space.image(fit.z_mm, np.nan)
    share = np.clip(np.abs(change) - 0.5, 0, 1)  # where the face moved far, its measured detail is in the wrong place
    z_mm = np.where(moved, face.z_mm + (smooth - face.z_mm) * share - change, face.z_mm)
    sigma_mm = None if face.sigma_mm is None else np.hypot(face.sigma_mm, 0.4 * change * moved)
    return RangeFace(GRID, z_mm, labels, sigma_mm), space.landmarks_of(fit.weights - expression)


def build(model: Model) -> Default:
    space = FaceSpace.unpack(model.part("space"))
    reference = replace(space, mean_mm=model.part("segmenter")["mean_mm"])  # the face that it was trained against
    finder = Finder(
        reference, load_network(model.part("detector")["onnx"]), load_network(model.part("segmenter")["onnx"])
    )
    return Default(version=f"{model.fingerprint(*PARTS)}-{_TEMPLATE_RECIPE}", space=space, finder=finder, locate=finder)
