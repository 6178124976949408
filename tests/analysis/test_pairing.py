"""What shares an identity is paired, strangers are not, and people are neither ranked nor said to have learned."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import wmlab
from wmlab.analysis import statistics
from wmlab.cli.main import main
from wmlab.store.cohorts import with_files_as
from wmlab.store.labels import with_labels


def errors_of(people, shifts, seed=0, set_sizes=(2,), **columns):
    """Make up trials whose error is a person's own level, which varies a lot, plus the condition's shift."""
    rng = np.random.default_rng(seed)
    rows = [
        {"id": person, "drug": drug, "set_size": set_size, "target": 0, "response": sign * error, **columns}
        for person, level in zip(people, np.linspace(20, 100, len(people)), strict=True)
        for drug, shift in shifts.items()
        for set_size in set_sizes
        for error in [level + shift + rng.normal()]
        for sign in (1, -1)
    ]
    return pd.DataFrame(rows).assign(target=lambda table: rng.uniform(0, 360, len(table))).pipe(_about_targets)


def _about_targets(trials):
    return trials.assign(response=(trials["target"] + trials["response"]) % 360)


def headline(results):
    return results.contrasts().query("metric == 'absolute_error'").iloc[0]


PEOPLE = list("abcdefgh")


def test_a_small_effect_is_found_within_people_who_differ_a_lot():
    trials = errors_of(PEOPLE, {"on": 4, "off": 0})
    results = wmlab.people(trials.sample(frac=1, random_state=0), unit="degrees", by=["drug"])
    errors = results.table("recall").pivot(index="id", columns="drug", values="absolute_error")
    row = headline(results)
    expected = stats.ttest_rel(errors[row["a"]], errors[row["b"]])
    assert row[["paired", "n", "better"]].tolist() == [True, 8, ""]
    assert row[["p", "low", "high"]].tolist() == pytest.approx([expected.pvalue, *expected.confidence_interval()])
    assert row["finding"] != "unclear"
    assert "paired t tests (8 people)" in results.answer()
    legend = results.sections[0].tables["contrasts"].legend
    assert ("paired t test" in legend, "Welch" in legend) == (True, False)


def test_the_same_numbers_between_groups_are_unclear():
    results = wmlab.people(errors_of(PEOPLE, {"on": 4, "off": 0}), unit="degrees", between="drug")
    assert headline(results)[["paired", "finding"]].tolist() == [False, "unclear"]


def test_whoever_lacks_a_condition_is_named_and_is_in_neither_mean():
    trials = errors_of(PEOPLE, {"on": 0, "off": 0}).query("not (id == 'h' and drug == 'off')")
    results = wmlab.people(trials, unit="degrees", by=["drug"])
    row = headline(results)
    assert row[["n", "lacking", "finding"]].tolist() == [7, "h", "unclear"]
    assert row["mean_a"] - row["mean_b"] == pytest.approx(row["effect"])
    assert "Person h has no value for drug=off." in results.answer()


@pytest.mark.parametrize(
    ("choice", "paired", "finding"),
    [({}, False, "withheld"), ({"by": "file"}, True, "a higher"), ({"between": "file"}, False, "unclear")],
)
def test_folders_that_were_read_apart_need_to_be_told_who_is_who(tmp_path, choice, paired, finding):
    jobs = []
    for seed, (drug, shift) in enumerate({"on": 4, "off": 0}.items()):
        errors_of(PEOPLE, {drug: shift}, seed).to_csv(tmp_path / f"{drug}.csv", index=False)
        jobs += wmlab.people(tmp_path / f"{drug}.csv", unit="degrees").jobs
    results = wmlab.Results(with_files_as(with_labels(jobs), choice.get("by"), choice.get("between")))
    assert headline(results)[["paired", "finding"]].tolist() == [paired, finding]
    assert ("--by file" in results.answer() and "--between file" in results.answer()) == (not choice)
    assert results.effects().empty == (not paired)


def test_files_without_shared_ids_are_strangers():
    jobs = [wmlab.people(errors_of(list(ids), {"on": 0}), unit="degrees").jobs[0] for ids in ("abcd", "efgh")]
    assert headline(wmlab.Results(with_labels(jobs)))[["paired", "finding"]].tolist() == [False, "unclear"]


def test_orientations_are_not_compared_with_colours():
    colours = wmlab.people(errors_of(list("abcd"), {"on": 0}), unit="degrees")
    halved = errors_of(list("efgh"), {"on": 0}).eval("target = target / 2").eval("response = response / 2")
    orientations = wmlab.people(halved, unit="degrees_180")
    row = headline(wmlab.Results(with_labels(colours.jobs + orientations.jobs)))
    assert row["finding"] == "withheld"
    assert "unit" in row["withheld"]


@pytest.mark.slow
def test_the_report_of_people_pairs_folders_and_never_says_better_or_learned(tmp_path, capsys):
    for seed, (drug, shift) in enumerate({"on": 4, "off": 0}.items()):
        errors_of(PEOPLE, {drug: shift}, seed, set_sizes=(2, 4)).to_csv(tmp_path / f"{drug}.csv", index=False)
        wmlab.people(tmp_path / f"{drug}.csv", unit="degrees", output=tmp_path / drug)
    main(["report", str(tmp_path / "on"), str(tmp_path / "off"), "--by", "file", "-o", str(tmp_path / "both")])
    page = re.sub(r'base64,[^"]*', "", (tmp_path / "both/report.html").read_text())
    words = page + capsys.readouterr().out.replace(str(tmp_path), "")
    assert not re.search("better|learn|worst", words.replace(tmp_path.name, ""), re.IGNORECASE)
    assert re.search('<figure id="(.*?)"', page)[1] == "design"
    assert pd.read_csv(tmp_path / "both/contrasts.csv")["paired"].all()


def share_significant(shift, people, draw, scale="linear"):
    """Simulate studies of people who differ ten times as much as their two conditions do."""
    rng = np.random.default_rng(people)
    levels = 10 * draw(rng, (300, people))
    first, second = levels + draw(rng, (2, 300, people))
    return np.mean(
        [statistics.paired_contrast(a + shift, b, scale).p < 0.05 for a, b in zip(first, second, strict=True)]
    )


@pytest.mark.parametrize("people", [5, 20])
def test_false_positives_are_rare_among_skewed_people(people):
    assert share_significant(0, people, lambda rng, size: rng.lognormal(size=size)) <= 0.075


def test_the_power_is_that_of_a_paired_t_test():
    critical = stats.t.ppf(0.975, 11)
    power = stats.nct.sf(critical, 11, np.sqrt(12 / 2))
    assert share_significant(1, 12, lambda rng, size: rng.normal(size=size)) == pytest.approx(power, abs=0.07)


def test_the_people_that_would_settle_it_give_the_promised_power():
    gaps = np.array([-1.5, 0.5, 2.5]) * 0.5 + 0.25  # half a standard deviation
    assert statistics.pairs_needed(gaps, np.zeros(3), "linear", 0.05) == pytest.approx(33.4, abs=0.2)


@pytest.mark.parametrize(
    ("a", "b", "scale", "effect", "p"),
    [
        ([2, 4, 6], [1, 3, 5], "linear", 1, 2 / 8),  # no variance: the sign test
        ([1, 2, 3], [1, 2, 3], "linear", 0, 1),
        ([1] * 7 + [0], [0] * 6 + [1, 0], "binary", 6 / 8, 2 / 64),  # McNemar's test of six rises
        ([2, 8, np.nan], [1, 1, 1], "log", 4, stats.ttest_1samp([1, 3], 0).pvalue),
    ],
)
def test_paired_contrasts_by_hand(a, b, scale, effect, p):
    outcome = statistics.paired_contrast(np.array(a, float), np.array(b, float), scale)
    assert (outcome.mean, outcome.p) == pytest.approx((effect, p))


@pytest.mark.parametrize("groups", [2, 3])
def test_a_condition_is_also_tested_over_all_groups_of_people(groups):
    tables = [errors_of(PEOPLE[: 3 + group], {"on": 1.5, "off": 0}, group, clinic=group) for group in range(groups)]
    results = wmlab.people(pd.concat(tables), unit="degrees", by=["drug"], between="clinic")
    errors = results.table("recall").pivot(index=["clinic", "id"], columns="drug", values="absolute_error")
    gaps = (errors["on"] - errors["off"]).groupby("clinic")
    row = results.effects().iloc[0]
    assert row[["term", "n"]].tolist() == ["drug", len(errors)]
    assert abs(row["effect"]) == pytest.approx(gaps.mean().mean())
    standard_error = np.sqrt((gaps.sem() ** 2).sum()) / groups
    assert row["high"] - row["effect"] == pytest.approx(stats.t.ppf(0.975, row["df_error"]) * standard_error)
    assert "on average over the groups" in results.answer()
    assert re.search(r"the mean was [\d.]+° higher at drug=on", results.answer())
    assert "Averaged over drug, the absolute error did not clearly differ" in results.answer()


def test_of_many_tests_only_the_clear_ones_open_the_answer():
    shifts = {"on": 5, "off": 0}
    tables = [errors_of(PEOPLE[:4], shifts, group, set_sizes=(2, 4), clinic=group) for group in range(2)]
    answer = wmlab.people(pd.concat(tables), unit="degrees", by=["drug"], between="clinic").answer()
    opening, _, details = answer.partition("\n")
    assert "The effect of drug on the absolute error was clear" in opening
    assert re.search("the tests of .*clinic × drug.* were unclear", opening)
    assert "did not clearly differ" in details and "did not clearly differ" not in opening


@pytest.mark.parametrize(("shift", "higher", "lower"), [(70, "b", "a"), (-70, "a", "b")])
def test_a_clear_difference_between_groups_names_the_higher_one(shift, higher, lower):
    shifts = {"a": max(-shift, 0), "b": max(shift, 0)}
    tables = [errors_of(PEOPLE, {"on": shifts[name]}, 0, set_sizes=(2, 4), clinic=name) for name in shifts]
    answer = wmlab.people(pd.concat(tables), unit="degrees", between="clinic").answer()
    assert f"was clearly higher for clinic={higher} than for clinic={lower} (by 70°, 95% interval" in answer


def test_the_files_of_a_report_name_people_by_their_ids(cli):
    """The ids are numbers that do not count from zero, so a person's position would pass for another's id."""
    trials = errors_of([3, 1, 2], {"on": 4, "off": 0}, set_sizes=(1, 2)).rename(columns={"drug": "value"})
    trials.to_csv("trials.csv", index=False)
    assert cli("people trials.csv --unit degrees --by value -o out")[0] == 0
    errors = abs((trials["response"] - trials["target"] + 180) % 360 - 180)
    expected = errors.groupby([trials["value"], trials["set_size"], trials["id"]]).mean()

    by_person = pd.read_csv("out/summary_by_person.csv").query("metric == 'absolute_error' and set_size > 0")
    assert by_person.set_index(["own_value", "set_size", "id"])["value"].to_dict() == pytest.approx(expected.to_dict())
    design = pd.read_csv("out/figures/design.csv").set_index(["value", "set_size"])
    assert design["id_3"].to_dict() == pytest.approx(expected[:, :, 3].to_dict())
    for figure in ("design", "errors"):
        columns = pd.read_csv(f"out/figures/{figure}.csv").filter(regex="^(member|id)_").columns
        assert sorted(columns) == ["id_1", "id_2", "id_3"]
