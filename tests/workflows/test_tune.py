import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import TINY_CARDS, TINY_RNN, assert_same_tables, assert_tunes_alike, resume, write_lab

import wmlab
from wmlab.config.planner import Planner
from wmlab.core.intervals import Interval
from wmlab.core.population import Population
from wmlab.reporting import report
from wmlab.reporting.workflow import restored
from wmlab.running import execution as running
from wmlab.workflows.tune import plan_tuning
from wmlab.workflows.tune.planning import plan_conditions
from wmlab.workflows.tune.records import Trial

pytestmark = pytest.mark.slow

# Its cost is least, 1, at x = best, and each member adds noise of its own.
BOWL = """
import math, wmlab

class Bowl:
    measures = (wmlab.Measure("cost", scale="log", better="lower", headline=True),)

    def __init__(self, x: float = 1.0, best: float = 1.0, copy=0.0, breaks_above=1e9, flat=False):
        self.x, self.best, self.breaks_above, self.flat = x, best, breaks_above, flat

    def sorter(self, task, rng):
        return Player(self, rng.lognormal(0, 0.01))

class Player:
    def __init__(self, model, noise):
        self.model, self.noise = model, noise

    def choose(self, card):
        return 0

    def learn(self, reward):
        pass

    def record(self):
        if self.model.x > self.model.breaks_above:
            raise RuntimeError("too large")
        cost = self.noise * (1 + math.log(self.model.x / self.model.best) ** 2)
        return {"members": {"cost": 1.0 if self.model.flat else cost}}
"""
SMALL = ["task=wcst", "model=bowl", "seeds=3", "protocol.rounds=1", "protocol.max_trials=3", "tune.seeds=2"]
RANGE = "model.x=tag(log,interval(1e-4,1))"


@pytest.fixture(autouse=True)
def lab():
    write_lab({"bowl.py": BOWL, "model/bowl.yaml": "_target_: bowl.Bowl\n"})


def tune(*overrides):
    return wmlab.tune(*SMALL, *overrides, config_dir="lab")


@pytest.mark.parametrize(("models", "metrics"), [("bowl", {"cost"}), ("bowl,ntl", {"late_errors"})])
def test_rivals_are_tuned_by_a_headline_that_they_all_have(models, metrics):
    overrides = ["task=wcst", f"model={models}", RANGE, *(["model.lr=interval(0.01,0.1)"] if "ntl" in models else [])]
    _, _, _, conditions = plan_conditions(Planner(["lab"]), overrides, None)
    assert {condition.space.measure.name for condition in conditions} == metrics


def test_each_condition_finds_its_own_optimum_and_fresh_members_confirm_it(cli):
    sweep = f"--config-dir lab {' '.join(SMALL)} model.best=0.003,0.05,30 {RANGE} tune.trials=20 tracking=none"
    status, output = cli("tune", sweep, "hydra.sweep.dir=out")
    assert status == 0
    results = wmlab.load("out")
    members, trials = results.table("members"), results.search()
    winners = members.groupby("model.best")["model.x"].first()
    assert np.abs(np.log(winners / [0.003, 0.05, 1])).max() < 0.4  # of a range of 9.2
    assert members["member"].tolist() == [0, 1, 2] * 3
    assert trials.groupby("model.best").size().tolist() == [20] * 3
    assert trials[trials["winner"]]["score"].tolist() == trials.groupby("model.best")["score"].min().tolist()

    plain = wmlab.run(*SMALL[:-1], "model.best=0.05", f"model.x={winners[0.05]}", config_dir="lab")
    assert members.query("`model.best` == 0.05")["cost"].tolist() == plain.table("members")["cost"].tolist()
    assert {job.config["seed"] for job in wmlab.load("out/search").jobs}.isdisjoint({0})
    assert set(results.contrasts()["key"]) == {"model.best"}
    assert results.summary().groupby("model.best")["model.x"].first().equals(winners)
    assert "the best model.x for model.best=30 is at the high end of 0.0001 to 1." in output
    assert len(pd.read_csv("out/search.csv")) == len(pd.read_csv("out/figures/search.csv")) == 60


