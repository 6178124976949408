"""Times one training step of one member, through the whole training path, beside torch.nn.LSTM and JAX.

pip install ".[benchmark]"
python benchmarks/recurrent.py [--only scaling cells variants rivals] [--members 16]
"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from rivals import LSTM, Case, Network, jax_step_timer, time_torch_step
from timing import best_of, print_machine, seconds
from torch import Tensor

from wmlab import Trials
from wmlab.config.planner import Planner
from wmlab.core.machine import matrix_rate
from wmlab.running.execution import compute

EXAMPLES = Path(__file__).parents[1] / "examples"
CASES = [
    Case(steps=20, hidden=20, batch=10, updates=1000),
    Case(steps=50, hidden=50, batch=10, updates=200),
    Case(steps=50, hidden=128, batch=20, updates=40),
    Case(steps=784, hidden=100, batch=50, updates=2),
    Case(steps=50, hidden=50, batch=20, updates=100, inputs=24, scored=50),
]
PARTS = "scaling", "cells", "variants", "rivals"
LONG_CASE_STEPS = 100  # a case with this many steps or more is timed with fewer members and repeats


@dataclass(frozen=True)
class Uniform:
    """The rivals' task: random inputs, of which the first is to be reported."""

    steps: int
    inputs: int
    scored: int  # the number of last steps at which an answer is due

    outputs = 1
    objective = "mse"
    chance = 1 / 12  # the variance of a uniform number

    def sample(self, rng: np.random.Generator, count: int) -> Trials:
        """Draw `count` trials."""
        inputs = rng.random((count, self.steps, self.inputs), np.float32)
        return Trials(inputs, inputs[:, :1, 0].repeat(self.scored, axis=1))


class SoftmaxCell:
    """An LSTM cell whose units compete for input and for output."""

    def step(self, i: Tensor, f: Tensor, z: Tensor, o: Tensor, c: Tensor) -> tuple[Tensor, Tensor]:
        """Return the output and the new memory."""
        c = f.sigmoid() * c + i.softmax(-1) * z.tanh()
        return o.softmax(-1) * c.tanh(), c


class DivisiveNormCell:
    """An LSTM cell whose output is divided by the pooled activity of all units."""

    def step(self, i: Tensor, f: Tensor, z: Tensor, o: Tensor, c: Tensor) -> tuple[Tensor, Tensor]:
        """Return the output and the new memory."""
        c = f.sigmoid() * c + i.sigmoid() * z.tanh()
        drive = o.sigmoid() * c.tanh()
        return drive / (1 + drive.square().mean(-1, keepdim=True)).sqrt(), c


# Each variant of the LSTM, as wmlab is given it and as JAX is.
VARIANTS = {
    "LSTM": ("gating=mult", LSTM),
    "layer norm": ("gating=layer_norm", Network("layer_norm_lstm")),
    "softmax": (SoftmaxCell(), Network("softmax_lstm")),
    "divisive normalisation": (DivisiveNormCell(), Network("divisive_norm_lstm")),
    "model.rank=2": ("gating=mult model.rank=2", Network(rank=2)),
    "model.layers=2": ("gating=mult model.layers=2", Network(layers=2)),
    "model.noise=0.1": ("gating=mult model.noise=0.1", Network(noise=0.1)),
}


def time_wmlab_step(
    case: Case, model: object, members: int, threads: int = 1, device: str = "cpu", task_class: type = Uniform
) -> float:
    """Return a whole job's seconds, divided by its updates and members. `model` is a cell, or overrides that pick one.

    The time includes set-up, Lightning, data, the optimiser and the tables.
    """
    return job_timer(case, model, members, threads, device, task_class)() / (members * case.updates)


def job_timer(
    case: Case, model: object, members: int, threads: int = 1, device: str = "cpu", task_class: type = Uniform
) -> Callable[[], float]:
    """Plan a job, and return a function that runs it and gives its seconds."""
    choice, cell = (model, {}) if isinstance(model, str) else ("", {"gating": model})
    overrides = (
        f"{choice} seeds={members} threads={threads} device={device} model.hidden={case.hidden} train.lr=0.001 "
        f"train.batch_size={case.batch} train.epoch_size={case.updates * case.batch} train.epochs=1 "
        "protocol.test_size=1"
    )
    task = task_class(case.steps, case.inputs, case.scored)
    plan, _ = Planner([EXAMPLES]).plan(overrides.split(), {"task": task, **cell})
    (job,) = plan.jobs
    return lambda: seconds(lambda: compute(job))


