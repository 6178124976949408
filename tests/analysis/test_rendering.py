"""A figure's files are the same wherever they are made, and its logarithmic axes have plain numbers."""

import os
import time
from pathlib import Path

import matplotlib
import pandas as pd
import pytest

from wmlab.analysis.figures import canvas, rendering


def drawn(lowest=0.01, highest=10):
    figure, grid = canvas.panels(1, 2, sharey=True)
    for axes in grid.flat:
        axes.plot([1, 2], [lowest, highest])
        axes.set(yscale="log", xlabel="Level")
    return canvas.ReportFigure("name", "title", "caption", figure, pd.DataFrame())


@pytest.mark.parametrize(
    ("limits", "labels"), [((0.01, 10), {"0.01", "0.1", "1", "10"}), ((0.2, 0.6), {"0.2", "0.3", "0.4", "0.6"})]
)
def test_a_logarithmic_axis_has_plain_numbers(limits, labels):
    axes = drawn(*limits).figure.axes[0]
    texts = {label.get_text() for label in axes.get_yticklabels(which="both")}
    assert labels <= texts
    assert not any("$" in text for text in texts)


def test_a_style_that_a_script_has_set_is_noticed():
    with matplotlib.rc_context(matplotlib.rcParamsOrig):
        assert not rendering._is_restyled()
        matplotlib.rcParams["font.family"] = "serif"
        assert rendering._is_restyled()


@pytest.mark.slow
def test_a_worker_makes_the_same_image(monkeypatch):
    caller, mark = os.getpid(), Path("mark").absolute()

    def once_a_worker_has_begun(figure):
        if os.getpid() != caller:
            mark.touch()
        deadline = time.monotonic() + 120
        while not mark.exists() and time.monotonic() < deadline:
            time.sleep(0.01)
        return {"png": canvas.render(figure, "png", canvas.REPORT_DPI, fixes_layout=True), "process": os.getpid()}

    monkeypatch.setattr(rendering, "_png_and_pdf", once_a_worker_has_begun)
    monkeypatch.setattr(rendering.machine, "cores", lambda: 2)
    with matplotlib.rc_context(matplotlib.rcParamsOrig):
        first, second = rendering.render_all([drawn().figure, drawn().figure], more_to_come=True)
    assert first["process"] != second["process"]
    assert first["png"] == second["png"]
