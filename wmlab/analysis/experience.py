"""How much experience each condition's members had before their test, without which no comparison of them is fair."""

from collections.abc import Iterator, Sequence

from wmlab.analysis.conditions import Condition
from wmlab.analysis.names import MODEL_KEYS
from wmlab.analysis.summary import listed
from wmlab.analysis.words import series
from wmlab.core.description import EXPERIENCE
from wmlab.store.identity import grouped

_NONE = "none"


def describe_experience(conditions: Sequence[Condition]) -> Iterator[str]:
    """Say how much experience the members had, if any condition declares some."""
    unit = next(filter(None, map(_declared_unit, conditions)), "")
    counted = [condition for condition in conditions if condition.has_numbers("members", EXPERIENCE)]
    if not (unit and counted):
        return
    groups = grouped(counted, _amount)
    if len(groups) == 1 and len(counted) == len(conditions):
        yield f"Before the test, each member had {_amount(counted[0])} {unit} of experience."
        return
    amounts = [f"{_amount(group[0])} for {_names(group, conditions)}" for group in groups]
    yield f"Each member's experience before the test, in {unit}, was {series(amounts)}."


def experience_note(condition: Condition) -> str:
    """Return a few words on the condition's experience for a legend, or nothing if it declares none."""
    unit = _declared_unit(condition)
    if not (unit and condition.has_numbers("members", EXPERIENCE)):
        return ""
    return f"after {_amount(condition)} {unit}"


def _declared_unit(condition: Condition) -> str:
    return condition.description.measure("members", EXPERIENCE).unit


def _amount(condition: Condition) -> str:
    """Write the members' experience: exactly if all had the same, and otherwise their mean to two digits."""
    steps = condition.members[EXPERIENCE].dropna()
    if steps.min() != steps.max():
        return f"about {float(f'{steps.mean():.2g}'):,.0f}"
    return f"{steps.max():,.0f}" if steps.max() else _NONE


def _names(group: Sequence[Condition], conditions: Sequence[Condition]) -> str:
    """Name a group of conditions by their models alone, unless a condition outside it has one of those models."""

    def model_name(condition: Condition) -> str:
        return condition.names.phrase({key: condition.labels[key] for key in MODEL_KEYS if key in condition.labels})

    models = list(dict.fromkeys(map(model_name, group)))
    with_these_models = [condition for condition in conditions if model_name(condition) in models]
    return listed(models if len(with_these_models) == len(group) else [condition.phrase for condition in group])
