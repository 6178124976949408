"""The rule for a verdict, a lab's own participants, and the references."""

import numpy as np
import pandas as pd
import pytest
import yaml
from helpers import ROOT
from hydra.utils import get_class
from scipy import stats

import wmlab
from wmlab.people import card
from wmlab.people.card.references import REFERENCE_FITS

PEOPLE = card.published_people()


def members(**effects):
    rows = [
        (member, card.EFFECTS[name].task, "effect", name, "", value)
        for name, values in effects.items()
        for member, value in enumerate(values)
    ]
    return pd.DataFrame(rows, columns=["member", "task", "kind", "name", "level", "value"])


def judged(name, people=PEOPLE, **effects):
    return card.judge(members(**effects), people).set_index("effect").loc[name]


def test_the_intervals_are_students_and_welchs():
    model, people = [50, 58, 71], [40, 44, 52, 47, 61, 39]
    row = judged("load", card.group_figures(members(load=people)), load=model)
    welch = stats.ttest_ind(model, people, equal_var=False).confidence_interval()
    assert (row["difference_low"], row["difference_high"]) == pytest.approx(welch)
    assert (row["low"], row["high"]) == pytest.approx(stats.ttest_1samp(model, 0).confidence_interval())
    assert row["margin"] == pytest.approx(np.mean(people) / 2)


@pytest.mark.parametrize(
    ("load", "verdict"),
    [
        ([33, 33], "matches"),  # people have 56.3 ± 3.8, so the margin ends at 28.2 and 84.5
        ([31, 31], "unclear"),  # inside the margin, but people's doubt reaches past it
        ([25, 25], "unclear"),
        ([24, 24], "differs"),
        ([89, 89], "differs"),
        ([46, 66], "unclear"),  # people's mean, with too much doubt of its own
    ],
)
def test_a_verdict_needs_the_whole_interval(load, verdict):
    row = judged("load", load=load)
    assert (row["verdict"], bool(row["reason"])) == (verdict, verdict == "unclear")


def test_groups_without_any_spread_are_judged_by_their_difference():
    people = card.group_figures(members(load=[50, 50]))
    assert [judged("load", people, load=[load, load])["verdict"] for load in (60, 80)] == ["matches", "differs"]


@pytest.mark.parametrize(
    ("name", "value", "other", "enough", "too_little"),
    [
        ("swaps", 0.03, "no_blending", [9, 11], [30, 30]),
        ("no_blending", 0, "load", [9, 9.1], [9, 49]),
        ("no_blending", 0, "load", [9, 9.1], [1, 1]),
        ("capacity_levels_off", 0, "capacity_rises", [0.2, 0.201], [0.05, 0.051]),
    ],
)
def test_some_effects_count_only_together(name, value, other, enough, too_little):
    assert judged(name, **{name: [value] * 2, other: enough})["verdict"] == "matches"
    withheld = judged(name, **{name: [value] * 2, other: too_little})
    assert withheld["verdict"] == "unclear" and card.EFFECTS[other].title in withheld["reason"]
    assert judged(name, **{name: [99, 99], other: too_little})["verdict"] == "differs"


def test_a_withheld_match_names_the_size_that_the_other_effect_must_exceed():
    withheld = judged("no_blending", no_blending=[0, 0], load=[1, 1])
    assert withheld["reason"] == "it counts only if “Error rises with load” is clearly above 5°"


def test_what_cannot_be_computed_is_unclear_with_its_reason():
    assert "fewer than two members" in judged("load", load=[56])["reason"]
    assert "fewer than two members" in judged("swaps", load=[56, 56])["reason"]
    lab = card.group_figures(members(load=[50, 60]))
    assert "fewer than two participants" in judged("swaps", lab, swaps=[0, 0])["reason"]
    assert "the participants have no results" in judged("primacy", lab, primacy=[0, 0])["reason"]
    nothing = card.judge(members(), PEOPLE)
    assert set(nothing["verdict"]) == {"unclear"}
    assert set(nothing["reason"]) == {"the model has no results in this task"}


