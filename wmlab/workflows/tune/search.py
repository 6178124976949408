"""The search of `wmlab tune`, in rounds. What Optuna asks next depends only on the seed and the finished trials."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice, product
from typing import Any

import numpy as np

from wmlab.analysis.conditions import conditions_of
from wmlab.config.sharding import replanned_with
from wmlab.core.errors import JobsFailed, UserError
from wmlab.running.stages import Stages
from wmlab.store.folder import SweepFolder
from wmlab.store.identity import canonical
from wmlab.store.jobs import Config, Job, with_values
from wmlab.store.loading import read_job
from wmlab.workflows.tune.records import SearchNotes, SearchSpace, Trial, TunedCondition, TuneKeys

STAGE = "search"
_TRIAL = "tune.trial"  # the label that numbers a condition's trials
_HOPELESS = 8  # trials without any score, after which a search is given up
_RANDOM_SHARE = 1 / 3  # of the trials, which come first and are the same for all conditions
_MOST_SUGGESTIONS = 20  # of Optuna's, for each trial that is wanted, before the rest of the range is searched
_MOST_CANDIDATES = 2000  # in the rest of the range


class Search:
    """The trials of one condition."""

    def __init__(self, keys: TuneKeys, job: Job, space: SearchSpace) -> None:
        self.job = job
        self.intervals = space.intervals
        self.trials: list[Trial] = []
        self._keys = keys
        self._space = space

    def ask(self, count: int) -> list[Job]:
        """Return jobs for up to `count` settings that are new and valid. There are fewer once all have been tried."""
        template = self._space.trial
        seen = {canonical(trial.values) for trial in self.trials}

        def is_new_and_valid(values: Config) -> bool:
            if canonical(values) in seen:
                return False
            seen.add(canonical(values))
            try:
                replanned_with(template, self._with_followers(values))
            except UserError:
                return False
            return True

        settings = islice(filter(is_new_and_valid, self._candidates(count)), count)
        return [
            replace(
                template,
                labels=template.labels | {_TRIAL: number} | values,
                config=with_values(template.config, self._with_followers(values)),
            )
            for number, values in enumerate(settings, len(self.trials))
        ]

    def owns(self, job: Job) -> bool:
        """Say whether a trial's job is of this condition."""
        varying = (_TRIAL, *self.intervals)
        ours, theirs = (
            {key: value for key, value in labels.items() if key not in varying}
            for labels in (self._space.trial.labels, job.labels)
        )
        return canonical(ours) == canonical(theirs)

    def tell(self, folder: SweepFolder, job: Job) -> None:
        """Record how a trial went."""
        trial = Trial(len(self.trials), {key: job.labels[key] for key in self.intervals})
        if folder.files(job).state == "finished":
            self.trials.append(self._scored(trial, folder, job))
        else:
            self.trials.append(replace(trial, failure=folder.files(job).cause))

    def confirming_jobs(self) -> list[Job]:
        """Return the jobs that train fresh members at the winner's settings."""
        winner = self._winner()
        budget = (self._keys.trials, self._keys.seeds)
        notes = SearchNotes(self.intervals, self._space.measure, self.trials, winner.trial, budget)
        job = replace(
            self.job.with_notes(notes), labels=self.job.labels | winner.values, tuned_keys=list(self.intervals)
        )
        return replanned_with(job, self._with_followers(winner.values))

    def _scored(self, trial: Trial, folder: SweepFolder, job: Job) -> Trial:
        """Add the counts of a finished trial's members, and the mean of those that gave a number."""
        (condition,) = conditions_of([read_job(folder, job)])
        measure = self._space.measure
        counts = condition.counts
        sample = condition.sample(measure, condition.members.reindex(columns=[measure.name])[measure.name])
        trial = replace(trial, members=counts["members"], learned=counts["learned"], diverged=counts["diverged"])
        trial = replace(trial, without_score=int((~np.isfinite(sample.values)).sum()))
        if trial.without_score == trial.members:
            return replace(
                trial, failure="every member diverged" if sample.diverged else f"no member has a {measure.name}"
            )
        estimate = sample._replace(counted=sample.values.index).estimate()
        score, low, high = (float(value) if np.isfinite(value) else None for value in estimate[:3])
        return replace(trial, score=score, low=low, high=high)

    def _winner(self) -> Trial:
        """Return the best trial. Break ties by taking the one nearest the centre of the tied trials."""
        tied = [trial for trial, place in zip(self.trials, self._places(), strict=True) if place == 0]
        points = np.array([[span.place(trial.values[key]) for key, span in self.intervals.items()] for trial in tied])
        centre = (points.min(axis=0) + points.max(axis=0)) / 2
        return tied[np.linalg.norm(points - centre, axis=1).argmin()]

    def _places(self) -> list[int]:
        """Return each trial's place in the ranking, from 0 for the best. Optuna needs only their order."""
        ranks = [trial.rank(self._space.measure) for trial in self.trials]
        order = {rank: place for place, rank in enumerate(sorted(set(ranks)))}
        return [order[rank] for rank in ranks]

    def _with_followers(self, values: Config) -> Config:
        """Give each tuned value to its key, and to any key that interpolates it."""
        return {taker: value for key, value in values.items() for taker in self._space.takers[key]}

    def _candidates(self, count: int) -> Iterator[Config]:
        """Yield Optuna's suggestions, and then settings from all over the range, in case those were used up."""
        seed = int(np.random.SeedSequence([self.job.config["seed"], len(self.trials)]).generate_state(1)[0])
        for values in islice(self._suggestions(seed), _MOST_SUGGESTIONS * count):
            yield {key: span.rounded(values[key]) for key, span in self.intervals.items()}
        levels = max(2, int(_MOST_CANDIDATES ** (1 / len(self.intervals))))
        grid = list(islice(product(*(span.levels(levels) for span in self.intervals.values())), _MOST_CANDIDATES))
        for place in np.random.default_rng(seed).permutation(len(grid)):
            yield dict(zip(self.intervals, grid[place], strict=True))

    def _suggestions(self, seed: int) -> Iterator[Config]:
        """Tell a fresh study of the finished trials, and yield its suggestions without end."""
        import optuna
        from optuna.distributions import FloatDistribution, IntDistribution

        space: Any = {
            key: IntDistribution(int(low), int(high), log=log) if whole else FloatDistribution(low, high, log=log)
            for key, (low, high, log, whole) in self.intervals.items()
        }
        random_trials = round(_RANDOM_SHARE * self._keys.trials)
        with _quiet_optuna():
            sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=random_trials, constant_liar=True)
            study = optuna.create_study(sampler=sampler)
            for trial, place in zip(self.trials, self._places(), strict=True):
                study.enqueue_trial(trial.values)
                study.tell(study.ask(space), place)
        while True:
            with _quiet_optuna():
                values = study.ask(space).params
            yield values


