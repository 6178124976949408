"""Summaries, contrasts, figures and the report, on made-up tables."""

import csv
import io
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import SPREAD, TINY_RNN, job
from scipy import stats

import wmlab
from wmlab.analysis.spreadsheet import csv_bytes
from wmlab.reporting.report import make_report
from wmlab.reporting.results import Results


def test_learning_is_over_all_members_and_generalization_over_those_that_learned():
    results = Results([job([9, 1, 100], failed=1, gating="a"), job([4, 9], failed=2, gating="b")])
    rows = results.summary()[["probe", "mean", "n", "includes", "note"]].to_numpy().tolist()
    assert rows == [
        ["", pytest.approx(900 ** (1 / 3)), 3, "all", ""],
        ["distractors", pytest.approx(10), 2, "learned", ""],
        ["", pytest.approx(6), 2, "all", ""],
        ["distractors", pytest.approx(6), 2, "all", "none of 2 learned"],
    ]


def test_a_condition_that_mostly_failed_does_not_look_best():
    lucky = np.r_[np.ones(5), SPREAD[:3] / 1000]
    results = Results([job(SPREAD / 20, lr="safe"), job(lucky, failed=5, lr="risky")])
    headline, share, probe = results.contrasts().to_dict("records")
    assert (headline["effect"] < 1, headline["n"], headline["includes"]) == (True, 8, "all")
    assert (share["metric"], share["effect"]) == ("learned", 5 / 8)
    assert share["p"] == pytest.approx(2 * 56 / 4368)  # the five failures all in one group: 2·C(8,5) / C(16,5)
    assert (probe["finding"], probe["withheld"]) == ("withheld", "for b, only 3 of 8 learned")
    figures = results.figures()
    assert "lr=risky (only 3 of 8 learned)" in [text.get_text() for text in figures["probes"].legends[0].texts]
    assert [axes.get_ylabel() for axes in figures["headline"].axes] == ["Test MSE", "Proportion that learned"]


def test_a_measure_that_members_lack_for_not_having_learned_is_over_those_that_did_and_says_so():
    result = job([9] * 5 + [1] * 3, failed=5)
    result.tables["members"]["own"] = [4, *[np.nan] * 4, 1, 2, 3]
    row = Results([result]).summary().query("metric == 'own'")
    assert row[["mean", "includes", "note"]].to_numpy().tolist() == [[2, "learned", "only 3 of 8 learned"]]


def test_the_same_networks_under_two_tests_are_not_independent_groups():
    rows = wmlab.run(*TINY_RNN.split(), "protocol.test_size=50,60").contrasts()
    assert set(rows["withheld"]) == {"these are the same members, tested or computed in another way"}


def test_many_values_are_compared_with_the_first_at_which_most_learned():
    rates = [job(SPREAD * lr, failed=8 * (lr < 3), lr=lr) for lr in range(1, 7)]
    rows = Results(rates).contrasts().query("probe != ''")
    assert rows[["a", "b"]].to_numpy().tolist() == [["3", b] for b in "12456"]
    assert rows["withheld"].tolist() == ["for b, none of 8 learned"] * 2 + [""] * 3


def test_one_member_gives_a_reason_and_no_contrast():
    rows = Results([job([1], size=1), job([2], size=2)]).contrasts()
    assert set(rows["withheld"]) == {"each side needs two members with a value"}


def test_contrasts_are_between_conditions_that_differ_in_one_key():
    results = Results(
        [job(SPREAD * size * (3 if g == "sub" else 1), gating=g, size=size) for g in ("sub", "mult") for size in (1, 2)]
    )
    rows = results.contrasts().query("metric == 'mse' and probe == ''")
    assert rows["given"].tolist() == ["size=1", "size=2", "gating=sub", "gating=mult"]
    assert rows["effect"].tolist() == pytest.approx([3, 3, 0.5, 0.5])
    assert rows["finding"].tolist() == ["a higher"] * 2 + ["a lower"] * 2


