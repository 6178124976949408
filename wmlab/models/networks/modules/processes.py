"""The training of a population of modules in several processes.

Threads would not help: torch's steps run Python, so they would wait for each other.
"""

import os
import pickle
from functools import partial
from typing import Any

import psutil

from wmlab.core import class_pickling
from wmlab.core.population import Population
from wmlab.core.shares import MemberShares
from wmlab.core.workers import Workers
from wmlab.models.networks.modules.member_module import MemberTraining, TrainedMember

LEAST_FLOPS_FOR_WORKERS = 1e12  # flops; less work than this is finished before another process has imported torch


def fit_all(training: MemberTraining, population: Population, member_flops: float) -> list[TrainedMember]:
    """Train every member, and return them in order.

    The calling thread trains members itself. Each further thread of the population hands its members to a worker
    process, and waits.
    """
    config = training.config
    shares = MemberShares(population, config.least_share < 1, lambda ended: f"{ended} of {len(population)} trained")
    in_workers: set[int] = set()
    is_worthwhile = member_flops * len(population) > LEAST_FLOPS_FOR_WORKERS and training.device == "cpu"
    workers = Workers(population) if is_worthwhile and min(population.threads, len(population)) > 1 else None
    if workers:
        pickled_training = class_pickling.dumps(training)

    def report(member: int, spent: float) -> None:
        population.raise_if_cancelled()
        for running in (*in_workers.copy(), member):  # a worker says nothing, but trains at about the same pace
            shares.advance(running, spent)

    def fit(member: int) -> TrainedMember:
        checkpoint = population.checkpoint.of_member(member)
        arguments = member, population.initial_weights_of(member), checkpoint, population.curves.of_member(member)
        if workers and workers.serve_this_thread:
            in_workers.add(member)
            trained = workers.call(_fit_in_worker, pickled_training, arguments, os.getpid())
            in_workers.remove(member)
        else:
            trained = training.fit(*arguments, partial(report, member))
        shares.advance(member, len(trained.curve["epoch"]) / config.epochs)
        shares.end(member)
        return trained

    if workers:
        return population.map(fit, population.members)
    return [fit(member) for member in population.members]


def _fit_in_worker(pickled_training: bytes, arguments: Any, caller_pid: int) -> TrainedMember:
    """Train one member in a worker process, which ends if it finds that its caller is gone."""

    def end_if_orphaned(done: float) -> None:
        if not psutil.pid_exists(caller_pid):
            os._exit(1)

    return pickle.loads(pickled_training).fit(*arguments, end_if_orphaned)
