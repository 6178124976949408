"""What a sweep compared, on which task and with how many members, and at which levels they were trained."""

from collections.abc import Iterator, Sequence

from wmlab.analysis.conditions import Condition, keys_of, member_noun, values_of
from wmlab.analysis.names import MODEL_KEYS
from wmlab.analysis.pairing import population_of
from wmlab.analysis.pairs import free_keys
from wmlab.analysis.phrases import as_sentence
from wmlab.analysis.words import counted, listed
from wmlab.store.identity import grouped

_MOST_NAMED = 4  # up to this many values of one key are named one by one
_MOST_MODELS_NAMED = 6  # up to this many different models are named one by one
_MOST_KEYS = 4


def describe_design(conditions: Sequence[Condition]) -> Iterator[str]:
    """Yield the sentences that open an answer."""
    task = conditions[0].names.task(conditions[0].jobs[0])
    if all(condition.cohort for condition in conditions):
        yield _describe_people(conditions, task)
    else:
        yield from _describe_models(conditions, task)
    if levels := _trained_levels(conditions):
        yield f"The training trials had {levels}."


def _describe_models(conditions: Sequence[Condition], task: str) -> Iterator[str]:
    """Name the conditions if they are few, and otherwise the keys that they differ in."""
    model = _shared_model(conditions)
    verb = "trained" if conditions[0].was_trained else "tested"
    sample = _sample(conditions)
    if len(conditions) == 1:
        yield as_sentence(model or "The model", f"was {verb} on {task}, using {sample}")
    elif not _can_be_listed(conditions):
        subject = f"{len(conditions):,} conditions of {model}" if model else f"{len(conditions):,} conditions"
        yield f"On {task}, {subject} were compared, using {sample}."
        yield f"They differed in {_factors_text(conditions)}."
    elif model:
        settings = listed(f"with {condition.phrase}" for condition in conditions)
        yield as_sentence(f"{model} was {verb} on {task} {settings}, using {sample}")
    else:
        yield as_sentence(
            listed(condition.phrase for condition in conditions), f"were compared on {task}, using {sample}"
        )


def describe_settings_of_names(conditions: Sequence[Condition]) -> Iterator[str]:
    """Say which setting each model's usual name stands for, as the stored tables hold the settings."""
    names = conditions[0].names
    meanings: dict[str, str] = {}
    for condition in conditions:
        labels = {key: value for key, value in condition.labels.items() if key in MODEL_KEYS}
        if not condition.are_people and names.describe(labels) != names.literal.describe(labels):
            meanings[names.phrase(labels)] = " ".join(f"{key}={value}" for key, value in labels.items())
    if meanings:
        pairs = listed((f"{name} is {setting}" for name, setting in meanings.items()), most=len(meanings))
        yield f"In commands and CSV files, {pairs}."


def _describe_people(conditions: Sequence[Condition], task: str) -> str:
    """Say how many people did the task, and in which groups and conditions."""
    populations = grouped(conditions, population_of)
    count = sum(len({person for condition in group for person in condition.members["id"]}) for group in populations)
    opening = f"The data are from {counted(count, 'person', 'people')} on {task}"
    if len(conditions) == 1:
        return f"{opening}."
    return f"{opening}, and are compared by {_factors_text(conditions)}."


def _can_be_listed(conditions: Sequence[Condition]) -> bool:
    """Say whether the conditions are a few different models, or a few values of one key."""
    keys = free_keys(conditions)
    if set(keys) <= set(MODEL_KEYS):
        return len(conditions) <= _MOST_MODELS_NAMED
    return len(keys) == 1 and len(conditions) <= _MOST_NAMED


def _shared_model(conditions: Sequence[Condition]) -> str:
    """Name the model, unless the conditions' own names do."""
    if len(conditions) > 1 and set(MODEL_KEYS) & set(keys_of(conditions)):
        return ""
    names = conditions[0].names
    model = names.phrase(names.model_labels(conditions[0].jobs[0]))
    if model.startswith(("model=", "gating=")):
        return f"the model {model.removeprefix('model=')}"
    is_name_of_theory = model in names.usual.values() and not model.startswith("the ")
    return f"the {model} model" if is_name_of_theory else model


def _sample(conditions: Sequence[Condition]) -> str:
    """Say how many members each condition has, as in "10 networks each"."""
    models = [condition for condition in conditions if not condition.cohort]
    sizes = sorted({condition.counts["members"] for condition in models})
    text = counted(sizes[-1], member_noun(models))
    if len(sizes) > 1:
        text = f"{sizes[0]:,} to {text}"
    if len(models) == len(conditions):
        return text if len(conditions) == 1 else f"{text} each"
    people = max(condition.counts["members"] for condition in conditions if condition.cohort)
    return f"{counted(people, 'person', 'people')}, and {text} for each model"


def _factors_text(conditions: Sequence[Condition]) -> str:
    """List the swept keys with their values, as in "gating (A and B) and rank (8 values from 1 to 20)"."""
    names = conditions[0].names
    factors = [
        f"{names.key_in_full(key)} ({names.values_after_key(key, values_of(key, conditions))})"
        for key in free_keys(conditions)
    ]
    return listed(factors, _MOST_KEYS)


def _trained_levels(conditions: Sequence[Condition]) -> str:
    """List the level or range of each probed field at which all conditions were trained, as in "9 items"."""
    trained = [condition for condition in conditions if condition.was_trained and not condition.by_task]
    ranges_by_condition = [condition.trained_ranges for condition in trained if condition.has("probe", "trained")]
    if not ranges_by_condition:
        return ""
    names = conditions[0].names
    texts = []
    for probe, (lowest, highest) in ranges_by_condition[0].items():
        if all(ranges.get(probe) == (lowest, highest) for ranges in ranges_by_condition):
            texts.append(names.span(probe, lowest, highest) if lowest < highest else names.levels(probe, [highest]))
    counts_first = sorted(texts, key=lambda text: not text[0].isdigit())  # "size 1 and 2 items" would be misread
    return listed(counts_first)
