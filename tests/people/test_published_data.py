"""These need the studies' own files: set WMLAB_PEOPLE to a folder that holds them."""

import os
import shlex
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path, PurePosixPath

import pandas as pd
import pytest
import yaml
from helpers import ROOT

import wmlab
from wmlab.people import card
from wmlab.people.card.benchmarks import PUBLISHED_FIGURES
from wmlab.people.card.references import REFERENCE_FITS
from wmlab.people.public_data import DATA_SETS

FOLDER = os.environ.get("WMLAB_PEOPLE")
pytestmark = pytest.mark.skipif(not FOLDER, reason="WMLAB_PEOPLE is not set")
TUTORIAL_OF_DATA_SET = {"bays2009": "docs/tutorials/your_experiment.md", "oberauer_lin": "docs/tutorials/fit_models.md"}


def file_named(name):
    return next(Path(FOLDER).rglob(name))


def rebuild(*words):
    command = [sys.executable, ROOT / "scripts/people/rebuild.py", "-o", "made", "--cache", "cache", *words]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | {"NO_PROXY": "127.0.0.1"})


def test_the_mixture_fit_agrees_with_the_values_that_bays_published():
    fits = wmlab.people(file_named("bays2009_full.csv"), unit="radians").table("mixture")
    means = fits.groupby("set_size").mean(numeric_only=True)
    assert means["p_swap"].tolist() == pytest.approx([0, 0.03, 0.115, 0.28], abs=0.03)
    assert means["p_guess"].tolist() == pytest.approx([0.01, 0.05, 0.16, 0.14], abs=0.03)
    assert means["sd"].tolist() == pytest.approx([13.5, 18, 22.5, 24.5], abs=2)


def test_a_labs_file_in_degrees_gives_the_shipped_figures():
    figures = card.own_people(wmlab.people(file_named("oberauer_2017.csv"), unit="degrees"))
    shipped = card.published_people().query("task == 'continuous_report'")
    columns = ["n", "mean", "sd"]
    assert figures[columns].to_numpy() == pytest.approx(shipped[columns].to_numpy(), rel=1e-3)


@pytest.mark.slow
def test_the_shipped_figures_are_rebuilt_from_a_download_that_is_intact():
    files, damaged = {path.name: path for path in Path(FOLDER).rglob("*")}, {"oberauer_2017.rda"}

    class Host(BaseHTTPRequestHandler):
        def do_GET(self):
            name = PurePosixPath(self.path).name
            self.send_response(200)
            self.end_headers()
            self.wfile.write(files[name].read_bytes() + b"!" * (name in damaged))

    assert "lacks oberauer_2017.rda" in rebuild("--folder", ".").stderr
    with ThreadingHTTPServer(("127.0.0.1", 0), Host) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        host = f"http://127.0.0.1:{server.server_port}/"
        assert "arrived damaged" in rebuild("--host", host).stderr and not Path("made").exists()
        damaged.clear()
        assert rebuild("--host", host).returncode == 0
        server.shutdown()
    assert Path("made").read_text("utf-8") == PUBLISHED_FIGURES.read_text("utf-8")


@pytest.mark.slow
def test_the_reference_parameters_are_fitted_again():
    wheel = file_named("color_wheel.csv")
    assert (
        rebuild("--folder", FOLDER, "--colour-wheel", wheel, "--fit", "equal_precision", "q_learning").returncode == 0
    )
    made, shipped = yaml.safe_load(Path("made").read_bytes()), yaml.safe_load(REFERENCE_FITS.read_bytes())
    for model, reference in shipped.items():
        assert made[model]["fitted_to"] == reference["fitted_to"]
        assert made[model]["medians"] == pytest.approx(reference["medians"], rel=0.02, abs=1e-3)


def test_people_swap_and_do_not_blend():
    people = wmlab.people(next(Path(FOLDER).rglob("oberauer_2017.csv")), unit="degrees")
    excess = people.table("non_targets").query("set_size >= 5").groupby(["set_size", "deviation"])["excess"].mean()
    assert (excess.unstack().idxmax(axis=1).abs() < 15).all()
    assert people.table("mixture")["response_step"].to_numpy() == pytest.approx(1)


@pytest.mark.slow
@pytest.mark.parametrize("name", DATA_SETS)
def test_each_public_data_set_is_read_by_the_command_that_fetch_prints(cli, name):
    status, printed = cli("fetch", name, "--folder", Path(FOLDER))
    assert status == 0
    words = shlex.split(printed.splitlines()[-1])[2:]
    if name in TUTORIAL_OF_DATA_SET:  # whose test runs the same command, but for the output folder
        assert shlex.join(words[:-1]) in (ROOT / TUTORIAL_OF_DATA_SET[name]).read_text(encoding="utf-8")
        return
    assert cli(*words)[0] == 0
    assert wmlab.load(name).table("members")["id"].nunique() == pd.read_csv(f"{name}.csv")["id"].nunique() > 10
