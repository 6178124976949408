"""The rules of the scorecard, on members whose answers are made up."""

from dataclasses import asdict, replace

import numpy as np
import pandas as pd
import pytest

import wmlab
from wmlab.analysis.latex import latex
from wmlab.analysis.settling import is_still_falling
from wmlab.people import card
from wmlab.store.jobs import JobResult
from wmlab.workflows.score.noise import fitted_noise, next_level
from wmlab.workflows.score.notes import ALWAYS_WORSE, ScoreNotes, as_records
from wmlab.workflows.score.planning import Recipe

PEOPLE = card.published_people().query("task == 'ax_cpt'")
HUMAN = PEOPLE.query("name == 'bx_errors'")["mean"].item()  # 0.134, so the margin is 0.067
PAIRS = 500
JITTER = np.array([-0.004, -0.002, 0, 0.002, 0.004])
SETTLED, FALLING = [0.9, 0.3, 0.2, 0.2], [0.9, 0.5, 0.3, 0.2]


def network(name, bx_errors, statuses="ok", losses=SETTLED, **notes):
    """Make up five members on AX-CPT, which err on that share of the BX pairs and on no BY pair."""
    members = range(len(JITTER))
    trials = [
        pd.DataFrame({"member": member, "type": kind, "correct": np.arange(PAIRS) >= round(share * PAIRS)})
        for member, on_bx in zip(members, bx_errors + JITTER, strict=True)
        for kind, share in {"AX": 0.05, "AY": 0.05, "BX": on_bx, "BY": 0}.items()
    ]
    learning = [(member, epoch, loss) for member in members for epoch, loss in enumerate(losses, 1)]
    usual_notes = ScoreNotes("scoring", card.VERSION, "wmlab score", False, as_records(PEOPLE), card_steps=100)
    return JobResult(
        labels={"model": name},
        choices={"task": "ax_cpt", "model": name},
        config={"seed": 0, "model": {"noise": 0.1}, "train": {"epoch_size": 500, "batch_size": 20}},
        notes={"score": asdict(replace(usual_notes, **notes))},
        tables={
            "members": pd.DataFrame({"member": members, "status": statuses, "epochs": len(losses)}),
            "learning": pd.DataFrame(learning, columns=["member", "epoch", "loss"]),
            "trials": pd.concat(trials, ignore_index=True),
        },
    )


def scorecard(*jobs):
    return wmlab.Results(list(jobs)).scorecard().set_index("model")


def test_the_answer_says_who_is_nearest_and_who_can_be_told_apart():
    results = wmlab.Results([network("near", HUMAN), network("twin", HUMAN + 0.002), network("far", 0.004)])
    rows = results.scorecard()
    assert list(rows)[:7] == ["model", "effect", "value", "low", "high", "people", "verdict"]
    assert rows["verdict"].tolist() == ["matches", "matches", "differs"]
    assert rows["nearest"].tolist() == [True, True, False]
    assert (rows["card"] == card.VERSION).all()
    assert results.workflow_table("differences")["told_apart"].tolist() == [False, True, True]
    answer = results.answer()
    assert "In people it is 0.134. That is matched by near (0.134) and twin (0.136)." in answer
    assert "The nearest to people is near, but it is not clearly nearer than twin." in answer
    assert "far (0.004) is misled less by an X after a B" in answer
    assert "near and twin do not clearly differ from each other" in answer
    assert "near and far clearly differ from each other on “BX errors”" in answer


def test_an_unclear_verdict_is_a_sentence_with_its_reason():
    answer = wmlab.Results([network("edge", HUMAN + 0.067), network("failed", HUMAN, "not_learned")]).answer()
    assert "is unclear, because the difference from people could be either smaller or larger" in answer
    assert "on failed (0.134) is unclear, because too few members learned the task." in answer


def test_the_data_of_the_figure_of_effects_have_the_band_and_the_line_that_are_drawn():
    figures = {figure.name: figure for figure in wmlab.Results([network("a", HUMAN)]).shown_sections[0].figures()}
    lines = figures["effects"].data[["band_low", "band_high", "no_effect"]]
    assert lines.iloc[0].tolist() == pytest.approx([HUMAN / 2, HUMAN * 1.5, 0])


def test_models_on_either_side_of_people_are_told_apart_but_neither_is_clearly_nearer():
    results = wmlab.Results([network("above", HUMAN + 0.1), network("below", HUMAN - 0.11)])
    assert results.workflow_table("differences")["told_apart"].all()
    assert results.scorecard()["nearest"].all()


def test_a_network_that_was_still_improving_is_marked_and_not_ranked():
    results = wmlab.Results([network("early", HUMAN, losses=FALLING), network("settled", 0.004)])
    rows = results.scorecard()
    assert rows[["verdict", "still_improving", "ranked", "nearest"]].to_numpy().tolist() == [
        ["matches", True, False, False],
        ["differs", False, True, True],
    ]
    assert (
        results.answer()
        .splitlines()[0]
        .endswith("early missed the criterion of learning or was still improving when training ended.")
    )
    assert "matches†" in latex(results.shown_sections[0].tables["scorecard"])
    assert "early and settled" in results.answer().partition("not compared")[2]


