"""The functions that look inside each trained network from Python: its activity, what that holds, and fixed points."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Annotated, Any

import numpy as np
import pandas as pd
from pydantic import Field
from threadpoolctl import threadpool_limits

from wmlab.analysis.summary import keys_first, with_labels
from wmlab.core import machine
from wmlab.core.errors import UserError
from wmlab.core.result import DIVERGED
from wmlab.core.sequences import Trials
from wmlab.core.settings import Count, checked
from wmlab.inspection import dynamics
from wmlab.inspection.decoding import Decodable, LabelKind, cross_temporal_scores, evenly_spaced_steps
from wmlab.inspection.labels import TARGET_LABEL, declared_kind, label_to_decode
from wmlab.inspection.recording import Recorder, StateChoice
from wmlab.inspection.recurrence import recurrence_of
from wmlab.inspection.watched_trials import (
    demonstration_for,
    points_up_to_answers,
    trials_of_members,
    trials_that_fit,
    watching_rng,
)
from wmlab.models.networks.threads import one_thread
from wmlab.models.networks.torch_modes import torch_defaults
from wmlab.reporting.results import Results
from wmlab.running.trained_networks import StoredNetwork, members_of_condition

FOLDS = 5
_DECODED_TRIALS = 500
_MOST_DECODED_STEPS = 40
_TRIALS_FOR_STARTS = 100


@contextmanager
def small_matrices() -> Iterator[None]:
    """Run with torch's default settings, and on one thread, as the threads of two libraries would fight."""
    with torch_defaults(), one_thread(), threadpool_limits(1):
        yield


@small_matrices()
def activity(
    results: Results, trials: Trials | np.ndarray, state: StateChoice = None, noise: bool = False
) -> np.ndarray:
    """Record the activity of every network of one condition, on the same trials.

    Args:
        results: The `Results` of one condition. To pick one from a sweep, use `results.where(gating="sub")`.
        trials: What `wmlab.trials` returned, or an array of inputs of shape (trials, steps, inputs).
        state: What to record: the name of a cell's state or gate, the name of a module's layer, or `"output"`. A list
            of names records their units side by side. You can also pass a function, which receives a dict of all states
            by name, and returns what to record. By default the hidden units are recorded.
        noise: Whether a recurrent cell runs with the noise that it was trained with.

    Returns:
        An array of shape (members, trials, steps, units). The members are in the order of the table `members`.

    Example:
        >>> import wmlab
        >>> results = wmlab.run("task=orient_recall", "seeds=2", "train.epochs=1", "protocol.test_size=10")
        >>> wmlab.activity(results, wmlab.trials(results, count=8), state="c").shape
        (2, 8, 20, 20)
    """
    conditions = members_by_condition(results)
    if len(conditions) > 1:
        raise UserError(
            f"activity takes one condition, but these results have {len(conditions)}. Use results.where(…)."
        )
    (members,) = conditions
    inputs = trials_that_fit(trials, members).inputs
    first_trial = recorder_of(members[0], inputs[:1], noise).record(state)
    _require_room(len(members) * len(inputs) * first_trial.nbytes)
    recorded = np.empty((len(members), len(inputs), *first_trial.shape[1:]), first_trial.dtype)
    for row, member in enumerate(members):
        recorded[row] = recorder_of(member, inputs, noise).record(state)
    return recorded


