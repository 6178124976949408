"""Turns people's trials into the tables of populations: one for each condition, with a member for each person."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import pandas as pd

from wmlab.analysis.words import counted
from wmlab.behaviour.mixture import FEWEST_TRIALS
from wmlab.behaviour.paradigms import Paradigm, Tables
from wmlab.core.description import Description, Measure
from wmlab.core.errors import UserError
from wmlab.core.result import OK
from wmlab.people.reading.files import Input
from wmlab.people.reading.layout import TrialLayout
from wmlab.people.reading.options import ReadingOptions
from wmlab.people.reading.trials import LAYOUTS, Experiment, read_experiment
from wmlab.store.identity import MEMBER_SELECTION_KEYS
from wmlab.store.jobs import PARTS, Cohort, Labels, as_text

MOST_CONDITIONS = 200
_MOST_LISTED_LEVELS = 16
_COUNTS = (
    Measure("trials", "Trials", "count", drawn=False),
    Measure("missed", "Missed responses", "count", drawn=False),
)
# A factor cannot have the name of a job's key, or of a column that the summary and the contrasts have.
_TAKEN_NAMES = {
    *PARTS,
    *MEMBER_SELECTION_KEYS,
    *("experiment", "backend", "device", "code", "tuned", "source", "name", "tags", "fit"),
    *("member", "id", "status", "learned", "trials", "probe", "level", "metric", "mean", "low", "high", "n"),
}


class DesignCell(NamedTuple):
    """The people of one group in one condition."""

    cohort: Cohort
    tables: Tables


class Participants(NamedTuple):
    """What files of trials give, in the form of jobs' results."""

    name: str  # of the files
    cells: list[DesignCell]
    description: Description


def read_participants(inputs: Sequence[Input], options: ReadingOptions) -> Participants:
    """Read and check files of trials, and compute for each cell of the design the tables that a model would have."""
    experiment = read_experiment(inputs, options)
    layout = LAYOUTS[options.task]
    paradigm = layout.paradigm(options)
    factors = pd.concat([experiment.groups, experiment.conditions], axis=1)
    source = _digest(experiment.trials, factors)
    measures, facts = _measures_and_facts(paradigm, experiment.trials)
    levels_between = {name for name in experiment.groups if name in layout.levels}
    collapsed = [measure for measure in measures if _levels_of(measure) and _levels_of(measure) <= levels_between]

    cells = []
    for levels, trials in _split(experiment.trials, factors):
        tables = _tabulate(trials, paradigm)
        tables["members"] = _with_measures(tables, collapsed).assign(**facts)
        taken_names = _TAKEN_NAMES.union(*tables.values()) - levels_between
        group = {_label(name, taken_names): levels[name] for name in experiment.groups}
        condition = {_label(name, taken_names): levels[name] for name in experiment.conditions}
        cells.append(DesignCell(Cohort(source, group, condition), tables))

    description = Description(
        (*_COUNTS, *_between_groups(measures, collapsed, levels_between)),
        paradigm.figures,
        facts=tuple(facts),
        axis_labels=dict(paradigm.axis_labels),
        notes=_notes(experiment, factors, cells, layout),
    )
    return Participants(experiment.name, cells, description)


def _digest(trials: pd.DataFrame, factors: pd.DataFrame) -> str:
    """Return a digest of the trials and their conditions, which is the same however the files spelled them."""
    row_hashes = pd.util.hash_pandas_object(pd.concat([trials, factors], axis=1, ignore_index=True), index=False)
    return hashlib.sha256(row_hashes.to_numpy().tobytes()).hexdigest()


def _measures_and_facts(paradigm: Paradigm, trials: pd.DataFrame) -> tuple[list[Measure], dict[str, float]]:
    """Return the paradigm's measures with the first as the headline, and the constant columns of `members`.

    In serial recall, chance is one in as many items as the lists are made of. Accuracy alone does not tell it.
    """
    headline, *others = paradigm.measures
    facts = {}
    if isinstance(headline.chance, str):
        facts[headline.chance] = 1 / trials["target"].nunique() if "target" in trials else float("nan")
    return [replace(headline, headline=True), *others], facts


def _levels_of(measure: Measure) -> set[str]:
    """Return the columns at each of whose values a measure is taken."""
    return {"set_size"} if measure.table == "probe" else set(measure.within)


