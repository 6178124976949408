"""`wmlab score` from the command to the folder, on tiny budgets."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import ROOT, mlflow_runs

import wmlab
from wmlab.config.parts import assemble
from wmlab.config.planner import Planner
from wmlab.people import card
from wmlab.workflows.score import plan_score
from wmlab.workflows.score.notes import notes_of

SMALL = "task=ax_cpt seeds=2 gating=mult train.epochs=4 model.hidden=8"


def planned(overrides, quick=False, **options):
    plan, _ = plan_score(Planner(), overrides.split(), quick, **options)
    return plan.outlook.examples


def steps_of(job):
    training = job.config["train"]
    return training["epochs"] * training["epoch_size"] / training["batch_size"]


def test_every_network_gets_the_same_steps_in_a_quick_run_too_and_whatever_its_batch():
    full = planned("task=ax_cpt,change_detection")
    quick = planned("task=ax_cpt train.batch_size=7", quick=True)
    assert {steps_of(job) for job in [*full, *quick]} == {4800}
    assert len(quick[0].members) < len(full[0].members)


def test_each_model_takes_the_tasks_that_it_can_do_with_reference_parameters_unless_they_are_set():
    slots, habit = planned("model=slots,wm_habit task=continuous_report,rlwm model.kappa=3")
    assert (notes_of(slots).cannot_do, notes_of(habit).cannot_do) == (["rlwm"], ["continuous_report"])
    assert f"model.capacity={slots.configured('model.capacity')}" in card.reference_overrides("slots")
    assert f"model.alpha={habit.configured('model.alpha')}" in card.reference_overrides("wm_habit")
    assert slots.configured("model.kappa") == 3
    assert notes_of(slots).reference.endswith("but for model.kappa")


def test_a_model_with_swaps_gets_the_parameters_that_were_fitted_with_swaps():
    for job in planned("model=slots model.swaps=false,true task=continuous_report"):
        references = card.reference_overrides("slots", swaps=job.labels["model.swaps"])
        assert f"model.capacity={job.configured('model.capacity')}" in references


def participants(bx_errors):
    """Return the trials of eight people on AX-CPT, who err only on that share of the BX pairs."""
    rows = [
        (person, kind, int(kind == "AX"), int(kind == "AX" or (kind == "BX" and trial < 100 * bx_errors + person)))
        for person in range(8)
        for kind in ("AX", "AY", "BX", "BY")
        for trial in range(100)
    ]
    return pd.DataFrame(rows, columns=["id", "type", "target", "response"])


def test_a_labs_participants_replace_the_published_people_and_choose_the_tasks():
    people = wmlab.people(participants(0.4), task="ax_cpt")
    (job,) = planned("", people=people)
    assert notes_of(job).figures_of_people.query("name == 'bx_errors'")["mean"].item() == pytest.approx(0.435)
    with pytest.raises(wmlab.UserError, match="n_back has no figures of people"):
        planned("task=n_back", people=people)
    with pytest.raises(wmlab.UserError, match="people must be"):
        planned("", people=participants(0.4))


@pytest.mark.slow
def test_a_folder_of_participants_is_scored_against_and_the_table_exports(cli):
    rng = np.random.default_rng(0)
    set_size = np.tile([1, 8], 1200)
    errors = rng.vonmises(0, 20, len(set_size))  # these people lose nothing with load
    trials = pd.DataFrame({"id": np.repeat(range(6), 400), "set_size": set_size, "error": errors})
    wmlab.people(trials, unit="radians", output="lab")
    status, output = cli("score model=slots --people lab --quick tracking=none hydra.sweep.dir=s")
    assert status == 0, output
    rows = pd.read_csv("s/scorecard.csv").set_index("effect")
    assert abs(rows.loc["load", "people"]) < 2 and rows.loc["load", "verdict"] == "differs"
    assert rows.loc["swaps", "verdict"] == "unclear" and "participants" in rows.loc["swaps", "reason"]
    assert Path("s/scorecard.tex").read_text(encoding="utf-8") == wmlab.load("s").latex("scorecard")
    assert "--people" in wmlab.load("s").commands[0]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("task=wcst", "no figures of people"),
        ("protocol.train_on.set_size=[1]", "fixes its tasks"),
        ("evaluate_on=validation", "fixes its tasks"),
        ("seed=1,2", "one value"),
        ("seeds=1", "two members"),
        pytest.param("task=ax_cpt model=rnn,slots", "slots can do none of this run", marks=pytest.mark.slow),
        ("task=ax_cpt model=ssm model.noise=0.1", "model.noise"),
        ("task=ax_cpt model.hiden=3", "Did you mean hidden"),
    ],
)
def test_what_cannot_be_scored_is_refused_at_once(cli, words, message):
    status, output = cli("score", words)
    assert status == 2 and message in output and not Path("multirun").exists()


@pytest.mark.slow
def test_fresh_members_are_scored_at_the_fitted_noise_and_a_search_resumes(cli):
    status, output = cli("score", SMALL, "model.noise=0,0.5 hydra.sweep.dir=s")
    assert status == 0 and "does not show" in output
    rows, tried = pd.read_csv("s/scorecard.csv"), pd.read_csv("s/calibration/calibration.csv")
    assert (tried["error"] < tried["people_error"]).tolist() == [True, False]
    assert tried["noise"][0] < rows["noise"].item() == tried["fitted_noise"][0] < tried["noise"][1]
    seeds = [{job.config["seed"] for job in wmlab.load(folder).jobs} for folder in ("s", "s/calibration")]
    assert len(seeds[0] | seeds[1]) == 2
    (parent,) = mlflow_runs()[1]["parent"]
    assert parent.data.metrics["scorecard/bx_errors/value"] == pytest.approx(rows["value"].item())
    assert parent.data.tags["card"] == str(card.VERSION)
    runs = [run for of_job in mlflow_runs()[1].values() for run in of_job]
    assert len(runs) == 2  # the calibration has no runs of its own
    for warning in ("A match does not show", "the scorecard prescribes 4,800"):
        assert all(warning in run.data.tags["mlflow.note.content"] for run in runs)

    shutil.copytree("s/calibration", "cut/calibration")
    shutil.rmtree("cut/calibration/1")
    manifest = json.loads(Path("s/sweep.json").read_text())
    manifest["plan"]["jobs"] = []  # as it was while it calibrated
    manifest["plan"]["tracking"]["kind"] = "none"
    Path("cut/sweep.json").write_text(json.dumps(manifest))
    assert cli("resume cut")[0] == 0
    assert Path("cut/scorecard.csv").read_bytes() == Path("s/scorecard.csv").read_bytes()


@pytest.mark.slow
def test_the_network_that_comes_back_is_the_one_that_was_scored(without_reports):
    results = wmlab.score(*SMALL.split(), "model.noise=0")
    assert not (results.folder / "calibration").exists()
    trials = assemble(results.jobs[0].config).task.sample(np.random.default_rng(0), 500)
    outputs = wmlab.network(results, member=1)(torch.tensor(trials.inputs)).detach().numpy()
    is_right = outputs[trials.mask].argmax(axis=1) == trials.targets[trials.mask][:, 0]
    scored = results.table("members")["test_accuracy"][1]
    assert scored > 0.9 and is_right.mean() == pytest.approx(scored, abs=0.02)


@pytest.mark.slow
def test_an_untrained_network_fails_the_effects_that_it_lacks_and_earns_nothing(without_reports):
    untrained = ["train.epochs=1", "train.lr=1e-12", "model.hidden=8", "model.noise=0"]
    rows = wmlab.score(*untrained, quick=True).scorecard().set_index("effect")
    lacking = ["load", "swaps", "retro_cue", "capacity_rises", "n_back_load", "primacy", "list_length"]
    assert (rows.loc[lacking, "verdict"] == "differs").all()
    assert not (rows["verdict"] == "matches").any() and not rows["ranked"].any()


class Linear(torch.nn.Linear):
    def __init__(self, inputs, outputs):
        super().__init__(inputs, outputs)


@pytest.mark.slow
def test_a_users_module_a_closed_form_and_an_agent_share_one_card(without_reports):
    models = [Linear, "variable_precision", "ig"]
    results = wmlab.score("task=continuous_report,ax_cpt", "seeds=2", "train.epochs=1", model=models)
    rows = results.scorecard()
    assert rows.groupby("model")["task"].agg(set).to_dict() == {
        "Linear": {"continuous_report", "ax_cpt"},
        "variable_precision": {"continuous_report"},
        "ig": {"ax_cpt"},
    }
    assert rows.query("effect == 'load' and nearest")["model"].tolist() == ["variable_precision"]
    assert "For Linear, it has no noise to fit" in results.answer()
    assert "precision in AX-CPT, which it cannot do." in results.answer()


def test_a_model_without_the_load_effect_is_not_nearest_on_blending(without_reports):
    results = wmlab.score("model=equal_precision", "model.power=0,1", "task=continuous_report", quick=True)
    rows = results.scorecard().query("effect == 'no_blending'")
    assert rows[["verdict", "ranked"]].to_numpy().tolist() == [["unclear", False], ["matches", True]]
    assert "can match here only if it clearly shows the effect “Error rises with load”" in results.answer()


@pytest.mark.slow
def test_a_report_on_a_folder_of_the_earlier_card_keeps_its_table_and_figures(cli):
    folder = shutil.copytree(ROOT / "tests/released/format_2/scorecard", Path("old"))
    (folder / "figures").mkdir()
    (folder / "figures/distances.png").write_bytes(b"as it was drawn")
    (folder / "report.html").write_text('Made with wmlab. <a download="distances.csv">')
    (folder / "figures/distances.csv").write_text("epoch,mean\n")
    (folder / "answer.txt").write_text("The model is within range.\n")
    table = pd.read_csv(folder / "scorecard.csv")
    status, output = cli("report old")
    assert status == 0 and "earlier card" in output
    pd.testing.assert_frame_equal(pd.read_csv(folder / "scorecard.csv"), table)
    assert (folder / "answer.txt").read_text() == "The model is within range.\n"
    assert "within_human_range" in (folder / "report.html").read_text(encoding="utf-8")
    assert (folder / "figures/distances.png").read_bytes() == b"as it was drawn"


def test_a_model_keeps_its_name_when_a_key_changes_its_reference_parameters(without_reports):
    answer = wmlab.score("model=slots", "model.swaps=false,true", "task=continuous_report", "seeds=2").answer()
    assert answer.startswith("The slot model with model.swaps=false was tested on 4 effects: it matches people on")
    assert "compared with 19 people in continuous report (Oberauer and Lin 2017)." in answer


def test_sentences_have_the_usual_names_and_the_csv_files_have_the_settings(without_reports):
    results = wmlab.score("model=slots,tcc", "task=continuous_report", "seeds=2")
    assert "effects, the slot model and TCC " in results.answer()
    assert set(results.workflow_table("differences")[["a", "b"]].stack()) == {"slots", "tcc"}


def test_a_model_that_can_do_none_of_the_tasks_is_told_so():
    with pytest.raises(wmlab.UserError, match=r"wm_habit can do none of this run's tasks \(n_back\)"):
        planned("model=wm_habit task=n_back")


def test_a_scorecard_without_networks_does_not_describe_their_noise(without_reports):
    results = wmlab.score("model=slots", "task=retro_cue", "seeds=3")
    (section,) = results.shown_sections
    text = " ".join([results.methods(), *section.notices, *(table.legend for table in section.tables.values())])
    assert "margin" in text
    assert not {"noise", "network", "Welch"} & set(re.findall(r"\w+", text))
    assert "no clear effect) gains less from a valid cue" in results.answer()
