"""Models of continuous report as users meet them: in sweeps, as a base for their own, and on published data."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT

import wmlab
from wmlab.core.fitting import PersonTrials
from wmlab.core.intervals import Interval
from wmlab.core.population import Population
from wmlab.fitting.person import FreeParameter, fit_person
from wmlab.models.visual.model import VisualModel
from wmlab.models.visual.resources import EqualPrecision, VariablePrecision
from wmlab.models.visual.slots import Slots, SlotsAveraging
from wmlab.protocols.load_probe import LoadProbe
from wmlab.protocols.rounds import Rounds
from wmlab.tasks.environments.card_sorting import CardSorting
from wmlab.tasks.sequences.colour_arrays import ChangeDetection, ContinuousReport
from wmlab.tasks.sequences.ignore_update import IgnoreUpdate

SMALL = "task=continuous_report", "seeds=2", "protocol.test_size=100", "protocol.levels.set_size=[1,8]"
FOLDER = os.environ.get("WMLAB_PEOPLE")


@dataclass(frozen=True)
class Cardioid(VisualModel):
    """A user's model, with a bias and a choice of mistakes."""

    strength: float = 0.9
    bias: float = 0
    mistake: str = ""

    def density(self, error, set_size):
        strength = min(1, self.strength) if self.mistake == "min" else self.strength
        density = (1 + strength * np.cos(error - self.bias)) / (2 * np.pi)
        match self.mistake:
            case "degrees":
                return density * np.pi / 180
            case "large arrays":
                return density * (1.01 if set_size > 3 else 1)
            case "mean over errors":
                return density / (2 * np.pi * density.mean(axis=-1, keepdims=True))
            case "one number":
                return 1 / (2 * np.pi)
            case "log of zero":
                return density * np.log(strength - strength)
        return density


def alone(table):
    return PersonTrials(table, np.zeros(len(table), int), np.zeros(len(table), int), folds=1)


def guesses(count=40):
    errors = np.random.default_rng(0).uniform(-3, 3, count)
    return alone(pd.DataFrame({"set_size": np.resize([1, 4], count), "target": 0, "response": errors, "error": errors}))


def test_a_users_model_with_a_bias_is_simulated_and_fitted():
    rng = np.random.default_rng(0)
    trials = alone(Cardioid(bias=1).simulate(guesses(2000), {}, rng))
    free = [FreeParameter("strength", Interval(0, 1)), FreeParameter("bias", Interval(-2, 2))]
    fit = fit_person(Cardioid(), trials, free, 3, rng)
    assert fit.parameters == {"strength": pytest.approx(0.9, abs=0.07), "bias": pytest.approx(1, abs=0.1)}


@pytest.mark.parametrize(
    ("mistake", "highest", "message"),
    [
        ("degrees", 1, "sums to 0.01745 at set_size=1, strength=0.5"),
        ("large arrays", 1, "sums to 1.01 at set_size=4"),
        ("", 1.5, "is negative at set_size=1, strength=1.5"),
        ("log of zero", 1, "is not finite"),
        ("mean over errors", 1, "changes from call to call"),
        ("min", 1, "use `np.minimum`"),
        ("one number", 1, r"has the shape \(\)"),
    ],
)
def test_what_is_no_density_gets_no_likelihood(mistake, highest, message):
    with pytest.raises(wmlab.UserError, match=message):
        Cardioid(mistake=mistake).likelihood(guesses())({"strength": np.array([[0.5], [highest]])})


def test_what_is_no_density_at_some_probed_level_is_refused_before_a_sweep():
    task, model = ContinuousReport(set_size=2), Cardioid(mistake="large arrays")
    LoadProbe(levels={"set_size": [3]}).prepare(task, model)
    with pytest.raises(wmlab.UserError, match=r"sums to 1\.01 at set_size=4"):
        LoadProbe(levels={"set_size": [3, 4]}).prepare(task, model)


