"""Cross-temporal decoding, on activity whose code is known."""

import numpy as np
import pytest
from sklearn.linear_model import RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from wmlab import Trials, UserError
from wmlab.inspection.decoding import PENALTIES, Decodable, Label, cross_temporal_scores, ridge
from wmlab.inspection.labels import named_label


def scores_of(activity, label, kind=None):
    decodable = Decodable.of(Label.of(np.reshape(label, (len(label), 1, -1))), kind, 5, np.random.default_rng(0))
    return cross_temporal_scores(activity, decodable), decodable.chance.item()


@pytest.mark.parametrize("kind", ["classes", "values"])
def test_a_label_that_changes_is_decoded_as_it_is_at_each_step(kind):
    rng = np.random.default_rng(0)
    rules = rng.integers(3, size=(300, 4))
    rules[:, 0] = 1
    is_in_trial = np.arange(4) < rng.integers(3, 5, size=(300, 1))
    label = named_label(Trials(np.zeros((300, 4, 1)), rules, is_in_trial, {"rule": rules}), "rule")
    activity = np.eye(3)[rules] * is_in_trial[..., None]
    scores = cross_temporal_scores(activity, Decodable.of(label, kind, 5, rng))
    assert scores[1:, 1:] == pytest.approx(1, abs=1e-3)
    assert np.isnan(scores[0]).all() and np.isnan(scores[:, 0]).all()
    stale = cross_temporal_scores(activity[:, [0, 1, 1, 1]], Decodable.of(label, kind, 5, rng))
    assert stale[1, 1] > 0.99 and stale[1, 2] < 0.45 and stale[2, 2] < 0.45


def test_between_answers_a_label_is_that_of_the_next():
    trials = Trials(np.zeros((1, 5, 1)), [[7, 0, 9, 0]], [[True, False, True, False]])
    label = named_label(trials, "target")
    assert label.values[label.is_known].ravel().tolist() == [7, 7, 9, 9]


@pytest.mark.parametrize("trials", [12, 80])
def test_the_decoder_is_scikit_learns(trials):
    rng = np.random.default_rng(0)
    activity = rng.normal(size=(trials, 20)) * rng.lognormal(size=20) + 3
    activity[:, 0] = 0.25
    targets = activity[:, 1:3] + rng.normal(size=(trials, 2))
    weights, bias = ridge(activity, targets)
    expected = make_pipeline(StandardScaler(), RidgeCV(PENALTIES)).fit(activity, targets).predict(activity + 1)
    assert (activity + 1) @ weights + bias == pytest.approx(expected)


def test_a_stable_code_carries_over_and_a_moving_one_does_not():
    rng = np.random.default_rng(0)
    values = rng.normal(size=200)
    activity = 0.05 * rng.normal(size=(200, 4, 3))
    activity[:, 1:3, 0] += values[:, None]
    activity[:, 3, 1] += values
    scores, chance = scores_of(activity, values)
    carries_over = [[0, 0, 0, 0], [0, 1, 1, 0], [0, 1, 1, 0], [0, 0, 0, 1]]
    assert chance == 0
    assert ((scores > 0.95) == carries_over).all() and ((scores > 0.2) == carries_over).all()


def test_noise_stays_at_chance_with_more_units_than_trials_and_a_rare_class():
    rng = np.random.default_rng(0)
    same_at_each_step = rng.normal(size=(100, 1, 120)).repeat(2, axis=1)  # a leak between steps would score 1
    scores, chance = scores_of(same_at_each_step, ["rare"] * 20 + ["common"] * 80)
    assert chance == 0.5
    assert scores == pytest.approx(0.5, abs=0.15)
    assert scores_of(np.zeros((100, 1, 3)), np.arange(100) % 4)[0] == pytest.approx(0.25)


def test_a_rare_class_between_two_others_is_found():
    classes = np.repeat([0, 1, 2], [90, 10, 100])
    activity = classes[:, None, None] + 0.05 * np.random.default_rng(0).normal(size=(200, 1, 1))
    assert scores_of(activity, classes)[0] == pytest.approx(1)


def test_angles_missing_labels_and_a_step_that_overflowed():
    angles = np.random.default_rng(0).uniform(-np.pi, np.pi, 100)
    activity = np.stack([np.cos(angles), np.sin(angles)], axis=1)[:, None].repeat(2, axis=1)
    activity[50, 1] = np.inf
    angles[:10] = np.nan
    scores, _ = scores_of(activity, angles, "angles")
    assert scores[0, 0] > 0.999 and np.isnan(scores).sum() == 3
    assert scores_of(activity, angles)[0][0, 0] < 0.8


@pytest.mark.parametrize(
    ("label", "kind", "message"),
    [
        ([1] * 20, None, "the same in all"),
        ([0] * 18 + [1] * 2, None, "class 1 has 2 trials"),
        ([0.5, 1.5] * 3, None, "need 10 trials"),
        (["a", "b"] * 10, "values", "only as classes"),
    ],
)
def test_a_label_that_cannot_be_decoded_is_refused(label, kind, message):
    with pytest.raises(UserError, match=message):
        scores_of(None, label, kind)
