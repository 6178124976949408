"""The base of the models of continuous report, which makes all that a model can do from the density of its error."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass, field
from functools import cache, partial
from types import MappingProxyType
from typing import Any, Self

import numpy as np
import pandas as pd

from wmlab.behaviour.angles import angles, wrapped
from wmlab.core.authorship import is_built_in
from wmlab.core.errors import Misfit, SettingError
from wmlab.core.fitting import Likelihood, ParameterSets, PersonTrials
from wmlab.core.intervals import Interval
from wmlab.core.networks import Responder
from wmlab.core.sequences import Trials
from wmlab.core.settings import Settings, Share
from wmlab.models.visual.density_checks import require_density
from wmlab.models.visual.responses import ResponseGroup, item_offsets, on_the_same_scale, response_groups, rows_by_group
from wmlab.models.visual.sampling import CELL_CENTRES, ErrorSampler

_LEAST_DENSITY = 1e-300  # keeps the log finite where a density underflows
_VALUES_AT_ONCE = 2**15  # sets of parameters are scored in batches of this many densities, which stay in the cache
_CHECKED_SETS = 16  # of those that a user's model is first asked to score


@dataclass(frozen=True)
class VisualModel(Settings, ABC):
    """The base class for a model of continuous report, which can be fitted to participants and run in a sweep.

    Make your subclass a frozen dataclass whose fields are the model's parameters, and define the method `density`. The
    dict `ranges` gives an `Interval` for each parameter that is fitted by default.

    Args:
        swaps: Whether the model makes swap errors. It then sometimes reports a non-target, with the same distribution
            of errors around that non-target as around a target.
        swap_rate: How likely each non-target is to be reported, relative to the target. It is fitted if `swaps` is
            true.

    Example:
        >>> @dataclass(frozen=True)
        ... class Cardioid(VisualModel):
        ...     strength: float = 0.9
        ...     ranges = {"strength": Interval(0, 1)}
        ...
        ...     def density(self, error, set_size):
        ...         return (1 + self.strength / set_size * np.cos(error)) / (2 * np.pi)
        >>> list(Cardioid(swaps=True).ranges)
        ['strength', 'swap_rate']
    """

    #: Whether the model makes swap errors, in which it reports a *non-target*: an item that was shown but not probed.
    swaps: bool = field(default=False, kw_only=True)
    #: How likely each non-target is to be reported, relative to the target. It applies only with `model.swaps=true`.
    swap_rate: Share = field(default=0.08, kw_only=True)

    ranges = MappingProxyType[str, Interval]({})

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.swaps and "swap_rate" not in self.ranges:
            object.__setattr__(self, "ranges", {**self.ranges, "swap_rate": Interval(0, 1)})

    @abstractmethod
    def density(self, error: np.ndarray, set_size: int) -> np.ndarray:
        """Return the probability density (per radian) of each error, at this set size.

        The errors are in radians from −π to π. During a fit, each free parameter holds many candidate values, as an
        array of shape (candidates, 1). The result has the shape (errors,) or (candidates, errors).
        """

    def unused(self) -> dict[str, str]:
        """Return the rate of swaps, if there are none."""
        return {} if self.swaps else {"swap_rate": "model.swaps is false"}

    def likelihood(self, trials: PersonTrials) -> Likelihood:
        """Return the function that scores many sets of parameters at once on these trials."""
        self._require_items(trials.table)
        # The built-in densities are all symmetric, but a user's may have a bias.
        groups = list(response_groups(trials, self.swaps, is_symmetric=is_built_in(self)))
        unchecked_groups = [] if is_built_in(self) else list(groups)

        def log_likelihood(parameters: ParameterSets) -> np.ndarray:
            set_count = max(map(len, parameters.values()), default=1)
            for group in unchecked_groups:
                checked_sets = slice(0, None, 1 + set_count // _CHECKED_SETS)
                self._require_density(_columns(parameters, checked_sets, group.condition), group.set_size)
            unchecked_groups.clear()

            sums = np.zeros((set_count, trials.folds))
            for group in groups:
                batch_size = 1 + _VALUES_AT_ONCE // max(group.points.size, len(group.counts))
                for start in range(0, set_count, batch_size):
                    batch = slice(start, start + batch_size)
                    sums[batch] += self._with(_columns(parameters, batch, group.condition))._log_likelihood(group)
            return sums

        return log_likelihood

    def simulate(self, trials: PersonTrials, parameters: ParameterSets, rng: np.random.Generator) -> pd.DataFrame:
        """Return the person's table with the model's own responses, on the same wheel. A missed one stays missed."""
        table = trials.table
        self._require_items(table)
        targets = angles(table, "target")
        offsets = item_offsets(table)
        responses = np.full(len(table), np.nan)
        for set_size, condition, rows in rows_by_group(trials, table["response"].notna().to_numpy()):
            sampler = self._sampler(_columns(parameters, slice(1), condition), set_size)
            responses[rows] = targets[rows] + sampler.draw(offsets[rows], rng)
        responses = on_the_same_scale(responses, table)
        return table.assign(response=wrapped(responses), error=wrapped(responses - targets))

    def responder(self) -> Responder:
        """Return the function that answers a task's trials, each with the cosine and the sine of its response.

        That vector is as long as the mean cosine of the error at its set size, which gives the least squared error. A
        network learns to shorten its answers in the same way, so the two can be compared on that loss.
        """
        sampler_at = cache(partial(self._sampler, {}))

        def respond(trials: Trials, rng: np.random.Generator) -> np.ndarray:
            table = self._table_of_answers(trials)
            offsets = item_offsets(table)
            vectors = np.exp(1j * table["target"].to_numpy())
            for set_size, rows in table.groupby("set_size").indices.items():
                sampler = sampler_at(int(set_size))
                vectors[rows] *= sampler.length * np.exp(1j * sampler.draw(offsets[rows], rng))
            outputs = np.zeros(trials.targets.shape)
            outputs[trials.mask] = np.column_stack([vectors.real, vectors.imag])
            return outputs

        return respond

    def _with(self, parameters: Mapping[str, Any]) -> Self:
        """Return a copy with other values of some parameters, which may be arrays and are not checked."""
        model = copy(self)
        vars(model).update(parameters)
        return model

    def _log_likelihood(self, group: ResponseGroup) -> np.ndarray:
        """Return the summed log-likelihood of a group's responses, of shape (sets, folds)."""
        at_points = self.density(group.points.ravel(), group.set_size)
        density = np.reshape(at_points, (-1, *group.points.shape)).mean(axis=1)
        if group.non_target_errors is not None:
            weighted_sum = density[:, group.target_errors] + self.swap_rate * (density @ group.non_target_errors)
            density = weighted_sum / (1 + self.swap_rate * (group.set_size - 1))
        return np.log(density + _LEAST_DENSITY) @ group.counts

    def _sampler(self, columns: Mapping[str, np.ndarray], set_size: int) -> ErrorSampler:
        """Return what draws the errors at this set size, under one set of parameters."""
        if not is_built_in(self):
            self._require_density(columns, set_size)
        model = self._with(columns)
        swap_rate = np.asarray(model.swap_rate).item() if self.swaps else 0
        return ErrorSampler.of(np.ravel(model.density(CELL_CENTRES, set_size)), swap_rate, set_size)

    def _require_density(self, columns: Mapping[str, np.ndarray], set_size: int) -> None:
        """Raise unless `density` is a density at this set size, under each of these sets of parameters."""
        name = type(self).__name__
        require_density(lambda values, errors: self._with(values).density(errors, set_size), columns, name, set_size)

    def _require_items(self, table: pd.DataFrame) -> None:
        """Raise unless these are trials of continuous report that name all the items that the model may report."""
        if not {"set_size", "target", "response", "error"} <= set(table):
            raise Misfit("model", f"{type(self).__name__} only does continuous report, and these trials are not that.")
        self._require_non_targets(table)

    def _require_non_targets(self, table: pd.DataFrame) -> None:
        """Raise if the model swaps, and some trial does not name all its other items."""
        if self.swaps and (np.isfinite(item_offsets(table)).sum(axis=1) < table["set_size"]).any():
            raise SettingError(
                "model.swaps", "needs every trial's non-targets, which these trials do not name. Leave it false."
            )

    def _table_of_answers(self, trials: Trials) -> pd.DataFrame:
        """Return the labels and the `target` of each answer that is due, or raise unless the answers are angles."""
        targets = trials.targets[trials.mask].astype(float)
        are_angles = targets.shape[1] == 2 and np.allclose(np.hypot(*targets.T), 1, atol=1e-3)
        if not are_angles or "set_size" not in trials.labels:
            raise Misfit(
                "model",
                f"{type(self).__name__} only does continuous report, whose targets are a cosine and a sine, and whose "
                "trials have the label `set_size`.",
            )
        table = pd.DataFrame(trials.labels_of_answers() | {"target": np.arctan2(targets[:, 1], targets[:, 0])})
        self._require_non_targets(table)
        return table


def _columns(parameters: ParameterSets, sets: slice, condition: int) -> dict[str, np.ndarray]:
    """Return these sets' values in one condition, as a column for each parameter."""
    return {name: values[sets, condition, None] for name, values in parameters.items()}
