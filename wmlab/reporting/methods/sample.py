"""The sentences on who was in each condition, how they were tested, and who was left out."""

from collections.abc import Iterator, Sequence

import pandas as pd

from wmlab.analysis.conditions import Condition, keys_of, values_of
from wmlab.analysis.words import label_in_sentence, measure_in_sentence, series
from wmlab.core.sequences import level_while_probing
from wmlab.reporting.methods.statements import (
    MOST_ALTERNATIVES,
    Clause,
    Statement,
    counted,
    value_text,
    within_scope,
)
from wmlab.store.identity import grouped


def describe_design(conditions: Sequence[Condition]) -> Iterator[str]:
    """Name what tells the conditions apart."""
    if len(conditions) < 2:
        return
    names = conditions[0].names
    factors = []
    for key in keys_of(conditions):
        levels = [names.value_after_key(key, value) for value in values_of(key, conditions)]
        if len(levels) > 1:
            shown = series(levels) if len(levels) <= MOST_ALTERNATIVES else f"{len(levels)} levels"
            factors.append(f"{names.key(key)} ({shown})")
    yield f"There were {len(conditions)} conditions" + (f", which differed in {series(factors)}." if factors else ".")


def describe_origin(condition: Condition) -> list[Statement]:
    """Say which trained weights the members started from."""
    job = condition.jobs[0]
    if not job.origin:
        return []
    text = job.origin_note or f"Members started from the weights in {series(job.origin)}."
    return [Statement(text, Clause(text.removesuffix(".")))]


def describe_probes(condition: Condition) -> list[Statement]:
    """Say at which further levels the members were tested, going by the table `probe`."""
    if not condition.has("probe", "probe", "level"):
        return []
    job = condition.jobs[0]
    levels_by_probe = condition.table("probe").groupby("probe", sort=False)["level"].unique()
    details = {}
    for probe, levels in levels_by_probe.items():
        label = condition.names.axis_title(str(probe), condition.description.axis_label(str(probe)))
        details[probe] = Clause(f"{label_in_sentence(label)} set to {value_text(list(levels))}")
    statements = [Statement("probes", Clause("Further tests changed one setting at a time"), details)]
    for name, levels in job.config.get("protocol", {}).get("train_on", {}).items():
        task = job.config["task"]
        value = task.get("attributes", task).get(name)
        if isinstance(levels, list) and len(levels) > 1 and value is not None and set(details) - {name}:
            held = value_text(level_while_probing(value, levels))
            text = f"While another setting was changed, {name.replace('_', ' ')} was held at {held}"
            statements.append(Statement(("held", name), Clause(text, frozenset([f"task.{name}"]))))
    return statements


def describe_measures(condition: Condition) -> list[Statement]:
    """Name the main measures, and define the measure if there is only one."""
    declared = condition.description.measures
    headlines = [measure for measure in declared if measure.headline and condition.has(measure.table, measure.name)]
    by_label = {measure.label or measure.name: measure for measure in reversed(headlines)}
    if not by_label:
        return []
    texts = []
    for measure in by_label.values():
        name = f"the {measure_in_sentence(measure, names_degrees=True)}"
        meaning = measure.meaning.removesuffix(".") if len(by_label) == 1 else ""
        meaning = meaning[:1].lower() + meaning[1:]
        if meaning.startswith(name):
            texts.append(meaning)
        else:
            texts.append(f"{name} ({meaning})" if meaning else name)
    text = f"The main {'measure was' if len(texts) == 1 else 'measures were'} {series(texts)}"
    return [Statement(text, Clause(text))]


def describe_mixture_model(condition: Condition) -> list[Statement]:
    """Say how the parts of the errors in continuous report were estimated, if the tables have them."""
    measures = (sample.measure for sample in condition.samples.values())
    # If one network learned several tasks, both names start with that of the task.
    if not any(measure.table.endswith("mixture") and measure.name.endswith("p_swap") for measure in measures):
        return []
    text = (
        "Each individual's errors at each set size were fitted by maximum likelihood with the mixture model of Bays, "
        "Catalao and Husain (2009), which divides them into noisy reports of the target, noisy reports of another "
        "item (swaps) and uniform guesses"
    )
    return [Statement(text, Clause(text))]


def describe_members(condition: Condition) -> list[Statement]:
    """Say how many members a condition had, and from which seed."""
    seeds = list(dict.fromkeys(job.config["seed"] for job in condition.jobs))
    kind = "independent instance"
    per_condition = " per condition" if condition.labels else ""
    size = Clause(f"The sample was {counted(condition.counts['members'], kind)} of the model (members){per_condition}")
    seed = Clause(f"The random {'seeds were' if len(seeds) > 1 else 'seed was'} {series(map(str, seeds))}")
    return [Statement("members", size), Statement("seed", seed)]


