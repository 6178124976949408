"""`wmlab score`: fit each network's noise, and then judge fresh members of every model against people's effects."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from wmlab.analysis.conditions import Condition
from wmlab.analysis.names import Names
from wmlab.config.planner import Planner, object_axes
from wmlab.core.errors import UserError
from wmlab.people import card
from wmlab.reporting.results import Results, read_sweeps
from wmlab.reporting.sections import Section
from wmlab.reporting.workflow import Opening, Point, Workflow
from wmlab.running.stages import Stages
from wmlab.store.folder import SweepFolder
from wmlab.store.jobs import Job, JobResult, names_of
from wmlab.store.plans import Outlook, Plan
from wmlab.workflows.score import earlier_cards, noise, statements
from wmlab.workflows.score.methods import describe_scoring
from wmlab.workflows.score.notes import CALIBRATION, SCORING, is_on_this_card, notes_of
from wmlab.workflows.score.planning import Contender, Recipe, ScorePlanner
from wmlab.workflows.score.sections import CalibrationSection, ScorecardSection, StageSection

Participants = Results | str | Path  # what `wmlab.people` returned, or the folder that it wrote
_SECTION_OF_STAGE = {CALIBRATION: CalibrationSection, SCORING: ScorecardSection}


@dataclass(frozen=True)
class Score(Workflow):
    """Searches for each network's noise, and then runs the members that are scored."""

    name = "score"
    table_names = ("scorecard", "calibration", "differences")
    stage_names = (CALIBRATION,)

    contenders: list[Contender]
    calibration_members: int

    def plan_jobs(self, stages: Stages) -> list[Job]:
        """Run what is left of the calibration, and return the jobs that are scored."""
        return noise.scoring_jobs(self.contenders, self.calibration_members, stages)

    def outlook(self) -> Outlook:
        """Count the jobs of both stages."""
        jobs = [contender.job for contender in self.contenders]
        workload = [(job.config["shards"], job) for job in jobs]
        summary = f"{len(jobs)} jobs to score"
        searching = [contender for contender in self.contenders if contender.noise_levels]
        for contender in searching:
            example = noise.calibration_job(contender, contender.noise_levels[-1], self.calibration_members)
            workload.append((noise.most_tries(contender), example))
        if searching:
            summary = f"up to {sum(map(noise.most_tries, searching))} jobs to fit the noise, and then {summary}"
        return Outlook(summary, "calibrating", jobs, workload)

    @classmethod
    def sole_section(cls, jobs: list[JobResult], names: Names) -> Section | None:
        """Show verdicts or the calibration in place of means, if all the jobs are of that stage and of this card."""
        if not all(map(is_on_this_card, jobs)):
            return None
        stages = {notes_of(job).stage for job in jobs}
        return _SECTION_OF_STAGE[stages.pop()]({}, jobs, names.for_jobs(jobs)) if len(stages) == 1 else None

    @classmethod
    def methods(cls, section: Section) -> Iterator[str]:
        """Say what the models were set against."""
        return describe_scoring(section.conditions)

    @classmethod
    def tables(cls, results: Results) -> dict[str, pd.DataFrame]:
        """Return the stage's tables, or those that were saved for an earlier card."""
        section = results.shown_sections[0]
        if isinstance(section, StageSection):
            return section.csv_tables
        return earlier_cards.stored_tables(results, cls.table_names)

    @classmethod
    def opening(cls, results: Results, figure_names: list[list[str]]) -> Opening | None:
        """Return the page's title, and the table for the terminal."""
        section = results.shown_sections[0]
        if not isinstance(section, StageSection):
            return earlier_cards.stored_opening(results, cls.tables(results))
        return Opening(
            title=f"Models compared with people: {names_of(results.jobs) or section.heading.lower()}",
            table=next(iter(section.tables.values())).blocks[0],
            footnote=section.footnote,
        )

    @classmethod
    def warnings(cls, condition: Condition) -> list[str]:
        """Return what the report says of this model in this task: its failures, its noise, and the card's limits."""
        section = cls.sole_section(condition.jobs, condition.names.literal)
        if not isinstance(section, ScorecardSection):
            return []
        return [*statements.about_models(section.scorecard), *statements.caveats(section.scorecard), *section.notices]

    @classmethod
    def highlights(cls, folder: Path) -> tuple[list[Point], dict[str, str]]:
        """Return each row's value and its interval, and the card's version. The columns up to `effect` name a row."""
        if not (folder / "scorecard.csv").exists():
            return [], {}
        rows = pd.read_csv(folder / "scorecard.csv", keep_default_na=False)
        names = rows.loc[:, :"effect"].astype(str).agg(lambda texts: "/".join(filter(None, texts)), axis=1)
        numbers = rows.loc[:, "effect":"high"].drop(columns="effect").apply(pd.to_numeric).set_axis(names).stack()
        points = [(f"scorecard/{row}/{column}", value, 0) for (row, column), value in numbers.items()]
        return points, {"card": str(rows["card"][0])} if "card" in rows else {}


def plan_score(
    planner: Planner,
    overrides: Sequence[str],
    quick: bool,
    objects: dict[str, Any] | None = None,
    people: Participants | Sequence[Participants] | None = None,
) -> tuple[Plan, Path | None]:
    """Check every model in every task before anything runs. Return the plan, and the output folder if one is named."""
    sources = people if isinstance(people, list | tuple) else [people]
    groups = [_as_results(source) for source in sources if source is not None]
    flags = ["--quick"] if quick else []
    flags += [word for group in groups if group.folder for word in ("--people", str(group.folder))]
    participants = Results([job for group in groups for job in group.jobs])
    score_planner = ScorePlanner(
        planner,
        command=planner.shown("score", [*flags, *overrides], objects),
        given=planner.axes(overrides) | object_axes(objects or {}),
        people=card.own_people(participants) if groups else card.published_people(),
        is_quick=quick,
        recipe=Recipe.read(),
    )
    plan, output, contenders = score_planner.plan()
    score = Score(contenders, score_planner.size.calibration_members)
    return score.begin(plan, score.outlook(), subject=str(plan.jobs[0].config["name"] or "score")), output


def _as_results(participants: Any) -> Results:
    if isinstance(participants, Results):
        return participants
    if not isinstance(participants, str | Path):
        raise UserError("people must be what wmlab.people(...) returned, or the folder that it wrote.")
    path = Path(participants).expanduser()
    if path.is_file():
        raise UserError(f"{path} is a file. First read it with `wmlab people FILE -o DIR`, and then name that folder.")
    return read_sweeps([SweepFolder(path)])
