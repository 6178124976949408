"""Reads the overrides of `wmlab fit`: the models, the intervals that free their parameters, and the `fit` keys."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from math import isfinite
from typing import Annotated, Any, NamedTuple

from pydantic import Field

from wmlab.config import overrides
from wmlab.config.construction import build
from wmlab.config.overrides import Axes
from wmlab.config.planner import Planner
from wmlab.core.errors import SettingError
from wmlab.core.intervals import Interval
from wmlab.core.settings import Settings
from wmlab.store.jobs import TARGET, Config, Labels, as_label, with_values

EXAMPLE = "'model.lr=interval(0,1)'"
_OF_THE_DATA = ("task", "protocol", "experiment", "seeds", "first_member", "shard", "evaluate_on")
_SWEPT_KEYS = ("model", "gating", "train", "backend", "fit.by.")  # how the keys that tell models apart start


@dataclass(frozen=True)
class FitKeys(Settings):
    """The keys that start with `fit.`."""

    #: The number of folds in the cross-validation. With 0 there is no cross-validation, and models are compared by AIC.
    folds: Annotated[int, Field(ge=0, le=100)] = 5
    #: The number of points from which the optimiser starts. With `null` it is 10, or as many as the model asks for.
    starts: Annotated[int, Field(ge=1, le=1000)] | None = None
    #: The number of times that each fitted model is simulated on each participant's trials, for the figure that
    #: compares models and data.
    simulations: Annotated[int, Field(ge=0, le=1000)] = 10
    #: Gives a parameter a separate value at each level of a column, as in `fit.by.kappa=duration`. A list such as
    #: `[A,B]` crosses two columns.
    by: dict[str, str | list[str] | None] = field(default_factory=dict)
    #: Puts a prior on a parameter, as in `fit.prior.alpha=beta(2,2)`. The forms are `normal(MEAN,SD)`,
    #: `lognormal(MEDIAN,SD_OF_LOG)`, `gamma(SHAPE,SCALE)`, and `beta(A,B)` over the parameter's interval.
    prior: dict[str, str] = field(default_factory=dict)

    def check(self) -> None:
        """Refuse a single fold."""
        if self.folds == 1:
            raise SettingError("folds", "cannot be 1, which leaves nothing to fit. Use 2 or more, or 0 for none.")

    def columns_of(self, parameter: str) -> list[str]:
        """Return the columns at each of whose levels a parameter has a value of its own."""
        columns = self.by.get(parameter) or []
        return [columns] if isinstance(columns, str) else list(dict.fromkeys(columns))


class FitVariant(NamedTuple):
    """One combination of the `fit` keys, of which `fit.by` may be swept."""

    keys: FitKeys
    labels: Labels


class FitRequest(NamedTuple):
    """What the overrides ask for."""

    axes: Axes  # those of an ordinary sweep
    intervals: dict[str, Interval]  # by parameter
    variants: list[FitVariant]


def read_request(planner: Planner, texts: Sequence[str]) -> FitRequest:
    """Sort the overrides into intervals, the `fit` keys and the rest. The last override of a key wins."""
    text_of_key = {text.lstrip("+~").partition("=")[0]: text for text in texts}
    intervals = {}
    other_texts = []
    for key, text in text_of_key.items():
        if key.partition(".")[0] in _OF_THE_DATA:
            raise SettingError(key, "cannot be set in a fit, whose task and members are the people's own.")
        if sweep := overrides.interval_in(text):
            intervals[key.removeprefix("model.")] = _checked_interval(key, sweep)
        else:
            other_texts.append(_with_prior_quoted(text))
    axes = planner.axes(other_texts)
    for key, axis in axes.items():
        if len(axis.values) > 1 and not key.startswith(_SWEPT_KEYS):
            raise SettingError(key, "takes one value in a fit, as all models get the same treatment.")
    fit_axes = {key: axis for key, axis in axes.items() if key.partition(".")[0] == "fit"}
    variants = [_variant(values, fit_axes) for values in overrides.combinations(fit_axes)]
    return FitRequest({key: axis for key, axis in axes.items() if key not in fit_axes}, intervals, variants)


@contextmanager
def suggesting_intervals(axes: Axes) -> Iterator[None]:
    """If a model refuses a list of two numbers within the block, say how the interval between them is written."""
    try:
        yield
    except SettingError as error:
        match axes[error.key].values if error.key in axes and error.key.startswith("model.") else None:
            case [[int() | float() as low, int() | float() as high]]:
                advice = f"To fit it between these bounds, write '{error.key}=interval({low},{high})'."
                raise SettingError(error.key, f"{error.problem} {advice}") from None
        raise


def built_keys(group: str, kind: type, values: dict[str, Any]) -> Any:
    """Return the settings of a command, such as `FitKeys`, from values by dotted keys that start with `group`."""
    leaves = {leaf: item for key, value in values.items() for leaf, item in overrides.leaves(key, value).items()}
    if group in leaves:
        raise SettingError(group, f"has keys of its own. See: wmlab {group} --help")
    node: Config = with_values({group: {}}, leaves)[group]
    return build(group, {TARGET: f"{kind.__module__}.{kind.__name__}"} | node)[0]


def _variant(values: dict[str, Any], axes: Axes) -> FitVariant:
    for key, example in (("fit.by", "fit.by.kappa=duration"), ("fit.prior", "'fit.prior.lr=beta(2,2)'")):
        if not isinstance(values.get(key, {}), dict):
            raise SettingError(key, f"needs the parameter's name, as in {example}.")
    labels = {key: as_label(value) for key, value in values.items() if len(axes[key].values) > 1}
    return FitVariant(built_keys("fit", FitKeys, values), labels)


def _with_prior_quoted(text: str) -> str:
    """Quote a prior such as `beta(2,2)`, which Hydra's grammar would take for a function that it lacks."""
    return re.sub(r"^(\+*fit\.prior[\w.]*)=([^'\"{]*)$", r"\1='\2'", text)


def _checked_interval(key: str, sweep: Any) -> Interval:
    """Return one of Hydra's interval sweeps as an `Interval`, or raise if a parameter cannot be fitted in it."""
    if not re.fullmatch(r"model\.\w+", key):
        raise SettingError(key, f"is no parameter of a model, so it cannot be fitted. Free one as in {EXAMPLE}.")
    interval = Interval(sweep.start, sweep.end, log="log" in sweep.tags, whole=isinstance(sweep.start, int))
    if sweep.tags - {"log"}:
        raise SettingError(key, "takes no tag but log, as in tag(log,interval(0.1,100)).")
    if not isfinite(interval.high - interval.low) or interval.low >= interval.high:
        raise SettingError(key, f"needs two finite bounds, the lower first, and has {sweep.start} and {sweep.end}.")
    if interval.log and interval.low <= 0:
        raise SettingError(key, f"is on a log scale, so its lower bound must be above 0, and is {sweep.start}.")
    return interval
