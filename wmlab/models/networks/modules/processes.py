"""The training of members one by one, each under a Trainer of its own, in several processes.

Threads would not help: torch's steps run Python, so they would wait for each other.
"""

import pickle
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from wmlab.core.checkpoint import Checkpoint
from wmlab.core.live_curves import LiveCurves
from wmlab.core.networks import Learners, Training, TrainingData
from wmlab.core.population import Population
from wmlab.core.result import stacked
from wmlab.core.shares import MemberShares
from wmlab.core.worker_pickling import dumps_for_worker
from wmlab.core.workers import Workers
from wmlab.models.networks.modules.course import TrainedMember
from wmlab.models.networks.modules.stored import Weights
from wmlab.models.networks.training_config import TrainingConfig

LEAST_FLOPS_FOR_WORKERS = 1e12  # flops; less work than this is finished before another process has imported torch


@dataclass(frozen=True)
class SoloTraining(ABC):
    """How to train any one member of a population. It can be sent to another process."""

    config: TrainingConfig
    data: TrainingData
    device: str

    @abstractmethod
    def train(self, population: Population, weights: Weights | None, report: Callable[[float], None]) -> TrainedMember:
        """Train the only member of this population, going on from its checkpoint if that holds anything.

        Without `weights`, the member starts from its seed. `report` is told the share of its epochs that is done.
        """


class _Assignment(NamedTuple):
    """One member to train, with all that a worker needs of its population."""

    streams: Population  # of this member alone
    initial_weights: Weights | None
    checkpoint: Checkpoint
    curves: LiveCurves

    @classmethod
    def of(cls, population: Population, member: int) -> Self:
        """Return the assignment of one of a population's members."""
        streams = Population(population.seed, range(member, member + 1), stage=population.stage)
        checkpoint = population.checkpoint.of_member(member)
        return cls(streams, population.initial_weights_of(member), checkpoint, population.curves.of_member(member))

    def carry_out(self, training: SoloTraining, report: Callable[[float], None]) -> TrainedMember:
        """Train the member."""
        population = replace(self.streams, checkpoint=self.checkpoint, curves=self.curves)
        return training.train(population, self.initial_weights, report)


def fit_all(training: SoloTraining, population: Population, member_flops: float) -> list[TrainedMember]:
    """Train every member, and return them in order.

    The calling thread trains members itself. Each further thread of the population hands its members to a worker
    process, and waits.
    """
    config = training.config
    shares = MemberShares(population, config.least_share < 1, lambda ended: f"{ended} of {len(population)} trained")
    in_workers: set[int] = set()
    have_run: set[int] = set()  # the members that did not come whole from a checkpoint
    is_worthwhile = member_flops * len(population) > LEAST_FLOPS_FOR_WORKERS and training.device == "cpu"
    workers = Workers(population) if is_worthwhile and min(population.threads, len(population)) > 1 else None
    if workers:
        pickled_training = dumps_for_worker(training)

    def report(member: int, spent: float) -> None:
        population.raise_if_cancelled()
        have_run.add(member)
        for running in (*in_workers.copy(), member):  # a worker says nothing, but trains at about the same pace
            shares.advance(running, spent)

    def fit(member: int) -> TrainedMember:
        assignment = _Assignment.of(population, member)
        if workers and workers.serve_this_thread:
            in_workers.add(member)
            trained = workers.call(_fit_in_worker, pickled_training, assignment)
            in_workers.remove(member)
            have_run.add(member)
        else:
            trained = assignment.carry_out(training, partial(report, member))
        shares.end(member, len(trained.curve["epoch"]) / config.epochs, has_just_run=member in have_run)
        return trained

    if workers:
        return population.map(fit, population.members)
    return [fit(member) for member in population.members]


def joined(members: Sequence[TrainedMember], restore: Callable[[Weights], Learners]) -> Training:
    """Return the members' training as that of their population. `restore` makes its networks from their weights."""
    networks = restore(stacked([member.weights for member in members]))
    diverged = np.array([member.diverged for member in members])
    weights_by_epoch = {
        epoch: stacked([member.weights_by_epoch[epoch] for member in members]) for epoch in members[0].weights_by_epoch
    }
    return Training(networks, [member.curve for member in members], diverged, weights_by_epoch)


def _fit_in_worker(pickled_training: bytes, assignment: _Assignment) -> TrainedMember:
    return assignment.carry_out(pickle.loads(pickled_training), lambda spent: None)
