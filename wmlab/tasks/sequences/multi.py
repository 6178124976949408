"""Several sequence tasks that one network is to learn together."""

import re
from dataclasses import replace
from typing import Any, Literal

from wmlab.core.description import Curve, Description, Figure, HeatMap, Measure
from wmlab.core.errors import SettingError
from wmlab.core.sequences import ReadsFiles, SequenceTask
from wmlab.core.settings import require

MOST_TASKS = 100
_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_]{0,39}")
_RESERVED_NAMES = ("tasks", "channels", "parts", "self", "measures", "figures", "axis_labels", "data_keys")


class MultiTask:
    """A set of named sequence tasks. Each keeps its own trials, loss, chance, criterion and measures.

    Each task is a further argument, and an attribute, under its name. What a task declares is declared here with its
    name in front, as in the table `n_back_sensitivity`.
    """

    def __init__(
        self,
        #: The names of the tasks that the network learns. Set a key of one task as `task.NAME.KEY`, as in
        #: `task.n_back.n=3`. To use a task twice, give each copy a name of your own, as in `task.tasks=[near,far]` with
        #: `task.near.task=n_back` and `task.far.task=n_back`.
        tasks: list[str],
        #: Whether each task has its own inputs and outputs (`separate`), or all tasks use the same ones (`shared`).
        channels: Literal["separate", "shared"] = "separate",
        **parts: Any,
    ) -> None:
        require_task_names(tasks)
        self.tasks = tasks
        self.channels = channels
        for name in parts.keys() - set(tasks):
            owner = next((task for task in tasks if hasattr(parts.get(task), name)), "NAME")
            raise SettingError(
                name, f"is not among task.tasks, which are {', '.join(tasks)}. Set a task's key as task.{owner}.{name}."
            )
        self.parts = {name: _as_sequence_task(name, parts.get(name)) for name in tasks}

        declared = [_with_task_name(name, Description.of(task, f"task.{name}")) for name, task in self.parts.items()]
        self.measures = tuple(measure for description in declared for measure in description.measures)
        self.figures = tuple(figure for description in declared for figure in description.figures)
        self.axis_labels = {name: label for description in declared for name, label in description.axis_labels.items()}

    def __getattr__(self, name: str) -> Any:
        try:
            return vars(self)["parts"][name]
        except KeyError:
            raise AttributeError(name) from None

    @property
    def data_keys(self) -> tuple[str, ...]:
        """The tasks' fields that only say where their data is."""
        return tuple(f"{name}.{key}" for name, task in self._file_readers().items() for key in task.data_keys)

    def data_digest(self) -> str:
        """Return a text that changes if any task's data does, which is empty if none reads files."""
        return "".join(task.data_digest() for task in self._file_readers().values())

    def _file_readers(self) -> dict[str, ReadsFiles]:
        return {name: task for name, task in self.parts.items() if isinstance(task, ReadsFiles)}


def require_task_names(names: Any) -> None:
    """Refuse a list of tasks unless each has a name of its own that can be part of a key, a column and a file name."""
    if not (isinstance(names, list) and names and all(isinstance(name, str) for name in names)):
        raise SettingError("task.tasks", f"must be a list of tasks, as in [n_back,ax_cpt], but is {names!r}.")
    if len(names) > MOST_TASKS:
        raise SettingError("task.tasks", f"has {len(names):,} tasks, and the limit is {MOST_TASKS}.")
    for name in names:
        if not _NAME.fullmatch(name) or name in _RESERVED_NAMES:
            raise SettingError(
                "task.tasks",
                f"cannot call a task {name!r}. Choose another name of up to 40 letters, digits and underscores, "
                "and say which task it is with task.NAME.task.",
            )
        if names.count(name) > 1:
            raise SettingError(
                "task.tasks", f"has {name} twice. Give one another name, and set task.THAT_NAME.task={name}."
            )


def _as_sequence_task(name: str, task: Any) -> SequenceTask:
    """Return the task, or refuse it if it cannot draw fresh trials."""
    if not hasattr(task, "sample"):
        raise SettingError(
            "tasks", f"{name} draws no fresh sequences with their answers, so it cannot be one of several tasks."
        )
    try:
        require(task, SequenceTask, name)
    except SettingError as error:  # No other model or protocol would fit, so this is no `Misfit`.
        raise SettingError(name, error.problem) from None
    return task


def _with_task_name(task_name: str, description: Description) -> Description:
    """Return what a task declares, with its name before those of its tables, its figures and its summarised columns."""
    renamed_columns = summarised_columns(description)

    def column(table: str, name: Any) -> Any:
        is_renamed = isinstance(name, str) and (table == "members" or (table, name) in renamed_columns)
        return f"{task_name}_{name}" if is_renamed else name

    def table(name: str) -> str:
        return name if name in ("members", "probe") else f"{task_name}_{name}"

    def renamed_measure(measure: Measure) -> Measure:
        of_members = "members" if not measure.within else measure.table  # where its other columns are looked up
        low, high = (column(of_members, bound) for bound in measure.bounds)
        return replace(
            measure,
            name=column("members" if measure.table == "probe" else measure.table, measure.name),
            label=f"{task_name}: {measure.label or measure.name}",
            table=table(measure.table),
            chance=column(of_members, measure.chance),
            reference=column(of_members, measure.reference),
            bounds=(low, high),
        )

    def renamed_figure(figure: Curve | HeatMap) -> Figure:
        names: dict[str, Any] = {
            "table": table(figure.table),
            "name": f"{task_name}_{figure.name}",
            "title": f"{task_name}: {figure.title or figure.name}",
            "x": column(figure.table, figure.x),
        }
        if isinstance(figure, HeatMap):
            return replace(figure, y=column(figure.table, figure.y), value=column(figure.table, figure.value), **names)
        return replace(figure, y=tuple(column(figure.table, y) for y in figure.y), **names)

    measures = tuple(renamed_measure(measure) for measure in description.measures)
    figures = tuple(renamed_figure(figure) for figure in description.figures if isinstance(figure, Curve | HeatMap))
    return Description(measures, figures, axis_labels=description.axis_labels)


def summarised_columns(description: Description) -> set[tuple[str, str]]:
    """Return (table, column) for each measure of a task's own tables that has rows in the summary and the contrasts.

    Those rows name no table, so among several tasks such a column needs its task's name.
    """
    return {(measure.table, measure.name) for measure in description.measures if measure.within}