def confirming_jobs(keys: TuneKeys, conditions: list[TunedCondition], stages: Stages) -> list[Job]:
    """Run what is left of the searches, and return every condition's jobs at its winner's settings."""
    searches = {
        place: Search(keys, condition.job, condition.space)
        for place, condition in enumerate(conditions)
        if condition.space
    }
    trials = stages.sweep(STAGE)
    planned = keys.trials * len(searches)
    finished = len(trials.jobs("finished"))
    stages.watcher.expect(planned, finished)
    _run_rounds(keys, list(searches.values()), trials, stages)
    jobs = []
    for place, condition in enumerate(conditions):
        jobs += searches[place].confirming_jobs() if place in searches else replanned_with(condition.job, {})
    return jobs


def _run_rounds(keys: TuneKeys, searches: list[Search], trials: SweepFolder, stages: Stages) -> None:
    """Ask, run and tell a batch of trials at a time, until the budget or the valid settings are used up."""
    for first in range(0, keys.trials, keys.batch):
        jobs = _jobs_of_round(trials, searches, range(first, min(first + keys.batch, keys.trials)))
        if not jobs:
            break
        if jobs[-1] is trials.plan.jobs[-1]:  # a failure in an earlier round has had its effect on the later ones
            stages.run(trials, jobs)
            _require_fair_round(trials, jobs)
        for search in searches:
            for job in filter(search.owns, jobs):
                search.tell(trials, job)
            if len(search.trials) >= _HOPELESS:
                _require_a_score(search, trials)
    for search in searches:
        _require_a_score(search, trials)


def _jobs_of_round(trials: SweepFolder, searches: list[Search], numbers: range) -> list[Job]:
    """Return the jobs of the trials with these numbers, after adding them to the plan if an earlier run has not."""

    def planned() -> list[Job]:
        return [job for job in trials.plan.jobs if job.labels[_TRIAL] in numbers]

    if not planned():
        unexhausted = [search for search in searches if len(search.trials) == numbers.start]
        trials.replan(trials.plan.with_jobs(job for search in unexhausted for job in search.ask(len(numbers))))
    return planned()


def _require_fair_round(trials: SweepFolder, jobs: list[Job]) -> None:
    """Stop the search if a trial lost its machine, as that says nothing of its settings."""
    for job in jobs:
        files = trials.files(job)
        if files.state != "finished" and not files.failed_by_itself:
            raise JobsFailed(f"The trial {job.name} failed: {files.cause}")


def _require_a_score(search: Search, trials: SweepFolder) -> None:
    """Give up a search in which every trial has failed."""
    if all(trial.score is None for trial in search.trials):
        cause = search.trials[0].failure if search.trials else "no valid setting was found"
        raise JobsFailed(f"No trial of {search.job.name} has a score: {cause} (logs: {trials.path / 'logs'})")


@contextmanager
def _quiet_optuna() -> Iterator[None]:
    import optuna

    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore", category=optuna.exceptions.ExperimentalWarning):
            yield
    finally:
        optuna.logging.set_verbosity(verbosity)
