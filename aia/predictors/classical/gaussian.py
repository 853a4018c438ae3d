"""Gaussian imputation (Karayev et al., equation 5)."""

import numpy as np

from aia.core.arrays import Bools, Floats, Ints
from aia.predictors.classical.standardiser import mean_imputed

# Indicators and copied columns make the sample covariance singular.
_JITTER = 1e-2
_CELLS_AT_ONCE = 4_000_000


def covariance_of(features: Floats) -> Floats:
    filled = mean_imputed(features).astype(np.float64)
    covariance: Floats = filled.T @ filled / len(filled) + _JITTER * np.eye(filled.shape[1])
    return covariance


def gaussian_imputed(features: Floats, covariance: Floats) -> Floats:
    """Each NaN becomes its mean given the row's observed features: C' A^-1 x.

    >>> gaussian_imputed(np.array([[2.0, np.nan]]), np.array([[1.0, 0.5], [0.5, 1.0]])).tolist()
    [[2.0, 1.0]]
    """
    observed = ~np.isnan(features)
    counts = observed.sum(axis=1)
    solved = np.zeros(features.shape)
    for count in np.unique(counts[(counts > 0) & (counts < features.shape[1])]):
        alike = np.flatnonzero(counts == count)
        for rows in np.array_split(alike, min(len(alike), 1 + len(alike) * count**2 // _CELLS_AT_ONCE)):
            columns = np.nonzero(observed[rows])[1].reshape(len(rows), count)
            # A policy visits few subsets, so most rows share their A.
            firsts, subset, _ = distinct(observed[rows])
            inverses = np.linalg.inv(covariance[columns[firsts, :, None], columns[firsts, None, :]])
            at = rows[:, None], columns
            solved[at] = (inverses[subset] @ features[at][:, :, None])[:, :, 0]
    return np.where(observed, features, solved @ covariance)


def distinct(masks: Bools) -> tuple[Ints, Ints, Ints]:
    """The first row of each distinct mask, which of them each row has, and how often each occurs."""
    packed = np.ascontiguousarray(np.packbits(masks, axis=1))
    keys = packed.view(f"V{packed.shape[1]}").ravel()
    return np.unique(keys, return_index=True, return_inverse=True, return_counts=True)[1:]
