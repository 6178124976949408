"""The losses that the engines train on: weighted answers, several heads, a user's loss, and penalties."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
import torch

from wmlab import Trials
from wmlab.core.errors import SettingError
from wmlab.core.objectives import CLASSES, SQUARED_ERROR, Classes, Head, SeveralObjectives, SquaredError
from wmlab.core.population import Population
from wmlab.core.scoring import score
from wmlab.core.sequences import Shape
from wmlab.core.task_loss import TaskLoss
from wmlab.models.networks.cells import GatedCell
from wmlab.models.networks.model import RecurrentModel
from wmlab.models.networks.training_config import TrainingConfig

BACKENDS = ["fused", "torch"]
PLAIN_STEP = TrainingConfig(optimizer="sgd", momentum=0.0, clip=None, batch_size=23)


def uncompilable_squared_error(outputs, targets):
    return (outputs - targets).square().mean(dim=1) if outputs.isfinite().all() else outputs.sum(dim=1)


SQUARED_IN_TORCH = SquaredError(TaskLoss(uncompilable_squared_error, takes_classes=False))
CLASSES_IN_TORCH = Classes(TaskLoss(torch.nn.CrossEntropyLoss(reduction="none"), takes_classes=True))


def engine_for(objective, backend="fused", members=range(1), threads=1, **model_keys):
    shape = Shape(5, 2, 3, objective)
    model = RecurrentModel(7, train=PLAIN_STEP, backend=backend, **model_keys)
    flat = np.stack([2 * model.initial(shape, np.random.default_rng(member)) for member in members])
    return model.engine(shape, flat, Population(0, members, threads))


def weighted_trials(objective, count=23):
    rng = np.random.default_rng(0)
    size = count, 3
    targets = rng.integers(3, size=size) if objective.classifies else rng.normal(size=(*size, 3))
    return Trials(rng.normal(size=(count, 5, 2)), targets, rng.random(size) < 0.7, weights=3 * rng.random(size))


def loss_and_gradient(engine, trials):
    """Take one plain step at a rate of 1, so that the change of the weights is the gradient."""
    before = engine.flat.clone()
    loss = engine.learn([0], lambda _: trials, np.ones(1), 0)[0, 0]
    return np.append((before - engine.flat)[0], loss)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("objective", [SQUARED_ERROR, CLASSES, SQUARED_IN_TORCH])
def test_an_answer_of_weight_two_counts_as_two_answers(objective, backend):
    trials = weighted_trials(objective, count=3)
    weighted = Trials(trials.inputs, trials.targets, weights=[2, 1, 0])
    repeated = Trials(trials.inputs[[0, 0, 1]], trials.targets[[0, 0, 1]])
    expected = loss_and_gradient(engine_for(objective, backend), repeated)
    np.testing.assert_allclose(loss_and_gradient(engine_for(objective, backend), weighted), expected, atol=1e-5)


def test_validation_weighs_answers_and_the_tests_scores_do_not():
    class Zeros:
        population = Population(0, range(1))

        def predict(self, rows, trials, stream):
            return [np.zeros((2, 1, 1))]

    trials = Trials(np.zeros((2, 1, 1)), [1, 3], weights=[3, 1])
    scores = score(Zeros(), Shape(1, 1, 1, SQUARED_ERROR), lambda *_: trials, 2)
    assert (scores.loss[0], scores.metrics["mse"][0]) == (3, 5)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(("usual", "in_torch"), [(SQUARED_ERROR, SQUARED_IN_TORCH), (CLASSES, CLASSES_IN_TORCH)])
def test_a_users_form_of_a_usual_loss_takes_the_same_step(usual, in_torch, backend):
    keys = {"noise": 0.1, "activity_cost": 0.5, "layers": 2}
    trials = weighted_trials(usual)
    expected = loss_and_gradient(engine_for(usual, **keys), trials)
    np.testing.assert_allclose(loss_and_gradient(engine_for(in_torch, backend, **keys), trials), expected, atol=1e-5)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("classes", [CLASSES, CLASSES_IN_TORCH])
def test_each_answer_has_the_loss_of_its_head(classes, backend):
    objective = SeveralObjectives(heads=(Head(SQUARED_ERROR, 0, 2), Head(classes, 1, 2)))
    targets = [objective.targets_for(0, np.array([[7.0, -2.0]])), objective.targets_for(1, np.array([[1]]))]
    trials = Trials(np.random.default_rng(0).normal(size=(2, 5, 2)), targets)
    engine = engine_for(objective, backend)
    for_values, for_classes = engine.predict([0], [trials])[0][:, 0]
    errors = for_values[:2] - [7, -2]
    chances = np.exp(for_classes[1:]) / np.exp(for_classes[1:]).sum()
    loss = (np.mean(errors**2) - np.log(chances[1])) / 2
    bias_gradient = (np.append(errors, 0) + np.append(0, chances - [0, 1])) / 2
    assert score(engine, Shape(5, 2, 3, objective), lambda *_: trials, 2).loss[0] == pytest.approx(loss)

    step = loss_and_gradient(engine, trials)
    assert step[-1] == pytest.approx(loss, rel=1e-5)
    np.testing.assert_allclose(engine.layout.split(step[:-1])["readout_bias"], bias_gradient, atol=1e-5)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("objective", [SQUARED_ERROR, SQUARED_IN_TORCH])
def test_a_batch_without_answers_changes_nothing(objective, backend):
    trials = Trials(np.ones((4, 5, 2)), np.full((4, 1, 3), np.nan), mask=np.zeros((4, 1), bool))
    assert not loss_and_gradient(engine_for(objective, backend), trials).any()


def test_a_member_with_a_users_loss_is_the_same_alone_and_on_any_threads():
    trials = weighted_trials(SQUARED_ERROR, count=60)
    alone, among_others = (
        engine_for(SQUARED_IN_TORCH, members=range(2, 3)),
        engine_for(SQUARED_IN_TORCH, "fused", range(4), 2),
    )
    alone.learn([0], lambda _: trials, np.full(1, 0.1), 0)
    among_others.learn(range(4), lambda _: trials, np.full(4, 0.1), 0)
    assert torch.equal(alone.flat[0], among_others.flat[2])


def test_both_backends_learn_alike_from_given_states_and_derivatives():
    rng = np.random.default_rng(0)
    inputs, states = rng.normal(size=(23, 5, 2)), rng.normal(size=(23, 14))
    results = []
    for backend, start in [("fused", states), ("torch", states), ("fused", None)]:
        engine = engine_for(SQUARED_ERROR, backend)
        loss = engine.learn_from(0, inputs, lambda outputs: (np.sin(outputs).sum(), np.cos(outputs)), 0.01, 0, start)
        results.append(np.append(engine.flat[0], loss))
    np.testing.assert_allclose(results[0], results[1], atol=1e-4)
    assert not np.allclose(results[0], results[2], atol=1e-2)


@dataclass(frozen=True)
class Sparse(GatedCell):
    def penalty(self, weights):
        return 0.25 * weights["recurrent"].abs().sum()


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_cells_penalty_joins_the_gradient_and_not_the_recorded_loss(backend):
    trials = weighted_trials(SQUARED_ERROR)
    engine = engine_for(SQUARED_ERROR, backend, gating=Sparse())
    expected = loss_and_gradient(engine_for(SQUARED_ERROR, backend), trials)
    engine.layout.split(expected[:-1])["recurrent"][:] += 0.25 * np.sign(engine.weights()["recurrent"][0])
    np.testing.assert_allclose(loss_and_gradient(engine, trials), expected, atol=1e-5)


def test_a_penalty_that_is_not_one_number_is_refused():
    @dataclass(frozen=True)
    class Unsummed(GatedCell):
        def penalty(self, weights):
            return weights["recurrent"].abs()

    with pytest.raises(SettingError, match="`penalty` must return one number"):
        loss_and_gradient(engine_for(SQUARED_ERROR, gating=Unsummed()), weighted_trials(SQUARED_ERROR))


def test_the_rate_warms_up_and_then_follows_half_a_cosine():
    config = TrainingConfig(warmup=2)
    assert config.rate_shares(np.arange(6), 6).tolist() == [0.5, 1, 1, 1, 1, 1]
    cosine = replace(config, schedule="cosine").rate_shares(np.arange(6), 6)
    assert cosine == pytest.approx([0.5, 1, 1, (2 + 2**0.5) / 4, 0.5, (2 - 2**0.5) / 4])
