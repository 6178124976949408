"""The analyses of one member's network, whose results are rows of tables."""

from typing import Any

import numpy as np
import torch
from sklearn.decomposition import PCA
from sklearn.linear_model import RidgeClassifier, RidgeCV
from sklearn.metrics import accuracy_score, r2_score
from torch import nn

from wmlab.core.description import Description, Measure
from wmlab.core.result import Columns, Record
from wmlab.core.sequences import Demonstration
from wmlab.inspection import dynamics
from wmlab.inspection.labels import next_answer_steps
from wmlab.inspection.recording import Recorder, is_gate
from wmlab.inspection.recurrence import DeclaredStep, Recurrence
from wmlab.models.networks.network import Network

_MEMORY_UNITS = 5  # whose gates are followed
_TRAJECTORIES = 8  # the trials whose paths through the state space are kept
_SLOW_POINT_SEARCHES = 6  # each starts from the state of one trial when its answer is due
_DECODED_STEPS = 40
_CLASSIFIER_PENALTY = 1e-2
_REGRESSION_PENALTIES = np.logspace(-6, 4, 11)  # cross-validation picks one of these
DESCRIPTION = Description(
    (
        Measure("variance_in_two_components", "Proportion of variance in two components", "share"),
        Measure("forget_gate_of_memory_units", "Forget gate of the memory units", "share"),
        Measure(
            "fixed_point_time_constant",
            "Slowest time constant at the stable fixed points",
            "log",
            bounds=(None, dynamics.LONGEST_TIME_CONSTANT),
        ),
        Measure("converged_searches", "Proportion of searches that came to rest", "share"),
        Measure("slow_searches", "Proportion of searches that ended at a slow point", "share"),
        Measure("fixed_searches", "Proportion of searches that ended at a fixed point", "share"),
        Measure("unstable_fixed_points", "Proportion of fixed points that are unstable", "share"),
        Measure("decodable_at_last_step", "Decoding at the last recorded step (R² or accuracy)", bounds=(None, 1)),
        Measure("speed_after_search", "Speed where the searches ended", "count"),
        Measure("state_speed", "Speed of the trial-averaged state at the response", "log"),
        Measure("slow_point_error", "Error of the output at the slow points", "log"),
        Measure("shared_drift_per_step", "Drift of the output (mean over trials)", "log"),
        Measure("own_drift_per_step", "Drift of the output (standard deviation over trials)", "log"),
    )
)


def examine(
    network: nn.Module, recurrence: Recurrence | None, demonstration: Demonstration, answering: slice = slice(None)
) -> Record:
    """Run one network on the demonstration's trials, and return its rows of the inspection's tables.

    Only a network with a `recurrence` has slow points, and only a cell has gates. `answering` picks the outputs that
    give the answers.
    """
    answer_steps = demonstration.answer_steps
    answer_step = answer_steps.max()  # of every trial, once they are aligned
    recorder = Recorder(network, demonstration.inputs)
    unaligned_states = recurrence.visited(demonstration.inputs) if recurrence else recorder.record()
    states = _align_at_answer(unaligned_states, answer_steps)
    outputs = _align_at_answer(recorder.record("output")[..., answering], answer_steps)
    is_up_to_answer = np.arange(demonstration.inputs.shape[1]) <= answer_steps[:, None]
    components = PCA(2, svd_solver="covariance_eigh").fit(unaligned_states[is_up_to_answer])
    decoding_rows = _decoding_rows(states, outputs, demonstration)

    members_row = {
        "variance_in_two_components": components.explained_variance_ratio_.sum(),
        "state_speed": _speed_of_mean_state(states, answer_step),
        "decodable_at_last_step": decoding_rows["decodable"][-1],
    }
    record: dict[str, Any] = {
        "members": members_row,
        "trajectories": _trajectory_rows(states[:_TRAJECTORIES], demonstration.targets, components),
        "decoding": decoding_rows,
    }
    if not demonstration.classifies:
        members_row |= _drift_measures(outputs[..., 0], answer_step)
    if recurrence:
        slow_points = dynamics.slow_points(recurrence, states[:_SLOW_POINT_SEARCHES, answer_step], demonstration.rest)
        members_row |= _slow_point_measures(slow_points)
        members_row |= _slow_point_error(recurrence, slow_points, demonstration, answering)
        record["slow_points"] = _slow_point_rows(slow_points, components)
        if slow_points.slow.any():
            record["spectra"] = _spectrum_rows(slow_points)
    if isinstance(network, Network):
        record["gates"], gate_measures = _examine_gates(network, recorder, demonstration)
        members_row |= gate_measures
    return record


