"""Sums, means and maxima over units in a compiled cell, against torch in value and gradient."""

import ctypes
from dataclasses import dataclass

import numpy as np
import pytest
import torch
from torch.nn import functional

from wmlab.kernels.rows import Reduction
from wmlab.kernels.simd import padded
from wmlab.models.networks.fused.compiler import Strides, _compiled, compile_cell
from wmlab.models.networks.fused.operations import REDUCTIONS
from wmlab.models.networks.fused.tracing import NotCovered, trace_both_modes
from wmlab.models.networks.layout import SHARD_ROWS
from wmlab.models.networks.wiring import Wiring

KEEP = {"dim": -1, "keepdim": True}


def layer_norm(x, *gain_and_bias):
    return functional.layer_norm(x, x.shape[-1:], *gain_and_bias)


def norm_over_both(a, b):
    first, second = layer_norm(torch.cat([a, b], -1), torch.linspace(1, 2, 2 * a.shape[-1])).chunk(2, -1)
    return first * second.sigmoid()


def softmax_over_both(a, b):
    return torch.cat([a, torch.zeros(a.shape), b], -1).softmax(-1)[..., -a.shape[-1] :]


def winner_takes_all(a, b):
    return b * torch.zeros_like(a).scatter(-1, a.argmax(**KEEP), 1.0)


COMMON_TERMS = {
    "layer norm": lambda a, b: layer_norm(layer_norm(a) * b + 1),
    "softmax": lambda a, b: a.softmax(-1) * b - b.log_softmax(-1),
    "extremes": lambda a, b: a.amax(**KEEP) * b - b.amin(**KEEP),
    "first extremes": lambda a, b: a.max(**KEEP).values * b - b.min(-1)[0].unsqueeze(-1),
    "layer norm over two gates": norm_over_both,
}
TERMS = COMMON_TERMS | {
    "sum": lambda a, b: a.sum(2)[..., None] * b,
    "mean": lambda a, b: a - b.mean(**KEEP),
    "mean alone": lambda a, b: (a * b).mean(**KEEP).tanh().expand_as(a),
    "sum of a mean": lambda a, b: a.mean(**KEEP).expand_as(a).sum(**KEEP) * b,
    "mean of a mean": lambda a, b: a.mean(**KEEP).mean(**KEEP) * b,
    "count": lambda a, b: b / (1 + (a > 0).float().sum(**KEEP)),
    "variance": lambda a, b: a.var(**KEEP) * b + b.var(**KEEP, unbiased=False),
    "standard deviation": lambda a, b: b / (a.std(**KEEP) + 0.1),
    "both moments": lambda a, b: sum(torch.var_mean(a, **KEEP)) * b + sum(torch.std_mean(b, **KEEP)),
    "length": lambda a, b: a.norm(**KEEP) * b,
    "other norms": lambda a, b: (a.norm(1, **KEEP) + a.norm(3, **KEEP)) * b,
    "largest size": lambda a, b: (0.3 * a + 0.7).norm(torch.inf, **KEEP) * b,
    "fixed gains": lambda a, b: layer_norm(a, *torch.linspace(1, 2, 2 * a.shape[-1]).chunk(2)) * b,
    "rms norm": lambda a, b: functional.rms_norm(a, a.shape[-1:], eps=1e-3) * b,
    "normalize": lambda a, b: functional.normalize(a, dim=-1, eps=0.01) * b,
    "divisive": lambda a, b: a.relu().square() / (0.5 + a.relu().square().sum(**KEEP)) + b,
    "logsumexp": lambda a, b: a.logsumexp(**KEEP) * b,
    "softmax of large values": lambda a, b: (a + 1024).softmax(-1) * b,
    "softmax over two gates": softmax_over_both,
    "cosine": lambda a, b: functional.cosine_similarity(a + 0.1, b + 0.1, dim=-1)[..., None] * b,
    "maximum of a rounded product": lambda a, b: (a * 0.3 * a + 0.7).amax(**KEEP) * b,
    "maximum over two gates": lambda a, b: torch.cat([a, b], -1).amax(**KEEP) * b,
    "winner takes all": winner_takes_all,
    "loser": lambda a, b: a * (torch.arange(a.shape[-1]) == b.argmin(**KEEP)),
}


@dataclass(frozen=True)
class Reducing:
    term: object
    gates = ("a",)

    def step(self, a, h):
        return self.term(a, h)


def inputs_and_cotangent(units):
    """Return random rows, among them some with ties, some of one sign, and some that are level or zero."""
    values = np.random.default_rng(units).normal(size=(3, SHARD_ROWS, units)).astype(np.float32)
    values[:2, :2] = values[:2, :2].round().clip(-1, 1)
    values[:2, 2] = -1 - abs(values[:2, 2])
    values[:2, 3] = 1 + abs(values[:2, 3])
    values[0, 4] = 0
    values[0, 5] = 2
    return values