def compare_with_rivals(case: Case, members: int) -> None:
    """Print the step times of torch, JAX and wmlab's two gatings, and wmlab's share of the machine's matrix rate."""
    if case.steps < LONG_CASE_STEPS:
        repeats, wmlab_members, jax_members = 3, members, members
    else:
        repeats, wmlab_members, jax_members = 2, 4, 2
    lstm, jax_alone, jax_stacked, sub, mult = best_of(
        repeats,
        partial(time_torch_step, case),
        jax_step_timer(case, 1),
        jax_step_timer(case, jax_members),
        partial(time_wmlab_step, case, "gating=sub", wmlab_members),
        partial(time_wmlab_step, case, "gating=mult", wmlab_members),
    )
    jax = min(jax_alone, jax_stacked)
    rate = matrix_rate(1024)
    jax_times = f"JAX {1e3 * jax_alone:.3g} ms alone and {1e3 * jax_stacked:.3g} under vmap"
    print(f"{case}: nn.LSTM {1e3 * lstm:.3g} ms; {jax_times}")
    for name, step in (("sub", sub), ("mult", mult)):
        share = f"{case.matrix_flops / step / rate:.0%} of {rate / 1e9:.0f} GFLOP/s"
        print(f"  {name:4} {1e3 * step:.3g} ms, {lstm / step:.1f}× nn.LSTM, {jax / step:.1f}× JAX, {share}")


def compare_cells(members: int) -> None:
    """Print the step time of other cells beside the LSTM's, in the smallest case."""
    models = ["gating=mult", "gating=divisive", "gating=gru", "model=rate_rnn", "model=stsp"]
    times = best_of(3, *(partial(time_wmlab_step, CASES[0], model, members) for model in models))
    for model, step in zip(models, times, strict=True):
        print(f"{model} at {CASES[0]}: {1e3 * step:.3g} ms, {step / times[0]:.2f}× the LSTM's")


def compare_variants(members: int) -> None:
    """Print each variant's cost beside the LSTM's in the two small cases, and its lead over JAX in the first.

    A job's set-up, in which a user's cell is checked and traced, is given apart, as JAX's compilation is not timed.
    """
    small, larger = CASES[0], CASES[1]._replace(updates=100)
    timers = []
    for model, network in VARIANTS.values():
        timers += [job_timer(case, model, members) for case in (small._replace(updates=1), small, larger)]
        timers += [jax_step_timer(small, jax_members, network) for jax_members in (1, members)]
    set_up, small_job, larger_job, *jax_steps = np.reshape(best_of(2, *timers), (len(VARIANTS), -1)).T
    small_step = (small_job - set_up) / (members * (small.updates - 1))
    larger_step = (larger_job - set_up) / (members * larger.updates)
    table = {
        f"ms at {small}": 1e3 * small_step,
        "× the LSTM's": small_step / small_step[0],
        "lead over JAX": np.min(jax_steps, axis=0) / small_step,
        f"ms at {larger}": 1e3 * larger_step,
        "× the LSTM's there": larger_step / larger_step[0],
        "set-up in s": set_up,
    }
    print(pd.DataFrame(table, index=list(VARIANTS)).to_string(float_format="{:.3g}".format))


def measure_scaling() -> None:
    """Print how the time grows with steps and members, and what a second thread gains."""
    small = Case(steps=50, hidden=50, batch=10, updates=100)
    large = Case(steps=784, hidden=100, batch=50, updates=6)
    time_lstm = partial(time_wmlab_step, model="gating=mult")
    base, two_threads, more_steps, more_members, large_one_thread, large_two_threads = best_of(
        2,
        partial(time_lstm, small, members=10),
        partial(time_lstm, small, members=10, threads=2),
        partial(time_lstm, small._replace(steps=500), members=10),
        partial(time_lstm, small, members=100),
        partial(time_lstm, large, members=1),
        partial(time_lstm, large, members=1, threads=2),
    )
    print(
        f"ten times the steps: {more_steps / base:.1f}× the time; "
        f"ten times the members: {10 * more_members / base:.1f}×"
    )
    print(
        f"two threads against one: {base / two_threads:.2f}× for ten members, "
        f"and {large_one_thread / large_two_threads:.2f}× for one of {large}"
    )


def pin_to_one_core() -> None:
    """Keep this process on one core, where the system allows. XLA's runtime has threads that no flag turns off."""
    process = psutil.Process()
    if hasattr(process, "cpu_affinity"):
        process.cpu_affinity(process.cpu_affinity()[:1])


def main() -> None:
    """Run the comparisons that are asked for."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS, help="the parts to run; all by default")
    parser.add_argument("--members", type=int, default=16)
    options = parser.parse_args()
    print_machine()
    warm_up = Case(steps=5, hidden=5, batch=10, updates=1)  # pays for imports and compilation
    time_wmlab_step(warm_up, "gating=sub", members=1)
    if "scaling" in options.only:
        measure_scaling()
    pin_to_one_core()
    if "cells" in options.only:
        compare_cells(options.members)
    if "variants" in options.only:
        compare_variants(options.members)
    if "rivals" in options.only:
        for case in CASES:
            compare_with_rivals(case, options.members)


if __name__ == "__main__":
    main()
