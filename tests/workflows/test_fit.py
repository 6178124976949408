import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from detectors import Flat, FlatInOdds, Fussy, Limited, Slow, holding, read, steady, trials_of, write_lab
from helpers import ROOT

import wmlab
from wmlab import fit
from wmlab.api.sweeps import run_folder
from wmlab.cli.fit_arguments import KEYS_OF_COMMAND
from wmlab.people import importing
from wmlab.protocols.people import FOLD
from wmlab.reporting.results import Results
from wmlab.store.folder import SweepFolder
from wmlab.workflows.fit.settings import FitKeys

pytestmark = pytest.mark.usefixtures("without_reports")
QUICK = "fit.folds=0", "fit.simulations=0"
TRIALS = trials_of(holding(2, 3, 4), repeats=10)


@pytest.fixture(scope="module")
def people():
    return read(TRIALS)


def stored_trials(results):
    return pd.concat(pd.read_parquet(path) for path in (results.folder / "trials").iterdir())


def test_the_criteria_are_those_worked_by_hand():
    trials = TRIALS.assign(response=TRIALS["response"].mask(TRIALS.index < 3))
    results = fit(read(trials), model=Flat())
    first = results.table("fits").iloc[0]
    stored = stored_trials(results).query("id == 'p0'")
    assert (stored[FOLD] == -1).tolist() == [True] * 3 + [False] * 27
    answered = stored.dropna(subset="response")
    is_right = answered["response"] == answered["target"]

    def log_likelihood(scored, p):
        return np.log(np.where(scored, p, 1 - p)).sum()

    best = log_likelihood(is_right, is_right.mean())
    in_folds = [answered[FOLD] == fold for fold in range(5)]
    held_out = sum(log_likelihood(is_right[in_fold], is_right[~in_fold].mean()) for in_fold in in_folds)
    expected = {"p": is_right.mean(), "log_likelihood": best, "held_out": held_out, "guessing": -27 * np.log(2)}
    expected |= {"aic": 2 - 2 * best, "bic": np.log(27) - 2 * best, "trials": 27, "free_parameters": 1}
    assert first[list(expected)].to_dict() == pytest.approx(expected, abs=0.005)
    assert all("id" in results.table(name) for name in results.table_names)


def test_a_prior_moves_the_optimum_and_is_in_no_criterion(people):
    fits = fit(people, *QUICK, "model.p=interval(0,1)", "fit.prior.p=beta(11,11)", model=Flat()).table("fits")
    right = (TRIALS["response"] == TRIALS["target"]).groupby(TRIALS["id"]).sum().to_numpy()
    p = (right + 10) / 50
    assert fits["p"].to_numpy() == pytest.approx(p, abs=1e-3)
    assert fits["log_likelihood"].to_numpy() == pytest.approx(
        right * np.log(p) + (30 - right) * np.log(1 - p), abs=0.02
    )


@pytest.mark.parametrize("model", [Limited(), Limited], ids=["object", "class"])
def test_an_interval_frees_a_parameter_and_a_value_fixes_it(people, model):
    results = fit(people, *QUICK, "model.k=8", "model.lapse=interval(0.02,0.98)", model=[model, Flat()])
    limited, flat = (rows.reset_index() for _, rows in results.table("fits").groupby("model", sort=False))
    assert "k" not in limited
    assert (1 - limited["lapse"] / 2).to_numpy() == pytest.approx(flat["p"], abs=1e-3)  # with k=8 they are one model


@pytest.mark.slow
def test_the_true_model_wins_and_its_simulations_follow_the_data():
    results = fit(read(trials_of(holding(*np.linspace(1.5, 3.5, 8)), repeats=50)), model=[Flat(), Limited()])
    assert results.answer().startswith("Of the 2 models, Limited is the best account of the responses of the 8 people.")
    assert re.search(r"It leads Flat by \S+ per person in held-out log-likelihood \(95% interval", results.answer())
    assert results.workflow_table("comparison")["verdict"].tolist() == ["leads", "worse", "worse"]
    assert results.contrasts()[["metric", "better", "paired"]].values.tolist() == [["held_out", "Limited", True]]
    means = results.table("checks").groupby(["model", "set_size"])[["observed", "simulated"]].mean()
    misfit = (means["observed"] - means["simulated"]).abs().groupby("model").max()
    assert misfit["Limited"] < 0.5 < 1 < misfit["Flat"]


