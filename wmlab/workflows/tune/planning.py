"""Reads the overrides of `wmlab tune`: the conditions, the intervals that each searches, and how a trial is scored."""

from collections.abc import Sequence
from dataclasses import replace
from math import isfinite
from pathlib import Path
from typing import Any

from wmlab.config import overrides
from wmlab.config.construction import build
from wmlab.config.overrides import Axes, Axis
from wmlab.config.parts import assemble, selection_seed
from wmlab.config.planner import Planner, object_axes
from wmlab.config.sharding import replanned_with
from wmlab.core.description import Measure
from wmlab.core.errors import SettingError, UserError, suggest
from wmlab.core.intervals import Interval
from wmlab.core.result import MEAN_TASK_LOSS
from wmlab.store.identity import MEMBER_SELECTION_KEYS, by_condition
from wmlab.store.jobs import TARGET, Job
from wmlab.store.plans import Plan
from wmlab.workflows.tune.records import SearchSpace, TunedCondition, TuneKeys

_KEYS_OF_THE_TEST = ("task.", "protocol.")
_EXAMPLE = "'train.lr=tag(log,interval(1e-4,1e-1))'"


def plan_conditions(
    planner: Planner, texts: Sequence[str], objects: dict[str, Any] | None
) -> tuple[Plan, Path | None, TuneKeys, list[TunedCondition]]:
    """Return the plan at the low end of the intervals, its output folder, the `tune` keys and the conditions.

    The sweep is planned at both ends, which checks them and shows which jobs have a use for each key.
    """
    intervals, keys, axes = _read(planner, texts, objects)
    shown = planner.shown("tune", texts, objects)
    low_plan, output = _plan_at(planner, shown, axes, {key: interval.low for key, interval in intervals.items()})
    high_plan, _ = _plan_at(planner, shown, axes, {key: interval.high for key, interval in intervals.items()})
    at_low, at_high = ([jobs[0] for jobs in by_condition(plan.jobs)] for plan in (low_plan, high_plan))
    if len(at_low) != len(at_high):
        raise UserError("Some conditions are the same job at one end of an interval. Narrow it.")
    conditions = [_condition(low, high, at_low, intervals, keys) for low, high in zip(at_low, at_high, strict=True)]
    for key in intervals:
        if not any(condition.space and key in condition.space.intervals for condition in conditions):
            raise SettingError(key, "cannot be tuned, as it changes no model of this sweep.")
    overrides.require_few_enough(keys.trials * len(conditions))
    return low_plan, output, keys, conditions


def _read(
    planner: Planner, texts: Sequence[str], objects: dict[str, Any] | None
) -> tuple[dict[str, Interval], TuneKeys, Axes]:
    """Sort the overrides into intervals, the `tune` keys, and the rest. The last override of a key wins."""
    text_of_key = {text.lstrip("+~").partition("=")[0]: text for text in texts}
    intervals = {
        key: _interval(key, sweep) for key, text in text_of_key.items() if (sweep := overrides.interval_in(text))
    }
    other_texts = [text for key, text in text_of_key.items() if key not in intervals]
    axes = planner.axes(other_texts) | object_axes(objects or {})
    for key, axis in axes.items():
        if axis.swept and key.startswith((*MEMBER_SELECTION_KEYS, "tune.")):
            raise SettingError(key, "takes one value in a search, as every condition gets the same budget.")
    node = {key.removeprefix("tune."): axis.values[0] for key, axis in axes.items() if key.startswith("tune.")}
    keys, _ = build("tune", {TARGET: f"{TuneKeys.__module__}.{TuneKeys.__name__}"} | node)
    if not intervals:
        raise UserError(f"There is nothing to tune. Give a key an interval, as in {_EXAMPLE}.")
    return intervals, keys, {key: axis for key, axis in axes.items() if not key.startswith("tune.")}


def _plan_at(planner: Planner, shown: str, axes: Axes, values: dict[str, float]) -> tuple[Plan, Path | None]:
    """Plan the sweep with one value for each searched key."""
    axes = axes | {key: Axis(key, [value], False) for key, value in values.items()}
    try:
        return planner.plan_of(shown, planner.drafts(axes), axes)
    except SettingError as error:
        if error.key in values and "valid integer" in error.problem:
            raise SettingError(error.key, "takes whole numbers. Write int(interval(LOW,HIGH)).") from None
        raise


