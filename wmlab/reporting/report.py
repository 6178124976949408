"""What a sweep's report holds: its answer, each section's figures and tables, and its workflows' parts."""

import logging
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from wmlab.analysis.by_person import values_by_person
from wmlab.analysis.conditions import keys_of, values_of
from wmlab.analysis.names import MODEL_KEYS
from wmlab.analysis.summary import listed
from wmlab.analysis.words import capitalised
from wmlab.reporting.page import FIGURES, Page, PageSection, files_of_report, save_figures, write_report
from wmlab.reporting.results import Results
from wmlab.reporting.sections import Section
from wmlab.reporting.workflow import Opening, workflows_of
from wmlab.store.folder import METHODS, REPORT_FILES
from wmlab.store.jobs import names_of, tags_of

# A title names up to this many swept keys and tasks.
_MOST_FACTORS = 3
_MOST_TASKS = 3
_METHODS_BESIDE_THE_USERS = "methods_by_wmlab.txt"
_log = logging.getLogger("wmlab")


class Report(NamedTuple):
    """A report that has been written, with what the terminal shows of it."""

    page: Path  # the HTML file
    answer: list[str]  # a line for each statement
    opening: Opening = Opening()


def make_report(results: Results, folder: Path) -> Report:
    """Write the figures, the tables and the page into the folder."""
    sections = [_page_section(section, results, folder) for section in results.shown_sections]
    opening = _opening(results, sections)
    answer = list(opening.answer) or results.answer().splitlines()
    page = Page(
        title=opening.title or _title(results),
        commands=results.commands,
        sections=sections,
        unfinished=results.unfinished,
        answer=opening.answer,
        opening=opening.html,
    )
    files = _tables_and_texts(results, answer) | _methods_file(results, folder)
    page_path = write_report(folder, page, files)
    return Report(page_path, answer, opening)


def file_names(results: Results) -> list[str]:
    """Return the names of the tables and texts that a report of these results may write."""
    tables = [name for workflow in workflows_of(results.jobs) for name in workflow.table_names]
    return [*REPORT_FILES, *(f"{name}.{ending}" for name in tables for ending in ("csv", "tex"))]


def _opening(results: Results, sections: list[PageSection]) -> Opening:
    """Return the first opening that a workflow offers. If it has an answer, add every workflow's statements to it."""
    figure_names = [[figure["name"] for figure in section.figures] for section in sections]
    workflows = workflows_of(results.jobs)
    offers = (workflow.opening(results, figure_names) for workflow in workflows)
    opening = next(filter(None, offers), Opening())
    if not opening.answer:
        return opening
    statements = [line for workflow in workflows for line in workflow.statements(results.conditions)]
    return opening._replace(answer=[*opening.answer, *statements])


def _tables_and_texts(results: Results, answer: list[str]) -> dict[str, pd.DataFrame | str]:
    """Return the report's tables and texts, by their file names."""
    files: dict[str, pd.DataFrame | str] = {}
    shows_usual_sections = results.shown_sections is results.sections
    if shows_usual_sections:
        files |= {"summary.csv": results.summary(), "contrasts.csv": results.contrasts()}
        files |= {"effects.csv": results.effects(), "summary_by_person.csv": values_by_person(results.conditions)}
        files |= {f"{name}.tex": results.latex(name) for name in ("summary", "contrasts", "effects")}
    files |= {f"{name}.csv": table for name, table in results.workflow_tables.items()}
    shown_tables = {name for section in results.shown_sections for name in section.tables}
    files |= {f"{name}.tex": results.latex(name) for name in results.workflow_tables if name in shown_tables}
    if results.unfinished:
        answer = [f"Left out, as they did not finish: {listed(results.unfinished)}.", *answer]
    return files | {"answer.txt": "".join(f"{line}\n" for line in answer)}


def _methods_file(results: Results, folder: Path) -> dict[str, pd.DataFrame | str]:
    """Return the paragraph for a paper by its file's name, which is another if the user has a `methods.txt` there."""
    text = results.methods()
    name = METHODS
    if (folder / METHODS).exists() and METHODS not in files_of_report(folder):
        name = _METHODS_BESIDE_THE_USERS
        _log.warning(f"{folder / METHODS} is not from a wmlab report, so it is kept. The paragraph is in {name}.")
    return {name: f"{text}\n" if text else ""}


def _title(results: Results) -> str:
    """Make a title such as `TASK: KEY (A and B)`."""
    if not results.jobs:
        return "No job has finished"
    names = results.shown_names
    task_names = dict.fromkeys(names.value("task", job.choices["task"]) for job in results.jobs)
    subject = _factors_text(results) or names.values(names.model_labels(results.jobs[0]))
    if any(condition.tuned for condition in results.conditions):
        subject += ", tuned"
    parts = [names_of(results.jobs), capitalised(listed(task_names, _MOST_TASKS)), subject]
    return ": ".join(filter(None, parts))


def _factors_text(results: Results) -> str:
    """Write the first swept keys other than the task, as in `KEY (A and B) × KEY (C and D)` if they are crossed."""
    names, conditions = results.shown_names, results.conditions
    hidden = ("task", "model") if all(condition.are_people for condition in conditions) else ("task",)
    keys = [key for key in keys_of(conditions) if key not in hidden]
    if set(keys) == set(MODEL_KEYS):
        return listed(dict.fromkeys(names.values(names.model_labels(condition.jobs[0])) for condition in conditions))
    keys = keys[:_MOST_FACTORS]
    factors = [f"{names.key(key)} ({names.values_after_key(key, values_of(key, conditions))})" for key in keys]
    are_crossed = all(key in condition.labels for key in keys for condition in conditions)
    return " × ".join(factors) if are_crossed else listed(factors)


def _page_section(section: Section, results: Results, folder: Path) -> PageSection:
    """Save a section's figures, and return all that the page shows of it."""
    tags = (f"{key}={value}" if value else key for job in section.jobs for key, value in tags_of(job).items())
    return PageSection(
        title=section.heading,
        command=section.jobs[0].command or "\n".join(results.commands),
        figures=save_figures(section.figures(), folder / FIGURES, more_to_come=len(results.shown_sections) > 2),
        tables=list(section.tables.values()),
        tags=list(dict.fromkeys(tags)),
        notes=section.notices,
        answer=section.answer,
        method=section.method,
        terms=section.terms(in_full=section is results.shown_sections[0]),
    )
