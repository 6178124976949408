"""The HRR algebra inside kernels. It works on half spectra, where binding is a product and no FFT is needed.

A *split spectrum* is a float32 array (2, bins) of real and imaginary parts, with a bin for each frequency. It is
padded with zeros to a multiple of `LANES`, so that a loop can take that many bins at a time.
"""

import numpy as np

from wmlab.hrr import algebra
from wmlab.kernels.jit import inline, subroutine
from wmlab.kernels.simd import LANES, Lanes, aligned_zeros, at_least, fma, load, padded, splat, sqrt, store, total

Complex = tuple[Lanes, Lanes]  # the real and the imaginary parts of `LANES` bins
_SMALLEST_SQUARE = 1e-30  # so that normalising zero gives zero


def split(spectra: np.ndarray) -> np.ndarray:
    """Return complex half spectra as split spectra."""
    *shape, bins = spectra.shape
    parts = aligned_zeros(*shape, 2, padded(bins))
    parts[..., 0, :bins] = spectra.real
    parts[..., 1, :bins] = spectra.imag
    return parts


def merged(parts: np.ndarray, length: int) -> np.ndarray:
    """Return the split spectra of vectors of this length as complex half spectra, which undoes `split`."""
    bins = length // 2 + 1
    spectra = np.empty((*parts.shape[:-2], bins), np.complex64)
    spectra.real = parts[..., 0, :bins]
    spectra.imag = parts[..., 1, :bins]
    return spectra


def to_vectors(parts: np.ndarray, length: int) -> np.ndarray:
    """Return the vectors of this length, in the time domain, that have these split spectra."""
    return algebra.from_spectra(merged(parts, length), length)


def parseval(length: int) -> np.ndarray:
    """Return `algebra.parseval_weights`, padded to the width of a split spectrum."""
    return split(algebra.parseval_weights(length))[0]


@inline
def load_bins(spectrum: np.ndarray, k: int) -> Complex:
    """Return the `LANES` bins that start at bin `k`."""
    return load(spectrum, (0, k)), load(spectrum, (1, k))


@inline
def store_bins(spectrum: np.ndarray, k: int, bins: Complex) -> None:
    """Overwrite the `LANES` bins that start at bin `k`."""
    store(spectrum, (0, k), bins[0])
    store(spectrum, (1, k), bins[1])


@inline
def times(a: Complex, b: Complex) -> Complex:
    """Return the complex product of `a` and `b`, bin by bin."""
    return a[0] * b[0] - a[1] * b[1], fma(a[0], b[1], a[1] * b[0])


@inline
def plus_scaled(a: Complex, scale: float, b: Complex) -> Complex:
    """Return a + scale·b, bin by bin."""
    return fma(scale, b[0], a[0]), fma(scale, b[1], a[1])


@inline
def inner(a: Complex, b: Complex) -> Lanes:
    """Return Re(a·conj(b)), bin by bin."""
    return fma(a[0], b[0], a[1] * b[1])


@inline
def clear(target: np.ndarray) -> None:
    """Set the split spectrum `target` to zero."""
    for k in range(0, target.shape[1], LANES):
        store_bins(target, k, (splat(0.0), splat(0.0)))


@inline
def bind(target: np.ndarray, a: np.ndarray, b: np.ndarray) -> None:
    """Write a ∧ b into `target`, which may be `a` or `b` itself."""
    for k in range(0, target.shape[1], LANES):
        store_bins(target, k, times(load_bins(a, k), load_bins(b, k)))


@inline
def unbind(target: np.ndarray, a: np.ndarray, b: np.ndarray) -> None:
    """Write the binding of `a` with the inverse of `b` into `target`, which may be `a` or `b` itself."""
    for k in range(0, target.shape[1], LANES):
        real, imaginary = load_bins(b, k)
        store_bins(target, k, times(load_bins(a, k), (real, splat(0.0) - imaginary)))


@inline
def scale_and_add(target: np.ndarray, scale: float, a: np.ndarray) -> None:
    """Multiply `target` by the scale, and then add `a` to it."""
    for k in range(0, target.shape[1], LANES):
        store_bins(target, k, plus_scaled(load_bins(a, k), scale, load_bins(target, k)))


@inline
def add_scaled(target: np.ndarray, scale: float, a: np.ndarray) -> None:
    """Add scale·a to `target`."""
    for k in range(0, target.shape[1], LANES):
        store_bins(target, k, plus_scaled(load_bins(target, k), scale, load_bins(a, k)))


@inline
def dot(parseval_weights: np.ndarray, a: np.ndarray, b: np.ndarray) -> float:
    """Return the dot product that `a` and `b` have in the time domain."""
    sums = splat(0.0)
    for k in range(0, a.shape[1], LANES):
        sums = fma(load(parseval_weights, k), inner(load_bins(a, k), load_bins(b, k)), sums)
    return total(sums)


@subroutine
def normalize(parseval_weights: np.ndarray, target: np.ndarray, by_modulus: bool) -> None:
    """Normalise `target` in place, as `algebra.unit_modulus` does if `by_modulus`, or else `algebra.unit_length`."""
    squared_length = splat(1.0 if by_modulus else dot(parseval_weights, target, target))
    for k in range(0, target.shape[1], LANES):
        bins = load_bins(target, k)
        squared_divisor = inner(bins, bins) if by_modulus else squared_length
        scale = 1.0 / sqrt(at_least(squared_divisor, _SMALLEST_SQUARE))
        store_bins(target, k, (bins[0] * scale, bins[1] * scale))
