import json
import re
import shutil
from pathlib import Path

import pandas as pd
import pytest
import yaml
from helpers import FAULTY, TINY_CARDS, TINY_RNN, assert_same_tables, write_faulty_lab, write_lab

import wmlab
from wmlab.config.planner import Planner
from wmlab.store.folder import SweepFolder

HERE = "tracking=none hydra.sweep.dir=out"


def test_a_sweep_from_command_to_report(cli):
    status, output = cli("gating=sub,mult -m", TINY_RNN, HERE)
    assert status == 0
    assert str(Path("out/report.html").absolute()) in output
    assert "0/3" in output
    assert re.search(r"Time estimate: under a minute.*\[1/2\].*? at \d+ s; at this pace, \d+ s to go", output, re.S)
    assert yaml.safe_load(Path("out/1/config.yaml").read_text())["train"]["optimizer"] == "adam"
    provenance = json.loads(Path("out/1/provenance.json").read_text())
    assert provenance["format_version"] == 3
    assert {"versions", "git_commit", "hardware"} <= set(provenance)
    assert {"gymnasium", "optuna"} <= set(provenance["versions"])
    assert {path.name for path in Path("out/figures").glob("probes.*")} == {"probes.png", "probes.pdf", "probes.csv"}
    assert Path("out/report.html").read_text().count("data:image/png") == 3
    loaded = wmlab.load("out")
    drawn, probed = pd.read_csv("out/figures/probes.csv"), loaded.summary().query("probe != ''")
    assert (
        drawn.merge(probed, on=["gating", "probe", "level"]).eval("abs(mean_x / mean_y - 1) < 1e-9").tolist()
        == [True] * 8
    )
    assert list(loaded.table("probe"))[:4] == ["gating", "member", "probe", "level"]
    assert_same_tables(loaded, wmlab.run("gating=sub,mult", *TINY_RNN.split()))

    summary = Path("out/summary.csv").read_bytes()
    Path("out/summary.csv").unlink()
    shutil.move("out", "moved")
    assert cli("report moved")[0] == 0
    assert Path("moved/summary.csv").read_bytes() == summary


@pytest.mark.slow
def test_tasks_of_different_kinds_share_a_report(cli):
    assert cli("task=wcst,sentence seeds=2", HERE)[0] == 0
    results, data = wmlab.load("out"), {path.stem: pd.read_csv(path) for path in Path("out/figures").glob("*.csv")}
    errors = results.table("rounds").groupby("round")["errors"].mean()
    assert data["wcst-rounds"]["mean"].tolist() == pytest.approx(errors.tolist())
    threshold = results.table("traces").query("trial == 500 and atr == 0")["threshold"].mean()
    assert data["wcst-atr_values"].query("trial == 500 and line == 'threshold' and panel == 'mean'")[
        "mean"
    ].item() == pytest.approx(threshold)
    stores = data["sentence-policy"].query("gate == 'input' and op == 'store'")
    assert stores["open"].tolist() == (stores["role"] == stores["stripe"]).tolist()  # once stripes are put in order
    figures, first = results.figures(), results.table("feature_values").query("member == 0 and moment == 'late'")
    assert figures["wcst-feature_values"].axes[2].images[0].get_array().sum() == pytest.approx(first["value"].sum())
    shown = [text.get_text().strip() for text in figures["sentence-episode"].axes[0].texts]
    assert shown[0] == f"w{results.table('episode')['word'][0]}"


def test_run_writes_nothing():
    wmlab.run(*TINY_RNN.split())
    assert not list(Path().iterdir())


def test_results_are_never_overwritten_or_reused():
    wmlab.run(*TINY_CARDS.split(), "hydra.sweep.dir=résultats (1)")
    with pytest.raises(wmlab.UserError, match="already holds results"):
        wmlab.run(*TINY_CARDS.split(), "hydra.sweep.dir=résultats (1)")
    plan = SweepFolder("résultats (1)").plan
    assert len({SweepFolder.create(plan, None).path for _ in range(3)}) == 3


def write_files(names):
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text("mine")