def test_a_row_has_its_own_p_and_a_repeated_row_counts_once_in_its_family():
    rows = Results([job(SPREAD * 1.1, size=1), job(SPREAD, size=2)]).contrasts()
    welch = stats.ttest_ind(np.log(SPREAD * 1.1), np.log(SPREAD), equal_var=False)
    assert rows["metric"].tolist() == ["mse", "learned", "mse"]  # the probe repeats the headline
    assert set(rows["family"]) == {"size (2 tests)"}
    assert rows["p"].tolist() == pytest.approx([welch.pvalue, 1, welch.pvalue])
    assert rows["p_holm"].tolist() == pytest.approx([2 * welch.pvalue, 1, 2 * welch.pvalue])


def test_keys_that_move_together_are_named_together():
    rows = Results([job(SPREAD, size=1, width=10), job(2 * SPREAD, size=2, width=20)]).contrasts()
    assert rows[["key", "a", "b"]].drop_duplicates().to_numpy().tolist() == [["size, width", "1, 10", "2, 20"]]


def test_any_two_conditions_can_be_compared():
    results = Results([job(SPREAD * size * g, gating=g, size=size) for g in (1, 3) for size in (1, 2)])
    rows = results.contrast(a={"gating": 3, "size": 2}, b={"gating": 1, "size": 1})
    assert list(rows) == list(results.contrasts())
    assert (rows["key"][0], rows["effect"][0]) == ("gating, size", pytest.approx(6))
    with pytest.raises(wmlab.UserError, match="a must pick one condition, but 2 have gating=3"):
        results.contrast(a={"gating": 3}, b={"gating": 1, "size": 1})
    with pytest.raises(wmlab.UserError, match="the same condition"):
        results.contrast(a={"gating": 1, "size": 1}, b={"gating": 1.0, "size": 1})


def test_jobs_that_differ_only_in_seed_are_pooled():
    results = Results([job([1, 1], seed=0), job([16, 16], seed=1)])
    assert results.summary()[["mean", "n"]].to_numpy().tolist() == [[pytest.approx(4), 4]] * 2
    assert results.table("members")["seed"].tolist() == [0, 0, 1, 1]


def test_a_sweep_over_a_number_is_drawn_against_it():
    axes = Results([job(SPREAD * size, size=size) for size in (9, 1, 3)]).figures()["headline"].axes[0]
    (line,) = [line for line in axes.lines if list(line.get_xdata()) == [1, 3, 9]]
    assert (axes.get_xlabel(), list(line.get_ydata())) == ("Size", pytest.approx([1, 3, 9]))


def test_a_users_text_stays_text_and_the_page_fetches_nothing(tmp_path):
    hostile = ['=HYPERLINK("x")', "<script>alert(1)</script>", r"$\broken{$"]
    page = make_report(Results([job(SPREAD, note=text) for text in hostile], hostile), tmp_path).page.read_text()
    assert "<script>" not in page
    assert "&lt;script&gt;" in page
    links = re.findall(r'(?:src|href)="(\w+):', page)
    assert (len(links), set(links)) == (10, {"data"})
    assert "://" not in re.sub(r'base64,[^"]*', "", page)
    cells = {
        cell for path in tmp_path.rglob("*.csv") for row in csv.reader(io.StringIO(path.read_text())) for cell in row
    }
    assert f"'{hostile[0]}" in cells
    assert not any(cell.startswith("=") for cell in cells)


def test_a_report_removes_what_an_earlier_one_left_and_nothing_else(tmp_path):
    make_report(Results([job(SPREAD, task=t, size=s) for t in "ab" for s in (1, 2)]), tmp_path)
    Path("figures/mine.png").touch()
    assert Path("contrasts.csv").exists()
    make_report(Results([job(SPREAD)]), tmp_path)
    assert not Path("contrasts.csv").exists()
    assert {path.stem for path in Path("figures").iterdir()} == {"probes", "headline", "mine"}


def test_negative_numbers_stay_numbers():
    assert csv_bytes(pd.DataFrame({"mixed": [-1.5, "-x"], "plain": [-2, 3]})) == b"mixed,plain\n-1.5,-2\n'-x,3\n"