def _interval(key: str, sweep: Any) -> Interval:
    """Check one of Hydra's interval sweeps, and return it as an `Interval`."""
    if key.startswith((*MEMBER_SELECTION_KEYS, *_KEYS_OF_THE_TEST, "tune.")):
        raise SettingError(key, "cannot be tuned, as all conditions must meet the same task and test. Use commas.")
    if other_tags := sweep.tags - {"log"}:
        raise SettingError(key, f"has the tag {min(other_tags)}, and the only one is log, as in {_EXAMPLE}.")
    if not (sweep.start < sweep.end and isfinite(sweep.end - sweep.start)):
        raise SettingError(key, f"needs a finite interval from low to high, but has {sweep.start} to {sweep.end}.")
    if sweep.tags and sweep.start <= 0:
        raise SettingError(key, f"cannot be searched on a log scale from {sweep.start}. Start above 0.")
    return Interval(sweep.start, sweep.end, log=bool(sweep.tags), whole=isinstance(sweep.start, int))


def _condition(
    low: Job, high: Job, all_conditions: list[Job], intervals: dict[str, Interval], keys: TuneKeys
) -> TunedCondition:
    """Work out what a condition searches, from its first job at each end of the intervals."""
    whole = replace(low, first_member=0, last_member=low.config["seeds"] - 1, flops=low.flops * low.config["shards"])
    takers = _takers(low, high, intervals)
    if not takers:
        return TunedCondition(whole)
    members = {"seeds": keys.seeds, "first_member": 0, "shards": 1, "shard": None}
    (trial,) = replanned_with(low, members | {"seed": selection_seed(low.config["seed"]), "evaluate_on": "validation"})
    rivals = [job for job in all_conditions if job.choices["task"] == low.choices["task"]]
    measure = _measure(_measures_of(low), keys, rivals)
    return TunedCondition(whole, SearchSpace({key: intervals[key] for key in takers}, takers, trial, measure))


def _takers(low: Job, high: Job, intervals: dict[str, Interval]) -> dict[str, list[str]]:
    """Return, by searched key, the keys that take its value. They are found by how they differ between the ends."""
    ends = {key: (low.configured(key), high.configured(key)) for key in low.settings | high.settings}
    moving = {key: pair for key, pair in ends.items() if pair[0] != pair[1]}
    takers = {key: [key] for key in intervals if key in moving}
    for follower in (key for key in moving if key not in intervals):
        leaders = [key for key, interval in intervals.items() if (interval.low, interval.high) == moving[follower]]
        if len(leaders) != 1 or follower.startswith(_KEYS_OF_THE_TEST):
            raise SettingError(
                follower, "follows a tuned key. Only a model's key may, by copying one whose range is its own."
            )
        takers.setdefault(leaders[0], []).append(follower)
    return takers


def _measures_of(job: Job) -> dict[str, Measure]:
    """Return, by name, the measures of `members` that a job has when it is scored on validation data."""
    description = assemble(job.config | {"evaluate_on": "validation"}).describe()
    return {measure.name: measure for measure in description.measures if measure.table == "members"}


def _default_metric(declared: dict[str, Measure], rivals: list[Job]) -> str:
    """Name the headline to tune by. One that a task or a model declares comes before the protocol's.

    Only a headline that all rivals have is fair, as they are compared on it afterwards.
    """
    if MEAN_TASK_LOSS in declared:
        return MEAN_TASK_LOSS
    headlines = [measure for measure in reversed(declared.values()) if measure.headline]
    if len(headlines) > 1:
        measures_of_rivals = [_measures_of(job) for job in rivals]
        shared = [measure for measure in headlines if all(measure.name in names for names in measures_of_rivals)]
        headlines = shared or headlines
    with_direction = [measure for measure in headlines if measure.better]
    return (with_direction or headlines)[0].name


def _measure(declared: dict[str, Measure], keys: TuneKeys, rivals: list[Job]) -> Measure:
    """Return the measure that scores a trial, with its good direction. `rivals` are the conditions of the same task."""
    name = keys.metric or _default_metric(declared, rivals)
    if name not in declared:
        raise SettingError("tune.metric", f"{name} is no declared measure of a trial. {suggest(name, declared)}")
    better = keys.better or declared[name].better
    if not better:
        raise SettingError("tune.better", f"must say whether `higher` or `lower` is better for {name}.")
    return replace(declared[name], better=better, among="all")