def describe_criterion(condition: Condition) -> list[Statement]:
    """Say what counted as learning."""
    criterion = condition.description.criterion if condition.was_trained else ""
    return [Statement(criterion, Clause(f"A member counts as having learned if {criterion}"))] if criterion else []


def describe_outcomes(conditions: Sequence[Condition]) -> Iterator[str]:
    """Say how many members learned or diverged, and which means leave them out."""
    trained = [condition for condition in conditions if condition.was_trained]
    if not trained:
        return
    totals = pd.DataFrame([condition.counts for condition in trained]).sum()
    noun = "member" if len(trained) == len(conditions) else "trained member"
    if totals["learned"] == totals["members"]:
        yield f"Every {noun} learned."
        return
    alike = grouped(trained, lambda condition: str(condition.counts))
    if len(alike) <= MOST_ALTERNATIVES:
        for group in alike:
            yield within_scope(_outcome_sentence(group), group, conditions)
    else:
        yield (
            f"Of all {counted(totals['members'], noun)}, {totals['learned']:,} learned and {totals['diverged']:,} "
            "diverged (summary.csv has the counts of each condition)."
        )
    if totals["diverged"]:
        yield "Members that diverged (with non-finite values or an exploding test loss) were left out of all means."


def describe_exclusions(conditions: Sequence[Condition]) -> Iterator[str]:
    """Name the means that leave out members which did not learn, did not finish, or overflowed in a probe."""
    left_out_of: dict[str, dict[str, None]] = {"learned": {}, "finished": {}}
    has_overflows = False
    for condition in conditions:
        for metric, sample in condition.samples.items():
            has_overflows |= sample.diverged > condition.counts["diverged"]
            if sample.left_out > sample.diverged and sample.includes in left_out_of:
                factors = series(map(condition.names.key, metric.factors))
                name = f"the {measure_in_sentence(sample.measure)}"
                name = f"{name} by {factors}" if factors else name
                left_out_of[sample.includes]["the probes" if sample.measure.table == "probe" else name] = None
    for includes, verb in (("learned", "learn"), ("finished", "finish their run")):
        if measures := left_out_of[includes]:
            yield f"Members that did not {verb} were left out of {series(measures)}, and kept in the other means."
    if not any(left_out_of.values()) and any(condition.counts["not_learned"] for condition in conditions):
        yield "Members that did not learn were kept in the tables' means and in the tests."
    if has_overflows:
        yield "A member whose outputs overflowed at one level of a probe was left out at that level."


def describe_participants(conditions: Sequence[Condition]) -> Iterator[str]:
    """Describe the people of these conditions, for each set of files that was read together."""
    for read_together in grouped(conditions, lambda condition: condition.cohort and condition.cohort.source):
        first = read_together[0]
        cohorts = [(condition.cohort, condition) for condition in read_together if condition.cohort]
        ids_by_group: dict[str, set[str]] = {}
        for cohort, condition in cohorts:
            ids_by_group.setdefault(first.names.phrase(cohort.group), set()).update(condition.members["id"])
        yield f"The data were the trials of {people_text(ids_by_group)} in {first.names.task(first.jobs[0])}."
        for factor in cohorts[0][0].condition if cohorts else ():
            levels = dict.fromkeys(first.names.value(factor, cohort.condition[factor]) for cohort, _ in cohorts)
            yield f"The factor {first.names.key(factor)} ({series(levels)}) varied within participants."
        yield from first.description.notes


def people_text(ids_by_group: dict[str, set[str]], noun: str = "participant") -> str:
    """Write the number of people, and that of each group if there are several."""
    text = counted(sum(map(len, ids_by_group.values())), noun)
    if len(ids_by_group) < 2:
        return text
    return f"{text} ({series(f'{len(ids):,} with {group}' for group, ids in ids_by_group.items())})"


def _outcome_sentence(alike: Sequence[Condition]) -> str:
    """Say how many members learned or diverged in each of some conditions that have the same counts."""
    counts = alike[0].counts
    learned = f"{counts['learned']:,}" if counts["learned"] else "none"
    members = counted(counts["members"], "member") + (" per condition" if len(alike) > 1 else "")
    diverged = f", and {counts['diverged']:,} diverged" if counts["diverged"] else ""
    return f"The criterion of learning was met by {learned} of {members}{diverged}."
