import base64
import html
import io
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import SPREAD, TINY_RNN, job
from scipy import stats

import wmlab
from wmlab.analysis import statistics
from wmlab.analysis.figures import report_figures
from wmlab.reporting.results import Results

WIDE = np.exp(np.linspace(-1, 1, 8))


def drawn(*jobs):
    return {one.name: one for one in report_figures(Results(list(jobs)).conditions)}


@pytest.mark.parametrize("order", [1, -1])
def test_the_answer_says_which_is_better_by_how_much_and_how_surely(order):
    results = Results([job(4 * SPREAD, gating="sub"), job(SPREAD, gating="mult")][::order])
    assert results.answer().endswith(
        "on the task t, using 8 members each. The training trials had 1 distractor. On trials like those in training, "
        "gating=mult did better than gating=sub: the mean squared error was 1 for gating=mult and 4 for gating=sub "
        "(a factor of 4, 95% interval 3.71 to 4.31, corrected p < 0.0001). Chance is 1,000.\n"
        "All 16 members learned the task."
    )
    row = results.contrasts().iloc[0]
    assert (row["better"], [row["mean_a"], row["mean_b"]][::order]) == ("mult", pytest.approx([4, 1]))


def test_an_unclear_effect_says_how_many_members_would_settle_it():
    results = Results([job(1.3 * WIDE, gating="sub"), job(WIDE, gating="mult")])
    # Logs with a deviation of 0.70 and a gap of 0.262, at 0.05 / 2 for the family: 2 (2.24 + 0.84)² 0.49 / 0.0688 + 1.3
    assert results.contrasts()["members_to_settle"][0] == 140
    assert "did not clearly differ" in results.answer()
    assert "about 140 members in each" in results.answer()


@pytest.mark.parametrize("gap", [0.4, 1.2])
def test_that_many_members_find_the_effect_four_times_in_five(gap):
    sample = stats.zscore(np.arange(9.0), ddof=1)
    count = int(np.ceil(statistics.members_needed(sample + gap, sample, "linear", 0.01)))
    a, b = np.random.default_rng(0).normal(size=(2, count, 4000))
    assert 0.78 < (stats.ttest_ind(a + gap, b, equal_var=False).pvalue < 0.01).mean() < 0.85


@pytest.mark.parametrize(("failed", "comes_first"), [(8, True), (1, False)])
def test_a_failure_to_learn_comes_before_the_comparison_only_if_most_members_failed(failed, comes_first):
    answer = Results([job(9 * SPREAD, failed=failed, gating="sub"), job(SPREAD, gating="mult")]).answer()
    assert (answer.index("learned the task") < answer.index("mean squared error")) == comes_first


def test_a_condition_that_learned_nothing_is_named_and_looks_different():
    jobs = job(9 * SPREAD, failed=8, gating="sub"), job(SPREAD, gating="mult")
    answer = Results(list(jobs)).answer()
    assert "Of the 16 members, 8 learned the task: none of 8 for gating=sub" in answer
    assert "no verdict on gating=sub against gating=mult in mean squared error at 5 distractors: for" in answer
    assert "distractors: for gating=sub, none of 8 learned" in answer
    for one in drawn(*jobs).values():
        assert "For gating=sub, no member learned." in one.caption
        assert "gating=sub (none of 8 learned)" in [text.get_text() for text in one.figure.legends[0].get_texts()]


@pytest.mark.slow
def test_many_conditions_get_an_overview_of_all_and_a_short_answer():
    jobs = [
        job(SPREAD * (1 + abs(a - 7)) * b + a / 1e6, failed=8 * (a == b), a=a, b=b)
        for a in range(1, 21)
        for b in range(1, 6)
    ]
    overview = drawn(*jobs)["overview"]
    assert overview.data["mean"].tolist() == pytest.approx(
        [one.tables["members"]["mse"].prod() ** (1 / 8) for one in jobs]
    )
    assert sum("×" in text.get_text() for text in overview.figure.axes[0].texts) == 5
    answer = Results(jobs).answer().splitlines()
    assert "The condition with the best mean squared error was a=7 in all 5 settings of b." in answer[0]
    assert len(answer) < 7
    assert len(answer[0].split()) < 220


def test_equal_means_have_no_best():
    assert "best" not in Results([job(SPREAD, a=a) for a in range(4)]).answer()
    assert (
        "was a=1 and a=2 (a tie)." in Results([job(SPREAD * (1 + 3 * (a in (0, 3))), a=a) for a in range(4)]).answer()
    )


