"""The counter-based generator against published answers, and its draws against the normal distribution."""

import numba
import numpy as np
import pytest
from scipy import stats

from wmlab.kernels.noise import fill_normal, noise_key, standard_normal

# The known answers that Salmon et al. publish for Philox4x32-10 with Random123, as (counter, key, words).
KNOWN_ANSWERS = [
    ([0] * 4, [0] * 2, [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]),
    ([0xFFFFFFFF] * 4, [0xFFFFFFFF] * 2, [0x408F276D, 0x41C83B0E, 0xA20BC7C6, 0x6D5451FD]),
    (
        [0x243F6A88, 0x85A308D3, 0x13198A2E, 0x03707344],
        [0xA4093822, 0x299F31D0],
        [0xD16CFE09, 0x94FDCCEB, 0x5001E420, 0x24126EA1],
    ),
]
AXES = "key", "position", "shard", "step", "draw", "sequence", "unit"
SHAPE = 4, 4, 4, 8, 2, 10, 40
LARGEST_Z = 4.5  # A sound generator passes each of about 300 such tests with a probability of 1 − 7e-6.


def philox(counter, key, rounds=10):
    counter = np.broadcast_arrays(*(np.asarray(word, np.uint64) for word in counter))
    for done in range(rounds):
        first_high, first_low = np.divmod(counter[0] * 0xD2511F53, 2**32)
        second_high, second_low = np.divmod(counter[2] * 0xCD9E8D57, 2**32)
        keys = (key[0] + done * 0x9E3779B9) % 2**32, (key[1] + done * 0xBB67AE85) % 2**32
        counter = [second_high ^ counter[1] ^ keys[0], second_low, first_high ^ counter[3] ^ keys[1], first_low]
    return counter


def readable_normal(key, position, shards, steps, shape, rounds=10):
    """Return what `standard_normal` should, in float64."""
    size = np.prod(shape)
    shard, step, counter = np.ix_(shards, steps, range(16 * -(-size // 64)))
    words = philox([counter, step, shard, position], [key % 2**32, key >> 32], rounds)
    draws = []
    for radius_bits, angle_bits in (words[:2], words[2:]):
        radius = np.sqrt(-2 * np.log((radius_bits // 2 + 0.5) / 2**31))
        angle = 2 * np.pi * angle_bits / 2**32
        draws += [radius * np.cos(angle), radius * np.sin(angle)]
    by_group = np.stack([values.reshape(len(shards), len(steps), -1, 16) for values in draws], axis=3)
    return by_group.reshape(len(shards), len(steps), -1)[..., :size].reshape(len(shards), len(steps), *shape)


def sample(generator, **options):
    """Return draws along all the `AXES`, with neighbouring keys, which are the hardest to tell apart."""
    keys, positions, shards, steps = map(range, SHAPE[:4])
    return np.array(
        [[generator(key, position, shards, steps, SHAPE[4:], **options) for position in positions] for key in keys]
    )


def distribution_faults(draws):
    draws = draws.ravel().astype(float)
    faults = set()
    if stats.kstest(draws[:200_000], "norm").pvalue < 1e-4:
        faults.add("shape")
    for power, (mean, variance) in {1: (0, 1), 2: (1, 2), 3: (0, 15), 4: (3, 96)}.items():
        if abs(np.mean(draws**power) - mean) > LARGEST_Z * np.sqrt(variance / len(draws)):
            faults.add("moments")
    for limit in (2, 3, 3.5, 4, 4.5, 5):
        for count in ((draws > limit).sum(), (draws < -limit).sum()):
            if stats.binomtest(count, len(draws), stats.norm.sf(limit)).pvalue < 1e-4:
                faults.add("tails")
    return faults


def dependent_axes(draws):
    """Return the axes along which the draws, or their squares, are correlated at some lag."""
    dependent = set()
    for values in (draws, (draws**2 - 1) / 2**0.5):
        for axis, name in enumerate(AXES):
            by_place = np.moveaxis(values, axis, 0).reshape(SHAPE[axis], -1)
            products = by_place @ by_place.T
            for lag in range(1, SHAPE[axis]):
                if abs(products.trace(lag)) > LARGEST_Z * np.sqrt(by_place[lag:].size):
                    dependent.add(name)
    return dependent


@pytest.mark.parametrize(("counter", "key", "words"), KNOWN_ANSWERS)
def test_the_readable_generator_gives_the_published_answers(counter, key, words):
    assert philox(counter, key) == words


@pytest.mark.parametrize("shape", [(1,), (63,), (64,), (2, 10, 21)])
@pytest.mark.parametrize(("key", "position"), [(0, 0), (noise_key(np.random.default_rng(0)), 2**32 - 1)])
def test_the_kernel_gives_the_readable_generators_draws(key, position, shape):
    address = key, position, range(3, 5), range(998, 1001), shape
    np.testing.assert_allclose(standard_normal(*address), readable_normal(*address), atol=2e-5)


def test_a_draw_does_not_depend_on_what_is_drawn_with_it():
    together = standard_normal(5, 6, range(3), range(4), (3, 10, 7))
    np.testing.assert_array_equal(standard_normal(5, 6, range(2, 3), range(1, 4), (1, 10, 7)), together[2:, 1:, :1])


@pytest.mark.slow
def test_a_kernel_fills_its_array_and_nothing_beyond():
    draws = np.full((3, 10, 7), 9, np.float32)
    numba.njit(lambda array: fill_normal(array, 5, 6, 2, 1))(draws[1])
    np.testing.assert_array_equal(draws[1], standard_normal(5, 6, range(2, 3), range(1, 2), (10, 7))[0, 0])
    assert (draws[[0, 2]] == 9).all()


def test_the_draws_are_normal_and_independent_along_every_axis():
    draws = sample(standard_normal)
    assert not distribution_faults(draws)
    assert not dependent_axes(draws)


@pytest.mark.slow
def test_the_far_tails_are_normal():
    assert not distribution_faults(standard_normal(1, 0, range(1), range(2000), (10_000,)))


@pytest.mark.slow
def test_broken_generators_are_noticed():
    draws = sample(standard_normal)
    assert "tails" in distribution_faults(draws.clip(-4, 4))
    assert "moments" in distribution_faults(1.01 * draws)
    assert dependent_axes(sample(readable_normal, rounds=3))
    for axis, name in enumerate(AXES):
        sharing_a_size = np.copysign(draws.take([0], axis), draws)
        assert name in dependent_axes(sharing_a_size)