def _between_groups(measures: list[Measure], collapsed: list[Measure], levels_between: set[str]) -> list[Measure]:
    """Return the measures for a design in which columns such as `set_size` may vary between people.

    Such a column is no longer a level within a member. A measure that has no other level is among the `collapsed`:
    it has one number for each person, so it is compared in the table `members`, and its own table is only drawn.
    """
    adapted = [replace(measure, table="members", within=(), drawn=measure.headline) for measure in collapsed]
    for measure in measures:
        within = tuple(name for name in measure.within if name not in levels_between)
        adapted.append(replace(measure, within=within, headline=measure.headline and measure not in collapsed))
    return adapted


def _split(trials: pd.DataFrame, factors: pd.DataFrame) -> list[tuple[Labels, pd.DataFrame]]:
    """Return the levels and the trials of each cell of the design that has any, in the order of the levels."""
    if factors.columns.empty:
        return [({}, trials)]
    groups = trials.groupby([factors[name] for name in factors], observed=True)
    if groups.ngroups > MOST_CONDITIONS:
        counts = " and ".join(f"{name} has {factors[name].nunique():,} levels" for name in factors)
        raise UserError(
            f"{counts}, which makes {groups.ngroups:,} conditions. The limit is {MOST_CONDITIONS}. "
            "Name fewer factors, or give a continuous one in a few bins."
        )
    cells = []
    for _, cell_trials in groups:
        (levels,) = factors.loc[cell_trials.index[:1]].astype(object).to_dict("records")
        cells.append((levels, cell_trials.reset_index(drop=True)))
    return cells


def _tabulate(trials: pd.DataFrame, paradigm: Paradigm) -> Tables:
    """Return all tables of one cell. `members` has each person's numbers of trials and of missed responses."""
    members = trials.groupby(["member", "id"]).agg(trials=("trial", "nunique"), missed=("missed", "sum")).reset_index()
    members.insert(2, "status", OK)
    trials = trials.drop(columns="missed")
    tables = {"members": members, "trials": trials} | paradigm.tabulate(trials)
    if "recall" in tables:  # a network's error at each set size is in `probe`, so that is where people's must be
        recall = tables["recall"]
        tables["probe"] = recall[["member", "id"]].assign(
            probe="set_size", level=recall["set_size"].astype(float), absolute_error=recall["absolute_error"]
        )
    return tables


def _with_measures(tables: Tables, measures: list[Measure]) -> pd.DataFrame:
    """Return the table `members` with a column for each of these measures, which have one row for each member."""
    members = tables["members"]
    columns = {measure.name: tables[measure.table].set_index("member")[measure.name] for measure in measures}
    return members.assign(**{name: members["member"].map(values) for name, values in columns.items()})


def _label(name: str, taken_names: set[str]) -> str:
    """Return what tables and reports call a factor: its name as one word, after `own_` if that name is taken."""
    label = re.sub(r"\W+", "_", name).strip("_")
    return f"own_{label}" if label in taken_names else label


def _notes(
    experiment: Experiment, factors: pd.DataFrame, cells: list[DesignCell], layout: TrialLayout
) -> tuple[str, ...]:
    """Return the report's sentences on what was read, and on what was left out or assumed."""
    trials = experiment.trials
    is_first_row = ~trials.duplicated(["member", "trial"])  # a list in serial recall has a row for each item
    people = trials["member"].nunique()
    missed = trials["missed"].sum()
    about_missed = "No response is missing."
    if missed:
        about_missed = f"{counted(missed, 'response')} {'is' if missed == 1 else 'are'} missing. {layout.about_missed}"
    notes = [
        f"{experiment.name}: {counted(people, 'participant')} and {counted(is_first_row.sum(), 'trial')}. "
        + about_missed
    ]
    for name, levels in {layout.levels[0]: trials[layout.levels[0]], **factors}.items():
        counts = levels[is_first_row].value_counts().sort_index()
        if len(counts) <= _MOST_LISTED_LEVELS:
            listing = ", ".join(f"{count:,} at {name}={as_text(level)}" for level, count in counts.items())
            notes.append(f"Number of trials: {listing}.")
    for name, label in zip(factors, cells[0].cohort.factors, strict=True):
        if label != name:
            notes.append(f"The factor {name} is called {label} in the results.")
    notes += experiment.notes
    fits = [cell.tables["mixture"] for cell in cells if "mixture" in cell.tables]
    if missing_fits := sum(table["kappa"].isna().sum() for table in fits):
        notes.append(
            f"The mixture model needs at least {FEWEST_TRIALS} responses from a participant at a set size, "
            f"so it was not fitted to {counted(missing_fits, 'combination')} of participant and set size."
        )
    return tuple(notes)
