"""Main effects and interactions within members, and their differences between conditions."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from helpers import job
from scipy import stats

import wmlab
from wmlab.analysis import anova
from wmlab.core.description import Description
from wmlab.store.jobs import JobResult

MEMBERS = 10


def factorial(cell_means, factors=("cue", "load"), seed=0, scale="linear", noise=0.2, failed=0, **labels):
    """Make up a job whose members differ a lot, and have a value near each cell's mean."""
    rng = np.random.default_rng(seed)
    rows = [
        (member, *cell, mean * np.exp(member / MEMBERS) + rng.normal(scale=noise))
        for member in range(MEMBERS)
        for cell, mean in cell_means.items()
    ]
    statuses = ["diverged"] * failed + ["ok"] * (MEMBERS - failed)
    tables = {
        "members": pd.DataFrame({"member": range(MEMBERS), "status": statuses}),
        "cells": pd.DataFrame(rows, columns=["member", *factors, "error"]),
    }
    measure = wmlab.Measure("error", scale=scale, better="lower", headline=True, table="cells", within=factors)
    config = {"seed": 0, "model": labels}
    return JobResult(
        labels=labels, choices={"task": "made_up"}, config=config, tables=tables, description=Description((measure,))
    )


def two_by_two(a1_b1, a1_b2, a2_b1, a2_b2):
    return dict(zip(product(("bad", "good"), ("high", "low")), (a1_b1, a1_b2, a2_b1, a2_b2), strict=True))


def interaction_scores(result):
    cells = result.tables["cells"].pivot(index="member", columns=["cue", "load"], values="error")
    return cells["bad", "high"] - cells["bad", "low"] - cells["good", "high"] + cells["good", "low"]


def test_an_interaction_and_its_difference_are_t_tests_of_each_members_own_contrast():
    with_it = factorial(two_by_two(20, 10, 10, 10), gating="sub")
    without_it = factorial(two_by_two(20, 20, 10, 10), seed=1, gating="mult")
    results = wmlab.Results([with_it, without_it])
    rows = results.effects().query("scale == 'linear' and term.str.endswith('cue × load')")
    assert rows[["a", "b", "finding"]].values.tolist() == [
        ["gating=sub", "", "clear"],
        ["gating=mult", "", "unclear"],
        ["gating=sub", "gating=mult", "clear"],
    ]
    scores = interaction_scores(with_it), interaction_scores(without_it)
    tests = [
        stats.ttest_1samp(scores[0], 0),
        stats.ttest_1samp(scores[1], 0),
        stats.ttest_ind(*scores, equal_var=False),
    ]
    expected = [[test.pvalue, *test.confidence_interval(), test.statistic**2, test.df] for test in tests]
    np.testing.assert_allclose(rows[["p", "low", "high", "f", "df_error"]], expected)
    line = results.answer().splitlines()[0]
    assert "clear for gating=sub" in line
    assert "unclear for gating=mult" in line
    assert "This interaction clearly differed between gating=sub and gating=mult (the first minus" in line
    assert not results.contrasts()["paired"].any()


@pytest.mark.parametrize(
    ("means", "scale", "words"),
    [
        ((10, 10, 40, 10), "linear", "at cue=good minus the mean at cue=bad was 49 at load=high and 0 at load=low"),
        ((10, 40, 20, 10), "linear", "at cue=bad minus the mean at cue=good was 49 at load=low and -16.3 at load=hi"),
        ((10, 10, 20, 60), "log", "cue=bad was 6 at load=low and 2 at load=high. The two differ by a factor of 3"),
    ],
)
def test_an_interaction_is_stated_by_its_two_simple_effects(means, scale, words):
    made_up = factorial(two_by_two(*means), scale=scale, noise=0)  # the members' mean is 1.63 times the cell's
    made_up.tables["cells"].loc[0, "error"] += 1e-6 * (scale == "log")
    assert words in wmlab.Results([made_up]).answer()


def test_the_answer_says_when_an_interaction_vanishes_on_a_log_scale():
    multiplied = wmlab.Results([factorial(two_by_two(40, 20, 20, 10))]).answer()
    assert "interaction of cue and load in the error was clear" in multiplied
    assert "On a log scale the interaction was unclear" in multiplied
    crossed = wmlab.Results([factorial(two_by_two(20, 10, 10, 20))]).answer()
    assert "On a log scale the findings on this interaction were the same." in crossed


def test_a_loss_is_tested_on_the_log_scale_as_a_ratio():
    results = wmlab.Results([factorial(two_by_two(40, 20, 20, 10), scale="log", noise=0.01)])
    row = results.effects().iloc[0]
    assert row[["term", "contrast", "scale"]].tolist() == ["cue", "bad / good", "log"]
    assert row["effect"] == pytest.approx(2, abs=0.01)
    assert "on a log scale." in results.answer()