def test_the_same_model_in_another_form_is_not_told_apart_nor_is_a_guesser():
    answer = fit(read(trials_of(steady(*[0.5] * 6))), "fit.simulations=0", model=[Flat(), FlatInOdds()]).answer()
    assert answer.startswith("No model is clearly the best account of the responses of the 6 people")
    assert "For every person, two or more models tie for best." in answer
    assert re.search(r"Compared with random guessing, \w+ is not clearly better", answer)
    assert "disagree" not in answer


@pytest.mark.slow
def test_parameters_are_contrasted_between_groups_and_between_conditions():
    def cell(group, cue, capacity, seed):
        trials = trials_of(holding(*[capacity] * 5), repeats=60, seed=seed, group=group, cue=cue)
        return trials.assign(id=group + trials["id"])

    cells = cell("old", "no", 0.8, 1), cell("old", "yes", 2.5, 2), cell("young", "no", 3, 3), cell("young", "yes", 6, 4)
    people = read(pd.concat(cells), by="cue", between="group")
    results = fit(people, "fit.by.k=null,cue", "fit.folds=3", "fit.simulations=0", model=Limited())
    answer = results.answer()
    assert answer.startswith("Of the 2 models, Limited (k by cue) is the best account")
    assert "Limited (k shared)" in answer
    fits = results.where({"fit.by.k": "cue"}).table("fits").groupby("group")
    assert fits["k[cue=yes]"].mean().tolist() == pytest.approx([2.5, 6], abs=0.7)
    assert fits["free_parameters"].max().tolist() == [2, 2]
    assert re.search(r"fitted parameters of Limited \(k by cue\)\. .*cue.* was clear", answer)
    assert re.search(r"group=old and group=young\) clearly differ in k\[cue=no\] \(0\.\d+ against [23]", answer)
    between_groups = results.contrasts().query("key == 'group'")
    assert between_groups[["metric", "finding", "paired"]].drop_duplicates().values.tolist() == [
        ["k", "a lower", False]
    ]
    per_fold = stored_trials(results).groupby(["id", "cue", "set_size", FOLD]).size()
    assert set(per_fold) == {20}


def test_a_person_whose_fit_failed_is_named_and_left_out_for_all_models(people):
    results = fit(people, *QUICK, model=[Flat(), Fussy("p1")])
    assert re.search(r"1 person is left out .*: id p1. The fit of Fussy failed for id p1: The likel", results.answer())
    fits = results.table("fits").set_index(["model", "id"])
    assert fits["aic"].isna().tolist() == [False, False, False, False, True, False]
    comparison = results.workflow_table("comparison").set_index("model")
    assert comparison["aic"]["Flat"] == pytest.approx(fits["aic"]["Flat"][["p0", "p2"]].sum())
    assert set(results.summary()["n"]) == {2}


def test_groups_that_are_alike_do_not_differ():
    trials = trials_of(steady(0.6, 0.8, 0.6, 0.8, 0.7, 0.7))
    answer = fit(read(trials.assign(group=trials["id"] < "p3"), between="group"), *QUICK, model=Flat()).answer()
    assert re.search(r"of Flat\. The two groups \(group=\w+ and group=\w+\) do not clearly differ in p\.", answer)


def test_people_at_a_bound_are_counted_and_kept():
    results = fit(read(trials_of(steady(1, 0.7, 0.6, 1))), *QUICK, model=Flat())
    assert results.table("fits")["at_bound"].tolist() == ["p", "", "", "p"]
    assert results.workflow_table("parameters")[["n", "at_lower_bound", "at_upper_bound"]].values.tolist() == [
        [4, 0, 0.5]
    ]
    assert "p is at its upper bound of 0.99 for 50% of the people. Those people are included" in results.answer()


def test_the_answer_says_when_criteria_or_starts_disagree(people):
    results = fit(people, "fit.simulations=0", model=[Flat(), Limited()])

    def answer_with(**columns_of_jobs):
        jobs = []
        for number, job in enumerate(results.jobs):
            columns = {name: values[number] for name, values in columns_of_jobs.items()}
            jobs.append(replace(job, tables=job.tables | {"fits": job.tables["fits"].assign(**columns)}))
        return Results(jobs).answer()

    agreeing = {"held_out": ([-5, -6, -7], -10), "aic": (1, 2), "bic": (1, 2), "starts_disagree": (False, False)}
    assert "disagree" not in answer_with(**agreeing)
    dissent = answer_with(**agreeing | {"bic": (5, 2)})
    assert "which model is best. By BIC, Limited is better than Flat, with a lead per person of 3" in dissent
    surer = answer_with(**agreeing | {"held_out": ([-9.96, -9.97, -9.98], -10)})
    assert re.match(r"No model is clearly the best .*\n.* disagree .* By AIC, Flat is clearly the best, .* of 1", surer)
    flagged = answer_with(**agreeing | {"starts_disagree": (False, [False, True, False])})
    assert re.search(r"In 1 of the 6 fits, .* may have missed a better one: Limited for id p1\.", flagged)


