"""Hydra's habits work, and every setting takes effect or is refused by name."""

import os
import subprocess
import sys
from pathlib import Path

import hydra
import pytest
import yaml
from helpers import ROOT, TINY_CARDS, TINY_RNN, assert_same_tables, write_lab

import wmlab
from wmlab.config.planner import Planner

pytestmark = pytest.mark.slow
CARDS = "# @package _global_\ndefaults:\n  - override /task: wcst\n"
GRID = "hydra:\n  sweeper:\n    params:\n"


def planned(overrides, **experiments):
    write_lab({f"experiment/{name}.yaml": text for name, text in experiments.items()} | {"notes.txt": ""})
    return Planner(["lab"]).plan(overrides.split())


def values(key, overrides, **experiments):
    return [job.setting(key) for job in planned(overrides, **experiments)[0].jobs]


@pytest.mark.parametrize(
    ("overrides", "key", "expected"),
    [
        ("task=wcst model.atrs=${task.rules} task.streak=1,2", "model.atrs", [3, 3]),
        ("task=wcst model.atrs=sort(range(2,7,2),reverse=true)", "model.atrs", [6, 4, 2]),
        ("task=wcst model.atrs=sort(range(6,1,-2))", "model.atrs", [2, 4, 6]),
        ("task=wcst model.lr=range(0.1,0.4,0.1)", "model.lr", [0.1, 0.2, 0.3]),
        ("gating=glob(sub*,exclude=*put)", "gating", ["sub", "sub_fixed"]),
        ("gating=[sub,mult]", "gating", ["sub", "mult"]),
        ("~train.stop_below", "train.stop_below", [None]),
        ("train={lr:0.1},{lr:0.2}", "train.lr", [0.1, 0.2]),
        ("task=n_back protocol.levels={}", "protocol.levels", ["{}"]),
        ("+width=8,16 model.hidden=${width}", "model.hidden", [8, 16]),
        ("task=wcst name=${hydra:runtime.choices.model}", "name", ["ntl"]),
        ("task=wcst model=ntl,rnn", "train.lr", [None, 0.01]),
        ("task=orient_add,n_back task.n=1,3", "task.n", [None, 1, 3]),
        ("train.optimizer=adam,rmsprop train.momentum=0.5,0.8", "train.optimizer", ["adam", "rmsprop", "rmsprop"]),
        ("hydra.job.chdir=false hydra.mode=MULTIRUN train.momentum=0.9", "seed", [0]),
    ],
)
def test_an_override_takes_effect(overrides, key, expected):
    assert values(key, overrides) == expected


@pytest.mark.parametrize(
    ("text", "typed", "key", "expected"),
    [
        (f"seeds: 3\n{GRID}      gating: sub,mult", "", "gating", ["sub", "mult"]),
        (f"{GRID}      gating: [sub, mult]", "", "gating", ["sub", "mult"]),
        (f"{GRID}      task.distractors: 9,39\n      model.hidden: ${{task.distractors}}", "", "model.hidden", [9, 39]),
        (f"{GRID}      train.lr: 0.1,0.2", "train={lr:0.3}", "train.lr", [0.3]),
        (f"{GRID}      protocol.updates: [1, 2]", "", "protocol.updates", ["[1,2]"]),
        (f"{GRID}      train.lr: 1e-3", "", "train.lr", [0.001]),
        ("train:\n  validation_size: 9", "train.stop_below=null", "train.validation_size", [9]),
        (f"{CARDS}model:\n  epsilon: 0.1", "model=rnn", "model.epsilon", [None]),
        ("\ufeff---\r\n# @package _global_\r\nseeds: 3\r\n", "", "seeds", [3]),
    ],
)
def test_an_experiments_file_takes_effect(text, typed, key, expected):
    assert values(key, f"experiment=mine {typed}", mine=text) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "mine.yaml sets nothing"),
        ("# @package _global_\n", "mine.yaml sets nothing"),
        ("- a\n- b", "mine.yaml sets nothing"),
        ("seeds: 1\nseeds: 2", "duplicate key seeds"),
        ("train:\n  epochs: 050", "line 2: YAML reads 050 as 40"),
        ("train:\n  epochs: ???", "train.epochs: Missing mandatory value"),
        ("trian:\n  epochs: 5", "Did you mean train"),
        ("model:\n  hiden: 5", r"model.hiden: no such key. Did you mean hidden.*experiment/mine.yaml"),
        ("train:\n  momentum: 0.5", r"train.momentum: would have no effect, as only rmsprop and sgd .*mine.yaml"),
        (f"{CARDS}train:\n  lr: 0.5", "train.lr: this job has no `train` settings"),
        (
            "hydra:\n  callbacks:\n    after:\n      _target_: nowhere.Hook",
            r"hydra.callbacks.after._target_ \(in .*no effect",
        ),
        ("hydra:\n  job:\n    env_set:\n      FLAG: '1'", "hydra.job.env_set.FLAG"),
        ("hydra:\n  job:\n    chdir: true", "hydra.job.chdir"),
        ("hydra:\n  launcher:\n    partition: cpu", "partition"),
        ("hydra:\n  run:\n    dir: a\n  sweep:\n    dir: b", "hydra.run.dir: would have no effect"),
        ("defaults:\n  - override /hydra/job_logging: stdout", "hydra/job_logging: would have no effect"),
        (f"{GRID}      hydra.sweep.dir: a,b", "hydra.sweep.dir: would have no effect"),
        ("tracking: none", "tracking: is a group"),
        ("gating: sub", "gating: is a group.*override /gating: sub"),
        ("launcher: joblib", "override /launcher: joblib"),
        ("about: my pilot", "about: must be a mapping"),
    ],
)
def test_what_a_file_sets_in_vain_is_refused(text, message):
    with pytest.raises(wmlab.UserError, match=message):
        planned("experiment=mine", mine=text)