def test_levels_are_dropped_until_the_design_is_crossed_and_the_answer_says_so():
    cells = {(length, position): 10 + position for length in (3, 4) for position in range(1, length + 1)}
    results = wmlab.Results([factorial(cells, ("length", "position"))])
    assert set(results.effects()["over"]) == {"length=3 and 4; position=1, 2 and 3"}
    assert "so the tests are over length 3 and 4; position 1, 2 and 3." in results.answer()
    assert len(results.summary().query("metric == 'error'")) == 7
    points = [len(line.get_xdata()) for line in results.figures()["design"].axes[0].lines if line.get_label()[0] != "_"]
    assert points == [3, 4]


def test_groups_are_compared_on_their_shared_cells_in_whatever_order():
    means = {("x",): 10, ("y",): 20, ("z",): 40}
    first = factorial(means, ("cue",), gating="sub")
    second = factorial(means | {("w",): 90}, ("cue",), seed=1, gating="mult")
    cells = second.tables["cells"]
    cells["cue"] = pd.Categorical(cells["cue"], ["z", "w", "y", "x"])
    between = wmlab.Results([first, second]).effects().query("b != '' and scale == 'linear'")
    assert set(between["finding"]) == {"unclear"}
    assert between["effect"].abs().max() < 0.5


def test_members_that_diverged_are_counted_and_their_side_wins_no_comparison_of_means():
    means = two_by_two(20, 10, 10, 10)
    results = wmlab.Results([factorial(means, failed=3, gating="sub"), factorial(means, seed=1, gating="mult")])
    assert set(results.effects().query("a == 'gating=sub'")["n"]) == {7}
    assert "gating" not in set(results.effects()["term"])
    assert "over 7 of 10 members for gating=sub" in results.answer()


def test_a_networks_probe_levels_are_paired_but_stay_out_of_the_answer():
    result = job(np.geomspace(0.001, 1, 8))
    probe = result.tables["probe"]
    harder = probe.assign(level=9.0, mse=probe["mse"] * np.linspace(1.2, 1.4, 8))
    result.tables["probe"] = pd.concat([probe, harder])
    results = wmlab.Results([result])
    assert results.effects().iloc[0][["term", "contrast", "finding"]].tolist() == ["distractors", "9 / 5", "clear"]
    assert "effect of" not in results.answer()
    result.config["protocol"] = {"shared_trials": True}  # the luck of one draw would then pass for an effect
    assert wmlab.Results([result]).effects().empty


def test_a_task_of_your_own_is_a_factorial_design_by_its_labels():
    class NoisyCue:
        steps, inputs, outputs, objective, chance = 2, 2, 2, "cross_entropy", 0.5
        measures = (wmlab.Measure("correct", scale="share", headline=True, table="trials", within=("blank", "coin")),)

        def sample(self, rng, count):
            targets, blank, coin = rng.integers(2, size=(3, count))
            inputs = np.repeat((np.eye(2)[targets] * (1 - blank[:, None]))[:, None], 2, axis=1)
            return wmlab.Trials(inputs, targets, labels={"blank": blank, "coin": coin})

    results = wmlab.run("seeds=5", "model.hidden=8", "train.epochs=2", "train.lr=0.03", task=NoisyCue())
    findings = results.effects().query("scale == 'linear'").set_index("term")["finding"]
    assert findings.to_dict() == {"blank": "clear", "coin": "unclear", "blank × coin": "unclear"}


def test_the_figure_has_a_panel_for_each_condition_and_a_line_for_each_member():
    means = two_by_two(20, 10, 10, 10)
    figures = wmlab.Results([factorial(means, gating="sub"), factorial(means, seed=1, gating="mult")]).figures()
    assert next(iter(figures)) == "design"
    panels = figures["design"].axes
    assert [axes.get_title() for axes in panels] == ["gating=sub", "gating=mult"]
    assert [len(axes.lines) for axes in panels] == [2 * (MEMBERS + 1)] * 2


def test_the_f_test_by_hand():
    values = np.array([[1, 2, 6], [2, 4, 6], [3, 3, 9], [2, 7, 7]], float)
    residuals = values - values.mean(0) - values.mean(1, keepdims=True) + values.mean()
    f = (4 * values.mean(0).var(ddof=1)) / ((residuals**2).sum() / 6)
    eigenvalues = np.linalg.eigvalsh(residuals.T @ residuals)
    epsilon = eigenvalues.sum() ** 2 / (2 * (eigenvalues**2).sum())
    test = anova.f_test(values @ anova.weights_of_term([3], [0]).T)
    assert test == pytest.approx((f, 2 * epsilon, 6 * epsilon, stats.f.sf(f, 2 * epsilon, 6 * epsilon)))


