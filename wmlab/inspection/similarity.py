"""How alike networks' representations are. Each network's activity is a matrix (points, units), on the same points.

All three measures are 1 for two networks that differ by a rotation, a shift and a common scale, and none needs equal
numbers of units. A unit that is constant changes none of them.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import pdist
from scipy.stats import rankdata

_ROUNDING = 1e-6  # activity whose spread is below this share of its size is constant


class Method(NamedTuple):
    """A measure of similarity.

    Attributes:
        title: What sentences and figures call it.
        points: At how many pairs of a trial and a step it compares the networks by default.
        prepare: Turns one network's centred activity into what is compared.
        compare: Returns the similarity of two of those.
    """

    title: str
    points: int
    prepare: Callable[[np.ndarray], np.ndarray]
    compare: Callable[[np.ndarray, np.ndarray], float]


def _scaled_for_cka(activity: np.ndarray) -> np.ndarray:
    """Scale X so that ‖XᵀX‖ is 1."""
    return activity / np.sqrt(np.linalg.norm(activity.T @ activity))


def _cka(x: np.ndarray, y: np.ndarray) -> float:
    """Return linear centred kernel alignment, ‖XᵀY‖² / (‖XᵀX‖ ‖YᵀY‖) (Kornblith et al. 2019)."""
    return np.square(x.T @ y).sum()


def _unit_length(values: np.ndarray) -> np.ndarray:
    return values / np.linalg.norm(values)


def _procrustes(x: np.ndarray, y: np.ndarray) -> float:
    """Return the cosine between X and Y at their best rotation. Its angle is a distance (Williams et al. 2021)."""
    return float(np.linalg.norm(x.T @ y, "nuc"))


def _ranked_distances(activity: np.ndarray) -> np.ndarray:
    """Return the ranks of the Euclidean distances between all points, centred and of length 1."""
    ranks = rankdata(pdist(activity))
    return _unit_length(ranks - ranks.mean())


def _rsa(x: np.ndarray, y: np.ndarray) -> float:
    """Return Spearman's correlation between two networks' distances (Kriegeskorte, Mur and Bandettini 2008)."""
    return float(x @ y)


METHODS = {
    "cka": Method("CKA", 2000, _scaled_for_cka, _cka),
    "procrustes": Method("Procrustes similarity", 2000, _unit_length, _procrustes),
    "rsa": Method("RSA", 500, _ranked_distances, _rsa),
}


def similarity_matrix(activities: Iterable[np.ndarray | None], method: Method) -> np.ndarray:
    """Return the similarity of every two networks.

    It is NaN on the diagonal, and for a network whose activity is None, not finite or constant.
    """
    prepared = [_prepared(activity, method) for activity in activities]
    matrix = np.full((len(prepared), len(prepared)), np.nan)
    for row, x in enumerate(prepared):
        for column, y in enumerate(prepared[:row]):
            if x is not None and y is not None:
                matrix[row, column] = matrix[column, row] = min(method.compare(x, y), 1)
    return matrix


def _prepared(activity: np.ndarray | None, method: Method) -> np.ndarray | None:
    """Return what is compared of one network, or None if it has no representation."""
    if activity is None or not np.isfinite(activity).all():
        return None
    activity = activity.astype(float)
    mean = activity.mean(axis=0)
    varies = activity.std(axis=0) > _ROUNDING * np.abs(mean)
    if not varies.any():
        return None
    return method.prepare((activity - mean)[:, varies]).astype(np.float32)
