"""Times one training step of one member, through the whole training path, beside torch.nn.LSTM and JAX.

pip install ".[benchmark]"
python benchmarks/recurrent.py [--device cuda] [--members 16]
"""

import argparse
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import psutil
from rivals import Case, jax_step_timer, time_torch_step
from timing import best_of, print_machine, seconds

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


def time_wmlab_step(
    case: Case, model: str, members: int, threads: int = 1, device: str = "cpu", task_class: type = Uniform
) -> float:
    """Return a whole job's seconds, divided by its updates and members. `model` is the overrides that pick a model.

    The time includes set-up, Lightning, data, the optimiser and the tables.
    """
    overrides = (
        f"{model} seeds={members} threads={threads} device={device} model.hidden={case.hidden} train.lr=0.001 "
        f"train.batch_size={case.batch} train.epoch_size={case.updates * case.batch} train.epochs=1 "
        "protocol.test_size=1"
    )
    task = task_class(case.steps, case.inputs, case.scored)
    plan, _ = Planner([EXAMPLES]).plan(overrides.split(), {"task": task})
    (job,) = plan.jobs
    return seconds(lambda: compute(job)) / (members * case.updates)


def compare_with_rivals(case: Case, members: int, device: str) -> None:
    """Print the step times of torch, JAX and wmlab's two gatings, and wmlab's share of the machine's matrix rate."""
    if case.steps < LONG_CASE_STEPS:
        repeats, wmlab_members, jax_members = 3, members, members
    else:
        repeats, wmlab_members, jax_members = 2, 4, 2
    lstm, jax_alone, jax_stacked, sub, mult = best_of(
        repeats,
        partial(time_torch_step, case, device),
        jax_step_timer(case, 1),
        jax_step_timer(case, jax_members),
        partial(time_wmlab_step, case, "gating=sub", wmlab_members, device=device),
        partial(time_wmlab_step, case, "gating=mult", wmlab_members, device=device),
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
    models = ["gating=mult", "gating=divisive", "gating=gru", "model=rate_rnn", "gating=gru model.noise=0.1"]
    times = best_of(3, *(partial(time_wmlab_step, CASES[0], model, members) for model in models))
    for model, step in zip(models, times, strict=True):
        print(f"{model} at {CASES[0]}: {1e3 * step:.3g} ms, {step / times[0]:.2f}× the LSTM's")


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
    """Run all of the comparisons."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--members", type=int, default=16)
    options = parser.parse_args()
    print_machine()
    warm_up = Case(steps=5, hidden=5, batch=10, updates=1)  # pays for imports and compilation
    time_wmlab_step(warm_up, "gating=sub", members=1, device=options.device)
    measure_scaling()
    pin_to_one_core()
    compare_cells(options.members)
    for case in CASES:
        compare_with_rivals(case, options.members, options.device)


if __name__ == "__main__":
    main()
