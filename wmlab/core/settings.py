"""Frozen dataclasses that check their own fields against their annotations, and the annotations that they use."""

from functools import cache
from typing import Annotated, Any, ClassVar, get_origin, get_type_hints

from pydantic import AfterValidator, ConfigDict, Field, TypeAdapter, ValidationError

from wmlab.core.errors import Misfit, SettingError

Count = Annotated[int, Field(ge=1, le=10**9)]
Natural = Annotated[int, Field(ge=0, le=10**9)]
Real = Annotated[float, Field(allow_inf_nan=False)]
Positive = Annotated[Real, Field(gt=0)]
NonNegative = Annotated[Real, Field(ge=0)]
Share = Annotated[Real, Field(ge=0, le=1)]
HrrLength = Annotated[int, Field(ge=3, le=2**20)]  # the length of a holographic reduced representation
Distinct = AfterValidator(lambda levels: sorted(set(levels)))  # sorts a list of levels, and drops repeats

# Each interface in words, by the name of its class.
_KINDS_OF_PART = {
    "NetworkModel": "a network that is trained on the correct responses to sequences",
    "AgentModel": "an agent that acts in an environment and learns from reward",
    "SequenceTask": "a task that generates sequences with their correct responses",
    "Dataset": "a task with a fixed training set and test set",
}


class Settings:
    """The base of the built-in parts, which are frozen dataclasses whose fields are their keys.

    Each field is checked against its annotation when the part is made. A subclass puts rules that span several fields
    in `check`. The `#:` comment above a field is what `--help` and the reference show for that key.
    """

    def __post_init__(self) -> None:
        settings_class: type = type(self)
        for name, hint in _field_hints(settings_class).items():
            object.__setattr__(self, name, checked(name, getattr(self, name), hint))
        self.check()

    def check(self) -> None:
        """Raise `SettingError` if the fields do not fit together."""

    def unused(self) -> dict[str, str]:
        """Return the fields that have no effect given the other fields, each with the reason."""
        return {}


def checked(key: str, value: Any, hint: Any, strict: bool = True) -> Any:
    """Return the value if it has the hinted type and range, and otherwise raise `SettingError` for the key.

    If `strict`, nothing is converted except an int to a float.
    """
    try:
        return _adapter(hint).validate_python((value,), strict=strict)[0]
    except ValidationError as error:
        raise _setting_error(key, value, error) from None


def require(part: Any, interface: type, key: str) -> None:
    """Raise `Misfit` if the part lacks any public method or property of the interface.

    The author of a part is told which methods it lacks. For a built-in part, the error says what kind is needed.
    """
    declared: list[str] = []
    for base in interface.__mro__:
        declared += [name for name in vars(base) if not name.startswith("_")]
    missing = [f"`{name}`" for name in dict.fromkeys(declared) if not hasattr(part, name)]
    if not missing:
        return
    name = type(part).__name__
    if type(part).__module__.startswith("wmlab.") and interface.__name__ in _KINDS_OF_PART:
        raise Misfit(key, f"this job needs {_KINDS_OF_PART[interface.__name__]}, and {name} is not one.")
    raise Misfit(key, f"{name} lacks {', '.join(missing)}, which a {interface.__name__} needs.")


def _setting_error(key: str, value: Any, error: ValidationError) -> SettingError:
    """Turn pydantic's first complaint about a value into an error for the user."""
    complaint = error.errors()[0]
    expectation = complaint["msg"].removeprefix("Input ")
    return SettingError(key, f"{expectation}, but is {value!r}.{_advice_on_brackets(value, complaint)}")


def _advice_on_brackets(value: Any, complaint: Any) -> str:
    """Return a further sentence if a number was given for a list, or a list where a sweep was meant."""
    refused = complaint["input"]
    if complaint["type"] == "list_type" and isinstance(refused, int | float):
        return f" Put the levels in brackets: [{refused},…]"
    is_whole_list_refused = isinstance(value, list) and value and refused == value
    if is_whole_list_refused and complaint["type"] != "too_short":
        return f" To sweep, leave out the brackets: {','.join(map(str, value))}"
    return ""


@cache
def _field_hints(settings_class: type) -> dict[str, Any]:
    """Return the annotation of each field, with its constraints."""
    hints = get_type_hints(settings_class, include_extras=True)
    return {name: hint for name, hint in hints.items() if ClassVar not in (hint, get_origin(hint))}


@cache
def _adapter(hint: Any) -> TypeAdapter:
    """Return a validator of a tuple that holds one value of the hinted type.

    The tuple is needed because pydantic takes no config for a bare dataclass.
    """
    return TypeAdapter(tuple[hint], config=ConfigDict(arbitrary_types_allowed=True))
