"""Agents that step in Python use worker processes, and give the same results with any number of them."""

import importlib
import os
import threading
import time
from pathlib import Path

import pytest
from helpers import assert_same_tables

import wmlab
from wmlab.core import python_work
from wmlab.core.population import Population
from wmlab.core.python_work import map_in_python

POPULATION = Population(seed=0, members=range(3), threads=2)
DEADLINE_SECONDS = 120

# The caller's agents dawdle until a worker has had a member, so that these small jobs cannot end without one.
AGENT = f"""
import os, pathlib, time
import numpy as np

RATE = 0.1

class Model:
    def __init__(self, folder):
        self.folder, self.caller = folder, os.getpid()

    def agent(self, environment, rng):
        return Learner(self, environment.action_space.n, rng)

class Learner:
    def __init__(self, model, actions, rng):
        self.model, self.rng, self.values, self.steps = model, rng, np.zeros(actions), 0

    def probabilities(self, observation):
        weights = np.exp(self.values + self.rng.normal(size=len(self.values)))
        return weights / weights.sum()

    def update(self, step):
        self.values[step.action] += RATE * (step.reward - self.values[step.action])

    def record(self):
        mark = pathlib.Path(self.model.folder, "worker")
        if os.getpid() != self.model.caller:
            mark.touch()
        deadline = time.monotonic() + {DEADLINE_SECONDS}
        while not mark.exists() and time.monotonic() < deadline:
            time.sleep(0.05)
        return {{"members": {{"value": self.values.sum()}}}}
"""


@pytest.fixture(autouse=True)
def with_workers_at_once(monkeypatch):
    monkeypatch.setattr(python_work, "SECONDS_WORTH_WORKERS", 0)


def once_a_worker_has_tried(work):
    """Wrap `work`, so that the calling process does nothing until a worker has begun an item."""
    caller, mark = os.getpid(), Path("mark").absolute()

    def wait_and_work(item):
        if os.getpid() != caller:
            mark.touch()
        deadline = time.monotonic() + DEADLINE_SECONDS
        while not mark.exists():
            assert time.monotonic() < deadline
            time.sleep(0.01)
        return work(item)

    return wait_and_work


def test_outputs_come_in_order_from_several_processes():
    outputs = map_in_python(POPULATION, once_a_worker_has_tried(lambda item: (item, os.getpid())), range(50))
    items, processes = zip(*outputs, strict=True)
    assert (items, len(set(processes))) == (tuple(range(50)), 2)


def test_work_that_cannot_be_pickled_stays_with_the_caller():
    lock = threading.Lock()
    outputs = map_in_python(POPULATION, lambda item: time.sleep(0.02) or (lock.locked(), os.getpid()), range(5))
    assert outputs == [(False, os.getpid())] * 5


@pytest.mark.slow
@pytest.mark.parametrize("fault", [lambda: 1 / 0, lambda: os._exit(1), threading.Lock], ids=["raise", "die", "output"])
def test_what_fails_only_in_a_worker_is_done_by_the_caller(fault):
    caller = os.getpid()
    work = once_a_worker_has_tried(lambda item: item if os.getpid() == caller else fault())
    assert map_in_python(POPULATION, work, range(5)) == [0, 1, 2, 3, 4]


@pytest.mark.slow
def test_a_fault_of_the_work_itself_is_raised():
    with pytest.raises(ZeroDivisionError):
        map_in_python(POPULATION, once_a_worker_has_tried(lambda item: 1 / item), [1, 0, 2])


@pytest.mark.slow
@pytest.mark.parametrize(
    "job",
    [
        "task=sentence protocol.epochs=2 protocol.epoch_size=20 evaluate_on=validation protocol.record_trials=true",
        "task=wcst protocol.rounds=null protocol.max_trials=50",
        "task=rlwm protocol.episodes=2",
        "task=gym task.env=FrozenLake-v1 protocol.episodes=20",
        "task=n_back protocol.episodes=5 protocol.test_size=20",
    ],
)
def test_a_worker_gives_the_same_results_even_if_a_script_has_changed_the_agents_module(job, tmp_path, monkeypatch):
    name = f"agent_of_{job.split()[0].removeprefix('task=')}"
    Path(f"{name}.py").write_text(AGENT)
    monkeypatch.syspath_prepend(tmp_path)
    module = importlib.import_module(name)
    module.RATE = 0.7
    model = module.Model(str(tmp_path))
    shared = wmlab.run(*job.split(), "seeds=4", "threads=2", model=model)
    assert Path("worker").exists()
    assert_same_tables(shared, wmlab.run(*job.split(), "seeds=4", "threads=1", model=model))
