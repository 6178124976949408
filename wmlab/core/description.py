"""What a result says about itself: its measures, and the figures to draw.

The description is saved with the job as data, so a report needs none of the code that made the result.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field

from wmlab.core.errors import SettingError
from wmlab.core.settings import Settings, checked

# A measure's scale says which values it takes. A `log` measure is positive and heavy-tailed, like a loss. A `linear`
# one is any number, a `count` is not negative, a `share` is from 0 to 1, and a `binary` one is 0 or 1.
Scale = Literal["log", "linear", "count", "share", "binary"]
FileName = Annotated[str, Field(pattern=r"^\w[\w -]{0,99}$")]

EXPERIENCE = "experience"  # the column of `members` that counts the steps that a member took before its test
_STANDARD_COLUMNS = ("member", "status", "learned")  # the protocols put these in the table `members`


@dataclass(frozen=True)
class Measure(Settings):
    """A declaration of how to summarise and show one column of a table.

    List these in the attribute `measures` of your task or model.

    Args:
        name: The column's name.
        label: What figures call the measure. By default they use its name.
        scale: The kind of values. With `"log"`, means are geometric and conditions are compared by their ratio. With
            `"count"`, `"share"` (a proportion) or `"binary"`, confidence intervals stay within the possible values.
        better: Whether `"higher"` or `"lower"` values are better, or None if neither are.
        headline: Whether this is a main measure, which leads the report and on which conditions are compared.
        drawn: Whether to show this measure in the report's figures and in the terminal, beside the headline.
        among: The members to average over. `"all"` includes the members that failed to learn, which suits a measure of
            success. `"learned"` leaves them out, which suits a measure of how the task is solved. `"finished"` leaves
            out only members that hit a limit on their trials (the column `capped`). Members that diverged are always
            left out.
        chance: The score of guessing, to show beside the measure. It is a number, or a column of the table `members`.
        reference: The name of a column to draw as a dashed reference line.
        table: The table that holds the column.
        meaning: A sentence that defines the measure, in the report's list of terms.
        bounds: The lowest and highest possible value, if `scale` does not imply them. Confidence intervals are cut to
            them. A bound is a number, None, or the name of a column. That column must be in `table` if you give
            `within`, and otherwise in `members`.
        within: The table's columns that are within-member factors, such as `("set_size", "cue")`. The measure is then
            summarised and compared at each of their levels, and their main effects and interactions are tested. If a
            member has several rows at one level, they are averaged.
        unit: The unit of measurement, such as `"degrees"`. Two conditions are not compared on a measure if its unit
            differs between them.

    Example:
        >>> Measure("shifts", "Shifts of dimension", scale="count", better="lower").scale
        'count'
    """

    name: str
    label: str = ""
    scale: Scale = "linear"
    better: Literal["higher", "lower"] | None = None
    headline: bool = False
    drawn: bool = True
    among: Literal["all", "learned", "finished"] = "all"
    chance: float | str | None = None
    reference: str | None = None
    table: str = "members"
    meaning: str = ""
    bounds: tuple[float | str | None, float | str | None] = (None, None)
    within: tuple[str, ...] = ()
    unit: str = ""

    def __post_init__(self) -> None:
        if isinstance(self.within, str):
            object.__setattr__(self, "within", (self.within,))
        for name in ("bounds", "within"):
            if isinstance(getattr(self, name), list):  # JSON stores a tuple as a list
                object.__setattr__(self, name, tuple(getattr(self, name)))
        super().__post_init__()

    def check(self) -> None:
        """Refuse a headline that may have many unnamed rows for a member, and levels in a table that has none."""
        has_row_per_member = self.table in ("members", "probe")
        if self.headline and not has_row_per_member and not self.within:
            raise SettingError(
                "headline", f"needs one number for each member, so put `{self.name}` in `members`, or set `within`."
            )
        if self.within and has_row_per_member:
            raise SettingError("within", f"needs a table with a row for each level, which `{self.table}` is not.")


@dataclass(frozen=True)
class Curve(Settings):
    """A figure of one column against another, with each condition's mean and 95% confidence band.

    List these in the attribute `figures` of your task or model.

    Args:
        table: The table that holds the columns. If a member has several rows at one `x`, they are averaged.
        x: The column along the horizontal axis.
        y: The column to average. If you list several columns, the figure shows the first column that exists in every
            condition. MLflow gets a curve for each column.
        title: The first words of the caption.
        name: The figure's file name. By default it is the table's name.
        hold: Whether a member that ended early keeps its last value. If not, the curve ends when any member ends.
        log_panel: Whether to add a panel with a logarithmic axis.
        levels: Whether `x` holds levels, such as set sizes, instead of points in time. If so, each level is drawn even
            if some members have no value there.
        by: A column by which to split the figure, with one panel for each of its values.

    Example:
        >>> Curve("shifts", x="block", y="count", title="Shifts in each block").name
        'shifts'
    """

    table: FileName
    x: str
    y: str | tuple[str, ...]
    title: str = ""
    name: FileName | Literal[""] = ""
    hold: bool = False
    log_panel: bool = False
    levels: bool = False
    by: str = ""
    kind: Literal["curve"] = "curve"

    def check(self) -> None:
        """Make `y` a tuple, and fill in the default name."""
        if isinstance(self.y, str):
            object.__setattr__(self, "y", (self.y,))
        object.__setattr__(self, "name", self.name or self.table)


@dataclass(frozen=True)
class HeatMap(Settings):
    """A figure that shows the mean of one column at each pair of values of two others, with a panel per condition.

    List these in the attribute `figures` of your task or model.

    Args:
        table: The table that holds the columns.
        x: The column along the horizontal axis.
        y: The column along the vertical axis.
        value: The column to average, first within each member and then over members.
        title: The first words of the caption.
        name: The figure's file name. By default it is the table's name.

    Example:
        >>> HeatMap("trials", x="target", y="delay", value="correct", name="confusions").name
        'confusions'
    """

    table: FileName
    x: str
    y: str
    value: str
    title: str = ""
    name: FileName | Literal[""] = ""
    kind: Literal["heat_map"] = "heat_map"

    def check(self) -> None:
        """Fill in the default name."""
        object.__setattr__(self, "name", self.name or self.table)


@dataclass(frozen=True)
class StudyFigure(Settings):
    """A figure that one of wmlab's own studies draws."""

    name: FileName
    kind: Literal["study"] = "study"


