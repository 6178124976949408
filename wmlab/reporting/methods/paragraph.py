"""Puts the sentences of `methods.txt` in order: task, model, sample, training, test, statistics and software."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING

from wmlab.analysis.conditions import Condition
from wmlab.analysis.training_time import is_training_time_tested
from wmlab.analysis.words import capitalised
from wmlab.reporting.methods import inference, sample
from wmlab.reporting.methods.software import describe_software
from wmlab.reporting.methods.statements import Clause, Statement, counted, merged
from wmlab.reporting.methods.wording import describe_part
from wmlab.reporting.sections import Section
from wmlab.reporting.workflow import workflows_of
from wmlab.store.jobs import PEOPLE

if TYPE_CHECKING:
    from wmlab.reporting.results import Results

Describer = Callable[[Condition], list[Statement]]


def methods_text(results: "Results") -> str:
    """Return one paragraph, or with several tasks or experiments one for each and a last one on what all share."""
    if not results.jobs:
        return ""
    are_fits = not any(job.cohort is None or job.choices["model"] == PEOPLE for job in results.jobs)
    sections = results.shown_sections if are_fits else results.sections
    has_means = sections is results.shown_sections
    by_section = [list(dict.fromkeys(_about_section(section, has_means))) for section in sections]
    closing = [*_about_analysis(results), *describe_software(results.jobs)]
    if results.unfinished:
        closing.insert(0, f"The results leave out {counted(len(results.unfinished), 'job')} that had not finished.")
    if len(sections) == 1:
        return " ".join([*by_section[0], *closing])
    shared = [sentence for sentence in by_section[0] if all(sentence in others for others in by_section)]
    paragraphs = [
        " ".join([f"{capitalised(section.title)}.", *(sentence for sentence in sentences if sentence not in shared)])
        for section, sentences in zip(sections, by_section, strict=True)
    ]
    return "\n\n".join([*paragraphs, " ".join(["Common methods.", *shared, *closing])])


def sentences_on(describe: Describer, described: Sequence[Condition], conditions: Sequence[Condition]) -> Iterator[str]:
    """Yield the merged sentences that `describe` has for each of the `described`, which are among the conditions."""
    statements = [(condition, statement) for condition in described for statement in describe(condition)]
    return merged(statements, conditions)


def _about_section(section: Section, has_means: bool) -> Iterator[str]:
    """Describe the people and the models of one task or experiment. Fits to people are left to their workflow.

    `has_means` is false if a workflow shows something in place of the usual means, with its own rules of exclusion.
    """
    conditions = section.conditions
    people = [condition for condition in conditions if condition.are_people]
    models = [condition for condition in conditions if not condition.cohort]
    yield from sample.describe_participants(people)
    for key in ("task", "model", "gating"):
        yield from sentences_on(partial(describe_part, key=key), models, conditions)
    yield from sample.describe_design(models)
    describers: list[Describer] = [
        sample.describe_members,
        sample.describe_origin,
        partial(describe_part, key="train"),
        partial(describe_part, key="protocol"),
        sample.describe_probes,
        _describe_computation,
    ]
    for describe in describers:
        yield from sentences_on(describe, models, conditions)
    if has_means:
        yield from sentences_on(sample.describe_measures, [*people, *models], conditions)
        yield from sentences_on(sample.describe_mixture_model, [*people, *models], conditions)
    yield from sentences_on(sample.describe_criterion, models, conditions)
    yield from sample.describe_outcomes(models)
    if has_means:
        yield from sample.describe_exclusions(models)
    for workflow in workflows_of(section.jobs):
        yield from workflow.methods(section)


def _about_analysis(results: "Results") -> Iterator[str]:
    """Describe the statistics that the report shows. A workflow's own section describes its own."""
    shown = results.shown_sections
    yield from dict.fromkeys(section.method for section in shown if section.method)
    with_means = [section for section in shown if type(section) is Section or section.has_means]
    yield from inference.describe_intervals([condition for section in with_means for condition in section.conditions])
    contrasts = [comparison for section in with_means for comparison in section.shown_comparisons]
    yield from inference.describe_contrasts(contrasts)
    if any(is_training_time_tested(section.conditions) for section in with_means):
        yield "The numbers of epochs were compared by Welch's t test, without correction."
    tested = [of_measure for section in with_means for of_measure in section.effects]
    yield from inference.describe_effects([effect for of_measure in tested for effect in of_measure.effects])


def _describe_computation(condition: Condition) -> list[Statement]:
    """Name the backend and the device, where they are not the usual ones. Either can change the rounding."""
    settings = condition.jobs[0].settings
    usual = {"backend": "auto", "device": "cpu"}
    return [
        Statement(key, Clause(f"The computation used the {key} {settings[key]}", frozenset([key])))
        for key, value in usual.items()
        if settings.get(key, value) != value
    ]
