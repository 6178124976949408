"""The figures of a recovery: the confusion matrix, and true against recovered parameters."""

from collections.abc import Iterator

import numpy as np

from wmlab.analysis.figures import canvas
from wmlab.analysis.figures.canvas import REFERENCE_LINE, ReportFigure, plain
from wmlab.reporting.sections import fit_for_file_name
from wmlab.workflows.fit.drawing import colour_of, label_log_axis
from wmlab.workflows.fit.fitted import without_article
from wmlab.workflows.recover.recovery import Recovery
from wmlab.workflows.recover.statements import HOW_TO_READ_CONFUSION

_MOST_MODELS = 8
_MOST_PANELS = 16


def draw_confusion(recovery: Recovery) -> Iterator[ReportFigure]:
    """Draw the share of each model's people that each model wins."""
    shares = recovery.shares
    sources, models = shares.shape
    if models < 2:
        return
    figure, grid = canvas.panels(1, 1, 2.6 + 0.6 * models, 1.6 + 0.55 * sources)
    axes = grid[0, 0]
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    for (row, column), share in np.ndenumerate(shares.to_numpy()):
        axes.text(column, row, f"{share:.0%}", ha="center", va="center", color="white" if share > 0.55 else "black")
    axes.set_xticks(
        range(models), [plain(without_article(model), 24) for model in shares.columns], rotation=30, ha="right"
    )
    axes.set_yticks(range(sources), [plain(without_article(model), 24) for model in shares.index])
    axes.set(xlabel="Fitted best by", ylabel="Simulated from")
    title = "Which model fits the simulated people best"
    yield ReportFigure(
        "confusion", title, HOW_TO_READ_CONFUSION, figure, recovery.with_literal_names(recovery.confusion)
    )


def draw_recovered(recovery: Recovery) -> Iterator[ReportFigure]:
    """Draw each model's recovered values against the true ones, with a panel for each parameter."""
    for model, people in list(recovery.values.groupby("model", sort=False))[:_MOST_MODELS]:
        correlations = recovery.correlations[recovery.correlations["model"] == model].head(_MOST_PANELS)
        tint = colour_of(model, recovery.fits_by_source[model])
        figure, all_axes = canvas.wrapped_panels(len(correlations), 4, width=2.3, height=2.3)
        for axes, row in zip(all_axes, correlations.itertuples(), strict=True):
            values = people[people["parameter"] == row.parameter]
            both = values[["true", "recovered"]].stack()
            axes.plot([both.min(), both.max()], [both.min(), both.max()], **REFERENCE_LINE)
            axes.scatter(values["true"], values["recovered"], s=14, alpha=0.55, linewidths=0, color=tint)
            if recovery.is_on_log_scale(model, row.parameter):
                axes.set(xscale="log", yscale="log")
                label_log_axis(axes.xaxis, both)
                label_log_axis(axes.yaxis, both)
            correlation = "" if np.isnan(row.correlation) else f", ρ = {row.correlation:.2f}"
            axes.set_title(plain(row.parameter + correlation, 26), fontsize=9)
        figure.suptitle(plain(without_article(str(model)), 60), fontsize=10)
        figure.supxlabel("True value", fontsize=10)
        figure.supylabel("Fitted value", fontsize=10)
        caption = (
            "Each dot is a simulated person, and lies on the dashed line if the fit found the true value exactly. "
            "Above each panel are the parameter's name and the rank correlation (ρ) of its true and fitted values."
        )
        data = recovery.with_literal_names(people)
        name = f"recovery-{fit_for_file_name(data['model'].iloc[0])}"
        yield ReportFigure(name, f"True and fitted parameters of {model}", caption, figure, data)
