"""Times a population's training on a GPU, beside cuDNN's LSTM and beside the compiled backend on the machine's cores.

python benchmarks/gpu.py [--members 256]
"""

import argparse
from collections.abc import Callable
from functools import partial

import torch
from recurrent import LONG_CASE_STEPS, time_wmlab_step
from rivals import Case
from timing import best_of, print_machine, seconds

from wmlab.core import machine

CASES = [
    Case(steps=20, hidden=20, batch=10, updates=1000),
    Case(steps=50, hidden=50, batch=10, updates=500),
    Case(steps=50, hidden=128, batch=20, updates=200),
    Case(steps=784, hidden=100, batch=50, updates=4),
]
WARM_UP_STEPS = 3


def cudnn_step(case: Case) -> Callable[[], None]:
    """Return a function that takes one training step of a `torch.nn.LSTM` with a linear readout, on fresh trials."""
    lstm = torch.nn.LSTM(case.inputs, case.hidden, device="cuda")
    readout = torch.nn.Linear(case.hidden, 1, device="cuda")
    optimizer = torch.optim.Adam([*lstm.parameters(), *readout.parameters()], lr=0.001, fused=True, capturable=True)

    def step() -> None:
        inputs = torch.rand(case.steps, case.batch, case.inputs, device="cuda")
        states, _ = lstm(inputs)
        loss = (readout(states[-case.scored :]) - inputs[0, :, :1]).square().mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()

    return step


def as_graph(step: Callable[[], None]) -> Callable[[], None]:
    """Record a step as a CUDA graph, and return the function that replays it."""
    stream = torch.cuda.Stream()
    with torch.cuda.stream(stream):
        for _ in range(WARM_UP_STEPS):
            step()
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=stream):
        step()
    graph.step = step  # The graph points into the step's tensors, which must stay alive.
    return graph.replay


def time_steps(step: Callable[[], None], updates: int) -> float:
    """Return the seconds of one step, once the GPU has finished."""

    def repeat(count: int) -> None:
        for _ in range(count):
            step()
        torch.cuda.synchronize()

    repeat(WARM_UP_STEPS)
    return seconds(partial(repeat, updates)) / updates


def main() -> None:
    """Print a row for each case, with the milliseconds of one member's step."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--members", type=int, default=256)
    members = parser.parse_args().members
    cores = machine.cores()
    print_machine()
    print(f"{torch.cuda.get_device_name()}, {members} members")
    print(f"| Steps, units, batch | wmlab on the GPU | cuDNN | cuDNN in a CUDA graph | wmlab on {cores} cores |")
    for device in ("cuda", "cpu"):  # This pays for imports and compilation.
        time_wmlab_step(Case(steps=5, hidden=5, batch=10, updates=3), "gating=mult", members=2, device=device)
    for case in CASES:
        time_wmlab = partial(time_wmlab_step, case, "gating=mult", members, threads=cores)
        on_gpu, *rivals = best_of(
            2 if case.steps < LONG_CASE_STEPS else 1,
            partial(time_wmlab, device="cuda"),
            partial(time_steps, cudnn_step(case), case.updates),
            partial(time_steps, as_graph(cudnn_step(case)), case.updates),
            partial(time_wmlab, device="cpu"),
        )
        columns = [f"{1e3 * step:.3g} ms, {step / on_gpu:.1f}×" for step in rivals]
        print(f"| {case} | {1e3 * on_gpu:.3g} ms | {' | '.join(columns)} |", flush=True)


if __name__ == "__main__":
    main()
