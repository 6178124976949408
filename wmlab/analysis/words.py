"""Small pieces of English that all sentences share."""

import re
from collections.abc import Iterable
from numbers import Real
from typing import Any

from wmlab.core.description import Measure
from wmlab.store.jobs import as_text
from wmlab.store.usual_names import measure_words

_IN_DEGREES = ", degrees"


def listed(items: Iterable[str], most: int = 6) -> str:
    """Join the items as in "a, b and c". A list of more than `most` is cut to that length, as in "a, b and 7 more"."""
    texts = list(items)
    if len(texts) > most:
        named = texts[: most - 1]
        texts = [*named, f"{len(texts) - len(named)} more"]
    if len(texts) < 2:
        return "".join(texts)
    return f"{', '.join(texts[:-1])} and {texts[-1]}"


def series(items: Iterable[str], conjunction: str = "and") -> str:
    """Join the items as in "a, b and c". Semicolons part items that are lists themselves."""
    texts = list(items)
    if len(texts) < 2:
        return "".join(texts)
    *first, last = texts
    if len(texts) > 2 and any(", " in text for text in texts):
        return f"{'; '.join(first)}; {conjunction} {last}"
    is_nested = any(" or " in text or " and " in text for text in texts)
    return f"{', '.join(first)}{',' if is_nested else ''} {conjunction} {last}"


def is_number(level: Any) -> bool:
    """Say whether a factor's level is a number, and not a text or a boolean."""
    return isinstance(level, Real) and not isinstance(level, bool)


def value_text(level: Any) -> str:
    """Write a factor's level, with no more than six digits if it is a number."""
    return f"{level:g}" if is_number(level) else as_text(level)


def capitalised(text: str) -> str:
    """Start a text with a capital if its first word is a plain one, unlike "subLSTM", "n-back" or "gating=sub"."""
    if re.match(r"[a-z]{2,}(-[a-z]+)*([ ,]|$)", text):
        return text[0].upper() + text[1:]
    return text


def label_in_sentence(label: str) -> str:
    """Fit a label into running text, so that "Absolute error, degrees" becomes "absolute error (degrees)"."""
    if re.match(r"[A-Z][a-z-]+([ ,]|$)", label):
        label = label[0].lower() + label[1:]
    name, _, remark = label.partition(", ")
    return f"{name} ({remark})" if remark and "(" not in label else label


def unit_sign(measure: Measure) -> str:
    """Return the sign that follows a measure's numbers in running text: "°" for an angle, and otherwise nothing."""
    return "°" if measure.label.endswith(_IN_DEGREES) else ""


def measure_in_sentence(measure: Measure, names_degrees: bool = False) -> str:
    """Name a measure in the singular, as in "test error" or "number of errors".

    The numbers of an angle carry its unit, so its name has "(degrees)" only with `names_degrees`.
    """
    task, _, label = (measure.label or measure.name).rpartition(": ")  # one of several tasks is named first
    if not names_degrees:
        label = label.removesuffix(_IN_DEGREES)
    words = measure_words().get(label) or label_in_sentence(label)
    if task:
        words += f" on {task}"
    is_plural = re.match(r"[a-z]+[^s\W]s( |$)", words)
    return f"number of {words}" if measure.scale == "count" and is_plural else words


def counted(count: int, singular: str, plural: str = "") -> str:
    """Write a count with its noun, as in "1 network" or "1,000 networks"."""
    return f"{count:,} {singular if count == 1 else plural or singular + 's'}"
