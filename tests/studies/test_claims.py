from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import SPREAD, job

import wmlab
from wmlab.analysis.conditions import Condition
from wmlab.analysis.samples import Sample
from wmlab.analysis.statistics import Estimate, contrast
from wmlab.config.planner import Planner
from wmlab.core.description import Description, Measure, StudyFigure
from wmlab.core.objectives import SQUARED_ERROR
from wmlab.protocols.load_probe import describe_load_probe
from wmlab.reporting.results import Results
from wmlab.store.jobs import JobResult
from wmlab.studies import claims
from wmlab.studies.claim_figure import draw_claims
from wmlab.studies.claims import Claim, published_claims
from wmlab.studies.evidence import evidence_on
from wmlab.studies.jovanovich import measures as thesis
from wmlab.studies.montero import measures as montero
from wmlab.studies.montero import specifications
from wmlab.studies.verdict_table import judge
from wmlab.workflows.reproduce import plan_reproduction
from wmlab.workflows.reproduce.verdicts import opening

LOWER = Claim("c", "source", "words", "e", "mse", "below", 1, a={"gating": "sub"}, b={"gating": "mult"})
HERE = "tracking=none hydra.sweep.dir=out"


def judged(claim, *jobs):
    return judge(Results(list(jobs)).conditions, [claim]).iloc[0]


@pytest.mark.parametrize(("factor", "verdict"), [(0.5, "replicated"), (1, "inconclusive"), (2, "contradicted")])
def test_a_verdict_follows_the_data(factor, verdict):
    row = judged(LOWER, job(factor * SPREAD, gating="sub"), job(SPREAD, gating="mult"))
    assert (row["verdict"], row["effect"], row["n"]) == (verdict, pytest.approx(factor), 8)


def test_failures_count_against_learning_and_leave_generalization_open():
    jobs = job(SPREAD, gating="sub"), job(9 * SPREAD, failed=5, gating="mult")
    assert judged(LOWER, *jobs)[["verdict", "n", "learned"]].tolist() == ["replicated", 8, "11 of 16"]
    row = judged(replace(LOWER, measure="probe_mse", at=[{"probe": "distractors", "level": 5}]), *jobs)
    assert (row["verdict"], row["note"]) == ("inconclusive", "In one condition, only 3 of 8 learned.")


def test_a_claim_is_not_replicated_by_leaving_out_the_members_that_diverged():
    values = np.exp(np.linspace(1, -1, 30))
    row = judged(LOWER, job(values, failed=13, status="diverged", gating="sub"), job(values, gating="mult"))
    assert row["high"] < 1
    assert (row["verdict"], row["note"]) == ("inconclusive", "13 diverged, and are in no mean.")
    row = judged(LOWER, job(values / 9, failed=1, status="diverged", gating="sub"), job(values, gating="mult"))
    assert row["verdict"] == "replicated"


@pytest.mark.parametrize(
    ("factor", "ending"),
    [
        (0.5, "a ratio of 0.5 (95% interval 0.464 to 0.539). The claim needs a ratio below 1. Chance is 1,000."),
        (1, "below 1, and the interval neither shows that nor rules it out. Chance is 1,000."),
    ],
)
def test_a_verdict_is_a_sentence_with_what_was_measured(factor, ending):
    row = judged(LOWER, job(factor * SPREAD, gating="sub"), job(SPREAD, gating="mult"))
    opening = (
        f"The claim “words” is {row['verdict']}. The mean test MSE was {factor} for gating=sub and 1 for gating=mult"
    )
    assert row["sentence"].startswith(opening)
    assert row["sentence"].endswith(ending)


@pytest.mark.parametrize(("chance", "is_said"), [(1 / 9, True), (9.0, False)])
def test_an_error_that_levels_off_above_chance_is_said_to_do_so(chance, is_said):
    result = job(SPREAD, chance=chance, gating="sub")
    result.tables["probe"] = pd.concat([result.tables["probe"].assign(level=level) for level in (299, 999)])
    (claim,) = [claim for claim in published_claims() if claim.claim == "recall_sub_levels_off"]
    row = judged(replace(claim, experiment="e"), result)
    assert row["verdict"] == "replicated"
    assert ("worse than chance at 299 and 999 distractors, with 9 and 9 times the error" in row["sentence"]) == is_said
    assert ("chance" in row["sentence"].lower()) == is_said


def test_the_figure_of_a_claim_shows_the_measure_that_was_judged():
    conditions = Results([job(SPREAD**3, gating="sub"), job(SPREAD, gating="mult")]).conditions
    claim = replace(LOWER, measure="probe_spread", margin=0, at=[{"probe": "distractors", "level": 5}])
    (drawn,) = draw_claims([evidence_on(claim, conditions, lambda _: [])])
    row = judge(conditions, [claim]).iloc[0]
    assert drawn.data["mean"][0] - drawn.data["mean"][1] == pytest.approx(row["effect"])
    assert drawn.figure.axes[0].get_ylabel().replace("\n", " ") == "Spread of the log MSE"
    assert row["verdict"] in drawn.figure.axes[0].get_title().lower()


