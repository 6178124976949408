"""The kernels of n-task learning's SARSA(λ), against its equations in the time domain."""

import numpy as np
import pytest

import wmlab
from wmlab.core.play import Play
from wmlab.hrr import algebra, spectra
from wmlab.models.ntask.agent import log_modulus

LENGTH, RATE, DISCOUNT, TRACE_DECAY = 70, 0.3, 0.8, 0.6


def test_the_weights_and_values_are_those_of_the_equations():
    keys = f"model.hrr_length={LENGTH} model.lr={RATE} model.discount={DISCOUNT} model.trace_decay={TRACE_DECAY}"
    agent, environment = wmlab.agent("task=sentence", "model=ntl", "model.atrs=1", "model.epsilon=0.5", *keys.split())
    w = spectra.to_vectors(agent.w, LENGTH)
    play = Play(environment, agent, np.random.default_rng(0))
    episodes = [[step for step, _ in play.episode(seed=seed)] for seed in range(20)]

    def x(observation, action):
        role, word = (agent.features[feature] for feature in enumerate(observation.tolist()))
        vectors = spectra.to_vectors(np.stack([role, word, agent.actions[action], agent.atrs[0]]), LENGTH)
        return algebra.bind(algebra.bind(*vectors[:2]), algebra.bind(*vectors[2:]))

    for steps in episodes:
        trace = 0
        for step, next_step in zip(steps, [*steps[1:], None], strict=True):
            q = x(step.observation, step.action) @ w + agent.model.bias
            trace = DISCOUNT * TRACE_DECAY * trace + x(step.observation, step.action)
            next_q = x(next_step.observation, next_step.action) @ w + agent.model.bias if next_step else 0
            w = w + RATE * log_modulus(step.reward + DISCOUNT * next_q - q) * trace

    assert agent.weights()["w"] == pytest.approx(w, abs=1e-5)
    observation = episodes[0][0].observation
    agent.probabilities(observation)
    values = [x(observation, action) @ w + agent.model.bias for action in range(play.actions)]
    assert agent._values() == pytest.approx(values, abs=1e-5)