def simulated_people(rng, count, spread=1, interaction=0):
    """Draw a 2 × 4 design with both main effects, large differences between people, and slopes of their own."""
    load = np.arange(4)
    values = 20 * rng.normal(size=(count, 1, 1)) + [[0], [3]] + 5 * load + interaction * np.outer([0, 1], load)
    values = values + spread * (rng.normal(size=(count, 2, 1)) * load + 0.5 * rng.normal(size=(count, 2, 4)))
    return values.reshape(count, 8) @ anova.weights_of_term([2, 4], [0, 1]).T


@pytest.mark.parametrize(
    ("groups", "lowest", "highest"),
    [
        ([(6, 1, 0)], 0, 0.075),
        ([(20, 1, 0)], 0.025, 0.075),
        ([(8, 3, 1), (24, 1, 1)], 0.025, 0.075),  # the smaller group varies more, which misleads a pooled test
        ([(20, 1, 1)], 0.75, 1),
        ([(20, 1, 1.5), (20, 1, 0)], 0.8, 1),
    ],
)
def test_an_interaction_is_found_when_it_is_there_and_rarely_otherwise(groups, lowest, highest):
    rng = np.random.default_rng(0)
    signed_groups = list(zip((1, -1), groups, strict=False))
    tests = [
        anova.f_test(*(sign * simulated_people(rng, *group) for sign, group in signed_groups)) for _ in range(1500)
    ]
    is_clear = [test.p < 0.05 for test in tests]
    assert lowest <= np.mean(is_clear) <= highest


@pytest.mark.parametrize(("lowest_mean", "scales"), [(1e-8, {"linear"}), (0.01, {"linear", "log"})])
def test_values_that_are_practically_zero_are_not_tested_on_a_log_scale(lowest_mean, scales):
    result = factorial({("bad",): 0.5, ("good",): lowest_mean}, factors=("cue",), noise=lowest_mean / 10)
    assert set(wmlab.Results([result]).effects()["scale"]) == scales


def test_a_row_that_compares_two_conditions_effects_shows_both_of_them():
    def growing_by(factor, **labels):
        return factorial({(1,): 1, (9,): factor}, factors=("load",), scale="log", noise=1e-5, **labels)

    results = wmlab.Results([growing_by(2, gating="a"), growing_by(8, gating="b")])
    (block,) = results.sections[0].tables["effects"].blocks
    assert block.rows[-1][:3] == [
        "Effect of load: 9 against 1",
        "gating=a against gating=b",
        "× 2 against × 8, a ratio of 0.25 [0.25, 0.25]",
    ]


@pytest.mark.parametrize(
    ("trained", "trained_from", "contrast", "size"),
    [(4, np.nan, "9 / 4", 100), (4, 2, "9 / 2", 10), (9, np.nan, "9 / 2", 10), (3, np.nan, "9 / 2", 10)],
)
def test_the_highest_level_of_a_probe_is_compared_with_the_level_of_training(trained, trained_from, contrast, size):
    result = job(np.linspace(1, 2, MEMBERS))
    probe = result.tables["probe"].assign(trained=trained, trained_from=trained_from)
    factors = {2.0: 10, 4.0: 1, 9.0: 100}  # it fails on both sides of level 4
    result.tables["probe"] = pd.concat(probe.assign(level=at, mse=probe["mse"] * factors[at]) for at in factors)
    row = wmlab.Results([result]).effects().query("scale == 'log' and contrast != ''").iloc[0]
    assert (row["contrast"], row["effect"]) == (contrast, pytest.approx(size))


@pytest.mark.parametrize(("unit", "finding"), [(1e-8, "Equal in this sample"), (1e-4, "Clear")])
def test_what_a_fit_leaves_over_at_a_bound_is_no_effect(unit, finding):
    result = factorial({(1,): unit, (8,): 3 * unit}, factors=("load",), scale="share", noise=unit / 100)
    (block,) = wmlab.Results([result]).sections[0].tables["effects"].blocks
    assert [row[block.columns.index("Finding")] for row in block.rows] == [finding]


@pytest.mark.parametrize(("means", "is_reversed"), [((1, 4, 10, 20), True), ((1, 2, 10, 40), False)])
def test_an_interaction_that_changes_its_sign_with_the_scale_is_not_said_to_hold_on_both(means, is_reversed):
    results = wmlab.Results([factorial(two_by_two(*means), noise=0.01)])
    (block,) = results.sections[0].tables["effects"].blocks
    finding = block.rows[-1][block.columns.index("Finding")]
    assert finding == ("Clear, but reversed on the other scale" if is_reversed else "Clear")
    assert ("went the opposite way" in results.answer()) == is_reversed
    assert ("the findings on this interaction were the same" in results.answer()) != is_reversed