def test_a_claim_without_its_conditions_is_not_run_and_a_broken_measure_is_not_hidden():
    jobs = job(SPREAD, gating="sub"), job(SPREAD, gating="mult")
    assert {judged(replace(LOWER, experiment="other"), *jobs)["verdict"], judged(LOWER, jobs[0])["verdict"]} == {
        "not run"
    }
    with pytest.raises(KeyError):
        judged(replace(LOWER, measure="cross_entropy"), *jobs)


@pytest.mark.parametrize(
    ("low", "high", "n", "verdict"),
    [
        (0.6, 1.9, 9, "replicated"),
        (0.6, 2.1, 9, "inconclusive"),
        (2.1, 3, 9, "contradicted"),
        (1, 1, 2, "inconclusive"),
    ],
)
def test_verdicts(low, high, n, verdict):
    assert claims.verdict(Estimate(1, low, high, n), (0.5, 2)) == verdict


def test_many_levels_do_not_contradict_a_claim_by_chance():
    rng = np.random.default_rng(0)

    def sample():
        return Sample(wmlab.Measure("x"), pd.Series(rng.normal(size=30)), pd.RangeIndex(30))

    verdicts = [
        claims.verdict_over_levels([[sample(), sample()] for _ in range(8)], (0, np.inf))[0] for _ in range(400)
    ]
    assert verdicts.count(claims.CONTRADICTED) <= 0.05 * 400


def test_similar_is_rarely_replicated_at_the_edge_of_its_margin():
    pairs = np.random.default_rng(0).lognormal(size=(1000, 2, 100))
    verdicts = [claims.verdict(contrast(2 * a, b, "log"), (0.5, 2)) for a, b in pairs]
    assert 0 < verdicts.count(claims.REPLICATED) <= 0.05 * 1000


@pytest.mark.slow
def test_every_published_claim_points_at_conditions_that_its_experiment_runs():
    jobs = plan_reproduction(Planner(), None, False, [])[0].jobs
    for claim in (claim for claim in published_claims() if claim.experiment != "montero_fig4"):
        for settings in (level | side for level in claim.at for side in claim.sides):
            wanted = {key: value for key, value in settings.items() if key not in claim.definition.arguments}
            (found,) = [one for one in jobs if one.matches(wanted | {"experiment": claim.experiment})]
            assert (found.config["seeds"] >= 30, found.notes["reproduce"]["changed"]) == (True, [])
            if "level" in settings:
                assert settings["level"] in found.config["protocol"][settings["probe"].replace("strength", "strengths")]


def test_only_the_experiment_as_stated_gets_a_verdict(cli):
    def changed(*overrides):
        return plan_reproduction(Planner(), "thesis_fig5", False, overrides)[0].jobs[0].notes["reproduce"]["changed"]

    assert changed("seeds=5", "seed=1", "threads=1", "backend=literal", "model.atrs=3", "protocol.rounds=100") == []
    assert changed("task.rules=2") == ["task.rules"]
    assert cli("reproduce thesis_fig5 --quick model.atrs=1,3 seeds=3 protocol.rounds=3", HERE)[0] == 0
    rows = pd.read_csv("out/claims.csv").query("experiment == 'thesis_fig5'")
    assert rows[["verdict", "note"]].to_numpy().tolist() == [["not run", "This run changed protocol.rounds."]] * 3
    assert "<code>seed=0 seeds=3 model.atrs=1,3 protocol.rounds=3</code>" in Path("out/report.html").read_text()


def three_members(status=("ok", "ok", "ok"), description=None, **tables):
    members = pd.DataFrame({"member": range(3), "status": status, **tables.pop("members", {})})
    tables = {"members": members} | {name: pd.DataFrame(columns) for name, columns in tables.items()}
    config, description = (
        {"seed": 0, "task": {"rules": 3}, "train": {"epochs": 50}},
        description or describe_load_probe(SQUARED_ERROR, 1),
    )
    return Condition({}, [JobResult(labels={}, choices={}, config=config, tables=tables, description=description)])