def test_a_search_repeats_by_seed_and_goes_on_after_an_interruption(without_reports, monkeypatch):
    whole = tune(RANGE, "tune.trials=7", "tune.batch=2")
    assert (
        not tune(RANGE, "tune.trials=7", "tune.batch=2", "seed=1")
        .search()["model.x"]
        .isin(whole.search()["model.x"])
        .any()
    )
    compute, calls = running.compute, []

    def stopping(job, *rest):
        calls.append(job.name)
        if len(calls) in (4, 7):
            raise KeyboardInterrupt if len(calls) == 4 else MemoryError
        return compute(job, *rest)

    monkeypatch.setattr(running, "compute", stopping)
    with pytest.raises(KeyboardInterrupt):
        tune(RANGE, "tune.trials=7", "tune.batch=2", "hydra.sweep.dir=out")
    assert list(wmlab.load("out").unfinished) == ["all jobs"]
    with pytest.raises(wmlab.UserError, match="is still searching"):
        wmlab.extend("out", "seeds=5")
    shutil.rmtree("lab/model")  # the plan needs no YAML file again
    with pytest.raises(wmlab.UserError, match=r"tune\.trial=5.*MemoryError"):  # which is no fault of its settings
        resume("out")
    assert_same_tables(resumed := resume("out"), whole)
    pd.testing.assert_frame_equal(resumed.search(), whole.search())
    assert len(calls) == 7 + 1 + 2
    assert len(wmlab.extend("out", "seeds=5").table("members")) == 5


def test_beside_other_folders_being_tuned_is_a_factor_and_unequal_searches_are_named(without_reports):
    tune("model.best=0.003,0.05", RANGE, "tune.trials=3", "hydra.sweep.dir=tuned")
    tune("model.best=0.5", "model.x=interval(0.4,0.6)", "tune.trials=2", "hydra.sweep.dir=narrow")
    wmlab.run(*SMALL[:-1], "model.best=0.003,0.05", "hydra.sweep.dir=plain", config_dir="lab")
    rows = wmlab.load("tuned", "plain").contrasts().query("metric == 'cost'")
    assert rows[["key", "given"]].to_numpy().tolist() == [
        ["model.best", "tuned=true"],
        ["model.best", "tuned=false"],
        ["tuned", "model.best=0.003"],
        ["tuned", "model.best=0.05"],
    ]
    assert "× tuned (true and false)" in report._title(wmlab.load("tuned", "plain"))
    assert "no fair comparison" not in wmlab.load("tuned", "plain").answer()
    assert "model.best=0.5 had 2 trials of 2 members, over model.x from 0.4" in wmlab.load("tuned", "narrow").answer()


def test_a_trial_that_raises_counts_as_the_worst(without_reports):
    results = tune(RANGE, "model.breaks_above=0.01", "tune.trials=8")
    trials = results.search()
    assert trials["failure"].notna().equals(trials["model.x"] > 0.01)
    assert results.table("members")["model.x"][0] == trials["model.x"][trials["failure"].isna()].max()
    assert (
        "of the trials failed, and count as the worst. The first failed with this error: RuntimeError: too large"
        in results.answer()
    )
    with pytest.raises(wmlab.UserError, match=r"No trial of .* has a score: RuntimeError: too large"):
        tune(RANGE, "model.breaks_above=0.0")


def test_ties_followers_and_conditions_with_nothing_to_tune(without_reports):
    results = tune("model=bowl,ideal", RANGE, "model.flat=true", "model.copy=${model.x}", "tune.trials=6", "shards=2")
    tuned, places = results.where(model="bowl").jobs[0].config["model"], np.log(results.search()["model.x"])
    assert tuned["x"] == tuned["copy"]
    assert np.log(tuned["x"]) == pytest.approx(
        min(places, key=lambda place: abs(place - (min(places) + max(places)) / 2))
    )
    assert (len(results.table("members")), "Nothing was tuned for the ideal observer" in results.answer()) == (6, True)