@small_matrices()
def decode(
    results: Results,
    label: str | np.ndarray = TARGET_LABEL,
    trials: Trials | np.ndarray | None = None,
    state: StateChoice = None,
    steps: Sequence[int] | None = None,
    kind: LabelKind | None = None,
    folds: int = FOLDS,
    noise: bool = True,
) -> pd.DataFrame:
    """Train a linear decoder on the activity at each time step, and test it at every time step on held-out trials.

    Args:
        results: The `Results` of trained networks. Members that diverged are left out.
        label: What to decode: `"target"`, the name of one of the trials' labels, or an array of your own. The array has
            a value for each of `trials`, or for each trial and step. If the label changes within a trial, each step
            uses its value at that step.
        trials: The trials to show, as for `activity`. By default 500 trials of each condition's task are drawn.
        state: The activity to decode from, as for `activity`.
        steps: The time steps to use, counted from 0. By default up to 40 evenly spaced steps are used.
        kind: Whether the label holds `"classes"`, `"values"`, or `"angles"` in radians. By default, a label holds
            angles if the task lists it in `angle_labels`. Otherwise it holds classes if it is text or has at most 32
            distinct integers. Any other label holds values.
        folds: The number of folds in the cross-validation.
        noise: Whether a recurrent cell runs with the noise that it was trained with. Without noise, a decoder can read
            a trace that is too faint for the network to use.

    Returns:
        A DataFrame with a row for each member, `train_step` and `test_step`. It has the decoder's `score`, the name of
        that `measure`, and the score at `chance`.

    Example:
        >>> import wmlab
        >>> results = wmlab.run("task=orient_recall", "seeds=1", "train.epochs=1", "protocol.test_size=10")
        >>> wmlab.decode(results, steps=[0, 19])[["train_step", "test_step", "chance"]].values.tolist()
        [[0.0, 0.0, 0.0], [0.0, 19.0, 0.0], [19.0, 0.0, 0.0], [19.0, 19.0, 0.0]]
    """
    kind = checked("kind", kind, LabelKind | None)
    folds = checked("folds", folds, Annotated[int, Field(ge=2)])
    if trials is None and not isinstance(label, str):
        raise UserError("With an array as the label, pass the trials that it belongs to as well.")
    tables = []
    for members in members_by_condition(results):
        watched = trials_of_members(members, _DECODED_TRIALS) if trials is None else trials_that_fit(trials, members)
        parts = members[0].parts
        decoded_steps = _checked_steps(steps, watched.inputs.shape[1])
        values = label_to_decode(label, watched, parts).at(decoded_steps)
        decodable = Decodable.of(values, kind or declared_kind(label, parts), folds, watching_rng(parts))
        for member in _not_diverged(members):
            recorder = recorder_of(member, watched.inputs, noise)
            at_steps = np.concatenate([block[:, decoded_steps] for block in recorder.blocks_of(state)])
            tables.append((member, pd.DataFrame(decoding_rows(at_steps, decoded_steps, decodable))))
    return _joined(tables, results)


@small_matrices()
def fixed_points(
    results: Results, trials: Trials | np.ndarray | None = None, constant_input: Any = None, searches: int = 10
) -> pd.DataFrame:
    """Find the fixed points and slow points of each network under a constant input, and linearise the dynamics there.

    Args:
        results: The `Results` of recurrent networks. Members that diverged are left out.
        trials: The trials to show, as for `activity`. Each search starts from a state that the network reaches on them.
            By default trials of the task are drawn.
        constant_input: The input that is held constant, with one number for each input unit. The default is an average
            distractor on `orient_recall` and `orient_add`, and the blank input of the delay on `delayed_match`. On
            other tasks it is the mean input over the steps up to the response.
        searches: The number of searches in each network.

    Returns:
        A DataFrame with a row for each distinct point at which a search ended. It has the point's `state`, its `speed`
        (how far one step moves it), and whether it is `slow` or even `fixed`. It also has the Jacobian's `eigenvalues`,
        the number of `unstable_modes`, and the slowest `time_constant`.

    Raises:
        UserError: If a network has no recurrent state. A transformer, for example, has none.

    Example:
        >>> import wmlab
        >>> results = wmlab.run("task=orient_recall", "seeds=1", "train.epochs=1", "protocol.test_size=10")
        >>> wmlab.fixed_points(results)[["fixed", "searches", "unstable_modes"]].values.tolist()
        [[True, 10, 0]]
    """
    searches = checked("searches", searches, Count)
    tables = []
    for members in members_by_condition(results):
        watched = trials_of_members(members, _TRIALS_FOR_STARTS) if trials is None else trials_that_fit(trials, members)
        start_trials, start_steps = points_up_to_answers(watched, searches, watching_rng(members[0].parts))
        inputs = watched.inputs[start_trials]
        rest = _resting_input(constant_input, members[0], inputs.shape[2])
        for member in _not_diverged(members):
            recurrence = recurrence_of(member.network(), inputs)
            starts = recurrence.visited(inputs)[np.arange(len(inputs)), start_steps]
            tables.append((member, _point_table(dynamics.slow_points(recurrence, starts, rest))))
    return _joined(tables, results)


