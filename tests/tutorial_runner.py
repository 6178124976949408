"""Follows a tutorial in an empty folder, as its reader would.

The tests follow each tutorial at a small size. Under `scripts/tutorials`, they follow it at full size instead, and
put its output and figures into the page.
"""

import os
import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import ROOT
from PIL import Image
from tutorial_pages import figures_of, steps_of, with_outputs

TUTORIALS = ROOT / "docs/tutorials"
NETWORKS = "train.epochs=1 train.epoch_size=20 model.hidden=8 protocol.test_size=20"
# For each tutorial, the pieces of its commands and files that are replaced to make it small.
SMALL = {
    "compare_gatings": {"task=orient_add": f"task=orient_add seeds=2 {NETWORKS} tracking=none"},
    "own_cell": {"task=orient_recall": f"task=orient_recall seeds=2 {NETWORKS} tracking=none"},
    "your_experiment": {"seeds=12": "seeds=3"},
    "fit_models": {
        "--unit degrees": "--unit degrees --exclude 'id>4'",
        "-o fits": "-o fits fit.folds=2 fit.starts=2 fit.simulations=1 threads=1 tracking=none",
        "-o recovery": "-o recovery fit.folds=0 threads=1 tracking=none",
        "seeds=19": "seeds=2",
    },
    "cluster": {
        "experiment=size": f"experiment=size gating=sub {NETWORKS} tracking=none",
        "seeds=4": "seeds=2",
        "seeds=20": "seeds=4",
    },
}
# These commands install wmlab, serve until they are stopped, or need a second machine.
NOT_RUN = ("python3 -m venv", "pip install", "wmlab ui", "scp")
# The cluster tutorial asks its reader to press Ctrl-C during this command, once a job has finished.
INTERRUPTED = "launcher=slurm"
FIRST_JOB_FINISHED = "[1/"
IMAGE_WIDTH = 1000


def follow_tutorial(name):
    """Follow a tutorial at a small size, or refresh its page if that was asked for. Return the folder it ran in."""
    path = TUTORIALS / f"{name}.md"
    if "wmlab fetch" in path.read_text(encoding="utf-8") and "WMLAB_PEOPLE" not in os.environ:
        pytest.skip("WMLAB_PEOPLE is not set, and a test may not download")
    if work := os.environ.get("WMLAB_TUTORIAL_FOLDER"):
        folder = ROOT / work / name
        refresh(path, folder)
    else:
        folder = Path.cwd()
        follow(shrunk(path.read_text(encoding="utf-8"), SMALL[name]), folder)
    return folder


def shrunk(page, replacements):
    for full, small in replacements.items():
        assert any(full in step.text for step in steps_of(page)), f"No step has {full}, so it cannot be made small."
        page = page.replace(full, small)
    return page


def refresh(path, folder):
    """Follow a tutorial at full size, and put its output and figures into its page."""
    shutil.rmtree(folder, ignore_errors=True)
    outputs = follow(path.read_text(encoding="utf-8"), folder)
    page = path.read_text(encoding="utf-8")
    path.write_text(with_outputs(page, outputs), encoding="utf-8")
    for image, source in figures_of(page).items():
        with Image.open(folder / source) as figure:
            figure.thumbnail((IMAGE_WIDTH, IMAGE_WIDTH), Image.Resampling.LANCZOS)
            figure.convert("RGB").quantize(256).save(path.parent / image, optimize=True)


def follow(page, folder):
    """Take a page's steps in order, check that they made its figures, and return each step's output."""
    folder.mkdir(parents=True, exist_ok=True)
    outputs = []
    for step in steps_of(page):
        if step.path:
            (folder / step.path).parent.mkdir(parents=True, exist_ok=True)
            (folder / step.path).write_text(step.text, encoding="utf-8")
        is_run = not step.path and not step.text.startswith(NOT_RUN)
        outputs.append(run(step.text, folder) if is_run else "")
    missing = [source for source in figures_of(page).values() if not (folder / source).exists()]
    assert not missing, f"The page shows figures that its commands did not make: {missing}"
    return outputs


def run(command, folder):
    """Run a block in bash, with this Python's programs, and return what it printed, with paths made relative."""
    if "wmlab fetch" in command:
        originals = shlex.quote(str(ROOT / os.environ["WMLAB_PEOPLE"]))
        command = command.replace("wmlab fetch", f"wmlab fetch --folder {originals}")
    environment = os.environ | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "PYTHONUNBUFFERED": "1",
    }
    is_interrupted = INTERRUPTED in command
    script = f"exec {command}" if is_interrupted else command
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "encoding": "utf-8"}
    output = ""
    with subprocess.Popen(["bash", "-ec", script], cwd=folder, env=environment, preexec_fn=heed_ctrl_c, **pipes) as job:
        for line in job.stdout:
            output += line
            if is_interrupted and line.startswith(FIRST_JOB_FINISHED):
                job.send_signal(signal.SIGINT)
    expected_status = 128 + signal.SIGINT if is_interrupted else 0
    assert job.returncode == expected_status, f"{command}\nended with status {job.returncode}:\n{output}"
    return output.replace(f"{folder.resolve()}{os.sep}", "")


def heed_ctrl_c():
    """Undo a shell's habit of making its background jobs, such as a lane of the tests, ignore Ctrl-C."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
