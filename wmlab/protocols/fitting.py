"""The protocol whose members are people: a model is fitted to each one's trials, and then simulated on them."""

import pickle
import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from wmlab.core import class_pickling
from wmlab.core.description import Description, Measure
from wmlab.core.errors import SettingError
from wmlab.core.fitting import Fittable, PersonTrials
from wmlab.core.intervals import Interval
from wmlab.core.population import Population
from wmlab.core.protocol import Cost, Protocol
from wmlab.core.result import Record, Result
from wmlab.core.settings import Count, Natural, Settings
from wmlab.core.workers import Workers
from wmlab.fitting.person import FreeParameter, fit_person
from wmlab.fitting.priors import log_prior
from wmlab.fitting.replayed import as_fittable
from wmlab.fitting.space import ParameterSpace
from wmlab.protocols import fit_tables
from wmlab.protocols.fitted_tasks import FITTED_TASKS, FittedTask
from wmlab.protocols.member_runs import MemberRun, run_members
from wmlab.protocols.people import FOLD, People, person_rng

_SECONDS_WORTH_WORKERS = 1.5  # less work than this is finished before another process has started
_STEPS_OF_A_START = 20  # about how often the optimiser takes a slope before a start has converged
_SECONDS_FOR_TABLES = 0.006  # about what pandas takes over one run through a person's trials
_TIMED_SETS = 64
_SECONDS_TO_TIME = 0.005  # a likelihood that takes longer for one set of parameters is not timed with more


class FreeSetting(NamedTuple):
    """A free parameter as a job's config stores it."""

    name: str
    low: float
    high: float
    log: bool = False
    whole: bool = False
    by_condition: bool = False
    prior: str = ""

    @property
    def interval(self) -> Interval:
        """The parameter's bounds and scale."""
        return Interval(self.low, self.high, self.log, self.whole)

    def for_optimiser(self) -> FreeParameter:
        """Return the parameter with its prior as a function."""
        prior = log_prior(f"fit.prior.{self.name}", self.prior, self.interval) if self.prior else None
        return FreeParameter(self.name, self.interval, self.by_condition, prior)


