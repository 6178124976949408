"""NeuroGym's tasks (Molano-Mazón et al. 2022), learned from their ground truth."""

import importlib.util
import math
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Real
from typing import Any, Literal

import numpy as np

from wmlab.core.errors import SettingError, suggest
from wmlab.core.objectives import ObjectiveName
from wmlab.core.sequences import Trials, best_constant_score
from wmlab.core.settings import Count, Settings
from wmlab.tasks.sequences.neurogym_environments import (
    NeuroGymTrial,
    cycle_length,
    draw_trials,
    make_environment,
    require_known,
    require_whole_trials,
)

_SURVEYED_TRIALS = 1000  # how many trials are drawn to find `steps` and `chance`
_CHECKED_TRIALS = 50  # how many trials are drawn to see whether each setting has an effect


@dataclass(frozen=True)
class NeuroGymTask(Settings):
    """A NeuroGym environment as a task for networks.

    Its trials may differ in length. A shorter trial is followed by blank steps, at which no answer is due.
    """

    #: The id of a NeuroGym environment.
    env: str = "DelayMatchSample-v0"
    #: The length of a step in milliseconds. With `null`, the environment's default is used.
    dt: Count | None = None
    #: The length in milliseconds of the environment's delay period, which has a name such as `delay` or `first_delay`.
    #: With `null`, the environment's default is used.
    delay: Count | None = None
    #: Further keyword arguments of the environment.
    options: dict[str, Any] = field(default_factory=dict)
    #: The steps at which the response is scored: those of the decision period, or all.
    scored: Literal["decision", "all"] = "decision"

    def check(self) -> None:
        """Draw some trials, and refuse an environment or a setting that fails or has no effect."""
        if not importlib.util.find_spec("neurogym"):
            raise SettingError("env", 'needs NeuroGym. In the wmlab checkout: pip install ".[neurogym]"')
        require_known(self.env, self.options)
        if not isinstance(self._timing, dict):
            raise SettingError("options.timing", f"must give milliseconds by period, but is {self._timing!r}.")
        try:
            require_whole_trials(self.env, self._with_default_timing())
            self._require_nothing_set_twice()
            trials = draw_trials(self._environment(0), _CHECKED_TRIALS)
            self._require_timing_to_take_effect(trials)
        except SettingError:
            raise
        except (TypeError, ValueError, LookupError, ArithmeticError) as error:
            raise SettingError(
                "dt" if self.dt and not self.options else "options",
                f"NeuroGym cannot make trials of {self.env} with these settings. "
                f"It raised {type(error).__name__}: {error}",
            ) from error
        self._require_steps_in_every_period(trials)

    @cached_property
    def steps(self) -> int:
        """The length of the longest surveyed trial. `sample` replaces any trial that is longer still."""
        return max(len(trial.actions) for trial in self._survey)

    @property
    def inputs(self) -> int:
        """The number of values in one of the environment's observations."""
        return self._survey[0].observations.shape[1]

    @cached_property
    def outputs(self) -> int:
        """One class for each of the environment's actions."""
        return int(self._environment(0).action_space.n)

    @property
    def objective(self) -> ObjectiveName:
        """Cross-entropy, as an answer is an action."""
        return "cross_entropy"

    @cached_property
    def chance(self) -> float:
        """The accuracy of the best constant answer to the surveyed trials."""
        return best_constant_score(self._padded(self._survey), self)

    def uncued_fields(self) -> dict[str, str]:
        """Return the fields that change the rule without showing in the inputs, each with the remedy."""
        return {"env": "Train with task=multi or task=yang19, which add one."}

    def sample(self, rng: np.random.Generator, count: int) -> Trials:
        """Draw successive trials from a new environment, which `rng` seeds."""
        environment = self._environment(int(rng.integers(2**32)))
        cycle = cycle_length(environment)
        if cycle > 1:  # a new environment always starts in its first condition, which small draws would never leave
            draw_trials(environment, int(rng.integers(cycle)))
        trials: list[NeuroGymTrial] = []
        while len(trials) < count:
            drawn = draw_trials(environment, count - len(trials))
            trials += [trial for trial in drawn if len(trial.actions) <= self.steps]
        return self._padded(trials)

    @cached_property
    def _survey(self) -> list[NeuroGymTrial]:
        """Many trials from a fixed seed, drawn in whole cycles so that no block counts more than another."""
        environment = self._environment(0)
        cycle = cycle_length(environment)
        return draw_trials(environment, cycle * math.ceil(_SURVEYED_TRIALS / cycle))

    @property
    def _timing(self) -> dict[str, Any]:
        """The durations that `options.timing` sets, by period."""
        return self.options.get("timing") or {}

    def _with_default_timing(self) -> Any:
        """Make the environment with its default step and durations, whatever this task sets."""
        options = {name: value for name, value in self.options.items() if name not in ("timing", "dt")}
        return make_environment(self.env, options, 0)

    @cached_property
    def _known_periods(self) -> list[str]:
        """The names of the periods that the environment has durations for."""
        return list(self._with_default_timing().unwrapped.timing)

    @cached_property
    def _delay_period(self) -> str:
        """The name of the period that the field `delay` sets, such as `delay` or `first_delay`."""
        delays = [period for period in self._known_periods if "delay" in period]
        if len(delays) == 1:
            return delays[0]
        problem = "has several delays" if delays else "has no delay"
        periods = ", ".join(delays or self._known_periods)
        raise SettingError("delay", f"{self.env} {problem}. Set task.options.timing.PERIOD, for any of: {periods}.")

    def _environment(self, seed: int, changed_timing: dict[str, Any] | None = None) -> Any:
        """Make the environment with this task's settings, except for any durations in `changed_timing`."""
        options = dict(self.options)
        if self.dt is not None:
            options["dt"] = self.dt
        timing = self._configured_timing() | (changed_timing or {})
        if timing:
            options["timing"] = timing
        return make_environment(self.env, options, seed)

    def _configured_timing(self) -> dict[str, Any]:
        """Return the durations that `options.timing` and `delay` set together, by period."""
        return self._timing if self.delay is None else self._timing | {self._delay_period: self.delay}

    def _key_of(self, period: str) -> str:
        """Return the key that sets this period's duration."""
        return "delay" if self.delay is not None and period == self._delay_period else f"options.timing.{period}"

    def _require_nothing_set_twice(self) -> None:
        """Refuse an entry of `options` that the field `dt` or `delay` would replace."""
        if self.dt is not None and "dt" in self.options:
            raise SettingError("options.dt", "would have no effect, as task.dt replaces it. Set only one of them.")
        if self.delay is not None and self._delay_period in self._timing:
            raise SettingError(
                f"options.timing.{self._delay_period}",
                "would have no effect, as task.delay replaces it. Set only one of them.",
            )

    def _require_timing_to_take_effect(self, trials: list[NeuroGymTrial]) -> None:
        """Refuse a duration of an unknown period, or one that the environment accepts and never reads.

        A duration is never read if making it one step longer gives the same `trials`.
        """
        step_ms = self._environment(0).unwrapped.dt
        for period, duration in self._configured_timing().items():
            if period not in self._known_periods:
                problem = f"{self.env} has no such period. {suggest(str(period), self._known_periods)}"
                raise SettingError(self._key_of(period), problem)
            longer_timing = {period: _lengthened(duration, step_ms)}
            longer_trials = draw_trials(self._environment(0, longer_timing), len(trials))
            if all(map(_is_same_trial, trials, longer_trials)):
                raise SettingError(
                    self._key_of(period),
                    f"has no effect, as {self.env} gives the same trials whatever its `{period}` is. Leave it out.",
                )

    def _require_steps_in_every_period(self, trials: list[NeuroGymTrial]) -> None:
        """Refuse a period that is rounded down to no steps, and a trial with no step for an answer.

        A period whose duration names 0 ms is meant to be empty, and is allowed.
        """
        inner = self._environment(0).unwrapped
        for period in _empty_periods(trials):
            if _names_zero(inner.timing.get(period)):
                continue
            raise SettingError(
                self._key_of(period) if period in self._configured_timing() else "dt",
                f"the period `{period}` of {self.env} can be shorter than one step of {inner.dt:g} ms, and then "
                f"gets no steps. Lower task.dt, or lengthen task.{self._key_of(period)}.",
            )
        if not all(self._scored_steps(trial) for trial in trials):
            raise SettingError(
                "options.timing", f"leaves trials of {self.env} with no step for an answer. Lengthen the periods."
            )

    def _scored_steps(self, trial: NeuroGymTrial) -> range:
        """Return the steps of the trial at which an answer is due: its decision period, or else all of them."""
        if self.scored == "decision" and "decision" in trial.periods:
            return trial.periods["decision"]
        return range(len(trial.actions))

    def _padded(self, trials: list[NeuroGymTrial]) -> Trials:
        """Pad NeuroGym's trials with blank steps to one length, and label each with its true `length`."""
        inputs = np.zeros((len(trials), self.steps, self.inputs), np.float32)
        targets = np.zeros(inputs.shape[:2])
        mask = np.zeros(inputs.shape[:2], bool)
        for row, trial in enumerate(trials):
            inputs[row, : len(trial.actions)] = trial.observations
            targets[row, : len(trial.actions)] = trial.actions
            scored = self._scored_steps(trial)
            mask[row, scored.start : scored.stop] = True
        return Trials(inputs, targets, mask, {"length": [len(trial.actions) for trial in trials]})


def _empty_periods(trials: list[NeuroGymTrial]) -> list[str]:
    """Return the periods that have no steps in at least one of the trials."""
    periods = []
    for trial in trials:
        periods += [period for period, steps in trial.periods.items() if not steps]
    return list(dict.fromkeys(periods))


def _lengthened(duration: Any, step: float) -> Any:
    """Add a step to each number in a duration: milliseconds, a list of them, or a distribution with its arguments."""
    if isinstance(duration, str):
        return duration
    if callable(duration):
        return step  # it has no numbers to add to, and any constant differs from it
    if isinstance(duration, Real):
        return duration + step
    return [_lengthened(item, step) for item in duration]


def _names_zero(duration: Any) -> bool:
    """Say whether a duration is 0 ms, or has a 0 among its choices or its distribution's arguments."""
    if isinstance(duration, list | tuple):
        return any(map(_names_zero, duration))
    return duration == 0


def _is_same_trial(first: NeuroGymTrial, second: NeuroGymTrial) -> bool:
    return np.array_equal(first.observations, second.observations) and np.array_equal(first.actions, second.actions)