def test_two_factors_have_bars_of_their_own_colour_and_place():
    axes = drawn(*(job(SPREAD, a=a, b=b) for a in "xy" for b in (1, 2)))["headline"].figure.axes[0]
    bars = [line for line in axes.lines if line.get_marker() == "_"]
    assert (len({bar.get_color() for bar in bars}), len({bar.get_xdata()[0] for bar in bars})) == (2, 4)


def test_names_reach_figures_sentences_and_latex_as_text():
    results = Results([job(4 * SPREAD, gating="sub"), job(SPREAD, gating="mult")])
    renamed = results.renamed({"gating=sub": r"[50% $x_1$] & \input{a}", "gating=mult": "LSTM <2>"})
    assert "LSTM <2> did better than [50% $x_1$]" in renamed.answer()
    legend = renamed.figures()["probes"].legends[0]
    assert [text.get_text() for text in legend.get_texts()][:2] == [r"[50% \$x_1\$] & \input{a}", "LSTM <2>"]
    assert (
        r"Measure & {[}50\% \$x\_1\$] \& \textbackslash{}input\{a\} & LSTM \textless{}2\textgreater{} & Chance \\"
        in renamed.latex()
    )
    assert r"Test MSE & 4 & 1 & 1,000 & $\times$ 4 {[}3.71, 4.31] & " in renamed.latex("contrasts")
    assert r"$\alpha$$\geq$$\Delta$" in results.renamed({"gating=sub": "α≥Δ"}).latex()
    assert renamed.where(gating="sub").table("members")["gating"][0] == "sub"
    for names, message in [({"gating=subs": "a"}, "Did you mean gating=sub"), ({"gating=sub": "mult"}, "same name")]:
        with pytest.raises(wmlab.UserError, match=message):
            results.renamed(names)


def test_the_page_opens_with_the_answer_and_offers_each_figure_whole(cli, monkeypatch):
    monkeypatch.setenv("WMLAB_COMMAND", "scripts/run")
    output = cli(TINY_RNN, "gating=sub,mult protocol.distractors=[4,9,999] tracking=none hydra.sweep.dir=out")[1]
    results, page = wmlab.load("out"), Path("out/report.html").read_text(encoding="utf-8")
    first = results.answer().splitlines()[0]
    assert output.index(first) < output.index("learned  ")
    assert html.unescape(page).index(first) < html.unescape(page).index("<figure")
    assert "<title>Recall task: gating (subLSTM and LSTM)</title>" in page
    assert "<pre>scripts/run -m task=orient_recall" in page
    assert "<dd>The LSTM, whose gates multiply.</dd>" in page
    files = {name: base64.b64decode(data) for name, data in re.findall(r'download="(.*?)" href="data:.*?,(.*?)"', page)}
    for name in ("probes.png", "probes.pdf", "probes.csv", "learning.pdf"):
        assert files[name] == Path("out/figures", name).read_bytes()
    assert files["contrasts.tex"] == Path("out/contrasts.tex").read_bytes()

    data = pd.read_csv(io.BytesIO(files["probes.csv"])).query("gating == 'sub' and probe == 'distractors'")
    measured = results.where(gating="sub").table("probe").query("probe == 'distractors' and member == 2")
    assert data[["member_2", "chance"]].to_numpy() == pytest.approx(measured[["mse", "chance"]].to_numpy())
    assert set(data["metric"]) == {"mse"}
    assert [tick.get_text() for tick in results.figures()["probes"].axes[0].get_xticklabels()] == ["4", "9", "999"]


def test_report_takes_a_whole_multirun_and_names_a_damaged_file(cli, without_reports):
    for seed in (1, 2):
        wmlab.run(
            "task=wcst", "model=ideal", "seeds=2", "protocol.rounds=2", f"seed={seed}", f"hydra.sweep.dir=m/{seed}"
        )
    Path("m/mlflow-artifacts").mkdir()
    Path("m/mlflow.db").touch()
    status, output = cli("report -o both", *sorted(Path("m").iterdir()))
    assert (status, "All 4 agents learned" in output, "Left out" in output) == (0, True, True)
    assert cli("report m/1 m/typo")[0] == 2
    for damage in (lambda path: path.write_text(""), Path.unlink):
        damage(Path("m/1/0/provenance.json"))
        assert "provenance.json is missing or damaged" in cli("report m/1")[1]