PROBED = {"member": [0, 1, 2] * 2, "probe": "x", "level": [1] * 3 + [2] * 3, "mse": [1, 2, 5, 10, 1000, 5]}
CURVES = {"member": [0] * 3 + [1] * 3 + [2], "epoch": [1, 2, 3, 1, 2, 3, 1], "loss": [1, 0.1, 0.01, 1, 100, 10, np.nan]}
ONE_FAILED, ONE_DIVERGED = ("ok", "ok", "not_learned"), ("ok", "ok", "diverged")
VALUED = {  # by member, ATR and dimension: one each; one dimension twice; one ATR that is not clear
    "member": np.repeat(range(3), 4),
    "atr": [0, 0, 1, 1] * 3,
    "dimension": [0, 1] * 6,
    "value": [0.9, 0.1, 0.1, 0.9, 0.9, 0.1, 0.9, 0.1, 0.9, 0.1, 0.5, 0.9],
    "moment": "late",
}
ROLES = Description((Measure("role_specificity", among="learned"),))
HAND_WORKED = {
    "probe_mse": (three_members(ONE_FAILED, probe=PROBED), ("x", 2), [10, 1000]),
    "probe_growth": (three_members(probe=PROBED), ("x", [1, 2]), [10, 500, 1]),
    "probe_spread": (three_members(ONE_FAILED, probe=PROBED), ("x", 2), [1, 1]),  # logs 1 and 3, about their median
    "cross_entropy_spread": (three_members(members={"cross_entropy": [0.1, 1, 100]}), (), [1, 0, 2]),
    "epochs_to_loss": (three_members(ONE_DIVERGED, members={"epochs": [3, 3, 1]}, learning=CURVES), (0.5,), [2, 4]),
    "setbacks": (three_members(ONE_DIVERGED, learning=CURVES | {"validation_loss": CURVES["loss"]}), (), [0, 1]),
    "excess_errors": (three_members(members={"late_errors": [2, 1.5, 9], "optimum": 1.5}), (), [0.5, 0, 7.5]),
    "log_late_errors": (three_members(ONE_FAILED, members={"late_errors": [2, 1.5, 9]}), (), [2, 1.5, 9]),
    "one_role_per_stripe": (three_members(ONE_FAILED, ROLES, members={"role_specificity": [1, 2 / 3, 1]}), (), [1, 0]),
    "one_dimension_per_atr": (three_members(feature_values=VALUED), (), [1, 0, 0]),
    "atrs_match_rules": (three_members(members={"atrs": [3, 4, 2]}), (), [1, 0, 0]),
}


@pytest.mark.parametrize("name", HAND_WORKED)
def test_a_special_measure_gives_the_hand_worked_value(name):
    condition, arguments, expected = HAND_WORKED[name]
    assert (montero.MEASURES | thesis.MEASURES)[name].function(condition, *arguments).array == pytest.approx(expected)


def test_every_special_measure_has_a_hand_worked_value():
    columns = {"mse", "cross_entropy", "test_accuracy", "perseveration", "lowest_atr_value", "training_errors"}
    assert {*montero.MEASURES, *thesis.MEASURES} - columns == set(HAND_WORKED)


def test_the_gating_effect_under_each_choice_is_found_and_labelled_with_its_own_level():
    def side(factor, gating, choice, failed=0):
        one = job(factor * SPREAD, failed=failed, gating=gating, choice=choice)
        one.tables["probe"]["level"] = 5.0 * choice
        return replace(one, description=one.description | Description(figures=(StudyFigure("choices"),)))

    subs = [side(factor, "sub", choice, 5 * (choice == 4)) for choice, factor in enumerate((0.1, 1, 10, 5), 1)]
    results = Results(subs + [side(1, "mult", choice) for choice in range(1, 5)])
    effects = specifications.gating_effects(specifications.gating_pairs(results.conditions))
    assert effects["subtraction"].tolist() == ["helps", "unclear", "hurts", "too few learned"]
    axes = results.figures()["choices"].axes[0]
    assert axes.get_ylabel().replace("\n", " ").endswith("at 5, 10, 15 and 20 distractors")
    assert {text.get_text().strip(): text.xy[1] for text in axes.texts} == pytest.approx({"5": 0.1, "10": 1, "15": 10})


def test_reversal_rate():
    assert specifications.reversal_rate(np.array([2.0, 3]), np.array([0.5, 1])) == 0
    # The high member must be among the three, or the ratio falls below 1.
    assert specifications.reversal_rate(np.array([0.9, 100]), np.ones(2)) == pytest.approx(1 / 8, abs=0.01)


def test_a_conjecture_that_fails_is_not_counted_among_a_studys_claims():
    of_thesis = [claim for claim in published_claims() if claim.study == "jovanovich"]
    conjecture = next(claim for claim in of_thesis if claim.is_conjecture)
    verdicts = [(of_thesis[0], "replicated"), (conjecture, "contradicted")]
    rows = [
        {"claim": claim.claim, "statement": claim.statement, "experiment": "any", "verdict": verdict, "sentence": ""}
        for claim, verdict in verdicts
    ]
    on_claims, on_conjectures = opening(pd.DataFrame(rows), [], {"any": []}).answer
    assert on_claims.startswith("The one claim of")
    assert on_claims.endswith("tested is replicated.")
    assert on_conjectures.startswith("The one conjecture of")
    assert on_conjectures.endswith("tested is contradicted.")