Figure = Curve | HeatMap | StudyFigure


@dataclass(frozen=True)
class Description:
    """Everything that a job's protocol, task and model declare about its tables. Combine two with `|`.

    Attributes:
        measures: The columns that have a declared treatment.
        figures: The figures to draw.
        facts: The columns of `members` that measure nothing.
        axis_labels: The labels of axes, by the name of a column or of a probe.
        test_keys: The settings that change how members are tested, and not the members themselves.
        notes: Sentences that say where the tables are not as they were declared.
        criterion: The end of the sentence "A member has learned if …".
        learns: Whether the members had anything to learn. Those of a closed form did not.
        remarks: Sentences that the answer must end with, as the result could be misread without them.
        methods_texts: The sentence that a user's task, model or gating has for `methods.txt`, by the part's key.
        object_settings: The settings of wmlab's parts that were passed as objects, which the config holds as pickles.
        idle_keys: Settings that had no effect, if the job is too old for its plan to list them.
    """

    measures: tuple[Measure, ...] = ()
    figures: tuple[Annotated[Figure, Field(discriminator="kind")], ...] = ()
    facts: tuple[str, ...] = ()
    axis_labels: dict[str, str] = field(default_factory=dict)
    test_keys: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    criterion: str = ""
    learns: bool = True
    remarks: tuple[str, ...] = ()
    methods_texts: dict[str, str] = field(default_factory=dict)
    object_settings: dict[str, Any] = field(default_factory=dict)
    idle_keys: tuple[str, ...] = ()

    @classmethod
    def of(cls, part: Any, key: str) -> Self:
        """Return what a task, model or cell declares in its `measures`, `figures`, `axis_labels` and `methods_text`.

        An attribute of such a name that holds something else is ignored. `key` names the part in errors.
        """
        measures = _declared(part, key, "measures", tuple[Measure, ...])
        figures = _declared(part, key, "figures", tuple[Figure, ...])
        labels = getattr(part, "axis_labels", None)
        if not isinstance(labels, Mapping):
            labels = {}
        axis_labels = {str(name): str(label) for name, label in labels.items()}
        text = getattr(part, "methods_text", None)
        methods_texts = {key: text} if isinstance(text, str) and text.strip() else {}
        return cls(measures, figures, axis_labels=axis_labels, methods_texts=methods_texts)

    def __or__(self, other: "Description") -> "Description":
        """Combine two descriptions, and refuse a name that both declare. The left one's labels and criterion win."""
        taken = set(self._declared_names())
        taken |= {("members", name) for name in (*self.facts, *_STANDARD_COLUMNS)}
        for place, name in other._declared_names():
            if (place, name) in taken:
                raise SettingError(place, f"two parts of this job declare `{name}`. Rename yours.")
        return Description(
            self.measures + other.measures,
            self.figures + other.figures,
            self.facts + other.facts,
            other.axis_labels | self.axis_labels,
            self.test_keys + other.test_keys,
            self.notes + other.notes,
            self.criterion or other.criterion,
            self.learns and other.learns,
            self.remarks + other.remarks,
            other.methods_texts | self.methods_texts,
            other.object_settings | self.object_settings,
            self.idle_keys + other.idle_keys,
        )

    def checked_against(self, tables: Mapping[str, Any]) -> "Description":
        """Return this description with a note for each way in which the tables differ from it.

        A column may be missing, hold no numbers for a figure to average, or have values outside its measure's scale.
        In the last case the scale becomes linear.
        """
        if (tables["members"]["status"] == "diverged").all():  # then nothing was measured
            return self
        absent = [(table, name) for table, name in self._needed_columns() if name not in tables.get(table, ())]
        notes = [
            f"`{name}` is declared, but the table {table} has no such column."
            for table, name in absent
            if table in tables or table != "probe"  # a job need not run any probe
        ]
        for figure in self._general_figures():
            for name in _averaged_columns(figure):
                if (figure.table, name) not in absent and not holds_numbers(tables[figure.table][name]):
                    notes.append(f"The figure {figure.name} is left out, as `{name}` holds no numbers to average.")
        measures = []
        for measure in self.measures:
            if (measure.table, measure.name) in absent or _fits(tables[measure.table][measure.name], measure.scale):
                measures.append(measure)
                continue
            notes.append(f"`{measure.name}` has values outside the scale {measure.scale}, so it is treated as linear.")
            measures.append(replace(measure, scale="linear"))
        return replace(self, measures=tuple(measures), notes=tuple(notes))

    def measure(self, table: str, name: str) -> Measure:
        """Return the measure of a column. A column that nobody declared gets plain statistics, whatever its name."""
        for measure in self.measures:
            if (measure.table, measure.name) == (table, name):
                return measure
        return Measure(name, table=table, among="learned" if table == "probe" else "all", drawn=False)

    def axis_label(self, name: str) -> str:
        """Return the declared label of a column or a probe, or else its name in words, such as "Set size"."""
        return self.axis_labels.get(name) or name[:1].upper() + name[1:].replace("_", " ")

    def _declared_names(self) -> list[tuple[str, str]]:
        """Return (table, name) for each measure, and ("figures", name) for each figure."""
        measure_names = [(measure.table, measure.name) for measure in self.measures]
        return measure_names + [("figures", figure.name) for figure in self.figures]

    def _general_figures(self) -> list[Curve | HeatMap]:
        """Return the figures that name their own columns, which a study's figures do not."""
        return [figure for figure in self.figures if not isinstance(figure, StudyFigure)]

    def _needed_columns(self) -> list[tuple[str, str]]:
        """Return (table, column) once for every column that a measure or a figure refers to."""
        columns = [(measure.table, name) for measure in self.measures for name in (measure.name, *measure.within)]
        figures = self._general_figures()
        for figure in figures:
            columns += [(figure.table, name) for name in np.hstack([figure.x, figure.y, _averaged_columns(figure)])]
        columns += [(figure.table, figure.by) for figure in figures if isinstance(figure, Curve) and figure.by]
        return list(dict.fromkeys(columns))


def holds_numbers(values: Any) -> bool:
    """Say whether an array or a column holds booleans, integers or floats, and so can be averaged."""
    return values.dtype.kind in "biuf"


def _declared(part: Any, key: str, attribute: str, hint: Any) -> tuple[Any, ...]:
    """Return the measures or figures in a part's attribute, checked against `hint`, or () if it holds none."""
    value = getattr(part, attribute, ())
    items = value if isinstance(value, tuple | list) else (value,)
    if not any(isinstance(item, Measure | Figure) for item in items):
        return ()
    return checked(f"{key}.{attribute}", items, hint, strict=False)


def _averaged_columns(figure: Curve | HeatMap) -> list[str]:
    """Return the columns whose means the figure shows."""
    return [figure.value] if isinstance(figure, HeatMap) else list(figure.y)


def _fits(column: Any, scale: Scale) -> bool:
    """Say whether the scale allows every number in the column."""
    if scale == "linear" or not holds_numbers(column):
        return True
    values = column.dropna()
    if scale == "binary":
        return values.isin((0, 1)).all()
    if scale == "share":
        return values.between(0, 1).all()
    if scale == "log":
        return (values > 0).all()
    return (values >= 0).all()