def on_torch(cell, a, h, cotangent):
    a, h = (torch.tensor(values[None], requires_grad=True) for values in (a, h))
    new = cell.step(a, h)
    gradients = torch.autograd.grad(new, (a, h), torch.tensor(cotangent[None]), materialize_grads=True)
    return torch.cat([new.detach(), *gradients]).numpy()


def call(address, rows, *arrays):
    kind = ctypes.CFUNCTYPE(None, ctypes.c_int64, *[ctypes.c_void_p] * len(arrays))
    kind(address)(rows, *(array.ctypes.data for array in arrays))


def compiled(cell, a, h, cotangent):
    """Return the new state and both gradients. All padding, all unused rows and the tape start as NaN."""
    rows, units = a.shape
    width = padded(units + 1)
    trace = trace_both_modes(Wiring.of(cell), units).training
    code = compile_cell(trace, Strides(units, width, width, width))
    gate, state, new, parameters, unused = np.full((5, SHARD_ROWS, width), np.nan, np.float32)
    saved = np.full((SHARD_ROWS * code.saved + 1, width), np.nan, np.float32)
    saved[-1] = 7
    for row, values in enumerate(trace.fixed_parameters):
        parameters[row, :units] = values
    gate[:rows, :units] = a
    state[:rows, :units] = h
    call(code.forward, rows, gate, state, saved, parameters, trace.constants, unused, new)
    state[:rows, :units] = cotangent
    call(code.backward, rows, gate, state, saved, parameters, trace.constants, unused)
    results = np.stack([new, gate, state])
    assert np.isnan(results[:, :, units:]).all() and np.isnan(results[:, rows:]).all() and (saved[-1] == 7).all()
    return results[:, :rows, :units]


def assert_agree(name, units, rows=SHARD_ROWS):
    cell, arrays = Reducing(TERMS[name]), inputs_and_cotangent(units)[:, :rows]
    actual, expected = compiled(cell, *arrays), on_torch(cell, *arrays)
    assert np.isfinite(expected).all()
    scale_of_row = 1 + abs(expected).max(axis=(0, 2), keepdims=True)
    np.testing.assert_allclose(actual / scale_of_row, expected / scale_of_row, atol=2e-4, err_msg=name)


@pytest.mark.parametrize("name", COMMON_TERMS)
def test_the_common_reductions_agree_with_torch(name):
    assert_agree(name, units=37)


@pytest.mark.slow
@pytest.mark.parametrize("name", TERMS)
def test_each_reduction_agrees_with_torch(name):
    assert_agree(name, units=3)  # This is also the number of trials that are traced.
    assert_agree(name, units=69, rows=7)


@pytest.mark.slow
@pytest.mark.parametrize("units", [1, 2, 16, 64])
def test_reductions_agree_at_the_edges_of_vectors(units):
    for name in COMMON_TERMS:
        assert_agree(name, units)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["extremes", "first extremes", "winner takes all", "softmax"])
def test_a_nan_spreads_over_its_own_trial_as_in_torch(name):
    cell, arrays = Reducing(TERMS[name]), inputs_and_cotangent(37)
    arrays[0, range(4), [0, 9, 31, 36]] = np.nan
    np.testing.assert_allclose(compiled(cell, *arrays)[0], on_torch(cell, *arrays)[0], atol=1e-5)


def test_lanes_that_leak_into_a_maximum_are_noticed(monkeypatch):
    monkeypatch.setitem(REDUCTIONS, "amax", Reduction(REDUCTIONS["amax"].combine, neutral=0))
    monkeypatch.setattr("wmlab.models.networks.fused.compiler._compiled", _compiled.__wrapped__)
    with pytest.raises(AssertionError, match="Not equal to tolerance"):
        assert_agree("extremes", units=5)


MIXING_TERMS = {
    "members": lambda a, b: a - a.mean(0, keepdim=True),
    "trials": lambda a, b: a - a.mean(1, keepdim=True),
    "trials, in the shape of units": lambda a, b: a - a.sum(1)[..., None],
    "trials, after units": lambda a, b: a - a.sum(-1).amax(-1)[:, None, None],
    "trials, moved to the last axis": lambda a, b: a - a.transpose(1, 2).sum(**KEEP),
    "everything": lambda a, b: a / a.std(),
    "softmax over trials": lambda a, b: a.softmax(1),
    "first maximum over trials": lambda a, b: a - a.max(1).values[..., None],
    "layer norm over trials and units": lambda a, b: functional.layer_norm(a, a.shape[1:]),
    "normalize, whose default axis is the trials'": lambda a, b: functional.normalize(a),
    "a mean for each trial, laid along the units": lambda a, b: a - a.mean(-1)[:, None],
    "some of the units": lambda a, b: a - a[..., :2].mean(**KEEP),
}


@pytest.mark.parametrize("name", MIXING_TERMS)
def test_no_other_reduction_compiles_as_one_over_units(name):
    with pytest.raises(NotCovered) as refusal:
        trace_both_modes(Wiring.of(Reducing(MIXING_TERMS[name])), 3)  # As many units as traced trials.
    assert "cannot trace" not in str(refusal.value)
