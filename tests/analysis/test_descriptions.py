"""A result describes itself, and a name decides nothing."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, write_lab

import wmlab
from wmlab import Curve, HeatMap, Measure

SHORT = "task=wcst", "task.rules=1", "seeds=4", "protocol.rounds=2"
TASK = """
from dataclasses import dataclass
from wmlab import Curve, HeatMap, Measure, Trials

@dataclass(frozen=True)
class Report:
    delay: int = 2
    inputs, outputs, objective, chance = 1, 1, "mse", 1 / 12
    measures = (Measure("miss", "Absolute error", "count", "lower", headline=True),)
    figures = (Curve("trials", x="target", y="response", name="bias"), HeatMap("trials", "kind", "delay", "miss"))

    @property
    def steps(self):
        return self.delay + 1

    def sample(self, rng, count):
        values = rng.random((count, self.steps, 1))
        return Trials(values, values[:, 0, 0], labels={"kind": ["low" if v < 0.5 else "high" for v in values[:, 0, 0]]})

    def score_answers(self, outputs, targets, labels):
        return {"miss": abs(outputs - targets)[:, 0]}
"""


def agent(record, **declared):
    def sorter(self, task, rng):
        return type("Player", (), {"choose": lambda *_: 0, "learn": lambda *_: None, "record": lambda _: record(rng)})()

    return type("Mine", (), {"sorter": sorter, **declared})()


def test_a_task_with_its_own_measure_and_figures_is_one_file_and_one_line(cli):
    write_lab({"report_task.py": TASK, "task/report.yaml": "_target_: report_task.Report"})
    run = "task=report gating=sub,mult seeds=3 model.hidden=8 train.epochs=4 protocol.test_size=200 tracking=none"
    keys = "protocol.record_trials=true protocol.train_on.delay=[1,2] protocol.levels.delay=[2,9] hydra.sweep.dir=out"
    status, output = cli("-cd lab", run, keys)
    assert (status, bool(re.search(r"learned +absolute error +mean squared error", output))) == (0, True)
    Path("lab/report_task.py").write_text("raise SystemExit")  # reading a folder must run nothing
    results = wmlab.load("out")
    trials, members = results.table("trials"), results.table("members")
    assert members["miss"].tolist() == pytest.approx(
        trials.groupby(["gating", "member"], sort=False)["miss"].mean().tolist()
    )
    assert trials["miss"].tolist() == pytest.approx((trials["response"] - trials["target"]).abs().tolist(), abs=1e-6)
    assert results.contrasts().query("metric == 'miss'")["level"].fillna(0).tolist() == [0, 2, 9]
    figures = results.figures()
    assert list(figures) == ["probes", "probes-miss", "headline", "learning", "bias", "trials"]
    assert figures["headline"].axes[0].get_ylabel() == "Absolute error"
    (span,) = [patch for patch in figures["probes"].axes[0].patches if patch.get_label() == "trained range"]
    assert (span.get_x(), span.get_width()) == (1, 1)
    cells = pd.read_csv("out/figures/trials.csv").query("gating == 'sub' and kind == 'low' and delay == 2")
    assert cells["mean"].item() == pytest.approx(
        trials.query("gating == 'sub' and kind == 'low' and delay == 2").groupby("member")["miss"].mean().mean()
    )
    assert len(pd.read_csv("out/figures/bias.csv")) == 2 * 20  # a continuous x is binned


def test_an_undeclared_column_or_table_gets_plain_treatment_whatever_its_name(cli):
    def record(rng):
        own = {"accuracy": 70 + 10 * rng.random(), "trials": 5, "mse": -1, "model": 3}
        return {"members": own} | {
            name: {"x": [1, 2, 3]} for name in ("policy", "traces", "learning", "probe", "rounds")
        }

    results = wmlab.run(*SHORT, "hydra.sweep.dir=out", model=[agent(record), "ntl"]).where(model="Mine")
    summary = results.summary().set_index("metric")
    assert 70 < summary["mean"]["accuracy"] < summary["high"]["accuracy"]
    assert summary["mean"][["model_trials", "mse"]].tolist() == [5, -1]
    assert results.table("members")[["model", "own_model", "trials"]].iloc[0].tolist() == ["Mine", 3, 16]
    assert {"policy", "traces", "learning", "model_probe", "model_rounds"} <= set(results.table_names)
    assert list(results.figures()) == ["headline", "rounds"]


def test_a_declared_curve_may_run_over_text():
    figure = Curve("kinds", "kind", "score")
    model = agent(lambda rng: {"kinds": {"kind": ["b", "a", "a"], "score": [5, 1, 3]}}, figures=[figure])
    axes = wmlab.run(*SHORT, model=model).figures()["kinds"].axes[0]
    assert ([label.get_text() for label in axes.get_xticklabels()], list(axes.lines[0].get_ydata())) == (
        ["a", "b"],
        [2, 5],
    )


def test_what_is_declared_and_not_delivered_is_said(caplog):
    declared = {
        "measures": [Measure("hits", scale="share"), Measure("gone")],
        "figures": [HeatMap("maps", "x", "y", "z")],
    }
    results = wmlab.run(*SHORT, "hydra.sweep.dir=out", model=agent(lambda rng: {"members": {"hits": 75}}, **declared))
    assert results.summary().query("metric == 'hits'")["high"].item() == 75
    for text in ("`gone` is declared, but", "`z` is declared, but", "`hits` has values outside the scale share"):
        assert text in caplog.text
        assert text in Path("out/report.html").read_text()


@pytest.mark.parametrize(
    ("declared", "message"),
    [
        ({"measures": ["hits", Measure("misses")]}, "model.measures: should be"),
        ({"measures": [Measure("trials")]}, "declare `trials`"),
    ],
)
def test_a_bad_declaration_is_refused_before_any_work(declared, message):
    with pytest.raises(wmlab.UserError, match=message):
        wmlab.run(*SHORT, "hydra.sweep.dir=out", model=agent(lambda rng: {}, **declared))
    assert not Path("out").exists()


def test_attributes_that_only_share_a_declarations_name_are_left_alone():
    assert len(wmlab.run(*SHORT, model=agent(lambda rng: {}, figures=4, measures=["a"])).table("members")) == 4


def test_declarations_that_do_not_suit_the_data_cost_no_report():
    declared = {
        "measures": [Measure("zero", scale="log")],
        "figures": [Curve("t", "n", "kind"), Curve("t", "n", "v", name="u")],
    }
    model = agent(lambda rng: {"members": {"zero": 0}, "t": {"n": [1, 2], "kind": ["a", "b"], "v": 3}}, **declared)
    notes = wmlab.run(*SHORT, "hydra.sweep.dir=out", model=model).jobs[0].description.notes
    assert ("`kind` holds no numbers" in notes[0], "outside the scale log" in notes[1]) == (True, True)
    assert pd.read_csv("out/figures/u.csv")[["own_n", "n"]].to_numpy().tolist() == [[1, 4], [2, 4]]
    with pytest.raises(wmlab.UserError, match="put `v` in `members`"):
        Measure("v", headline=True, table="t")


def test_a_stored_description_cannot_name_a_path_outside_the_folder():
    wmlab.run(*SHORT, "hydra.sweep.dir=out", model=agent(lambda rng: {}))
    stored = json.loads(Path("out/0/description.json").read_text())
    stored["figures"][0]["name"] = "../../elsewhere"
    Path("out/0/description.json").write_text(json.dumps(stored))
    with pytest.raises(wmlab.UserError, match=r"description\.json is missing or damaged"):
        wmlab.load("out")


def test_a_curve_ends_where_its_first_member_did():
    results = wmlab.run("task=wcst", "seeds=6", "protocol.rounds=null", "protocol.max_trials=1500")
    rounds, (line, *_) = results.table("rounds"), results.figures()["rounds"].axes[0].lines
    last = results.table("members")["rounds"].min()
    assert last < rounds["round"].max()
    assert np.allclose(line.get_ydata(), rounds.groupby("round")["errors"].mean().loc[:last])


def test_the_general_packages_name_no_task_model_metric_or_paper():
    options = [path.stem for group in ("task", "model", "gating") for path in (ROOT / "conf" / group).glob("*.yaml")]
    words = {*options, "mse", "accuracy", "late_errors", "atrs", "distractors", "epochs", "montero", "thesis"} - {"sub"}
    for path in (
        path for package in ("analysis", "tracking", "cli") for path in (ROOT / "wmlab" / package).rglob("*.py")
    ):
        if path.name.endswith("arguments.py"):  # The help of the commands names tasks and models in its examples.
            continue
        assert not words & set(re.findall(r"\w+", path.read_text(encoding="utf-8").lower())), path