def recalls(**columns):
    """Return trials of three people, whose errors are their number times the set size, in degrees."""
    trials = pd.DataFrame({"id": [1, 2, 3]}).merge(pd.DataFrame({"set_size": [1, 2, 8, 12]}), how="cross")
    return trials.assign(error=np.radians(trials["id"] * trials["set_size"]), **columns)


def test_own_participants_give_the_effects_that_their_levels_allow():
    lab = card.own_people(wmlab.people(recalls(), unit="radians"))
    effects = lab.query("kind == 'effect'")
    assert effects[["name", "n", "mean", "sd"]].round(6).to_numpy().tolist() == [["load", 3, 14, 7]]
    model = pd.DataFrame({"member": 0, "set_size": [1, 2, 3], "error": np.radians([10, 20, 90])})
    values = card.member_values("continuous_report", model)
    assert card.overall_error("continuous_report", values, lab) == pytest.approx((15, 3))
    assert np.isnan(card.overall_error("n_back", values, lab)).all()


def test_a_condition_named_cue_makes_the_retro_cue_task():
    trials = recalls().assign(set_size=[2, 4, 6, 8] * 3)
    both = pd.concat([trials.assign(cue="valid"), trials.assign(cue="invalid", error=trials["error"] + np.radians(9))])
    lab = card.own_people(wmlab.people(both, unit="radians", by="cue"))
    assert lab.query("kind == 'effect'")[["name", "n", "mean"]].round(6).to_numpy().tolist() == [["retro_cue", 3, 9]]


@pytest.mark.parametrize(
    ("trials", "options", "message"),
    [
        (recalls(group=["a"] * 4 + ["b"] * 8), {"between": "group"}, "divided by group"),
        (pd.concat([recalls(delay=1), recalls(delay=8)]), {"by": "delay"}, "divided by delay"),
        (pd.concat([recalls(cue="valid"), recalls(cue="none")]), {"by": "cue"}, "not none"),
        (recalls().assign(set_size=12), {}, "none of the card's levels"),
    ],
)
def test_participants_that_are_no_single_benchmark_are_refused(trials, options, message):
    with pytest.raises(wmlab.UserError, match=message):
        card.own_people(wmlab.people(trials, unit="radians", **options))


@pytest.mark.parametrize("swaps", [False, True])
def test_a_reference_sets_every_parameter_that_is_fitted(swaps):
    """A parameter that is left out would keep its default, which comes from the people who are scored."""
    references = yaml.safe_load(REFERENCE_FITS.read_bytes())
    assert len(references) == 8
    for name in references:
        kind = get_class(yaml.safe_load((ROOT / f"conf/model/{name}.yaml").read_bytes())["_target_"])
        pairs = [text.removeprefix("model.").split("=") for text in card.reference_overrides(name, swaps)]
        settings = {"swaps": swaps} if hasattr(kind, "swaps") else {}
        model = kind(**settings, **{key: float(value) for key, value in pairs})
        assert set(dict(pairs)) == set(model.ranges)
        assert card.reference_source(name)
    assert (card.reference_overrides("rnn", swaps), card.reference_source("rnn")) == ([], "")


def test_the_docs_quote_peoples_figures_and_the_margins():
    lines = (ROOT / "docs/effects.md").read_text("utf-8").replace("−", "-").replace("°", "").splitlines()
    for row in card.judge(members(), PEOPLE).itertuples():
        effect = card.EFFECTS[row.effect]
        figures = (row.people, row.people_low, row.people_high, row.margin)
        quoted = "| {} [{}, {}] | {}".format(*(f"{figure:.{effect.digits}f}" for figure in figures))
        assert quoted in next(line for line in lines if line.startswith(f"| {effect.title} |"))
