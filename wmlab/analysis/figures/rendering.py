"""Turns a report's figures into the content of their files, on several cores if they are many."""

from collections.abc import Sequence

import matplotlib
from matplotlib.figure import Figure

from wmlab.analysis.figures.canvas import REPORT_DPI, render
from wmlab.core import machine
from wmlab.core.population import Population
from wmlab.core.python_work import map_in_python

FEWEST_PANELS_FOR_WORKERS = 14  # fewer are finished before another process has imported Matplotlib
_MOST_PROCESSES = 4


def render_all(figures: Sequence[Figure], more_to_come: bool = False) -> list[dict[str, bytes]]:
    """Return each figure as `png` and as `pdf`. `more_to_come` says that further calls will find any workers ready."""
    slow_panels = [axes for figure in figures for axes in figure.axes if not axes.images]  # a heat map is quick
    is_long = more_to_come or len(slow_panels) >= FEWEST_PANELS_FOR_WORKERS
    processes = min(machine.cores(), _MOST_PROCESSES) if is_long and not _is_restyled() else 1
    return map_in_python(Population(0, range(processes), processes), _png_and_pdf, figures)


def _png_and_pdf(figure: Figure) -> dict[str, bytes]:
    return {suffix: render(figure, suffix, REPORT_DPI, fixes_layout=True) for suffix in ("png", "pdf")}


def _is_restyled() -> bool:
    """Say whether a script has changed Matplotlib's settings, such as its font, which a worker would not know of."""
    settings, settings_at_start = matplotlib.rcParams, matplotlib.rcParamsOrig
    return any(settings[key] != settings_at_start[key] for key in settings if key != "backend")
