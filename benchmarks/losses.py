"""Times a compiled LSTM's training step with a loss that a user wrote in torch, beside the built-in squared error.

python benchmarks/losses.py
"""

from functools import partial

from recurrent import Uniform, time_wmlab_step
from rivals import Case
from timing import best_of, print_machine
from torch import Tensor

from wmlab.core import machine

MEMBERS = 8
CASES = [
    Case(steps=20, hidden=50, batch=20, updates=300),
    Case(steps=50, hidden=50, batch=10, updates=300),
    Case(steps=50, hidden=50, batch=20, updates=150, inputs=24, scored=50),
    Case(steps=50, hidden=128, batch=20, updates=40),
]


class WithLoss(Uniform):
    """The same task, whose squared error is written in torch."""

    def loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        """Return each answer's mean squared error."""
        return (outputs - targets).square().mean(dim=1)


class WithBranchingLoss(WithLoss):
    """The same task, whose loss branches on a value, and so cannot be compiled."""

    def loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        """Return each answer's mean squared error."""
        return super().loss(outputs, targets) if targets[0, 0] >= 0 else outputs.sum(dim=1)


def main() -> None:
    """Print the cost of a user's loss as a multiple of the built-in one's, on all cores."""
    print_machine()
    print("| Steps, units, batch | Compiled | Left to torch |")
    for case in CASES:
        time_step = partial(time_wmlab_step, case, "gating=mult", MEMBERS, machine.cores())
        timers = [partial(time_step, task_class=task_class) for task_class in (Uniform, WithLoss, WithBranchingLoss)]
        built_in, compiled, on_torch = best_of(3, *timers)
        print(f"| {case} | {compiled / built_in:.2f} | {on_torch / built_in:.2f} |")


if __name__ == "__main__":
    main()
