"""The sentences and the figure in which `wmlab inspect` says which networks resemble which."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from wmlab.analysis.conditions import Condition
from wmlab.analysis.figures.canvas import PALE, ReportFigure, legend, panels, plain
from wmlab.analysis.phrases import p_text
from wmlab.analysis.summary import number, with_interval
from wmlab.inspection import relabelling
from wmlab.inspection.comparing import Similarities
from wmlab.inspection.similarity import METHODS

_FEWEST_TWINS = 6  # fewer pairs of twins have so few relabellings that no corrected p can be below 0.05


def similarity_sentences(similarities: Similarities, tests: pd.DataFrame) -> list[str]:
    """Say of each test whether a condition's members resemble each other more than they resemble the other's."""
    title = METHODS[similarities.method].title
    phrases = {condition.literal_name: condition.phrase for condition in similarities.conditions}
    worded_tests = tests.assign(a=tests["a"].map(phrases), b=tests["b"].map(phrases))
    sentences = [_sentence_on_test(test, title) for test in worded_tests.itertuples()]
    for condition in similarities.conditions:
        places = similarities.counted(condition)
        if condition.literal_name not in set(tests["a"]) and len(places) >= relabelling.FEWEST_MEMBERS:
            within = relabelling.mean_within(similarities.matrix[np.ix_(places, places)])
            sentences.append(f"Among {len(places)} members of {condition.phrase}, {title} is {with_interval(*within)}.")
    return sentences


def similarity_figure(similarities: Similarities, name: str) -> ReportFigure:
    """Draw the similarity of every two members as a matrix, with the members in the order of their conditions."""
    title = METHODS[similarities.method].title
    figure, grid = panels(1, 1, width=5.6, height=4.2)
    axes = grid[0, 0]
    axes.set_facecolor(PALE)
    lowest = np.nanmin(similarities.matrix, initial=0)
    image = axes.imshow(similarities.matrix, vmin=lowest, vmax=1, interpolation="nearest")
    figure.colorbar(image, ax=axes, label=title)
    axes.plot([], [], "s", color=PALE, markersize=9, label="left out: a member with itself or its twin")
    legend(figure)
    _mark_conditions(axes, similarities.conditions, np.bincount(similarities.condition_indices))
    caption = (
        f"Each square shows the similarity ({title}) of two members' hidden activity on the same trials. Grey pairs "
        "are left out. They compare a member with itself, or with its twin in another condition, which has the same "
        "random numbers and training trials."
    )
    return ReportFigure(name, "Which networks resemble which", caption, figure, similarities.pairs())


def _sentence_on_test(test: Any, title: str) -> str:
    """Word one row of the table of `resemblance`."""
    if np.isnan(test.p):
        return (
            f"Whether members of {test.a} resemble each other more than they resemble those of {test.b} is not tested: "
            f"each needs {relabelling.FEWEST_MEMBERS} members that learned and can be compared."
        )
    verdict = "are more alike" if test.closer_within else "are not clearly more alike"
    sentence = (
        f"Two networks of {test.a} {verdict} (mean {title} {number(test.within)}) than a network of {test.a} and a "
        f"network of {test.b} are ({number(test.between)}). The gap is "
        f"{with_interval(test.gap, test.low, test.high)} ({test.members_a} and {test.members_b} networks, "
        f"{p_text(test.p_holm)})."
    )
    if not test.closer_within and min(test.members_a, test.members_b) < _FEWEST_TWINS:
        sentence += f" It takes about {_FEWEST_TWINS} members in each to show even a large gap."
    return sentence


def _mark_conditions(axes: Axes, conditions: Sequence[Condition], sizes: np.ndarray) -> None:
    """Name each condition's block of rows and of columns, and draw lines between the blocks."""
    ends = np.cumsum(sizes) - 0.5
    centres = ends - sizes / 2
    names = [plain(condition.name, 22) for condition in conditions]
    axes.set_xticks(centres, names, rotation=90 if len(names) > 2 else 0)
    axes.set_yticks(centres, names)
    axes.tick_params(length=0)
    for end in ends[:-1]:
        axes.axhline(end, color="white", linewidth=1.5)
        axes.axvline(end, color="white", linewidth=1.5)
