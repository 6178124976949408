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
    Case(steps=20, hidden=20, batch=10, updates=1000),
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


def main() -> None:
    """Print the cost of a user's loss as a multiple of the built-in one's, on one core and on all."""
    print_machine()
    for case in CASES:
        for threads in sorted({1, machine.cores()}):
            time_step = partial(time_wmlab_step, case, "gating=mult", MEMBERS, threads)
            built_in, users = best_of(3, time_step, partial(time_step, task_class=WithLoss))
            print(f"{case}, threads={threads}: {1e3 * users:.3g} ms, {users / built_in:.2f}× the built-in loss")


if __name__ == "__main__":
    main()