def test_an_unrelated_override_does_not_excuse_a_files_idle_key():
    with pytest.raises(wmlab.UserError, match=r"train\.momentum: would have no effect"):
        planned("experiment=mine train.epochs=3 task=orient_recall", mine=f"{GRID}      train.momentum: 0.5,0.8")


@pytest.mark.parametrize(
    ("text", "rates"), [("train:\n  lr: 0.5", [0.5]), (f"{GRID[:-1]} null", [0.005]), ("seed: 1", [0.1, 0.2])]
)
def test_a_file_can_override_the_grid_that_it_inherits(text, rates):
    files = {"parent": f"{GRID}      train.lr: 0.1,0.2", "child": f"defaults:\n  - parent\n  - _self_\n{text}"}
    assert values("train.lr", "experiment=child", **files) == rates


def test_the_folder_is_named_from_the_jobs_own_values():
    assert (
        planned("experiment=mine seed=4", mine="hydra:\n  sweep:\n    dir: out/${seed}")[1] == Path("out/4").absolute()
    )
    assert planned("hydra.sweep.dir=${hydra:runtime.cwd}/${train.optimizer}")[1] == Path("adam").absolute()
    assert planned("seed=1,2 hydra.sweep.dir=${now:%f}")[1].name.isdigit()
    with pytest.raises(wmlab.UserError, match=r"hydra\.sweep\.dir: holds for the whole sweep.*s1 and s2"):
        planned("seed=1,2 hydra.sweep.dir=s${seed}")


def test_experiments_that_disagree_about_the_whole_sweep_are_refused_unless_the_command_decides():
    files = {"a": f"{CARDS}seeds: 2", "b": f"{CARDS}  - override /hydra/launcher: joblib\ntracking:\n  experiment: b"}
    with pytest.raises(
        wmlab.UserError, match=r"launcher: holds for the whole sweep.*BasicLauncher and .*JoblibLauncher"
    ):
        planned("experiment=a,b", **files)
    with pytest.raises(wmlab.UserError, match="tracking: holds for the whole sweep"):
        planned("experiment=a,b launcher=null")
    plan = planned("experiment=a,b launcher=joblib tracking.experiment=c hydra.launcher.n_jobs=${task.rules}")[0]
    assert (plan.launcher["n_jobs"], plan.tracking["experiment"]) == (3, "c")


@pytest.mark.parametrize("overrides", ["~tracking", "tracking=null launcher=null", "experiment=quiet"])
def test_tracking_can_be_taken_out(overrides):
    assert planned(overrides, quiet="defaults:\n  - override /tracking: null")[0].tracking["kind"] == "none"


def test_subfolders_own_groups_and_the_grid_of_any_file():
    model = f"model:\n  _target_: wmlab.models.ntask.model.NTaskLearning\n{GRID}      model.atrs: 2,3"
    files = {"experiment/memory/short.yaml": CARDS, "model/grid.yaml": model, "train/fast.yaml": "epochs: 2"}
    write_lab(files | {"experiment/._short.yaml": b"\x00\x05\x16\x07\xff", "experiment/broken.yaml": "a: ["})
    assert values("model.atrs", "experiment=memory/short model=grid") == [2, 3]
    assert values("train.epochs", "train=fast") == [2]