def test_trials_that_a_model_cannot_score_are_refused_with_the_reason():
    assert "swap_rate" in Slots(swaps=True).ranges and "swap_rate" not in Slots().ranges
    with pytest.raises(wmlab.UserError, match=r"model\.swaps: needs every trial's non-targets"):
        Slots(swaps=True).likelihood(guesses())
    with pytest.raises(wmlab.UserError, match="only does continuous report"):
        Slots().likelihood(alone(pd.DataFrame({"set_size": [2], "target": [1], "response": [0]})))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("task=continuous_report train.lr=0.1", "train.lr: this job has no `train` settings"),
        ("task=continuous_report protocol.lesions=[0.1]", "no effect, as this model is not trained"),
        ("task=continuous_report model.swap_rate=0.1", "no effect, as model.swaps is false"),
    ],
)
def test_a_sweep_refuses_keys_that_a_closed_form_has_no_use_for(cli, words, message):
    status, output = cli("model=slots --plan", words)
    assert status != 0 and message in output


def test_a_task_that_a_closed_form_cannot_do_is_refused_with_the_reason():
    with pytest.raises(wmlab.UserError, match="Slots only does continuous report"):
        LoadProbe().prepare(ChangeDetection(), Slots())
    with pytest.raises(wmlab.UserError, match="Slots learns nothing"):
        Rounds().prepare(CardSorting(), Slots())


@pytest.mark.parametrize("task", [ContinuousReport(set_size=4), IgnoreUpdate(set_size=4)])
def test_a_closed_form_answers_a_task_with_the_errors_of_its_equations(task):
    def run(model, members=range(2)):
        return LoadProbe(test_size=2000).run(task, model, Population(0, members)).tables["members"]

    # Half of the answers are next to exact, and the others are guesses, so the mean cosine is a half.
    members = run(Slots(capacity=2, kappa=10_000))
    assert members["absolute_error"].tolist() == pytest.approx([45, 45], abs=4)
    assert members["mse"].tolist() == pytest.approx([0.375, 0.375], abs=0.02)
    assert members["mse"].nunique() == 2
    assert run(Slots(capacity=2, kappa=10_000), range(1, 2))["mse"][0] == members["mse"][1]
    swapping = run(Slots(capacity=4, kappa=10_000, swaps=True, swap_rate=1))
    assert swapping["absolute_error"].tolist() == pytest.approx([67.5, 67.5], abs=4)


@pytest.mark.slow
def test_closed_forms_and_a_network_share_a_sweep_in_which_only_the_network_is_trained():
    keys = "model=wrapped_cauchy,slots,rnn", "train.epochs=1", "train.epoch_size=50", "model.hidden=4"
    results = wmlab.run(*SMALL, *keys, "protocol.levels.delay=[]", config_dir=ROOT / "examples")
    for name in ("members", "probe", "errors", "mixture", "trials"):
        assert set(results.table(name)["model"]) == {"wrapped_cauchy", "slots", "rnn"}
    assert set(results.table("learning")["model"]) == {"rnn"}
    slots = results.where(model="slots")
    assert "train" not in slots.jobs[0].config
    assert not {"epochs", "parameters", "trained"} & {*slots.table("members"), *slots.table("probe")}
    assert "None of the 2 networks learned" in results.answer()
    assert "learned" not in slots.answer() and "trained" not in slots.answer()


@pytest.mark.slow
@pytest.mark.skipif(not FOLDER, reason="WMLAB_PEOPLE is not set")
def test_variable_precision_accounts_best_for_oberauer_and_lins_people():
    trials = wmlab.people(next(Path(FOLDER).rglob("oberauer_2017.csv")), unit="degrees").table("trials")
    rng = np.random.default_rng(0)
    sums = []
    for model in (VariablePrecision(), SlotsAveraging(), Slots(), EqualPrecision()):
        free = [FreeParameter(*pair) for pair in model.ranges.items()]
        starts = getattr(model, "starts", 3)
        fits = [fit_person(model, alone(table), free, starts, rng) for _, table in trials.groupby("member")]
        sums.append(sum(fit.log_likelihood for fit in fits))
    assert sums == pytest.approx([-17_352.3, -17_683.7, -17_810.2, -18_850.9], abs=0.2)
