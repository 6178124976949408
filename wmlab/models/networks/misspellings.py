"""Refuse a cell whose optional declaration is misspelt, as it would otherwise be trained without it.

A cell may have any other fields and methods. So a name counts as misspelt only if it is near a declaration that the
cell lacks, holds what that declaration would hold, and is never read by the cell's own code.
"""

import dis
import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from difflib import get_close_matches
from types import CodeType
from typing import Any

from wmlab.core.errors import SettingError

_LEAST_LIKENESS = 0.75  # as difflib measures it; `penalties` is this like `penalty`
_GENERATED_METHODS = ("__repr__", "__eq__", "__hash__")  # those of a dataclass read every field


def require_no_misspelling(cell: Any) -> None:
    """Raise `SettingError` if an attribute of the cell seems to be meant as a declaration that it does not have."""
    has_form_of: dict[str, Callable[[Any], bool]] = {
        **dict.fromkeys(("initial_states", "unit_constants", "weight_masks"), _gives_values_by_name),
        **dict.fromkeys(("fed_back", "read_out", "penalised"), lambda value: _names_a_state(cell, value)),
        "penalty": lambda value: _argument_names(value) in (["weights"], ["w"], ["params"], ["parameters"]),
    }
    other_names = [name for name in dir(cell) if not name.startswith("_") and name not in has_form_of]
    for declaration, has_form in has_form_of.items():
        if hasattr(cell, declaration):
            continue
        for name in get_close_matches(declaration, other_names, cutoff=_LEAST_LIKENESS):
            if name not in _names_read_by(type(cell)) and has_form(getattr(cell, name, None)):
                raise SettingError(
                    "gating",
                    f"Nothing reads `{name}` of {type(cell).__name__}. Did you mean `{declaration}`? "
                    "If not, start its name with an underscore.",
                )


def _gives_values_by_name(value: Any) -> bool:
    """Say whether this is a dict, a method of `hidden`, or any method that turns a number of units into a dict."""
    arguments = _argument_names(value)
    if arguments == ["hidden"] or isinstance(value, Mapping):
        return True
    if len(arguments) == 1:
        with suppress(Exception):  # a method that is for something else may fail on a number in any way
            return isinstance(value(2), Mapping)
    return False


def _names_a_state(cell: Any, value: Any) -> bool:
    """Say whether this is the name of one of the cell's states, or of a plain cell's."""
    states = getattr(cell, "states", None)
    return isinstance(value, str) and value in (states if isinstance(states, tuple | list) else ("h", "c"))


def _argument_names(value: Any) -> list[str]:
    """Return the names of a function's or a method's arguments. Anything else has none."""
    is_function = inspect.isfunction(value) or inspect.ismethod(value)
    return list(inspect.signature(value).parameters) if is_function else []


def _names_read_by(kind: type) -> set[str]:
    """Return the names of the attributes that the methods and properties of a class read."""
    names: set[str] = set()
    for method_name, attribute in inspect.getmembers_static(kind):
        function = getattr(attribute, "fget", None) or getattr(attribute, "func", attribute)
        code = getattr(inspect.unwrap(function), "__code__", None) if callable(function) else None
        if isinstance(code, CodeType) and method_name not in _GENERATED_METHODS:
            names.update(_names_read_in(code))
    return names


def _names_read_in(code: CodeType) -> Iterator[str]:
    """Yield the attributes that this code and any function within it read."""
    for instruction in dis.get_instructions(code):
        if isinstance(instruction.argval, CodeType):
            yield from _names_read_in(instruction.argval)
        elif instruction.opname in ("LOAD_ATTR", "LOAD_METHOD", "LOAD_SUPER_ATTR"):
            yield instruction.argval
