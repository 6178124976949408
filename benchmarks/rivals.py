"""Times an LSTM's training step in plain torch, and that of several networks in JAX, each on one thread."""

import os
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import torch
from timing import seconds

os.environ["XLA_FLAGS"] = "--xla_cpu_multi_thread_eigen=false intra_op_parallelism_threads=1"


class Case(NamedTuple):
    """The sizes of one benchmark."""

    steps: int  # in a trial
    hidden: int
    batch: int
    updates: int  # the number of training steps that are timed
    inputs: int = 2
    scored: int = 1  # the number of last steps at which an answer is due

    def __str__(self) -> str:
        sizes = str((self.steps, self.hidden, self.batch))
        return f"{sizes}, {self.inputs} inputs, every step scored" if self.scored > 1 else sizes

    @property
    def matrix_flops(self) -> int:
        """The operations of one update in the forward product, the weights' gradient and the product back to h."""
        return 2 * self.steps * self.batch * (3 * self.hidden + 2 * self.inputs) * 4 * self.hidden


class Network(NamedTuple):
    """An LSTM, or one that differs from it in some way."""

    cell: str = "lstm"  # the name of a function in `jax_networks`
    rank: int | None = None
    layers: int = 1
    noise: float = 0.0


LSTM = Network()


def time_torch_step(case: Case) -> float:
    """Return the seconds of one update of `torch.nn.LSTM` with a linear readout."""
    lstm = torch.nn.LSTM(case.inputs, case.hidden)
    readout = torch.nn.Linear(case.hidden, 1)
    optimizer = torch.optim.Adam([*lstm.parameters(), *readout.parameters()], lr=0.001)

    def train(updates: int) -> None:
        for _ in range(updates):
            inputs = torch.rand(case.steps, case.batch, case.inputs)
            states, _ = lstm(inputs)
            loss = (readout(states[-case.scored :]) - inputs[0, :, :1]).square().mean()
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()

    torch.set_num_threads(1)
    torch.set_flush_denormal(True)  # or the long case would flatter wmlab
    train(1)
    elapsed = seconds(lambda: train(case.updates))
    torch.set_flush_denormal(False)
    return elapsed / case.updates


def jax_step_timer(case: Case, members: int, network: Network = LSTM) -> Callable[[], float]:
    """Compile a network's training in JAX, and return a function that measures its seconds per update and member.

    All updates run in one `scan`, on data that is made beforehand. Several members are stacked with `vmap`.
    """
    import jax
    import jax_networks

    key = jax.random.key(0)
    updates = max(1, case.updates // members)
    arguments = (
        jax_networks.initial_weights(network, case.inputs, case.hidden, key),
        jax.random.uniform(key, (updates, case.steps, case.batch, case.inputs)),
        jax.random.split(key, updates),
    )
    train = partial(jax_networks.train, network, case.scored > 1)
    if members > 1:
        arguments = jax.tree.map(lambda array: jax.numpy.stack([array] * members), arguments)
        train = jax.vmap(train)
    compiled = jax.jit(train).lower(*arguments).compile()

    def time_step() -> float:
        return seconds(lambda: jax.block_until_ready(compiled(*arguments))) / (members * updates)

    return time_step
