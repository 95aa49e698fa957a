"""The default method: locate the face, rebuild it from its skin, mark what covers it, and keep what was seen."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from typing import Any

import numpy as np

from bareface.core.errors import InputError, NoFaceError, Remedy
from bareface.core.frames import Bools, Floats
from bareface.core.matching import Enrolled, Matcher
from bareface.core.scan import Scan, require_metric
from bareface.facespace.fit import Fit, fit_face
from bareface.facespace.space import FaceSpace
from bareface.geometry.view import mask_in_view
from bareface.match.bayesian import BayesianMatcher, person_key
from bareface.match.error import Conditions, ErrorModel, coarseness, measured_evidence
from bareface.match.quality import quality
from bareface.match.score import DECIBELS, Calibration
from bareface.match.template import Template
from bareface.model.file import Model, load_model
from bareface.model.network import Graph
from bareface.occlusion.pixels import Cover, cover_in_view
from bareface.pipeline.composition import Composition
from bareface.pipeline.contract import Abilities, Method
from bareface.pipeline.face import Face, Masks
from bareface.pipeline.finding import Finder, Sighting
from bareface.pipeline.reconstruction import LateCover, Reconstruction, sort_cells
from bareface.restore.hidden import Heights, restore_surface
from bareface.restore.neutral import at_rest

_UNSEEN = 0.1  # the variance left to modes that another face space lacks


def make_template(found: Reconstruction, errors: ErrorModel) -> Template:
    shape = errors.allowed_for(measured_evidence(found.fit), Conditions.of(found.space, found.fit))
    return Template(shape, found.skin_pattern(), coarseness(found.fit))


@dataclass(frozen=True, eq=False, kw_only=True)
class Default(Composition):
    name = "default"
    can = Abilities(calibrated=True, pooling=True, pictures=True)
    recipe = 5
    beside_template = ("restore", "calibration", "match")

    space: FaceSpace
    errors: ErrorModel
    locate: Callable[[Scan, int], list[Sighting]]
    fit: Callable[..., Fit] = fit_face
    restore: Callable[..., Heights] = restore_surface
    occlusion: Callable[..., Cover] = cover_in_view
    template: Callable[[Reconstruction, ErrorModel], Template] = make_template
    calibration: Calibration = field(default_factory=Calibration)
    match: Callable[[Enrolled], Matcher] | None = None  # in place of the BayesianMatcher

    def analyze(self, scan: Scan, *, max_faces: int = 1, occluded: Bools | None = None) -> list[Face]:
        require_metric(scan)
        faces = [face for sighting in self.locate(scan, max_faces) if (face := self.examine(sighting, occluded))]
        if not faces and occluded is not None and occluded.any():
            raise NoFaceError(
                "The mask leaves too little of the face; check that it marks the occluder, not the person."
            )
        if not faces:
            raise NoFaceError("Too little of a face was measured; uncover it, or move it into the camera's range.")
        return faces

    def examine(self, sighting: Sighting, occluded: Bools | None = None) -> Face | None:
        """Every stage after `locate`; None if too little of the face is left to bear a fit out.

        An occluder's edge is found against the face behind it, so a draft comes first, from what `locate` took
        for skin. `occlusion` has the last word: where it disagrees, the face is rebuilt on its terms.
        """
        given = None if occluded is None else mask_in_view(sighting.scan, sighting.view, occluded)
        found = self.reconstruct(sighting if given is None else sighting.covered_by(given))
        if found is None:
            return None
        if given is not None:
            return self.report(found, Cover(given, given))
        if self.occlusion is cover_in_view:  # which only sharpens edges, and so can wait until it is asked for
            return self.report(found, LateCover(found))
        cover = self.occlusion(sighting.view, sighting.seen, found.depth_in_crop_mm, found.fit.noise_mm)
        if sighting.disagrees_with(cover.occluded, found.depth_in_crop_mm > 0):
            found = self.reconstruct(sighting.covered_by(cover.occluded))
        return None if found is None else self.report(found, cover)

    def reconstruct(self, sighting: Sighting) -> Reconstruction | None:
        seen = sighting.seen
        fit = self.fit(self.space, seen.crop_from_face, seen.samples)
        if (cells := sort_cells(self.space, fit, seen)) is None:
            return None
        heights = self.restore(self.space, fit, cells.measured_mm, cells.visible, seen.cover_samples)
        return Reconstruction(self.space, sighting, fit, cells, heights)

    def report(self, found: Reconstruction, cover: Masks) -> Face:
        template = self.template(found, self.errors)
        return Face(
            scan=found.sighting.scan,
            method=self.name,
            view=found.sighting.view,
            view_from_face=found.view_from_face,
            range_face=found.range_face,
            landmarks_in_face_mm=found.landmarks_mm,
            cover=cover,
            template=template.packed(),
            quality=quality(template.shape.information, found.sighting.seen.faceness),
            advice=found.advice(),
            noise_mm=found.fit.noise_mm,
            version=self.version,
            start=found.sighting.start,
            at_rest=partial(at_rest, self.space, found.fit, found.range_face),
        )

    def key(self, templates: Sequence[Floats]) -> Floats:
        return person_key(templates)

    def matcher(self, enrolled: Enrolled) -> Matcher:
        if len(enrolled.keys) and not enrolled.keys.size:
            raise InputError("A method that borrows the default's matcher must borrow its `key` too; then rebuild.")
        return self.match(enrolled) if self.match else BayesianMatcher(enrolled, self.calibration)

    def carried_over(self, calibration: Mapping[str, Any]) -> Mapping[str, Any]:
        """What the site tightened stays, and grows where it was measured on a scale with a lower gain."""
        offset = calibration.get("offset", 0.0) * max(DECIBELS / calibration.get("gain", DECIBELS), 1)
        return {"offset": min(offset, self.calibration.offset)} if calibration else {}


def require_pooling(method: Method) -> Default:
    if not (method.can.pooling and isinstance(method, Default)):
        raise InputError(
            f"This needs a method whose evidence adds up, as the default's and its variants' does, but {method.name} "
            "is in use",
            "wrong_method",
            Remedy(command="see `bareface gallery rebuild`", python="see `Gallery.rebuild`"),
        )
    return method


@lru_cache(maxsize=4)
def finder_of(model: Model) -> Finder:
    # The segmenter compares each crop with the mean face that it was trained against.
    reference = replace(FaceSpace.unpack(model.part("space")), mean_mm=model.part("segmenter")["mean_mm"])
    return Finder(reference, Graph(model.part("detector")["onnx"]), Graph(model.part("segmenter")["onnx"]))


def build(model: Model) -> Default:
    space, errors = _space_and_errors(model)
    method = Default(space=space, errors=errors, locate=finder_of(model))
    return method.built_from(model, "space", "errors", "detector", "segmenter")


def _space_and_errors(model: Model) -> tuple[FaceSpace, ErrorModel]:
    """A model of 0.1.0 has learnt no errors, and takes the bundled ones."""
    space = FaceSpace.unpack(model.part("space"))
    if "errors" in model.names():
        return space, ErrorModel.unpack(model.part("errors"), space)
    bundled, errors = _space_and_errors(load_model())
    if len(space.population_means):
        return space, errors.carried(bundled, space)
    # Its `train --scans` made modes of a site's scans, noise and all. They serve as a population, as today's do.
    mean, modes = space.weights_in(bundled)
    return bundled.with_populations(mean[None], (modes @ modes.T + _UNSEEN * np.eye(len(mean)))[None]), errors
