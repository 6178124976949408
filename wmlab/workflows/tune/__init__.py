"""`wmlab tune`: give each condition the same search, and then train fresh members at each winner."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from wmlab.analysis.conditions import Condition
from wmlab.config.planner import Planner
from wmlab.reporting.results import Results
from wmlab.reporting.sections import Section
from wmlab.reporting.workflow import Point, Workflow
from wmlab.running.stages import Stages
from wmlab.store.jobs import Job
from wmlab.store.plans import Outlook, Plan
from wmlab.workflows.tune.methods import describe_tuning
from wmlab.workflows.tune.planning import plan_conditions
from wmlab.workflows.tune.records import TunedCondition, TuneKeys, searches_of
from wmlab.workflows.tune.search import STAGE, confirming_jobs
from wmlab.workflows.tune.statements import about_searches, table_of_trials

if TYPE_CHECKING:
    from wmlab.analysis.figures.canvas import ReportFigure


@dataclass(frozen=True)
class Tune(Workflow):
    """Runs the trials in rounds, and then the winners."""

    name = "tune"
    table_names = ("search",)
    stage_names = (STAGE,)

    keys: TuneKeys
    conditions: list[TunedCondition]

    def plan_jobs(self, stages: Stages) -> list[Job]:
        """Run what is left of the search, and return the jobs that confirm the winners."""
        return confirming_jobs(self.keys, self.conditions, stages)

    @classmethod
    def statements(cls, conditions: Sequence[Condition]) -> Iterator[str]:
        """Say what was chosen, and whether to trust it."""
        return about_searches(conditions)

    @classmethod
    def figures(cls, conditions: Sequence[Condition]) -> Iterator["ReportFigure"]:
        """Draw the searches."""
        from wmlab.workflows.tune.drawing import draw_searches

        return draw_searches(conditions)

    @classmethod
    def methods(cls, section: Section) -> Iterator[str]:
        """Say how the settings were chosen."""
        return describe_tuning(section.conditions)

    @classmethod
    def tables(cls, results: Results) -> dict[str, pd.DataFrame]:
        """Return a row for each trial."""
        return {"search": table_of_trials(results.conditions)} if searches_of(results.conditions) else {}

    @classmethod
    def curves(cls, condition: Condition) -> Iterator[Point]:
        """Yield each trial's values and score, with its number as the step.

        MLflow's tables show a metric's last point, so the winner's values come again after the last trial.
        """
        for _, search in searches_of([condition]):
            for trial in search.trials:
                values = trial.values | {"score": np.nan if trial.score is None else trial.score}
                yield from ((f"search/{name}", value, trial.trial) for name, value in values.items())
            winner = next(trial for trial in search.trials if trial.trial == search.winner)
            yield from ((f"search/{name}", value, search.trials[-1].trial + 1) for name, value in winner.values.items())


def plan_tuning(
    planner: Planner, texts: Sequence[str], objects: dict[str, Any] | None = None
) -> tuple[Plan, Path | None]:
    """Plan a search. Return the output folder too, if one is named."""
    plan, output, keys, conditions = plan_conditions(planner, texts, objects)
    trials = [(keys.trials, condition.space.trial) for condition in conditions if condition.space]
    winners = [condition.job for condition in conditions]
    summary = f"{keys.trials * len(trials)} trials and then the winners"
    outlook = Outlook(summary, "searching", winners, [*trials, *((1, job) for job in winners)])
    return Tune(keys, conditions).begin(plan, outlook), output