@dataclass(frozen=True)
class Fitting(Settings, Protocol):
    """Bounded maximum likelihood for each person. `wmlab fit` fills in these fields from its own keys."""

    #: The task that the participants did.
    task: str = ""
    #: The number of folds in the cross-validation, or 0 for no cross-validation.
    folds: Natural = 0
    #: The number of points from which the optimiser starts.
    starts: Count = 1
    #: The number of times that each fitted model is simulated on the participant's trials.
    simulations: Natural = 0
    #: The parameters to fit.
    free: list[dict[str, Any]] = field(default_factory=list)
    #: The columns that `fit.by` names, such as `duration` in `fit.by.kappa=duration`.
    by: list[str] = field(default_factory=list)

    def check(self) -> None:
        """Refuse a job that has no people."""
        if self.task not in FITTED_TASKS:
            raise SettingError("protocol.task", "a fit needs people's trials. Run: wmlab fit DIR model=NAME")

    @property
    def fitted_task(self) -> FittedTask:
        """What a fit must know of the people's task."""
        return FITTED_TASKS[self.task]

    @property
    def free_settings(self) -> list[FreeSetting]:
        """The parameters to fit."""
        return [FreeSetting(**setting) for setting in self.free]

    @property
    def free_parameters(self) -> list[FreeParameter]:
        """The parameters to fit, as the optimiser takes them."""
        return [setting.for_optimiser() for setting in self.free_settings]

    def prepare(self, task: Any, model: Any) -> Cost:
        """Return no cost, as that depends on the trials. See `seconds`."""
        return Cost(member_bytes=0, thread_bytes=0, flops=0)

    def run(self, task: Any, model: Any, population: Population) -> Result:
        """Fit each person, on all cores unless the work is small."""
        if not isinstance(population, People):
            raise SettingError("protocol", "a fit needs people's trials. Run: wmlab fit DIR model=NAME")
        fittable = self.fittable(model)
        seconds = self.seconds(fittable, population.trials[population.members[0]]) * len(population)
        if min(population.threads, len(population)) == 1 or seconds < _SECONDS_WORTH_WORKERS:
            population = replace(population, threads=1)
            workers = None
        else:
            workers = Workers(population)
            pickled_parts = class_pickling.dumps((self, model))

        def run_member(run: MemberRun) -> Record:
            run.report(0)  # the pace is timed from here, as people who are fitted side by side end together
            table = population.trials[run.member]
            if workers and workers.serve_this_thread:
                return workers.call(_fit_in_worker, pickled_parts, table, population)
            return self.fit(fittable, table, population)

        records = run_members(population, run_member)
        return Result.of_members(population.members, records)  # each record names its own `member`

    def describe(self, task: Any, model: Any) -> Description:
        """Declare the criteria and the parameters. The one criterion that decides is a headline, as parameters are."""
        criteria = (
            Measure("held_out", "Held-out log-likelihood", better="higher", headline=self.folds > 0),
            Measure("aic", "AIC", better="lower", headline=self.folds == 0),
            Measure("bic", "BIC", better="lower", drawn=False),
            Measure("log_likelihood", "Log-likelihood", better="higher", drawn=False),
        )
        parameters = tuple(map(self._measure_of, self.free_settings))
        return Description(parameters + (criteria if self.folds else criteria[1:]))  # the last headline leads

    def fittable(self, model: Any) -> Fittable:
        """Return the model in the form that gives likelihoods."""
        return as_fittable(model, self.task)

    def person_trials(self, table: pd.DataFrame) -> tuple[PersonTrials, pd.DataFrame]:
        """Return a person's trials as a model takes them, and a table whose rows name the person's conditions."""
        table = table.reset_index(drop=True)
        fold = table.pop(FOLD).to_numpy()
        condition = np.zeros(len(table), int)
        if self.by:
            condition = table.groupby(self.by).ngroup().to_numpy()
        _, first_rows = np.unique(condition, return_index=True)
        levels = table.loc[first_rows, self.by].reset_index(drop=True)
        return PersonTrials(table, condition, fold, max(self.folds, 1)), levels

    def fit(self, model: Fittable, table: pd.DataFrame, streams: Population) -> Record:
        """Fit and simulate one person, and return that person's rows. An error in the model fails this person alone."""
        trials, levels = self.person_trials(table)
        rows = fit_tables.PersonRows(trials, levels, self.free_parameters, self.fitted_task)
        try:
            fit = fit_person(model, trials, rows.free, self.starts, person_rng(streams, "starts", table))
            if fit.failure:
                return rows.of_failure(fit.failure)
            if self.folds and not np.isfinite(fit.held_out):
                return rows.of_failure("The model rules out a response that was held out.")
            rng = person_rng(streams, "simulations", table)
            simulated = [self.simulate(model, trials, fit.parameters, rng) for _ in range(self.simulations)]
        except (ArithmeticError, ValueError) as error:
            return rows.of_failure(f"{type(error).__name__}: {error}")
        return rows.of_fit(fit, simulated)

    def simulate(
        self, model: Fittable, trials: PersonTrials, parameters: Mapping[str, np.ndarray], rng: np.random.Generator
    ) -> pd.DataFrame:
        """Return a person's trials with the model's responses, given each parameter's value in each condition.

        A condition in which the person missed every trial has no value, and borrows that of another.
        """
        sets = {}
        for setting in self.free_settings:
            values = np.nan_to_num(parameters[setting.name], nan=np.nanmin(parameters[setting.name]))
            sets[setting.name] = values.astype(int if setting.whole else float)[None]
        return model.simulate(trials, sets, rng)

    def seconds(self, model: Fittable, table: pd.DataFrame) -> float:
        """Estimate how long the fit to one person takes, by timing the likelihood."""
        trials, _ = self.person_trials(table)
        space = ParameterSpace(self.free_parameters, trials)
        likelihood = model.likelihood(trials)

        def seconds_per_set(sets: int) -> float:
            angles = space.spread_angles(sets, np.random.default_rng(0))
            parameters = space.parameters(space.values(angles, np.zeros(sets, int)))
            began = time.thread_time()
            likelihood(parameters)
            return (time.thread_time() - began) / sets

        with np.errstate(all="ignore"), threadpool_limits(1, user_api="blas"):
            seconds_per_set(1)  # the first call may compile
            seconds = seconds_per_set(1)
            if seconds < _SECONDS_TO_TIME:
                seconds = seconds_per_set(_TIMED_SETS)
        climbs = (self.folds + 1) * self.starts * len(space.combinations)
        scored_sets = climbs * _STEPS_OF_A_START * (space.dimensions + 1)
        return seconds * scored_sets + _SECONDS_FOR_TABLES * (self.simulations + 3)

    def _measure_of(self, parameter: FreeSetting) -> Measure:
        """Declare a parameter, so that it gets intervals and is contrasted between groups and conditions."""
        scale: Any = "log" if parameter.log else "linear"
        measure = Measure(parameter.name, scale=scale, headline=True, bounds=(parameter.low, parameter.high))
        if parameter.by_condition:
            return replace(measure, table=fit_tables.BY_CONDITION, within=tuple(self.by))
        return measure


def _fit_in_worker(pickled_parts: bytes, table: pd.DataFrame, streams: Population) -> Record:
    """Fit one person in a worker process."""
    protocol, model = pickle.loads(pickled_parts)
    with threadpool_limits(1, user_api="blas"):
        return protocol.fit(protocol.fittable(model), table, streams)
