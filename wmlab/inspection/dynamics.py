"""The slow points of a recurrent step s ↦ F(s) under a constant input, and the spectrum of its Jacobian there."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from wmlab.inspection.recurrence import Recurrence

LONGEST_TIME_CONSTANT = 10_000  # in steps
FIXED_POINT_SPEED = 1e-9
SLOW_POINT_SPEED = 1e-2  # at this speed, a state takes 100 steps to move by 1
_FINAL_SPEED = 1e-12  # a search ends here, as only rounding is left
# A search is at rest if its last iterations lowered the speed by less than this share.
_LAST_ITERATIONS = 10
_LEAST_GAIN = 1e-3
# The damping of a search falls by this factor after a step that lowers the speed, and rises by it after any other.
_DAMPING_FACTOR = 4
_LEAST_DAMPING = 1e-12
_MOST_DAMPING = 1e6
_JACOBIAN_VALUES_AT_ONCE = 2**20
_SAME_POINT = 1e-4  # two searches that end this close, in the root mean square over values, found one point


class SlowPoints(NamedTuple):
    """Where some searches for slow points ended. Each array has a row for each search."""

    states: np.ndarray
    speeds: np.ndarray  # ‖F(s) − s‖, which is zero at a fixed point
    converged: np.ndarray  # whether the search had come to rest there
    eigenvalues: np.ndarray  # of the Jacobian of F, from the largest magnitude down

    @property
    def fixed(self) -> np.ndarray:
        """Whether each point is a fixed point."""
        return self.speeds < FIXED_POINT_SPEED

    @property
    def slow(self) -> np.ndarray:
        """Whether the state is slow at each point. A search may also come to rest at a minimum that is fast."""
        return self.speeds < SLOW_POINT_SPEED

    @property
    def time_constants(self) -> np.ndarray:
        """The slowest time constant at each point, in steps. It is negative if that mode grows.

        It is −1 / log|λ| for the largest eigenvalue λ. A minimum of the speed that is no fixed point has λ = 1
        exactly, so the result is capped at `LONGEST_TIME_CONSTANT`.
        """
        with np.errstate(divide="ignore"):
            decay_rates = -np.log(np.abs(self.eigenvalues[:, 0]))
            return np.where(np.abs(decay_rates) * LONGEST_TIME_CONSTANT < 1, LONGEST_TIME_CONSTANT, 1 / decay_rates)

    @property
    def unstable_modes(self) -> np.ndarray:
        """The number of modes at each point that grow within the longest time constant."""
        return (np.abs(self.eigenvalues) > np.exp(1 / LONGEST_TIME_CONSTANT)).sum(axis=1)

    def distinct(self) -> tuple["SlowPoints", np.ndarray]:
        """Return each point once, from the slowest on, and the number of searches that ended there."""
        searches_by_point: dict[int, int] = {}
        for search in np.argsort(self.speeds, kind="stable"):
            distances = np.sqrt(np.square(self.states - self.states[search]).mean(axis=1))
            point = next((point for point in searches_by_point if distances[point] < _SAME_POINT), search)
            searches_by_point[point] = searches_by_point.get(point, 0) + 1
        kept = list(searches_by_point)
        return SlowPoints(*(values[kept] for values in self)), np.array(list(searches_by_point.values()))


def slow_points(recurrence: Recurrence, starts: np.ndarray, rest: np.ndarray, iterations: int = 120) -> SlowPoints:
    """Find local minima of the speed under the constant input `rest` (Sussillo and Barak 2013).

    A Levenberg–Marquardt search runs from each row of `starts`.
    """
    x = torch.tensor(rest, dtype=torch.float64)
    searches_at_once = max(1, _JACOBIAN_VALUES_AT_ONCE // starts.shape[1] ** 2)
    groups = torch.tensor(starts, dtype=torch.float64).split(searches_at_once)
    pieces = [_search(recurrence, x, states.clone(), iterations) for states in groups]
    return SlowPoints(*map(np.concatenate, zip(*pieces, strict=True)))


@torch.no_grad()
def _search(recurrence: Recurrence, x: Tensor, states: Tensor, iterations: int) -> SlowPoints:
    """Move each of the states downhill in speed, in place, until it can go no further or the iterations are used up."""
    damping = torch.ones(len(states), dtype=torch.float64)
    speeds = _velocity(recurrence, x, states).norm(dim=1)
    speed_history = []
    for _ in range(iterations):
        speed_history.append(speeds.clone())
        (rows,) = torch.where((speeds > _FINAL_SPEED) & speeds.isfinite() & (damping < _MOST_DAMPING))
        if not len(rows):
            break
        candidates = states[rows] - _damped_newton_moves(recurrence, x, states[rows], damping[rows])
        new_speeds = _velocity(recurrence, x, candidates).norm(dim=1)
        is_slower = new_speeds < speeds[rows]
        states[rows[is_slower]] = candidates[is_slower]
        speeds[rows[is_slower]] = new_speeds[is_slower]
        new_damping = torch.where(is_slower, damping[rows] / _DAMPING_FACTOR, damping[rows] * _DAMPING_FACTOR)
        damping[rows] = new_damping.clamp(min=_LEAST_DAMPING)
    earlier_speeds = speed_history[-_LAST_ITERATIONS:][0]
    has_stalled = (speeds > (1 - _LEAST_GAIN) * earlier_speeds) | (damping >= _MOST_DAMPING)
    converged = (speeds < FIXED_POINT_SPEED) | has_stalled
    return SlowPoints(states.numpy(), speeds.numpy(), converged.numpy(), _spectra(_jacobians(recurrence, x, states)))


def _damped_newton_moves(recurrence: Recurrence, x: Tensor, states: Tensor, damping: Tensor) -> Tensor:
    """Return what to subtract from each state to cancel its velocity, were the step linear, shortened by damping."""
    identity = torch.eye(states.shape[1], dtype=torch.float64)
    slope = _jacobians(recurrence, x, states) - identity
    curvature = slope.mT @ slope + damping[:, None, None] * identity
    gradient = slope.mT @ _velocity(recurrence, x, states)[..., None]
    return torch.linalg.solve_ex(curvature, gradient).result[..., 0]


def _spectra(jacobians: Tensor) -> np.ndarray:
    """Return each matrix's eigenvalues from the largest magnitude down, or NaN for a matrix that is not finite."""
    is_finite = jacobians.isfinite().flatten(1).all(dim=1)
    eigenvalues = np.full(jacobians.shape[:2], np.nan, complex)
    eigenvalues[is_finite.numpy()] = torch.linalg.eigvals(jacobians[is_finite]).numpy()
    return np.take_along_axis(eigenvalues, np.argsort(-np.abs(eigenvalues), axis=1, kind="stable"), axis=1)


def _velocity(recurrence: Recurrence, x: Tensor, states: Tensor) -> Tensor:
    """Return F(s) − s at each joint state."""
    return recurrence.advance(x.expand(len(states), -1), states) - states


@torch.enable_grad()
def _jacobians(recurrence: Recurrence, x: Tensor, states: Tensor) -> Tensor:
    """Return the Jacobian of F at each joint state.

    Each state is repeated once for each of its values, so that one backward pass gives all rows. Unlike `vmap`, that
    works for every module.
    """
    count, size = states.shape
    copies = states.repeat_interleave(size, dim=0).requires_grad_()
    advanced = recurrence.advance(x.expand(len(copies), -1), copies).reshape(count, size, size)
    if not advanced.requires_grad:  # the step ignores the state
        return torch.zeros_like(advanced)
    (rows,) = torch.autograd.grad(advanced.diagonal(dim1=1, dim2=2).sum(), copies)
    return rows.reshape(count, size, size)
