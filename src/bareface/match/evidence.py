"""What one scan says about who it shows: a Gaussian likelihood over the strongest identity modes.

Pose and expression are integrated out, and only measured cells enter, so what was
hidden counts for nothing. The evidence of independent scans adds up.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, lapack

from bareface.core.frames import Floats
from bareface.facespace.fit import Fit

SIZE = 96
IDENTITY = np.eye(SIZE)
# Variances of the identity weights, which have variance 1 over the training heads.
WITHIN_POPULATION, BETWEEN_POPULATIONS = 0.6, 1.0
ANYONE = WITHIN_POPULATION + BETWEEN_POPULATIONS
_ALIKE = BETWEEN_POPULATIONS / ANYONE  # the correlation of two people of one population
_PRIOR, _IS_LOWER = IDENTITY / ANYONE, np.tri(SIZE, dtype=bool)
_PLAUSIBLE = 0.03  # a ridge that bounds a key where the probe says nothing


@dataclass(frozen=True, eq=False)
class Evidence:
    """log likelihood(w) = pull @ w - w @ precision @ w / 2, up to a constant."""

    precision: Floats  # (SIZE, SIZE)
    pull: Floats  # (SIZE,)

    @classmethod
    def of_fit(cls, fit: Fit) -> "Evidence":
        assert fit.factor is not None
        marginal = fit.factor[: -SIZE - 1 : -1, : -SIZE - 1 : -1]
        posterior = blas.dgemm(1, marginal, marginal, trans_b=1)
        return cls(posterior - IDENTITY, posterior @ fit.weights[:SIZE])

    def __add__(self, other: "Evidence") -> "Evidence":
        return Evidence(self.precision + other.precision, self.pull + other.pull)

    def scaled(self, factor: float) -> "Evidence":
        return Evidence(self.precision * factor, self.pull * factor)

    def softened(self, variance: float) -> "Evidence":
        """As `blurred` by `variance` times the identity, and quicker."""
        kept = inverse(IDENTITY + variance * self.precision)
        return Evidence((IDENTITY - kept) / variance, kept @ self.pull)

    def blurred(self, covariance: Floats) -> "Evidence":
        """The evidence about w if what was seen is w + N(0, covariance)."""
        both = lapack.dgesv(IDENTITY + self.precision @ covariance, np.column_stack([self.precision, self.pull]))[2]
        return Evidence((both[:, :-1] + both[:, :-1].T) / 2, both[:, -1])

    def likelihood(self, mean: Floats, covariance: Floats) -> float:
        """The log evidence under the prior N(mean, covariance)."""
        pull = self.pull - self.precision @ mean
        factor, order, _ = lapack.dgetrf(IDENTITY + self.precision @ covariance)
        gain = pull @ covariance @ lapack.dgetrs(factor, order, pull)[0]
        return float((mean @ (self.pull + pull) + gain - np.log(np.abs(factor.diagonal())).sum()) / 2)

    def likeliest(self) -> Floats:
        """The identity weights, for someone of any population."""
        own = _Posterior.of(self.precision + _PRIOR, self.pull)
        return blas.dtrsv(own.factor, own.whitened, lower=1, trans=1)

    @cached_property
    def of_another(self) -> "Evidence":
        """What this says about the weights of someone else of the same population."""
        soft = self.softened(ANYONE * (1 - _ALIKE**2))
        return Evidence(_ALIKE**2 * soft.precision, _ALIKE * soft.pull)

    @cached_property
    def lead(self) -> float:
        """The part of `log_ratio` that depends on its first argument alone."""
        one, two = self.joined(Evidence(0 * IDENTITY, np.zeros(SIZE)))
        return one.log_evidence - two.log_evidence

    def joined(self, second: "Evidence") -> tuple["_Posterior", "_Posterior"]:
        """What is known of `second`'s person if this is of them too, and if this is of another."""
        known = second.precision + _PRIOR
        one, two = (_Posterior.of(known + each.precision, second.pull + each.pull) for each in (self, self.of_another))
        return one, two

    @cached_property
    def information(self) -> float:
        """How many nats of a person's identity this reveals."""
        return float(np.log(_cholesky(IDENTITY + WITHIN_POPULATION * self.precision).diagonal()).sum())


class _Posterior(NamedTuple):
    factor: Floats  # of the precision, in its lower half
    whitened: Floats  # the pull

    @classmethod
    def of(cls, precision: Floats, pull: Floats) -> "_Posterior":
        factor = _cholesky(precision)
        return cls(factor, blas.dtrsv(factor, pull, lower=1))

    @property
    def log_evidence(self) -> float:
        """Up to a constant of the prior."""
        return float(self.whitened @ self.whitened / 2 - np.log(self.factor.diagonal()).sum())


def _cholesky(matrix: Floats) -> Floats:
    """It takes the place of `matrix`, and its upper half is not cleared."""
    return lapack.dpotrf(matrix.T, lower=1, overwrite_a=1, clean=0)[0]


def inverse(matrix: Floats) -> Floats:
    """Of a positive definite matrix, which is overwritten."""
    half = lapack.dpotri(_cholesky(matrix), lower=1, overwrite_c=1)[0]
    return np.where(_IS_LOWER, half, half.T)


def log_ratio(first: Evidence, second: Evidence) -> float:
    """The log likelihood ratio of one person against two people of one unknown population.

    Two faces that are unusual in the same way, through a shared ancestry or a shared camera, so gain little by it.
    It is symmetric, but of many comparisons with one scan, that scan should come first.
    """
    one, two = first.joined(second)
    return one.log_evidence - two.log_evidence - first.lead


class KeyForm(NamedTuple):
    """One probe's `log_ratio` as a quadratic form in a person's key, their `likeliest` identity."""

    curvature: Floats
    slope: Floats
    constant: float

    @classmethod
    def of(cls, probe: Evidence, precision: Floats) -> "KeyForm":
        """It is exact for people who were seen with this `precision`."""
        one, two = probe.joined(Evidence(precision, np.zeros(SIZE)))
        same, other = (blas.dtrsm(1, each.factor, (precision + _PRIOR).T, lower=1) for each in (one, two))
        constant = one.log_evidence - two.log_evidence - probe.lead
        return cls(other.T @ other - same.T @ same, one.whitened @ same - two.whitened @ other, constant)

    def ratios(self, keys: Floats) -> Floats:
        pulled = self.slope.astype(np.float32) - keys @ (self.curvature / 2).astype(np.float32)
        return np.einsum("ij,ij->i", pulled, keys) + np.float32(self.constant)

    def highest(self) -> float:
        """The ratio of the key that suits the probe best, among those of plausible length."""
        key = np.linalg.solve(self.curvature + _PLAUSIBLE * IDENTITY, self.slope)
        return float(self.ratios(key[None])[0])
