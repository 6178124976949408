"""The figures of a fit: the models' ranking, their simulations over the people's data, and their parameters."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter, StrMethodFormatter

from wmlab.analysis import statistics
from wmlab.analysis.figures import canvas
from wmlab.analysis.figures.canvas import GREY, REFERENCE_LINE, ReportFigure, plain
from wmlab.analysis.summary import listed
from wmlab.protocols.fitted_tasks import FittedTask
from wmlab.protocols.fitting import FreeSetting
from wmlab.reporting.sections import fit_for_file_name
from wmlab.workflows.fit.fitted import FittedModels, protocol_of, without_article

_MOST_MODELS = 7  # that are drawn over the data, and whose parameters are drawn
_MOST_GROUPS = 6
_MOST_PANELS = 16
_DOTS: dict[str, Any] = {"s": 9, "alpha": 0.45, "linewidths": 0}
_MEAN: dict[str, Any] = {"fmt": "o", "color": "black", "markersize": 4, "linewidth": 1.5, "zorder": 3}
_PEOPLE = "people"


def colour_of(model: str, fitted: FittedModels) -> Any:
    """Return a model's colour, which is the same in every figure. Black is left to the people."""
    count = len(fitted.models)
    return canvas.colour(fitted.models.index(model), count + 1)


def draw_ranking(fitted: FittedModels) -> Iterator[ReportFigure]:
    """Draw each person's gap between the leader and each other model, beside the number of people that each wins."""
    ranking = fitted.ranking()
    models = ranking.models
    if len(models) < 2:
        return
    figure, grid = canvas.panels(1, 2, 3.9, 0.9 + 0.42 * len(models), sharey=True, width_ratios=[3, 1])
    gaps, wins = grid[0]
    gaps.axvline(0, **REFERENCE_LINE)
    for row, model in enumerate(models[1:], 1):
        gap = ranking.gaps[model]
        behind = ranking.behind[model]
        gaps.scatter(behind, row + _jitter(len(behind)), color=colour_of(model, fitted), **_DOTS)
        gaps.errorbar(gap.mean, row, xerr=[[gap.mean - gap.low], [gap.high - gap.mean]], **_MEAN)
    gaps.set_yticks(range(len(models)), [plain(without_article(model), 24) for model in models])
    gaps.set_ylim(len(models) - 0.5, -0.5)
    gaps.set_xlabel(plain(f"Lead of {ranking.leader}, in {ranking.criterion.name}", 60))
    bars = wins.barh(range(len(models)), ranking.wins, 0.6, color=[colour_of(model, fitted) for model in models])
    wins.bar_label(bars, padding=2, fontsize=9)
    wins.set(xlabel="People fitted best", xlim=(0, 1.15 * len(ranking.behind)))
    wins.xaxis.set_major_locator(MaxNLocator(4, integer=True))
    caption = (
        f"Left: how far {ranking.leader} is ahead of each other model. Each dot is a person, and lies right of the "
        f"dashed line if {ranking.leader} fits that person better. Black marks are means, with 95% intervals that are "
        "corrected for all pairs of models. Right: the number of people whom each model fits best."
    )
    data = fitted.with_literal_names(ranking.behind.stack().reset_index(name="behind"))
    yield ReportFigure("comparison", "Which model accounts best for the responses", caption, figure, data)


