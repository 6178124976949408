"""A failure is never replaced by a number, and "better" is said only of the same test, with chance in view."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import SPREAD, job

import wmlab
from wmlab.analysis.samples import Sample, difference
from wmlab.analysis.summary import mean_text
from wmlab.reporting.results import Results

LOSS = wmlab.Measure("loss", scale="log", better="lower")
SMALL = "seeds=4 model.hidden=6 train.epochs=1 train.epoch_size=40 protocol.test_size=200"
NO_PROBES = "protocol.distractors=[] protocol.strengths=[] protocol.updates=[]"


def losses(values, failures=0):
    """Return a sample whose worst members have diverged."""
    values = pd.Series(np.sort(values))
    return Sample(LOSS, values, values.index[: len(values) - failures], diverged=failures)


def is_called_better(first, second):
    outcome = difference(first, second)
    return outcome.effect.p < 0.05 and not outcome.first_is_higher


@pytest.mark.parametrize("members", [10, 30])
@pytest.mark.parametrize("share_failing", [0.1, 0.3, 0.5])
def test_a_side_is_not_better_for_losing_its_worst_members(members, share_failing):
    studies, failures = np.random.default_rng(0).lognormal(size=(200, 2, members)), round(share_failing * members)
    assert np.mean([is_called_better(losses(a, failures), losses(b)) for a, b in studies]) <= 0.05


def test_the_means_of_survivors_alone_would_call_it_better():
    studies = np.random.default_rng(0).lognormal(size=(100, 2, 30))
    assert np.mean([is_called_better(losses(np.sort(a)[:15]), losses(b)) for a, b in studies]) > 0.7


def test_one_failure_in_thirty_hides_no_clear_result():
    studies = np.random.default_rng(0).lognormal(size=(200, 2, 30))
    assert np.mean([is_called_better(losses([*a[1:] / 4, 1e9], 1), losses(b)) for a, b in studies]) > 0.97


@pytest.mark.parametrize("broken", [np.nan, 1e30])
def test_a_mean_is_over_the_members_that_gave_a_number_and_says_so(broken):
    results = Results([job([broken] * 6 + [0.08] * 24, failed=6, status="diverged")])
    row = results.summary().iloc[0]
    assert row[["mean", "n", "diverged", "includes"]].tolist() == [pytest.approx(0.08), 24, 6, "not diverged"]
    assert "0.08 {[}0.08, 0.08] (24 of 30; 6 diverged)" in results.latex()
    assert "were not finite: 6 of 30." in results.answer()
    assert "6†" in [text.get_text() for text in results.figures()["headline"].axes[0].texts]


@pytest.mark.parametrize(("chance", "better"), [(1000, "mult"), (0.083, "")])
def test_outputs_that_overflow_under_a_load_rank_worst(chance, better):
    overflowing, steady = job(SPREAD / 50, chance=chance, gating="exp"), job(SPREAD / 40, chance=chance, gating="mult")
    overflowing.tables["probe"]["mse"], steady.tables["probe"]["mse"] = np.nan, SPREAD / 2
    results = Results([overflowing, steady])
    row = results.contrasts().iloc[-1]
    assert row[["finding", "better", "diverged_a", "diverged_b"]].tolist() == ["a higher", better, 8, 0]
    assert np.isnan(row["mean_a"]) and np.isnan(row["effect"])
    assert "were not finite: 8 of 8 for gating=exp at 5 distractors." in results.answer()
    assert "8†" in [text.get_text() for text in results.figures()["probes"].axes[0].texts]


def test_one_overflow_leaves_the_other_members_mean_as_it_is():
    result = job([0.01] * 3)
    result.tables["probe"]["mse"] = [np.inf, 4, 1]
    assert Results([result]).summary()[["mean", "n", "diverged"]].iloc[1].tolist() == [pytest.approx(2), 2, 1]


def test_where_both_are_worse_than_chance_neither_is_better():
    jobs = job(SPREAD / 10, chance=1, gating="sub"), job(SPREAD / 40, chance=1, gating="mult")
    jobs[0].tables["probe"]["mse"], jobs[1].tables["probe"]["mse"] = 8 * SPREAD, 2 * SPREAD
    results = Results(list(jobs))
    assert "like those in training, gating=mult did better than gating=sub:" in results.answer()
    assert "Both were worse than chance at 5 distractors." in results.answer()
    assert results.contrasts().iloc[-1][["better", "no_winner"]].tolist() == [
        "",
        "neither is clearly better than chance",
    ]
    assert results.answer().count("worse than chance") == 1


@pytest.mark.parametrize(("mean", "is_winner"), [(0.99, False), (0.5, True)])
def test_a_winner_must_beat_chance_by_more_than_its_interval(mean, is_winner):
    results = Results([job(mean * SPREAD, chance=1, gating="sub"), job(9 * SPREAD, chance=1, gating="mult")])
    assert ("gating=sub did better than gating=mult" in results.answer()) == is_winner
    assert "gating=mult was worse than chance" in results.answer()


@pytest.mark.parametrize(("mean", "is_said"), [(1.01, False), (3, True)])
def test_a_mean_is_worse_than_chance_only_if_its_whole_interval_is(mean, is_said):
    assert ("worse than chance" in Results([job(mean * SPREAD, chance=1)]).answer()) == is_said


@pytest.mark.parametrize("members", [1, 2, 3])
def test_a_few_guessers_are_seldom_called_worse_than_chance(members):
    accuracy = wmlab.Measure("accuracy", scale="share", better="higher")
    rng = np.random.default_rng(0)

    def is_called_worse(share_correct):
        scores = pd.Series(rng.binomial(1000, share_correct, members) / 1000)
        return Sample(accuracy, scores, scores.index, chance=0.5, bounds=(0, 1)).is_worse_than_chance

    assert np.mean([is_called_worse(0.5) for _ in range(200)]) < 0.05
    assert is_called_worse(0.02) == (members > 1)


def test_the_interval_of_the_epochs_stays_within_their_limit():
    result = job([0.01] * 4)
    result.tables["members"]["epochs"] = [12, 12, 12, 9]
    result.config["train"] = {"epochs": 12}
    epochs = Results([result]).summary().set_index("metric").loc["epochs"]
    assert (epochs["mean"], epochs["high"]) == (11.25, 12)


def test_the_count_of_unclear_comparisons_leaves_no_room_for_findings_that_do_not_exist():
    means = {"a": 0.9, "b": 0.96, "c": 0.97}
    results = Results([job(mean * SPREAD, chance=1, gating=name) for name, mean in means.items()])
    assert set(results.contrasts()["finding"]) == {"unclear"}
    assert "None of the 3 comparisons between gatings favoured either side" in results.answer()
    assert "2 gave an unclear result and 1 found neither side clearly better than chance." in results.answer()
    assert results.contrasts()["verdict"].iloc[-1] == "Neither is clearly better than chance"


@pytest.mark.slow
def test_a_rate_that_diverges_is_not_better_than_one_that_learns_nothing(cli):
    overrides = f"task=orient_recall {SMALL} train.lr=1e-7,1000 tracking=none hydra.sweep.dir=out"
    status, output = cli(overrides)
    assert status == 0
    assert "did better than" not in output
    assert "were not finite: 4 of 4 for learning rate 1000." in output
    assert "chance" in next(line for line in output.splitlines() if " mean squared error  " in line)


def test_conditions_that_met_different_task_settings_have_no_winner():
    overrides = f"task=n_back task.matches=0.1,0.5 {SMALL} train.lr=0.05 train.epochs=9 ~protocol.levels"
    results = wmlab.run(*overrides.split())
    row = results.contrasts().iloc[0]
    assert row[["finding", "better", "chance_a", "chance_b"]].tolist() == ["a higher", "", 0.9, 0.5]
    assert "did better than" not in results.answer()


def test_networks_trained_at_different_levels_are_rivals_where_they_are_probed_alike():
    probes = "protocol.distractors=[9] protocol.strengths=[2] protocol.updates=[]"
    rows = wmlab.run(*f"task=orient_recall task.distractors=2,4 {SMALL} {probes}".split()).contrasts()
    differ = rows["no_winner"].str.contains("different task settings")
    assert dict(zip(rows["probe"], differ, strict=True)) == {"": True, "distractors": False, "strength": True}


class FailsOnLongTrials(torch.nn.Linear):
    def __init__(self, inputs, outputs):
        super().__init__(inputs, outputs)

    def forward(self, x):
        is_late = torch.arange(x.shape[1])[:, None] > 25
        return super().forward(x).masked_fill(is_late, torch.nan)


def test_a_tasks_own_scores_are_not_made_from_outputs_that_are_no_numbers():
    overrides = (
        "task=ax_cpt seeds=2 train.epochs=1 train.epoch_size=40 protocol.test_size=50 protocol.distractors=[3,9]"
    )
    probe = wmlab.run(*overrides.split(), model=FailsOnLongTrials).table("probe")
    assert probe.groupby("level")[["accuracy", "errors_ax"]].count().to_numpy().tolist() == [[2, 2], [0, 0]]


@dataclass(frozen=True)
class SometimesNan:
    """Makes agents of which some give NaN from their tenth step on."""

    share: float = 0.5

    def agent(self, environment, rng):
        return NanAgent(int(environment.action_space.n), rng.random() < self.share)


class NanAgent:
    def __init__(self, actions, fails):
        self.actions, self.fails, self.steps = actions, fails, 0

    def probabilities(self, observation):
        self.steps += 1
        return np.full(self.actions, np.nan if self.fails and self.steps >= 10 else 1 / self.actions)

    def update(self, step):
        pass

    def weights(self):
        return {"steps": np.array([self.steps], float)}


AGENT_JOBS = [
    "task=wcst protocol.max_trials=50",
    "task=gym task.env=FrozenLake-v1 protocol.episodes=10",
    "task=sentence protocol.epochs=1 protocol.epoch_size=5 task.test_sentences=5",
    "task=ax_cpt protocol.episodes=5 protocol.test_size=5 protocol.distractors=[1]",
]


@pytest.mark.parametrize("overrides", AGENT_JOBS)
def test_an_agent_whose_probabilities_are_nan_loses_only_its_own_member(overrides):
    results = wmlab.run(*overrides.split(), "seeds=6", model=[SometimesNan(0.5), SometimesNan(1)])
    some, every = (job.tables["members"]["status"] == "diverged" for job in results.jobs)
    assert 0 < some.sum() < 6 == every.sum()
    assert np.isnan(results.jobs[0].weights()["steps"][:, 0]).tolist() == some.tolist()
    assert f"were not finite: {some.sum()} of 6" in results.answer()
    assert "headline" in results.figures()


@pytest.mark.parametrize(
    ("values", "text"),
    [
        ([0.002, 0.016], "0.00566 {0.002, 0.016}"),
        ([1e-4, 0.01, 1], "0.01 {0.0001, 0.01, 1}"),
        ([1, 1.1, 1.21], "1.1 ["),
    ],
)
def test_members_are_shown_where_an_interval_says_nothing(values, text):
    assert mean_text(losses(values)).startswith(text)


def test_an_interval_stays_within_the_bounds_of_its_measure():
    values = pd.Series([0.2, 0.9, 0.95, 0.99])
    unbounded = Sample(wmlab.Measure("r_squared"), values, values.index)
    assert unbounded.estimate().high > 1 == unbounded._replace(bounds=(-np.inf, 1)).estimate().high


def test_the_members_that_all_levels_leave_out_are_counted_once():
    result = job(SPREAD, failed=1)
    probe = result.tables["probe"]
    result.tables["probe"] = pd.concat([probe, probe.assign(level=9.0, mse=2 * probe["mse"])])
    assert Results([result]).answer().count("among the 7 of 8 members that learned") == 1


def test_a_count_of_comparisons_does_not_keep_only_the_clear_ones_on_learning():
    errors = np.linspace(1, 1.1, 20)
    failures = {"a": 0, "b": 1, "c": 9}
    results = Results([job(errors * 2**failed, failed, gating=name) for name, failed in failures.items()])
    on_learning = results.contrasts().query("metric == 'learned'")
    assert list(on_learning["finding"]) == ["unclear", "a higher", "a higher"]
    assert "1 gave an unclear result" in results.answer()


def test_a_count_of_the_levels_at_which_a_condition_was_best_says_how_many_it_leaves_out():
    def probed(mean):
        result = job(mean * SPREAD, gating=f"g{mean}")
        probe = result.tables["probe"]
        factors = {5.0: 2, 9.0: 3, 19.0: 1e4}  # the last is worse than chance
        result.tables["probe"] = pd.concat(probe.assign(level=at, mse=probe["mse"] * factors[at]) for at in factors)
        return result

    answer = Results([probed(mean) for mean in (1, 2, 4, 8)]).answer()
    assert "gating=g1 in all 3 levels of the task. That count leaves out the levels of the task at which" in answer
    assert "no condition was clearly better than chance (1 more)." in answer


def test_a_table_never_gives_a_p_of_zero():
    errors = np.linspace(1, 1.1, 1000)
    results = Results([job(errors, gating="a"), job(100 * errors, gating="b")])
    assert results.contrasts()["p_holm"].iloc[0] == 0
    assert "< 0.0001" in results.sections[0].tables["contrasts"].blocks[0].rows[0]