def members_by_condition(results: Results) -> list[list[StoredNetwork]]:
    """Return the members of each of the results' conditions. Raise unless they are trained networks."""
    if not isinstance(results, Results):
        raise UserError(f"The first argument must be results, as from wmlab.run or wmlab.load, not {results!r:.60}.")
    if not results.jobs:
        raise UserError("These results have no finished job.")
    return [members_of_condition(results, condition) for condition in results.conditions]


def recorder_of(member: StoredNetwork, inputs: np.ndarray, noise: bool) -> Recorder:
    """Return a recorder of the member's activity on these inputs. Any noise comes from a stream of the member's own."""
    return Recorder(member.network(), inputs, member.rng("inspection noise") if noise else None)


def decoding_rows(at_steps: np.ndarray, steps: np.ndarray, decodable: Decodable) -> dict[str, Any]:
    """Decode from the activity at these steps, and return a row for each step of fitting and each step of testing."""
    scores = cross_temporal_scores(at_steps, decodable).ravel()
    return {
        "train_step": np.repeat(steps, len(steps)),
        "test_step": np.tile(steps, len(steps)),
        "score": scores,
        "chance": np.resize(decodable.chance, len(scores)),
        "measure": [decodable.measure] * len(scores),
    }


def _not_diverged(members: Sequence[StoredNetwork]) -> list[StoredNetwork]:
    return [member for member in members if member.status != DIVERGED]


def _require_room(size: int) -> None:
    """Refuse an array of activity that would take more than half of the machine's memory."""
    if size > machine.memory_bytes() / 2:
        raise UserError(f"This activity would take {size / 1e9:,.1f} GB, over half of the memory. Pass fewer trials.")


def _checked_steps(steps: Any, step_count: int) -> np.ndarray:
    """Return the steps to decode in rising order, and raise unless the trials have them."""
    if steps is None:
        return evenly_spaced_steps(step_count, _MOST_DECODED_STEPS)
    chosen = np.unique(steps)
    if not (len(chosen) and chosen.dtype.kind in "iu" and chosen[0] >= 0 and chosen[-1] < step_count):
        raise UserError(f"steps must be whole numbers from 0 to {step_count - 1}, not {steps!r}.")
    return chosen


def _resting_input(constant_input: Any, member: StoredNetwork, features: int) -> np.ndarray:
    """Return the caller's constant input if it fits the network, or the task's own if the caller gave none."""
    if constant_input is None:
        return demonstration_for(member, _TRIALS_FOR_STARTS).rest
    values = np.asarray(constant_input)
    if values.shape != (features,) or values.dtype.kind not in "biuf" or not np.isfinite(values).all():
        raise UserError(f"constant_input must be {features} finite numbers, one for each input.")
    return values


def _point_table(searched: dynamics.SlowPoints) -> pd.DataFrame:
    """Return a row for each distinct point at which the searches ended."""
    points, searches = searched.distinct()
    columns = {
        "searches": searches,
        "converged": points.converged,
        "speed": points.speeds,
        "slow": points.slow,
        "fixed": points.fixed,
        "unstable_modes": points.unstable_modes,
        "time_constant": points.time_constants,
        "state": list(points.states),
        "eigenvalues": list(points.eigenvalues),
    }
    return pd.DataFrame(columns)


def _joined(tables: Sequence[tuple[StoredNetwork, pd.DataFrame]], results: Results) -> pd.DataFrame:
    """Join the members' tables, with columns in front for the swept keys, the member and its status."""
    if not tables:
        raise UserError("Every member diverged, so there is nothing to look at. Try a lower train.lr.")
    frames = [
        with_labels(table.assign(member=member.number, status=member.status), member.job.labels)
        for member, table in tables
    ]
    return keys_first(pd.concat(frames, ignore_index=True), [*results.keys, "member", "status"])