def _align_at_answer(values: np.ndarray, answer_steps: np.ndarray) -> np.ndarray:
    """Delay each trial so that all answers fall at one step, with zeros before a trial starts.

    `values` and the result have the shape (trials, steps, units).
    """
    delays = answer_steps.max() - answer_steps
    source_steps = (np.arange(values.shape[1]) - delays[:, None])[..., None]
    return np.take_along_axis(values, source_steps.clip(0), axis=1) * (source_steps >= 0)


def _memory_units(memory: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Return the units whose memory, of shape (trials, units), covaries most with the target."""
    covariance = (targets - targets.mean()) @ (memory - memory.mean(axis=0))
    return np.argsort(-np.abs(covariance))[:_MEMORY_UNITS]


def _slow_point_measures(slow_points: dynamics.SlowPoints) -> dict[str, float]:
    """Summarize the searches. Only a fixed point has a stability, and only a stable one has a time of decay."""
    is_unstable = slow_points.unstable_modes > 0
    is_stable_and_fixed = slow_points.fixed & ~is_unstable
    measures = {
        "converged_searches": slow_points.converged.mean(),
        "speed_after_search": np.median(slow_points.speeds),
        "slow_searches": slow_points.slow.mean(),
        "fixed_searches": slow_points.fixed.mean(),
    }
    if slow_points.fixed.any():
        measures["unstable_fixed_points"] = is_unstable[slow_points.fixed].mean()
    if is_stable_and_fixed.any():
        measures["fixed_point_time_constant"] = np.median(slow_points.time_constants[is_stable_and_fixed])
    return measures


def _slow_point_error(
    recurrence: Recurrence, slow_points: dynamics.SlowPoints, demonstration: Demonstration, answering: slice
) -> dict[str, float]:
    """Return how far a cell's answers at the slow points are from the values that were due, or nothing for others."""
    network = recurrence.network
    if demonstration.classifies or not (isinstance(network, Network) and isinstance(recurrence, DeclaredStep)):
        return {}
    if not slow_points.slow.any():
        return {}
    states = recurrence.split(torch.tensor(slow_points.states))
    answers = network.readout(network.read_out_state(states))[:, answering][:, 0].numpy()
    return {"slow_point_error": np.abs(answers - demonstration.targets[:_SLOW_POINT_SEARCHES])[slow_points.slow].mean()}


def _examine_gates(
    network: Network, recorder: Recorder, demonstration: Demonstration
) -> tuple[Columns, dict[str, float]]:
    """Return the rows of the table `gates`, and the measure of the forget gate, for the layer that is read out."""
    memory_name = network.state_names[-1]
    prefix = memory_name.removesuffix(network.wiring.states[-1])
    names = {"memory": memory_name} | {gate: prefix + gate for gate in network.wiring.gates if is_gate(gate)}
    recorded = recorder.record_each(list(names.values()))
    activity = {column: recorded[name] for column, name in names.items()}
    trials = np.arange(len(demonstration.inputs))
    at_answer = {name: values[trials, demonstration.answer_steps] for name, values in activity.items()}
    units = _memory_units(at_answer["memory"], demonstration.targets)
    return _gate_rows(activity, units, demonstration), _forget_gate_measure(network, at_answer, units)


def _speed_of_mean_state(states: np.ndarray, step: int) -> np.floating:
    """Return how far the mean state over trials moves on its way into that step."""
    mean_states = states[:, max(step - 1, 0) : step + 1].mean(axis=0)
    return np.linalg.norm(np.diff(mean_states, axis=0))


def _forget_gate_measure(network: Network, at_answer: dict[str, np.ndarray], units: np.ndarray) -> dict[str, float]:
    """Return the mean of these units' forget gate when the answer is due, or nothing if the cell has no such gate.

    If a low value of the gate keeps the memory, its complement is taken, so that 1 always means keeping.
    """
    gate_index = network.wiring.forget_gate
    if gate_index is None:
        return {}
    opening = at_answer[network.wiring.gates[gate_index]][:, units].mean()
    return {"forget_gate_of_memory_units": opening if network.forget_direction >= 0 else 1 - opening}


def _drift_measures(outputs: np.ndarray, answer_step: int) -> dict[str, float]:
    """Return how fast the answer moves in the half trial after it was due: the part all trials share, and the rest.

    `outputs` has the shape (trials, steps). If the trials end at the answer, there is nothing to return.
    """
    steps_after_answer = outputs.shape[1] - 1 - answer_step
    span = min(steps_after_answer, max(answer_step // 2, 1))
    if span == 0:
        return {}
    movement = outputs[:, answer_step + span] - outputs[:, answer_step]
    return {"shared_drift_per_step": abs(movement.mean()) / span, "own_drift_per_step": movement.std() / span}


def _decoding_rows(states: np.ndarray, outputs: np.ndarray, demonstration: Demonstration) -> Columns:
    """Return how well the target can be read at some steps, as R² or accuracy on the second half of the trials.

    The target at a step is that of the answer which is due then, or else is next, or else was last. `decodable` uses a
    linear decoder that is fitted for that step on the first half. `read_out` uses the network's own readout.
    """
    fit = slice(0, len(states) // 2)
    test = slice(len(states) // 2, None)
    targets, is_due = _aligned_targets(demonstration)
    even_steps = np.linspace(0, states.shape[1] - 1, _DECODED_STEPS).astype(int)
    steps = np.unique([*even_steps, demonstration.answer_steps.max()])
    if demonstration.classifies:
        decoder = RidgeClassifier(_CLASSIFIER_PENALTY)
        answers = outputs.argmax(axis=2)
        measure, score = "Accuracy", accuracy_score
    else:
        decoder = RidgeCV(_REGRESSION_PENALTIES)
        answers = outputs[..., 0]
        measure, score = "R²", r2_score
    decodable, read_out = np.full((2, len(steps)), np.nan)
    for row, t in enumerate(steps):
        if np.ptp(targets[fit, t]) and np.ptp(targets[test, t]):
            decodable[row] = decoder.fit(states[fit, t], targets[fit, t]).score(states[test, t], targets[test, t])
            read_out[row] = score(targets[test, t], answers[test, t])
    return {
        "step": steps,
        "decodable": decodable,
        "read_out": read_out,
        "measure": [measure] * len(steps),
        "is_due": is_due[:, steps].any(axis=0),
        "answer_step": np.full(len(steps), demonstration.answer_steps.max()),
    }


def _aligned_targets(demonstration: Demonstration) -> tuple[np.ndarray, np.ndarray]:
    """Return the target at each step of the aligned trials, and whether it is due then. Both are (trials, steps)."""
    answer_steps = demonstration.answer_steps
    due_targets = demonstration.due_targets
    if due_targets is None:
        is_last_answer = np.arange(demonstration.inputs.shape[1]) == answer_steps[:, None]
        due_targets = np.where(is_last_answer, demonstration.targets[:, None], np.nan)
    is_due = _align_at_answer(np.isfinite(due_targets)[..., None], answer_steps)[..., 0]
    aligned = _align_at_answer(due_targets[..., None], answer_steps)[..., 0]
    return np.take_along_axis(aligned, next_answer_steps(is_due), axis=1), is_due


def _gate_rows(activity: dict[str, np.ndarray], units: np.ndarray, demonstration: Demonstration) -> Columns:
    """Return the gates and the memory of these units at each step of the first trial, up to its answer."""
    step_count = demonstration.answer_steps[0] + 1
    step, rank = np.indices((step_count, len(units))).reshape(2, -1)
    unit = units[rank]
    traces = {name: values[0, step, unit] for name, values in activity.items()}
    return {"step": step, "cell": unit, "event": [demonstration.events.get(t, "") for t in step], **traces}


def _trajectory_rows(states: np.ndarray, targets: np.ndarray, components: PCA) -> Columns:
    """Return each of these trials' states, of shape (trials, steps, units), on the first two principal components."""
    places = components.transform(states.reshape(-1, states.shape[2]))
    trial, step = np.indices(states.shape[:2]).reshape(2, -1)
    return {"trial": trial, "step": step, "pc1": places[:, 0], "pc2": places[:, 1], "target": targets[trial]}


def _slow_point_rows(slow_points: dynamics.SlowPoints, components: PCA) -> Columns:
    """Return a row for each search for a slow point, with where it ended on the first two principal components."""
    places = components.transform(slow_points.states)
    return {
        "pc1": places[:, 0],
        "pc2": places[:, 1],
        "speed": slow_points.speeds,
        "time_constant": slow_points.time_constants,
        "converged": slow_points.converged,
        "slow": slow_points.slow,
        "fixed": slow_points.fixed,
    }


def _spectrum_rows(slow_points: dynamics.SlowPoints) -> Columns:
    """Return a row for each eigenvalue at the slowest point that was found."""
    slowest = np.argsort(slow_points.speeds)[0]
    eigenvalues = slow_points.eigenvalues[slowest]
    speed = np.full(len(eigenvalues), slow_points.speeds[slowest])
    return {"real": eigenvalues.real, "imaginary": eigenvalues.imag, "speed": speed}