@pytest.mark.slow
def test_a_users_own_files_may_share_a_sweeps_folder(cli):
    names = ["out/logs/train.log", "out/logs/0.txt", "out/search/0", "out/figures/.gitkeep", "out/01", "out/notes.md"]
    write_files(names)
    assert cli(TINY_CARDS, HERE)[0] == 0
    assert len(wmlab.load("out").table("members")) == 3
    assert {Path(name).read_text() for name in names} == {"mine"}


@pytest.mark.parametrize(
    ("name", "obstacle"),
    [
        ("out/logs/7.log", "7.log"),
        ("out/logs", "logs"),
        ("out/figures/rounds.png", "figures"),
        ("out/summary.csv", "summary.csv"),
        ("out/sweep.json", "sweep.json"),
        ("out/3/data.csv", "3"),
        ("out", "out"),
    ],
)
def test_a_users_file_that_a_sweep_could_overwrite_is_named_and_not_called_results(cli, name, obstacle):
    write_files([name])
    before = set(Path().rglob("*"))
    status, output = cli(TINY_CARDS, HERE)
    assert status == 2
    assert f"{obstacle} is in the way" in output
    assert set(Path().rglob("*")) == before
    assert Path(name).read_text() == "mine"


def test_a_search_checks_its_subfolder_before_it_writes_anything(cli, without_reports):
    search = f"tune {TINY_CARDS} model.lr=interval(0.01,0.2) tune.trials=2 {HERE}"
    write_files(["out/search/0"])
    assert "0 is in the way" in cli(search)[1]
    Path("out/search/0").rename("out/search/notes.md")
    assert len(wmlab.tune(*search.split()[1:]).search()) == 2
    assert Path("out/search/notes.md").read_text() == "mine"


@pytest.mark.slow
def test_one_failure_leaves_the_rest_and_resume_retries_only_it(cli):
    write_faulty_lab()
    status, output = cli(FAULTY, "model.fault=raise,none model.flag=mended", HERE)
    assert status == 1
    assert output.splitlines()[-1].startswith("FAILED model.fault=raise: RuntimeError: the agent broke (log: ")
    assert "Traceback" in Path("out/logs/0.log").read_text()
    assert "the agent broke" in Path("out/report.html").read_text()
    written = Path("out/1/members.parquet").stat().st_mtime_ns
    Path("mended").touch()

    source = Path("lab/faulty_agent.py").read_text()
    Path("lab/faulty_agent.py").write_text(source + "# changed")
    assert "code has changed since this sweep began (faulty_agent.py)" in cli("resume out")[1]
    Path("lab/faulty_agent.py").write_text(source)
    assert cli("resume out")[0] == 0
    assert Path("out/1/members.parquet").stat().st_mtime_ns == written
    assert len(wmlab.load("out").table("members")) == 4


def test_a_damaged_checkpoint_fails_its_own_job_only(cli, without_reports):
    cli(TINY_RNN, "seed=0,1", HERE)
    whole = wmlab.load("out")
    shutil.rmtree("out/1")
    Path("out/.work/1").mkdir()
    Path("out/.work/1/members-0.checkpoint").write_bytes(b"garbage")
    status, output = cli("resume out")
    assert status == 1
    assert "members-0.checkpoint is damaged. Delete it" in output
    Path("out/.work/1/members-0.checkpoint").unlink()
    assert cli("resume out")[0] == 0
    assert_same_tables(whole, wmlab.load("out"))


def test_folders_that_cannot_be_used_say_why(cli):
    assert "not a sweep's folder" in cli("report nowhere")[1]
    cli(TINY_CARDS, HERE)
    with SweepFolder("out").driving():
        assert "Another wmlab process" in cli("resume out")[1]
    assert "Only the launcher" in cli("resume out seeds=9")[1]
    Path("out/0/rounds.parquet").write_bytes(b"PAR1")
    assert "rounds.parquet is missing or damaged" in cli("report out")[1]
    manifest = Path("out/sweep.json")
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format_version": 99}))
    assert "Upgrade wmlab" in cli("report out")[1]