def draw_checks(fitted: FittedModels) -> Iterator[ReportFigure]:
    """Draw the fitted models' simulations over the people's data, in a figure for each group."""
    checks = fitted.table("checks")
    if checks.empty:
        return
    task = protocol_of(fitted.all_jobs[0]).fitted_task
    models = [model for model in fitted.ranking().models[:_MOST_MODELS] if model in set(checks["model"])]
    for group in fitted.groups[:_MOST_GROUPS]:
        means = _mean_curves(checks[checks["group"] == group], models, task)
        by_panel = list(means.groupby(task.curve.by))[:_MOST_PANELS] if task.curve.by else [(None, means)]
        figure, all_axes = canvas.wrapped_panels(len(by_panel), 4 if len(by_panel) > 6 else 3, height=2.6)
        for axes, (level, of_panel) in zip(all_axes, by_panel, strict=True):
            _draw_curves(axes, of_panel, task, fitted)
            if level is not None:
                axes.set_title(f"{task.curve.by.replace('_', ' ').capitalize()} {level}", fontsize=9)
        if task.unit:  # learning curves are read across set sizes, while each histogram needs a height of its own
            for axes in all_axes:
                axes.set_ylim(min(means["low"].min(), means["mean"].min()) - 0.03, 1.03)
        figure.supxlabel(task.axis_labels[0], fontsize=10)
        figure.supylabel(task.axis_labels[1], fontsize=10)
        canvas.legend(figure)
        if group:
            figure.legends[0].set_title(plain(group, 80))
        title = f"{task.curve.title}, in people and in the fitted models" + (f" ({group})" if group else "")
        name = f"checks-{fit_for_file_name(group)}" if group else "checks"
        yield ReportFigure(
            name, title, _caption_of_checks(fitted, task, models), figure, fitted.with_literal_names(means)
        )


def draw_parameters(fitted: FittedModels, means: pd.DataFrame) -> Iterator[ReportFigure]:
    """Draw each person's parameters in the leading model, and in any other whose parameters differ by condition."""
    estimates = fitted.table("estimates")
    models = fitted.ranking().models[:_MOST_MODELS]
    for model in models:
        protocol = protocol_of(fitted.jobs_by_model[model][0])
        if not protocol.free or not (model == models[0] or protocol.by):
            continue
        people = estimates[estimates["model"] == model]
        free = protocol.free_settings[:_MOST_PANELS]
        figure, all_axes = canvas.wrapped_panels(len(free), 3 if protocol.by else 4, width=2.6, height=2.4)
        for axes, setting in zip(all_axes, free, strict=True):
            of_parameter = means[(means["model"] == model) & (means["parameter"] == setting.name)]
            _draw_parameter(axes, setting, people[people["parameter"] == setting.name], of_parameter, fitted.groups)
        figure.supxlabel(plain(f"The parameters of {model}", 60), fontsize=10)
        canvas.legend(figure)
        caption = (
            "Each dot is one person's fitted value. Black marks are means with 95% intervals. A dashed line is a bound "
            "of the fit, and is drawn only if somebody's value lies on it."
        )
        data = fitted.with_literal_names(people)
        name = "parameters" if model == models[0] else f"parameters-{fit_for_file_name(data['model'].iloc[0])}"
        yield ReportFigure(name, f"The parameters of {model}", caption, figure, data)


def label_log_axis(axis: Any, values: pd.Series) -> None:
    """Give a logarithmic axis plain numbers, at a few round values."""
    axis.set_major_locator(_log_locator(values))
    axis.set_major_formatter(StrMethodFormatter("{x:g}"))
    axis.set_minor_formatter(NullFormatter())


def _log_locator(values: pd.Series) -> Any:
    ratio = values.max() / values.min()
    if ratio < 5:
        return MaxNLocator(4)
    return LogLocator(subs=(1, 2, 5) if ratio < 100 else (1,))


def _caption_of_checks(fitted: FittedModels, task: FittedTask, models: list[str]) -> str:
    """Say how to read the figure in which these models are drawn over the data, and what it leaves out."""
    caption = (
        "Black marks are the people's means, with 95% intervals. Each line is the mean of a model's simulated "
        "responses. The model was simulated on every person's trials, with the parameters that were fitted to that "
        "person. A good model's line passes through the black marks."
    )
    if pooled := _pooled_conditions(fitted, task):
        caption += f" Trials are pooled over {listed(pooled)}, so differences between those conditions are hidden."
    if len(models) < len(fitted.models):
        caption += f" The best {len(models)} models are drawn."
    return caption


def _pooled_conditions(fitted: FittedModels, task: FittedTask) -> list[str]:
    """Return the columns that some parameter differs by, and that the task's curve does not tell apart."""
    columns = dict.fromkeys(column for job in fitted.all_jobs for column in protocol_of(job).by)
    return [column for column in columns if column not in task.points]