def test_a_persons_fit_is_the_same_alone_in_a_shard_and_after_a_move_and_a_resume(people):
    def fits_of(results):
        return [results.table(name).drop(columns=["model", "member"]) for name in ("fits", "checks")]

    whole = fits_of(fit(people, "fit.folds=2", model=Limited()))
    alone = fits_of(fit(read(TRIALS.query("id == 'p2'")), "fit.folds=2", model=Limited()))
    sharded = fits_of(fit(people, "fit.folds=2", "shards=2", model=Limited()))
    with pytest.raises(wmlab.UserError, match="the model broke"):
        fit(people, "fit.folds=2", "checkpoint_seconds=0", model=Fussy("p2", "mended"), output="first")
    assert len(list(Path("first/.work/0").glob("*finished*"))) == 2
    Path("first").rename("moved")
    Path("mended").touch()
    resumed = fits_of(run_folder(SweepFolder("moved")))
    for of_all, of_last, of_shards, of_resumed in zip(whole, alone, sharded, resumed, strict=True):
        assert of_last.equals(of_all.query("id == 'p2'").reset_index(drop=True))
        assert of_shards.equals(of_all)
        assert of_resumed.equals(of_all)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("model.q=interval(0,1)", "model.q: is no parameter that these models use. Valid choices: k, lapse"),
        ("model.q=3", "model.q: .*plain object"),
        ("model.k=many", "must be a number or an interval"),
        ("model.k=interval(3,1)", "needs two finite bounds, the lower first"),
        ("model.k=tag(log,interval(0,1))", "lower bound must be above 0"),
        ("model.k=int(interval(1,999))", "999 combinations"),
        ("train.lr=interval(0,1)", "is no parameter of a model"),
        ("fit.folds=1", "fit.folds: cannot be 1"),
        ("fit.folds=31", "id p0 has responses in only 30 of the trials"),
        ("fit.folds=2,3", "takes one value"),
        ("fit.fold=2", "Did you mean folds"),
        ("fit.by=set_size", "needs the parameter's name"),
        ("fit.by.lapse=set_size", "lapse is free in none of these models"),
        ("fit.by.k=setsize", "Did you mean set_size"),
        ("fit.by.k=response", "is no condition"),
        ("fit.by.k=set_size fit.by.lapse=target model.lapse=interval(0.1,1)", "one set of conditions"),
        ("fit.prior.k=cauchy(0,1)", "fit.prior.k: cannot read cauchy"),
        ("seeds=3", "the people's own"),
        ("task=n_back", "the people's own"),
    ],
)
def test_bad_input_is_refused_before_any_work(people, overrides, message):
    with pytest.raises(wmlab.UserError, match=message):
        fit(people, *overrides.split(), model=Limited())
    assert not Path("multirun").exists()


@pytest.mark.slow
def test_models_and_results_that_do_not_suit_are_refused(people):
    angles = pd.DataFrame({"id": 1, "set_size": 2, "error": np.random.default_rng(0).vonmises(0, 3, 30)})
    angles = wmlab.people(angles, unit="radians")
    refusals = {
        "slots does not suit change_detection": lambda: fit(people, "model=slots"),
        "must be named": lambda: fit(people),
        "ideal does not suit continuous_report.* These do: slots": lambda: fit(angles, "model=ideal"),
        "model.kappa: should be greater than 0.* Narrow": lambda: fit(
            angles, "model=slots", "model.kappa=interval(0,9)"
        ),
        "model.swaps: needs every trial's non-targets": lambda: fit(angles, "model=slots", "model.swaps=true"),
        "hold no people": lambda: fit(Results([]), "model=slots"),
        "trials.csv is not a folder of people": lambda: fit("trials.csv"),
        "must be results or their folder": lambda: fit(TRIALS),
        "a fit needs people's trials": lambda: wmlab.run("task=continuous_report", "model=slots", "protocol=fitting"),
    }
    for message, call in refusals.items():
        with pytest.raises(wmlab.UserError, match=message):
            call()
    assert not Path("multirun").exists()