def test_the_legend_explains_only_the_marks_that_the_table_has():
    def legend(job):
        return wmlab.Results([job]).shown_sections[0].footnote

    assert "† marks a network that was still improving" in legend(network("early", HUMAN, losses=FALLING))
    assert "did not learn" not in legend(network("early", HUMAN, losses=FALLING))
    assert "marks a model that diverged or did not learn" in legend(network("failed", HUMAN, "not_learned"))
    assert " marks " not in legend(network("settled", HUMAN))


@pytest.mark.parametrize(
    ("losses", "is_falling"),
    [
        ([1, 0.5, 0.4, 0.379], True),
        ([1, 0.5, 0.4, 0.381], False),
        ([1, 0.5, 0.4, 0.6], False),
        ([1, 0.01, 0.001, 0.0002], False),  # it falls, but by nothing that matters
        ([1, 1, 1], True),  # too short to tell
    ],
)
def test_the_rule_for_still_improving(losses, is_falling):
    assert is_still_falling(np.repeat(losses, 1 if len(losses) < 4 else 8)) == is_falling


@pytest.mark.parametrize("failure", ["not_learned", "diverged"])
@pytest.mark.parametrize(("failed", "verdict"), [(1, "matches"), (2, "unclear"), (5, "unclear")])
def test_survivors_stand_for_a_model_only_if_few_members_failed(failure, failed, verdict):
    row = scorecard(network("a", HUMAN, [failure] * failed + ["ok"] * (5 - failed))).loc["a"]
    assert row["verdict"] == verdict
    assert row["ranked"] == row["nearest"] == (verdict == "matches")
    assert (f"{failed} of 5 members" in row["reason"]) == (verdict == "unclear")


def test_a_failed_member_neither_moves_the_mean_nor_blurs_a_difference():
    job = network("a", np.array([0.65, 0.004, 0.004, 0.004, 0.004]), ["not_learned"] + ["ok"] * 4)
    assert scorecard(job).loc["a", ["verdict", "n"]].tolist() == ["differs", 4]


def test_a_model_that_did_not_learn_can_still_differ():
    row = scorecard(network("a", 0.9, "not_learned")).loc["a"]
    assert row[["verdict", "ranked"]].tolist() == ["differs", False]


def test_a_model_whose_members_all_diverged_is_drawn_without_a_value():
    results = wmlab.Results([network("a", HUMAN, "diverged")])
    assert results.scorecard()["value"].isna().all()
    assert list(results.figures()) == ["scorecard", "effects"]


def test_other_steps_than_the_cards_and_a_missed_error_are_stated():
    assert "prescribes" not in wmlab.Results([network("a", HUMAN)]).answer()
    assert "far from people's error" not in wmlab.Results([network("a", HUMAN + 0.05)]).answer()
    answer = wmlab.Results([network("a", 0.9, card_steps=4800)]).answer()
    assert "trained for 100 steps, but the scorecard prescribes 4,800" in answer
    assert "far from people's error" in answer


def test_that_no_noise_was_low_enough_is_said_only_if_the_scored_members_bear_it_out():
    remark = "more errors than people even at the lowest level of noise"
    assert remark in wmlab.Results([network("a", 0.22, noise_note=ALWAYS_WORSE)]).answer()
    assert remark not in wmlab.Results([network("a", 0.16, noise_note=ALWAYS_WORSE)]).answer()


def test_two_runs_of_one_model_stay_apart_and_need_the_same_people():
    first = network("a", HUMAN)
    assert scorecard(first, network("a", 0.004, command="wmlab score seed=1"))["run"].tolist() == [1, 2]
    with pytest.raises(wmlab.UserError, match="different people"):
        scorecard(first, network("b", HUMAN, people=as_records(PEOPLE.assign(mean=0.5))))


def test_many_models_get_a_row_each_so_that_the_table_fits_the_page():
    results = wmlab.Results([network(name, HUMAN) for name in "abcde"])
    (block,) = results.shown_sections[0].tables["scorecard"].blocks
    assert (len(block.columns), len(block.rows)) == (4, 5)
    assert "Of the 10 pairs of models" in results.answer()


def search(levels, excess_error):
    tried = {}
    while (level := next_level(levels, tried)) is not None:
        tried[level] = excess_error(level)
    return fitted_noise(tried), len(tried)


@pytest.mark.parametrize("true_noise", [0.01, 0.123, 0.4, 7])
def test_the_search_finds_the_noise_that_gives_peoples_error(true_noise):
    recipe = Recipe.read()
    for size, tries in ((recipe.quick, 4), (recipe.full, 5)):
        assert search(size.noise, lambda level: level - true_noise) == ((true_noise, ""), tries)


@pytest.mark.parametrize(
    ("excess_error", "level", "cause"),
    [
        (lambda level: level + 1, 0, "erred more even with the least"),
        (lambda level: level - 9, 4, "erred less even with the most"),
        (lambda level: -1 if level < 2 else np.nan, 1, "more made it diverge"),
        (lambda level: np.nan, 0, "all members diverged"),
    ],
)
def test_the_search_says_when_no_level_reaches_peoples_error(excess_error, level, cause):
    noise, _ = search([0, 1, 2, 4], excess_error)
    assert noise.level == level
    assert "no level of noise reached" in noise.note and cause in noise.note
