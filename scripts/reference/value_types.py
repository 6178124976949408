"""Says in words which values a key's annotation allows."""

from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from markup import listed

_NAMES = {bool: "`true` or `false`", int: "integer", float: "number", str: "text", dict: "mapping"}
_PLURALS = {int: "integers", float: "numbers", str: "names", dict: "mappings"}
_LOWER_BOUNDS = {"ge": "≥", "gt": ">"}
_UPPER_BOUNDS = {"le": "≤", "lt": "<"}
_NO_PRACTICAL_LIMIT = 10**9


def allowed_values(hint: Any, names: dict[type, str] = _NAMES) -> str:
    """Return a phrase such as "integer from 1 to 64, or `null`"."""
    origin, arguments = get_origin(hint), get_args(hint)
    if origin is Annotated:
        return allowed_values(arguments[0], names) + _range(arguments[1:])
    if origin is Literal:
        return listed([f"`{choice}`" for choice in arguments], "or")
    if origin in (Union, UnionType):
        return _alternatives(arguments, names)
    if origin is list:
        return f"list of {allowed_values(arguments[0], _PLURALS)}"
    if origin is dict:
        return names[dict]
    return names[hint]


def _alternatives(hints: tuple[Any, ...], names: dict[type, str]) -> str:
    """Describe a union. One that takes text takes any word, so its other types are not listed."""
    others = [hint for hint in hints if hint is not NoneType]
    phrase = " or ".join(allowed_values(hint, names) for hint in ([str] if str in others else others))
    return f"{phrase}, or `null`" if NoneType in hints else phrase


def _range(annotations: tuple[Any, ...]) -> str:
    """Describe the bounds among pydantic's annotations. A later bound on one side replaces an earlier one."""
    constraints = [constraint for annotation in annotations for constraint in getattr(annotation, "metadata", ())]
    lower_sign, low = _last_bound(constraints, _LOWER_BOUNDS)
    upper_sign, high = _last_bound(constraints, _UPPER_BOUNDS)
    if (lower_sign, upper_sign) == ("≥", "≤"):
        return f" from {low} to {high}"
    bounds = [f" {sign} {bound}" for sign, bound in ((lower_sign, low), (upper_sign, high)) if sign]
    return " and".join(bounds)


def _last_bound(constraints: list[Any], signs: dict[str, str]) -> tuple[str, str]:
    """Return the sign and the value of the last bound of these kinds, or two empty texts if there is none."""
    for constraint in reversed(constraints):
        for kind, sign in signs.items():
            bound = getattr(constraint, kind, None)
            if bound is not None and bound < _NO_PRACTICAL_LIMIT:
                return sign, f"{bound:,.10g}"
    return "", ""