def test_a_task_suggests_settings_to_the_models_that_can_use_them():
    task = "task:\n  _target_: wmlab.tasks.environments.card_sorting.CardSorting\nmodel:\n  hidden: 7\n  epsilon: 0.5\n"
    task = f"defaults:\n  - /model: ntl\n  - /protocol: rounds\n  - _self_\n{task}"
    write_lab({"task/mine.yaml": task, "task/typo.yaml": task.replace("hidden", "hiden")})
    assert [values(key, "task=mine model=ntl,rnn") for key in ("model.hidden", "model.epsilon")] == [
        [None, 7],
        [0.5, None],
    ]
    with pytest.raises(wmlab.UserError, match=r"model\.hiden: no such key.*typo\.yaml"):
        planned("task=typo")


def test_a_name_and_tags_reach_the_folder_and_the_report(cli):
    write_lab({"experiment/mine.yaml": "name: <pilot> one\ntags: [cards, small]"})
    assert cli("-cd lab experiment=mine tracking=none", TINY_CARDS)[0] == 0
    (page,) = Path("multirun").glob("*__pilot_one/report.html")
    assert all(text in page.read_text() for text in ("<title>&lt;pilot&gt; one: Card-sorting task", '"tag">small<'))


@pytest.mark.parametrize("job", [f"{TINY_RNN} gating=sub train.lr=1e-3", f"{TINY_CARDS} seeds=5 shards=3"])
def test_a_saved_job_runs_again_to_the_same_tables(cli, job, without_reports):
    last = len(wmlab.run(*job.split(), "hydra.sweep.dir=first").jobs) - 1
    assert cli(f"--config-path first/{last} --config-name config tracking=none hydra.sweep.dir=again")[0] == 0
    first, again = wmlab.load("first"), wmlab.load("again")
    assert_same_tables(wmlab.Results(first.jobs[last:]), again)
    assert again.jobs[0].choices["model"] == first.jobs[0].choices["model"]
    assert "holds its own. Set its keys" in cli("-cp first/0 model=rnn")[1]
    write_lab({"experiment/copy.yaml": Path("first/0/config.yaml").read_text()})
    assert "is a whole job. Run it with --config-path" in cli("-cd lab experiment=copy")[1]


def test_a_config_of_ones_own_can_be_the_start(cli):
    write_lab({"config.yaml": "defaults:\n  - task: wcst\n  - _self_\nseeds: 7"})
    assert cli("--config-path lab --cfg job -p seeds") == (0, "7\n")


@pytest.mark.parametrize("included", ["/config", "mine", "other"])
def test_defaults_that_go_round_in_a_circle_are_refused(included):
    with pytest.raises(wmlab.UserError, match=r"The defaults of \S*mine\.yaml lead back to a file that includes them"):
        planned("experiment=mine", mine=f"defaults:\n  - {included}", other="defaults:\n  - mine")


def test_flags_that_print_run_nothing_and_fetch_nothing(cli):
    config = yaml.safe_load(
        cli("--cfg job --resolve task=seq_mnist task.url=http://127.0.0.1:1 model.hidden=${seeds}")[1]
    )
    assert config["model"]["hidden"] == 4
    assert (
        yaml.safe_load(cli("--cfg hydra launcher=joblib hydra.launcher.n_jobs=3")[1])["hydra"]["launcher"]["n_jobs"]
        == 3
    )
    assert all(text in cli("task=wcst --info")[1] for text in ("BasicLauncher", "conf/model/ntl.yaml", "atrs: 3"))
    assert all(
        text in cli("--plan gating=sub,mult")[1] for text in ("gating=mult", "2 jobs, 20 members. Time estimate")
    )
    explained = " ".join(cli("task=n_back --help")[1].split())
    assert all(text in explained for text in ("task.n 2 The load", "train.lr 0.005 The learning", "seeds 10 The num"))
    assert not list(Path().iterdir())


def test_tab_completion_in_bash():
    script = """eval "$(wmlab -sc install=bash)"
    for COMP_LINE in "wmlab gating=sub,mul" "wmlab task=wcst model.at"; do
        COMP_POINT=${#COMP_LINE}; _wmlab; echo "${COMPREPLY[@]}"
    done"""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    found = subprocess.run(["bash", "-c", script], capture_output=True, text=True, env=os.environ | {"PATH": path})
    assert found.stdout.splitlines() == ["sub,mult sub,mult_sigmoid", "model.atrs="]


def test_wmlab_runs_inside_another_hydra_program():
    write_lab({"outer.yaml": "mine: 1"})
    with hydra.initialize_config_dir(str(Path("lab").absolute()), version_base="1.3"):
        assert Planner().plan(["task=wcst"])[0].jobs
        assert hydra.compose("outer") == {"mine": 1}


def test_only_hydras_public_modules_are_imported():
    assert not [
        path for path in (ROOT / "wmlab").rglob("*.py") if "hydra._internal" in path.read_text(encoding="utf-8")
    ]
