"""Fisherfaces (Colombo et al., section 3.1.3, after Belhumeur, Hespanha and Kriegman)."""

from collections.abc import Callable

import numpy as np

from bareface.core.errors import InputError
from bareface.core.frames import Floats, Ints
from bareface.facespace.components import principal_components


def fisherfaces(
    faces: Floats, people: Ints, *, components: int = 80, shrinkage: float = 0.25, metric: str = "cosine"
) -> Callable[[Floats], Floats]:
    """Learn from the gallery's (n, d) `faces`, and return the function that scores probes against each person.

    PCA keeps up to `components` axes, and LDA one fewer than there are people. The scatter within people is
    shrunk towards a sphere, so that it can be learnt from two scans a person, or one. A probe is compared
    with each person's mean by `metric`: "euclidean", or "cosine", whose inverse hyperbolic tangent is the
    score, as that has no ceiling for a threshold to run into.
    """
    if metric not in ("cosine", "euclidean"):
        raise InputError(f"There is no metric {metric!r}; choose cosine or euclidean.")
    centre = faces.mean(axis=0, dtype=np.float64)
    modes, _ = principal_components(faces - centre, components)
    axes = modes / np.linalg.norm(modes, axis=1, keepdims=True)
    reduced = (faces - centre) @ axes.T
    means = np.zeros((people.max() + 1, len(axes)))
    np.add.at(means, people, reduced)
    means /= np.bincount(people)[:, None]
    within = (reduced - means[people]).T @ (reduced - means[people]) / len(faces)
    sphere = np.eye(len(axes)) * max(np.trace(within) / max(len(axes), 1), 1e-3)
    variances, directions = np.linalg.eigh((1 - shrinkage) * within + shrinkage * sphere)
    whiten = directions / np.sqrt(np.maximum(variances, 1e-9))
    discriminants = whiten @ np.linalg.svd(means @ whiten, full_matrices=False)[2][: max(len(means) - 1, 1)].T
    projection, gallery = axes.T @ discriminants, means @ discriminants
    lengths = np.linalg.norm(gallery, axis=1)

    def score(probes: Floats) -> Floats:
        projected = (probes - centre) @ projection
        products, length = projected @ gallery.T, np.linalg.norm(projected, axis=1, keepdims=True)
        if metric == "cosine":
            return np.arctanh(products / np.maximum(length * lengths, 1e-12) * (1 - 1e-6))
        return -np.sqrt(np.maximum(length**2 + lengths**2 - 2 * products, 0))

    return score
