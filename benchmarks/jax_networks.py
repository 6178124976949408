"""The benchmark's networks, and their training with Adam, as one would write them in JAX."""

from typing import Any

import jax
import optax
from jax import Array
from jax import numpy as jnp
from jax.nn import sigmoid, softmax, standardize

Weights = dict[str, Any]
States = tuple[Array, Array]  # The output h and the memory c.

_OPTIMIZER = optax.adam(0.001)


def lstm(gates: list[Array], c: Array, layer: Weights) -> States:
    """Take a step of the LSTM."""
    i, f, z, o = gates
    c = sigmoid(f) * c + sigmoid(i) * jnp.tanh(z)
    return sigmoid(o) * jnp.tanh(c), c


def layer_norm_lstm(gates: list[Array], c: Array, layer: Weights) -> States:
    """Take a step of the cell in `examples/layer_norm_cell.py`."""

    def normalised(x: Array, place: int) -> Array:
        return standardize(x) * layer["gains"][place] + layer["shifts"][place]

    i, f, z, o = map(normalised, gates, range(4))
    c = sigmoid(f) * c + sigmoid(i) * jnp.tanh(z)
    return sigmoid(o) * jnp.tanh(normalised(c, 4)), c


def softmax_lstm(gates: list[Array], c: Array, layer: Weights) -> States:
    """Take a step of `recurrent.SoftmaxCell`."""
    i, f, z, o = gates
    c = sigmoid(f) * c + softmax(i) * jnp.tanh(z)
    return softmax(o) * jnp.tanh(c), c


def divisive_norm_lstm(gates: list[Array], c: Array, layer: Weights) -> States:
    """Take a step of `recurrent.DivisiveNormCell`."""
    drive, c = lstm(gates, c, layer)
    return drive / jnp.sqrt(1 + jnp.square(drive).mean(-1, keepdims=True)), c


CELLS = {cell.__name__: cell for cell in (lstm, layer_norm_lstm, softmax_lstm, divisive_norm_lstm)}


def initial_weights(network: Any, inputs: int, hidden: int, key: Array) -> Weights:
    """Return the weights of one member of a `rivals.Network`."""

    def uniform(*shape: int) -> Array:
        return jax.random.uniform(key, shape, minval=-1) / hidden**0.5

    layers = []
    for width in [inputs] + [hidden] * (network.layers - 1):
        layer: Weights = {"input": uniform(width, 4 * hidden), "bias": uniform(4 * hidden)}
        if network.rank:
            layer |= {"left": uniform(hidden, network.rank), "right": uniform(network.rank, 4 * hidden)}
        else:
            layer["recurrent"] = uniform(hidden, 4 * hidden)
        if network.cell == "layer_norm_lstm":
            layer |= {"gains": [jnp.ones(hidden)] * 5, "shifts": [jnp.zeros(hidden)] * 5}
        layers.append(layer)
    return {"layers": layers, "readout": uniform(hidden, 1)}


def train(network: Any, scores_every_step: bool, weights: Weights, batches: Array, keys: Array) -> Weights:
    """Return one member's weights after an update on each batch. Each batch has a key for any noise."""

    def loss(weights: Weights, inputs: Array, key: Array) -> Array:
        activity = inputs
        for number, layer in enumerate(weights["layers"], start=1):
            keeps_every_step = scores_every_step or number < network.layers
            activity = _run_layer(network, layer, activity, jax.random.fold_in(key, number), keeps_every_step)
        return jnp.square(activity @ weights["readout"] - inputs[0, :, :1]).mean()

    def update(state: Any, batch_and_key: tuple[Array, Array]) -> Any:
        weights, moments = state
        changes, moments = _OPTIMIZER.update(jax.grad(loss)(weights, *batch_and_key), moments)
        return (optax.apply_updates(weights, changes), moments), None

    (weights, _), _ = jax.lax.scan(update, (weights, _OPTIMIZER.init(weights)), (batches, keys))
    return weights


def _run_layer(network: Any, layer: Weights, inputs: Array, key: Array, keeps_every_step: bool) -> Array:
    """Return a layer's output at every step, or at the last, for inputs (step, sequence, feature)."""
    steps, batch, _ = inputs.shape
    hidden = len(layer["bias"]) // 4

    def step(states: States, drive: tuple[Array, Any]) -> Any:
        h, c = states
        from_input, noise = drive
        from_h = h @ layer["left"] @ layer["right"] if network.rank else h @ layer["recurrent"]
        h, c = CELLS[network.cell](jnp.split(from_input + from_h, 4, axis=-1), c, layer)
        if network.noise:
            h, c = h + noise[0], c + noise[1]
        return (h, c), h if keeps_every_step else None

    noise = network.noise * jax.random.normal(key, (steps, 2, batch, hidden)) if network.noise else None
    zeros = jnp.zeros((batch, hidden))
    (last_h, _), every_h = jax.lax.scan(step, (zeros, zeros), (inputs @ layer["input"] + layer["bias"], noise))
    return every_h if keeps_every_step else last_h