def _mean_curves(checks: pd.DataFrame, models: list[str], task: FittedTask) -> pd.DataFrame:
    """Return the mean over people at each point of the curve, with its interval, for the people and each model."""
    sources = {_PEOPLE: (models[0], "observed")} | {model: (model, "simulated") for model in models}
    curves = []
    for name, (model, column) in sources.items():
        by_person = checks[checks["model"] == model].pivot(index="id", columns=task.points, values=column)
        by_person = by_person.sort_index(axis=1)
        is_share = checks[column].between(0, 1).all()
        estimate = statistics.estimate(by_person.to_numpy(), "share" if is_share else "linear")
        curves.append(pd.DataFrame(estimate._asdict(), by_person.columns).reset_index().assign(source=name))
    return pd.concat(curves, ignore_index=True)


def _draw_curves(axes: Axes, means: pd.DataFrame, task: FittedTask, fitted: FittedModels) -> None:
    """Draw one panel's people as marks, and its models as lines with the best on top."""
    for order, (source, curve) in enumerate(means.groupby("source", sort=False)):
        x = curve[task.curve.x]
        if x.dtype.kind not in "iuf":
            x = [plain(str(level), 16) for level in x]
        if order == 0:
            errors = [curve["mean"] - curve["low"], curve["high"] - curve["mean"]]
            style: dict[str, Any] = _MEAN | {"markersize": 2.5, "linewidth": 0.8}
            axes.errorbar(x, curve["mean"], np.maximum(errors, 0), label=_PEOPLE, **style)
        else:
            tint = colour_of(str(source), fitted)
            axes.plot(
                x,
                curve["mean"],
                color=tint,
                linewidth=1.4,
                label=plain(without_article(str(source))),
                zorder=2 - order / 100,
            )
    if task.curve.x == "error":
        half_turn = 180 if means["error"].max() > 90 else 90
        axes.set_xticks([-half_turn, 0, half_turn])
        axes.set_ylim(bottom=0)
    elif means[task.curve.x].dtype.kind in "iu":
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))


def _draw_parameter(
    axes: Axes, setting: FreeSetting, people: pd.DataFrame, means: pd.DataFrame, groups: list[str]
) -> None:
    """Draw one parameter, with its conditions along the x axis and its groups side by side."""
    levels = list(means["level"].unique())
    width = 0.8 / len(groups)
    for row in means.itertuples():
        x = levels.index(row.level) + width * (groups.index(row.group) - (len(groups) - 1) / 2)
        values = people[(people["level"] == row.level) & (people["group"] == row.group)]["value"]
        tint = canvas.colour(groups.index(row.group), len(groups))
        axes.scatter(x + width * _jitter(len(values)), values, color=tint, label=plain(row.group), **_DOTS)
        axes.errorbar(x, row.mean, np.maximum([[row.mean - row.low], [row.high - row.mean]], 0), **_MEAN)
    for side, bound in (("low", setting.low), ("high", setting.high)):
        if (people["bound"] == side).any():
            axes.axhline(bound, **REFERENCE_LINE)
    if setting.log:
        axes.set_yscale("log")
        label_log_axis(axes.yaxis, people["value"])
    elif setting.whole:
        axes.yaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set_title(plain(setting.name), fontsize=10)
    axes.set_xlim(-0.5, len(levels) - 0.5)
    _name_levels(axes, levels)


def _name_levels(axes: Axes, levels: list[str]) -> None:
    """Label the x axis with levels such as `duration=100`, whose columns' names go below them."""
    if levels == [""]:
        axes.set_xticks([])
        return
    pairs = [[part.partition("=") for part in level.split(",")] for level in levels]
    texts = [plain(", ".join(value for _, _, value in of_level), 14) for of_level in pairs]
    axes.set_xticks(range(len(levels)), texts, rotation=90 if sum(map(len, texts)) > 24 else 0)
    axes.set_xlabel(plain(", ".join(name for name, _, _ in pairs[0])), color=GREY)


def _jitter(count: int) -> np.ndarray:
    """Return offsets that spread some dots evenly over a band, in no order that the eye could pick up."""
    golden_ratio = (1 + 5**0.5) / 2
    return 0.5 * ((np.arange(count) * golden_ratio + 0.5) % 1 - 0.5)
