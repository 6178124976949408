"""Rebuilds trained networks from their stored weights, to be probed or looked into."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from wmlab.analysis.conditions import Condition
from wmlab.config.construction import build
from wmlab.config.objects import callers_class
from wmlab.config.parts import Parts, assemble
from wmlab.core import machine
from wmlab.core.agents import TrainedByReward
from wmlab.core.errors import UserError
from wmlab.core.networks import NetworkModel
from wmlab.core.population import Population
from wmlab.core.result import Result
from wmlab.core.sequences import Shape
from wmlab.models.networks.torch_modes import torch_defaults
from wmlab.protocols.load_probe import PROBE_KEYS
from wmlab.protocols.trial_protocol import TrialProtocol
from wmlab.reporting.results import Results
from wmlab.running.recovery import with_seeds
from wmlab.store import sources
from wmlab.store.jobs import JobResult, describe, is_object_node

if TYPE_CHECKING:
    from torch import nn


@dataclass(frozen=True)
class StoredNetwork:
    """One trained network, with the job and the parts that it came from."""

    job: JobResult
    parts: Parts
    number: int  # in the job's table `members`
    status: str
    weights: dict[str, np.ndarray]

    def network(self) -> "nn.Module":
        """Build the network afresh, as a torch module."""
        return self.parts.model.network(network_shape(self.parts), self.weights)

    def rng(self, purpose: str) -> np.random.Generator:
        """Return a generator of this member's stream for that purpose."""
        return Population(self.parts.run.seed, range(0)).rng(self.number, purpose)


@torch_defaults()
def network(results: Results, member: int = 0) -> "nn.Module":
    """Return one trained network as an ordinary torch module.

    Args:
        results: The `Results` of one condition, with one value of the key `seed`. To pick a condition from a sweep, use
            `results.where(gating="sub")`.
        member: The network's number, as in the column `member` of the tables.

    Returns:
        A module that maps inputs of shape (trials, steps, inputs) to outputs of shape (trials, steps, outputs). A
        network of recurrent cells, such as `model=rnn`, also has methods that give its states and gates.

    Example:
        >>> import torch, wmlab
        >>> results = wmlab.run("task=orient_recall", "seeds=2", "train.epochs=1", "protocol.test_size=10")
        >>> wmlab.network(results, member=1)(torch.zeros(3, 20, 2)).shape
        torch.Size([3, 20, 1])
    """
    jobs = [job for job in results.jobs if member in _members(job)]
    if len(jobs) != 1:
        holders = "; ".join(describe(job.labels) for job in jobs) or "none"
        raise UserError(f"Exactly one job must hold member {member}, but these do: {holders}. Use results.where(…).")
    job = jobs[0]
    module = members_of_job(results, job)[_members(job).index(member)].network()
    # A job runs a copy of a class that was defined in a script, and the caller expects the original.
    original_class = callers_class(job.config["model"]) if is_object_node(job.config["model"]) else None
    if original_class:
        module.__class__ = original_class
    return module


@torch_defaults()
def probe(results: Results, **levels: Any) -> Results:
    """Test trained networks at new loads, such as longer trials.

    Nothing is trained again, and nothing is written to disk.

    Args:
        results: The `Results` of networks that were trained under `protocol=load_probe`, which most tasks use.
        levels: The levels to test at. Each keyword is a key of that protocol, such as `distractors=[50, 5000]` or
            `lesions=[0.1, 0.5]`. For any other key of the task, such as `task.steps`, write `levels={"steps": [99]}`.

    Returns:
        The same `Results`, with the new tests in the table `probe` in place of the old ones.

    Example:
        >>> import wmlab
        >>> results = wmlab.run("task=orient_recall", "seeds=1", "train.epochs=1", "protocol.test_size=10")
        >>> wmlab.probe(results, distractors=[50, 500]).table("probe")["level"].tolist()
        [50.0, 500.0]
    """
    unknown_keys = [key for key in levels if key not in (*PROBE_KEYS, "test_size")]
    if unknown_keys:
        raise UserError(f"probe takes {', '.join(PROBE_KEYS)} and test_size, but not {unknown_keys[0]}.")
    return replace(results, jobs=[_probe_job(results, job, levels) for job in results.jobs], folder=None)