@pytest.mark.slow
def test_people_that_the_released_version_read_are_fitted():
    folder = ROOT / "tests/released/format_2/people"
    results = fit(folder, *QUICK, "model=equal_precision")
    assert "the AIC of equal precision is" in results.answer()
    assert set(results.workflow_table("parameters")["model"]) == {"equal_precision"}
    fits = results.table("fits")
    members = wmlab.load(folder).table("members")
    assert fits["id"].tolist() == members["id"].tolist()
    assert fits["trials"].tolist() == (members["trials"] - members["missed"]).tolist()
    assert (fits["log_likelihood"] > fits["guessing"]).all()


@pytest.mark.slow
def test_the_plan_and_the_help_show_what_is_fitted(cli, monkeypatch):
    monkeypatch.setattr(importing, "make_report", lambda *arguments: None)
    read(TRIALS, output="people")
    write_lab()
    status, output = cli("fit people -cd lab model=limited,flat fit.by.k=set_size fit.prior.k=normal(3,1) --plan")
    assert status == 0
    assert re.search(r"model.k +free from 0.1 to 8, for each set_size, with the prior normal\(3,1\)", output)
    assert re.search(r"model.lapse +0.04", output)
    assert "2 of 2 jobs, 6 fits" in output
    assert not Path("multirun").exists()
    for name, default in vars(FitKeys()).items():
        assert f"fit.{name}{f'={default}' if isinstance(default, int) else ''}" in KEYS_OF_COMMAND["fit"]


@pytest.mark.slow
def test_work_in_python_is_spread_over_processes_with_the_same_result():
    people = read(trials_of(holding(2, 3, 4, 5)))
    fits = fit(people, "threads=2", "fit.starts=5", model=Slow()).table("fits")
    assert len(list(Path().glob("*.pid"))) == 2
    in_one_process = fit(people, "threads=1", "fit.starts=5", model=Limited()).table("fits")
    assert fits.drop(columns="model").equals(in_one_process.drop(columns="model"))


def test_the_keys_of_a_fit_are_completed(cli, monkeypatch):
    monkeypatch.setenv("COMP_LINE", "wmlab fit DIR fit.")
    assert cli("-sc query=bash")[1].split() == [
        "fit.by.",
        "fit.prior.",
        "fit.folds=",
        "fit.starts=",
        "fit.simulations=",
    ]


def test_the_model_on_the_page_about_fitting_runs(people):
    namespace = {"__name__": "page"}
    examples = re.findall(r"```python\n(.*?)```", (ROOT / "docs/fitting.md").read_text(encoding="utf-8"), re.S)
    (source,) = (example for example in examples if "class Cowan" in example)
    exec(source, namespace)
    results = fit(people, "fit.folds=0", "model.guess=0.5", model=namespace["Cowan"]())
    same_model = fit(people, *QUICK, "model.lapse=0.02", model=Limited())
    assert results.table("fits")["aic"].to_numpy() == pytest.approx(same_model.table("fits")["aic"], abs=0.01)


def test_a_fit_is_joined_with_no_other_kind_of_folder_and_no_other_people():
    fits = fit(read(TRIALS, output="people"), *QUICK, model=Flat())
    with pytest.raises(wmlab.UserError, match="cannot be joined with people"):
        wmlab.load("people", fits.folder).answer()
    of_others = fit(read(TRIALS[1:]), *QUICK, model=Flat())
    with pytest.raises(wmlab.UserError, match="are of different trials"):
        wmlab.load(of_others.folder, fits.folder).answer()


def test_models_that_tie_fit_equally_well_and_each_gap_names_its_criterion():
    trials = trials_of(steady(*[0.9] * 6))
    people = read(trials.assign(group=np.where(trials["id"] < "p3", "a", "b")), between="group")
    answer = fit(people, *QUICK, model=[Flat(), FlatInOdds()]).answer()
    assert answer.count("fit equally well") == 3
    assert "It leads" not in answer
    assert re.search(r"random guessing, \w+ is better by \S+ per person in AIC", answer)


def test_models_that_differ_only_in_a_free_parameter_are_refused(people):
    with pytest.raises(wmlab.UserError, match=r"model\.k: is free.* add model\.k=2,4"):
        fit(people, *QUICK, model=[Limited(k=2), Limited(k=4)])
    assert len(fit(people, *QUICK, "model.k=2,4", model=Limited()).jobs) == 2


@pytest.mark.parametrize("model", [Limited(), Limited], ids=["object", "class"])
def test_a_list_of_two_numbers_is_told_to_be_an_interval(people, model):
    with pytest.raises(wmlab.UserError, match=r"'model\.k=interval\(1,5\)'"):
        fit(people, "model.k=[1,5]", model=model)