@pytest.mark.slow
def test_several_folders_make_one_report_but_no_member_counts_twice(cli, without_reports):
    for name, extra in {"a": "", "b": "seed=1", "c": "model.atrs=2", "again": "seeds=2 threads=1 model.atrs=3"}.items():
        wmlab.run(*TINY_CARDS.split(), *extra.split(), f"hydra.sweep.dir={name}")
    assert cli("report a b c -o all")[0] == 0
    summary = pd.read_csv("all/summary.csv").query("metric == 'late_errors'")
    assert summary[["model.atrs", "n"]].to_numpy().tolist() == [[3, 6], [2, 3]]
    for folders in ("a again", "a a"):
        assert "counted twice" in cli("report", folders)[1]
    assert "another sweep's results" in cli("report a b -o c")[1]
    assert cli("report a b -o all")[0] == 0
    assert not Path("all/contrasts.csv").exists()
    Path("all/contrasts.csv").write_text("mine")
    assert "contrasts.csv is not from a wmlab report" in cli("report a b -o all")[1]
    write_lab({"summary.csv": "mine"})
    assert "summary.csv is not from a wmlab report" in cli("report a -o lab")[1]
    assert [path.read_text() for path in Path("lab").iterdir()] == ["mine"]


@pytest.mark.slow
def test_joblib_gives_the_same_tables_and_outlives_a_dead_worker(cli):
    write_faulty_lab()
    status, output = cli(FAULTY, "model.fault=die,none,other launcher=joblib hydra.launcher.n_jobs=2", HERE)
    assert status == 1
    assert output.splitlines()[-1].startswith("FAILED model.fault=die: its worker was killed")
    serial = wmlab.run(*FAULTY.split()[2:], "model.fault=none,other", config_dir="lab")
    assert_same_tables(wmlab.load("out"), serial)


@pytest.mark.slow
def test_reproduce_prints_its_plan_and_judges_what_it_ran(cli):
    status, output = cli("reproduce thesis_fig7 --quick seeds=5", HERE)
    assert status == 0
    assert output.index("members   time") < output.index("Time estimate") < output.index("verdict")
    verdicts = pd.read_csv("out/claims.csv").set_index("claim")
    assert list(verdicts)[:6] == ["source", "verdict", "effect", "low", "high", "n"]
    assert verdicts.query("verdict != 'not run'")["n"].to_dict() == {"atrs_stand_for_dimensions": 5}
    page = Path("out/report.html").read_text()
    assert page.index("Middle Tennessee") < page.index("<dt>ATR</dt>") < page.index("<summary>29 claims were not run")
    for figure in ("thesis_fig7-claims", "thesis_fig7-feature_values"):
        assert f'href="#{figure}"' in page and f'id="{figure}"' in page
    assert "<dt>One dimension per ATR</dt>" in page
    assert ("The one claim of" in output, "converges sooner" in output) == (True, False)
    assert set(pd.read_csv("out/figures/thesis_fig7-atr_values.csv")["panel"]) == {"mean", "one member"}
    assert "montero_fig4" not in cli("reproduce montero --plan")[1]
    assert "Did you mean thesis" in cli("reproduce tesis")[1]


@pytest.mark.parametrize("changed", ["wmlab", "torch", "gymnasium", "neurogym"])
def test_resume_refuses_another_version(cli, changed):
    folder = SweepFolder.create(*Planner().plan(f"{TINY_CARDS} {HERE}".split()))
    folder.manifest["plan"]["jobs"][0]["code"][changed] = "older"
    Path("out/sweep.json").write_text(json.dumps(folder.manifest))
    assert f"code has changed since this sweep began ({changed})" in cli("resume out")[1]


@pytest.mark.parametrize("command", ["tune task=wcst model.lr=interval(0.1,0.5)", "reproduce thesis_fig7"])
def test_commands_of_several_stages_take_the_output_option(command, cli):
    Path("out").mkdir()
    Path("out/answer.txt").touch()
    status, output = cli(f"{command} -o out")
    assert (status, "out/answer.txt is in the way" in output) == (2, True), output


def test_the_option_names_the_output_folder_unless_a_setting_does_too(cli):
    assert cli(f"{TINY_CARDS} tracking=none -o out")[0] == 0
    assert len(wmlab.load("out").jobs) == 1
    status, output = cli(f"{TINY_CARDS} -o first hydra.sweep.dir=second")
    assert (status, "named twice" in output) == (2, True)
    assert not Path("first").exists()