def members_of_job(results: Results, job: JobResult) -> list[StoredNetwork]:
    """Return the job's members in order. Raise if they are not networks."""
    parts = trained_parts(results, job)
    numbers = _members(job)
    weights = with_seeds(job.weights(), job.config, numbers, parts.model, network_shape(parts))
    return [
        StoredNetwork(job, parts, number, status, {name: rows[row] for name, rows in weights.items()})
        for row, (number, status) in enumerate(zip(numbers, job.tables["members"]["status"], strict=True))
    ]


def members_of_condition(results: Results, condition: Condition) -> list[StoredNetwork]:
    """Return the condition's members, in the order of `condition.members`."""
    return [
        member
        for job, indices in zip(condition.jobs, condition.member_indices, strict=True)
        for member in members_of_job(results, job)
        if member.number in indices.index
    ]


def network_shape(parts: Parts) -> Shape:
    """Return the shape of what the job's networks take and give."""
    if isinstance(parts.model, TrainedByReward):
        return parts.model.shape_in(parts.task)
    return parts.protocol.shape(parts.task)


def trained_parts(results: Results, job: JobResult) -> Parts:
    """Build the parts with which a job's networks were trained. Raise if its members are not networks."""
    parts = rebuilt_parts(results, job)
    if not isinstance(parts.model, NetworkModel):
        model = job.choices["model"]
        others = sorted({other.choices.get("model", model) for other in results.jobs} - {model})
        narrowing = " or ".join(f'results.where(model="{other}")' for other in others)
        advice = f"Keep only networks, as with {narrowing}." if others else "Its report has its results."
        raise UserError(f"model={model} is not a network. {advice}")
    return parts


def rebuilt_parts(results: Results, job: JobResult) -> Parts:
    """Build the parts with which a job ran, on the CPU.

    Only the user's own files must be as they were. A later wmlab computes the same from the same weights.
    """
    if "protocol" not in job.config:
        raise UserError("These members are people, and have no network.")
    sources.make_importable([*results.import_dirs, str(Path.cwd())])
    if changed := sources.changed_files(job.code):
        raise UserError(
            f"{', '.join(changed)} is missing or has changed since these networks were trained, so their weights "
            "would run through other code. Put that version in the working directory or its old place, or train again."
        )
    with sources.importing_afresh(job.code):
        return assemble(job.config | {"device": "cpu"})


def _probe_job(results: Results, job: JobResult, levels: dict[str, Any]) -> JobResult:
    """Return the job with its networks tested at these levels, in place of those that it was run with."""
    task, model, protocol, run, *_ = trained_parts(results, job)
    if not isinstance(protocol, TrialProtocol):
        raise UserError(f"protocol={job.choices['protocol']} has no probes.")
    settings_without_probes = {key: value for key, value in job.config["protocol"].items() if key not in PROBE_KEYS}
    prober, settings = build("protocol", settings_without_probes | _as_lists(levels))
    prober.prepare(task, model)
    for key, reason in prober.unused_with(task, model).items():
        name = key.removeprefix("protocol.")
        if name in levels and getattr(prober, name):
            raise UserError(f"{key} would have no effect on model={job.choices['model']}, as {reason}.")
    population = Population(run.seed, _members(job), run.threads or machine.cores())
    shape = prober.shape(task)
    weights = with_seeds(job.weights(), job.config, population.members, model, shape)
    rows_by_member = prober.probe(task, model, model.restore(shape, weights, population))
    if not rows_by_member:
        raise UserError("Name some levels, as in probe(results, distractors=[100, 1000]).")
    tables = Result.of_members(population.members, [{"probe": rows} for rows in rows_by_member]).tables
    return replace(job, tables=job.tables | tables, config=job.config | {"protocol": settings})


def _as_lists(levels: Any) -> Any:
    """Convert ranges, tuples and arrays to the plain lists that a config holds."""
    if isinstance(levels, dict):
        return {name: _as_lists(values) for name, values in levels.items()}
    return np.asarray(levels).tolist()


def _members(job: JobResult) -> range:
    """Return the numbers of the job's members."""
    numbers = job.tables["members"]["member"]
    return range(numbers.iloc[0], numbers.iloc[-1] + 1)
