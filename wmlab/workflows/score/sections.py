"""The one section of the report of each stage."""

from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING

import pandas as pd

from wmlab.analysis.tables import Table
from wmlab.people import card
from wmlab.reporting.sections import Section
from wmlab.workflows.score import statements, tables
from wmlab.workflows.score.entries import Entry, entries_of
from wmlab.workflows.score.scorecard import Scorecard

if TYPE_CHECKING:
    from wmlab.analysis.figures.canvas import ReportFigure

_MEMBER = "One network that was trained from its own seed, or one simulated participant of a model that is not trained."
_TERMS = {
    "Member": _MEMBER,
    "Effect": (
        "A pattern in people's memory, expressed as one number for each person or member. Most effects are a "
        "difference between two conditions of a task."
    ),
    "Margin": (
        "How far a model's effect may lie from people's and still match. It is half of people's mean, or a fixed size "
        "where people's mean is about zero."
    ),
    "Ranked": (
        "On each effect, the models are ranked by how near they are to people. A model is left out of the ranking if "
        "it did not learn the task or was still improving. It is also left out if it fails a check on a related "
        "effect. For example, a model that blends colours is not ranked on swaps, because blends can look like swaps."
    ),
    "95% interval": "The 95% confidence interval of a mean over people or over members.",
}


class StageSection(Section):
    """What the sections of both stages have in common. The first of its tables goes to the terminal too."""

    @cached_property
    def entries(self) -> list[Entry]:
        """Its jobs, pooled by model and task."""
        return entries_of(self.jobs, self.names)

    @property
    def csv_tables(self) -> dict[str, pd.DataFrame]:
        """The tables that are saved beside the report, by name."""
        raise NotImplementedError

    @property
    def footnote(self) -> str:
        """What the terminal says below the table."""
        raise NotImplementedError

    def terms(self, in_full: bool) -> dict[str, str]:
        """Return what each task is."""
        names = {entry.task for entry in self.entries}
        return {"Member": _MEMBER} | {task.title: task.meaning for name, task in card.TASKS.items() if name in names}


class CalibrationSection(StageSection):
    """Shows how each network's noise was fitted."""

    heading = "Fitting the noise"
    method = (
        "In each task, networks were trained at several levels of noise, to find the level at which they have people's "
        "overall error. The effects on which the networks are scored played no part in that."
    )
    footnote = "Next, new networks are trained at the fitted noise, and are scored."

    @property
    def notices(self) -> list[str]:
        """None, as the scorecard gives them."""
        return []

    @cached_property
    def answer(self) -> list[str]:
        """A sentence that says how many of the searches reached people's error."""
        outcomes = [tables.outcome_of(search) for search in tables.searches_of(self.entries)]
        reached = sum(not outcome.note for outcome in outcomes)
        return [
            "For each network model in each task, wmlab searched for the level of noise that gives people's overall "
            f"error. It found such a level in {reached} of {len(outcomes)} searches."
        ]

    @cached_property
    def tables(self) -> dict[str, Table]:
        """The table of the searches."""
        return {"calibration": tables.calibration_table(self.entries)}

    @property
    def csv_tables(self) -> dict[str, pd.DataFrame]:
        """The table of every level that was tried."""
        return {"calibration": tables.calibration_rows(self.entries)}

    def draw(self) -> Iterator["ReportFigure"]:
        """Draw the searches."""
        from wmlab.workflows.score.drawing import calibration_figure

        yield calibration_figure(self.entries)


class ScorecardSection(StageSection):
    """Shows the verdicts."""

    heading = "Scorecard"

    @cached_property
    def scorecard(self) -> Scorecard:
        """The entries, set against people and each other."""
        return Scorecard(self.entries)

    @property
    def notices(self) -> list[str]:
        """The limits of this run, and of any match."""
        return statements.notices(self.scorecard)

    @property
    def method(self) -> str:
        """A paragraph on how the verdicts were reached."""
        return statements.method(self.scorecard)

    @property
    def footnote(self) -> str:
        """The table's legend, and the notices."""
        return " ".join([tables.verdicts_legend(self.scorecard), *self.notices])

    @cached_property
    def answer(self) -> list[str]:
        """Each model's verdicts, who is nearest on each effect, and which models can be told apart."""
        return [
            *statements.answer(self.scorecard),
            *statements.caveats(self.scorecard),
            *self.statements_of_workflows(),
        ]

    @cached_property
    def tables(self) -> dict[str, Table]:
        """The table of verdicts, and that of the members."""
        return {"scorecard": tables.verdicts_table(self.scorecard), "members": tables.members_table(self.scorecard)}

    @property
    def csv_tables(self) -> dict[str, pd.DataFrame]:
        """The scorecard, and the differences between models."""
        return {"scorecard": self.scorecard.table, "differences": self.scorecard.differences}

    def terms(self, in_full: bool) -> dict[str, str]:
        """Return the meanings of the scorecard's words, and then of each task with its effects."""
        terms = dict(_TERMS)
        if all(len(standings) == 1 for standings in self.scorecard.standings.values()):
            del terms["Ranked"]
        for name, standings in self.scorecard.standings.items():
            effect = card.EFFECTS[name]
            task = card.TASKS[effect.task]
            terms[task.title] = task.meaning
            margin = statements.size_text(standings[0].row["margin"], effect)
            terms[effect.title] = f"This effect is {effect.contrast}. {effect.meaning} Its margin is {margin}."
        return terms

    def draw(self) -> Iterator["ReportFigure"]:
        """Draw the effects, the curves and the training."""
        from wmlab.workflows.score.drawing import scorecard_figures

        return scorecard_figures(self.scorecard)
