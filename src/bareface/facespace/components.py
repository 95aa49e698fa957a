"""Principal components, scaled so that their weights have unit variance."""

import numpy as np

from bareface.core.frames import Floats


def principal_components(examples: Floats, count: int) -> tuple[Floats, Floats]:
    """Modes (k, size) and weights (examples, k) with `weights @ modes` nearest to `examples`, which are not centred.

    There are fewer than `count` modes if the examples span less.
    """
    wide = examples.shape[0] <= examples.shape[1]
    gram = examples @ examples.T if wide else examples.T @ examples
    energy, vectors = np.linalg.eigh(gram.astype(np.float64))
    order = np.flatnonzero(energy > 1e-7 * energy[-1])[::-1][:count]
    weights = vectors[:, order] if wide else examples @ vectors[:, order] / np.sqrt(energy[order])
    weights = (weights * np.sqrt(len(examples))).astype(examples.dtype)
    return weights.T @ examples / len(examples), weights