@pytest.mark.parametrize(
    "sweep",
    [TINY_RNN, "task=sentence model=ig seeds=1 protocol.epochs=1", "task=sentence model=rnn seeds=1 train.epochs=1"],
)
def test_a_trial_draws_no_test_trial_and_runs_no_probe(sweep, monkeypatch):
    purposes, rng = set(), Population.rng
    monkeypatch.setattr(
        Population, "rng", lambda self, k, purpose, *at: purposes.add(purpose) or rng(self, k, purpose, *at)
    )
    key = "model.gate_lr" if "model=ig" in sweep else "train.lr"
    plan = plan_tuning(Planner(), [*sweep.split(), f"{key}=interval(0.01,0.1)", "tune.seeds=1"])[0]
    (condition,) = restored(plan.workflow).conditions
    tables = running.compute(condition.space.trial)[0].tables
    assert ("test" in purposes, "validation" in purposes, "probe" in tables) == (False, True, False)
    assert condition.space.measure.name in tables["members"]
    assert condition.space.measure.label.startswith("Validation")


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("tune.trials=5", "nothing to tune"),
        ("model.x=interval(2,1)", "from low to high"),
        ("model.x=tag(log,interval(0,1))", "Start above 0"),
        ("model.x=tag(lg,interval(1,2))", "the only one is log"),
        ("model.z=interval(1,2)", "model.z: no such key"),
        ("task.validity=interval(0.5,1)", "same task"),
        ("protocol.rounds=int(interval(1,30))", "same task and test"),
        ("seed=int(interval(1,9))", "cannot be tuned"),
        ("model=ntl model.atrs=interval(1,5)", r"int\(interval"),
        (f"{RANGE} tune.trails=5", "Did you mean trials"),
        (f"{RANGE} tune.trials=1", "tune.trials: should be greater"),
        (f"{RANGE} tune.trials=5,9", "takes one value"),
        (f"{RANGE} seed=0,1", "takes one value"),
        (f"{RANGE} tune.metric=costs", "Did you mean cost"),
        (f"{RANGE} tune.metric=perseveration", "tune.better"),
    ],
)
def test_a_bad_search_is_refused_before_it_starts(overrides, message):
    with pytest.raises(wmlab.UserError, match=message):
        tune(*overrides.split())
    assert not Path("multirun").exists()


def test_a_plain_sweep_points_an_interval_to_tune(cli):
    assert "wmlab tune" in cli("train.lr=interval(0.1,0.2)")[1]
    assert (
        "To run: 10 trials and then"
        in cli("tune task=wcst model.atrs=2,3 model.lr=interval(0.1,0.2) tune.trials=5 --plan")[1]
    )


def test_values_are_rounded_within_their_range():
    assert Interval(1e-4, 1e-1, log=True).rounded(0.0123456) == 0.0123
    assert Interval(0.999, 0.9999).rounded(0.99951234) == 0.999512
    assert Interval(0.12345, 1).rounded(0.12346) == 0.12345
    assert [Interval(0, 1).edge(x) for x in (0.05, 0.7, 0.95)] == ["low", "", "high"]


def test_joblib_makes_the_same_search():
    assert_tunes_alike("launcher=joblib")


def test_a_trial_that_diverged_never_wins_whatever_the_metric(without_reports):
    small = "task=orient_recall seeds=1 model.hidden=4 train.epochs=3 train.epoch_size=20 protocol.test_size=10"
    search = "train.lr=tag(log,interval(1e-12,1e25)) tune.metric=epochs tune.better=lower tune.trials=8 tune.seeds=2"
    results = wmlab.tune(*small.split(), *search.split())
    trials = results.search()
    assert trials["diverged"].max() == 2
    assert trials.loc[trials["winner"], "diverged"].item() == 0
    assert "Nothing learned in any trial" in results.answer()


def test_trials_rank_by_their_failures_before_their_score():
    lucky = Trial(0, {}, score=0.001, learned=3, without_score=1)
    steady, idle = Trial(1, {}, score=0.01, learned=4), Trial(2, {}, score=0.005, learned=0)
    raised = Trial(3, {}, failure="it raised")
    ranked = sorted([raised, lucky, idle, steady], key=lambda trial: trial.rank(wmlab.Measure("x", better="lower")))
    assert ranked == [steady, idle, lucky, raised]


def test_no_setting_is_tried_twice(without_reports):
    results = wmlab.tune(*TINY_CARDS.split(), "model.atrs=int(interval(1,4))", "tune.trials=12", "tune.batch=3")
    assert sorted(results.search()["model.atrs"]) == [1, 2, 3, 4]
    assert "ended early, as it had tried every valid setting" in results.answer()


def test_no_trial_is_spent_on_a_setting_that_cannot_be_built(without_reports):
    small = "task=orient_recall model=transformer model.heads=4 seeds=1 train.epochs=1 train.epoch_size=10"
    search = "model.hidden=int(interval(4,32)) tune.trials=4 tune.seeds=1 protocol.test_size=10 protocol.distractors=[]"
    trials = wmlab.tune(*small.split(), *search.split()).search()
    assert (trials["model.hidden"] % 4).tolist() == [0] * 4
    assert trials["score"].notna().all()


def test_the_figure_of_a_search_shows_chance(without_reports):
    results = wmlab.tune(*TINY_RNN.split(), "train.lr=interval(0.001,0.01)", "tune.trials=2", "tune.seeds=1")
    for axes in results.figures()["search"].axes:
        assert [line.get_ydata()[0] for line in axes.lines if line.get_label() == "chance"] == [pytest.approx(1 / 12)]
