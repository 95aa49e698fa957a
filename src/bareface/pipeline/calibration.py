"""Calibrating a gallery on a site's own scans."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict

from bareface.core.scan import Scan
from bareface.match.calibrate import Calibrated, calibrate
from bareface.pipeline.default import require_default
from bareface.pipeline.face import Face
from bareface.pipeline.gallery import Gallery
from bareface.pipeline.records import Probe, make_probe


def calibrate_gallery(gallery: Gallery, people: Mapping[str, Iterable[Scan | Face | Probe]]) -> Calibrated:
    """Fit thresholds to two or more scans of each of these people, and store them in the gallery."""
    method = require_default(gallery.method)
    templates = {name: [make_probe(scan, method).template for scan in scans] for name, scans in people.items()}
    done = calibrate(templates, method.calibration)
    gallery.calibration = asdict(done.calibration) | {"supported_fmr": done.supported_fmr}
    return done
