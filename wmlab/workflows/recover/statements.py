"""The answer of a recovery: whether these people's trials can tell the models, and their parameters, apart."""

from collections.abc import Iterator

import pandas as pd

from wmlab.analysis.summary import listed, number
from wmlab.workflows.fit.comparison import FitCriterion
from wmlab.workflows.fit.statements import interval_text, remark_on_tie
from wmlab.workflows.recover.planning import SOURCE
from wmlab.workflows.recover.recovery import FEWEST_PEOPLE, LEAST_CORRELATION, Recovery

HOW_TO_READ_CONFUSION = (
    "Each row is about the people who were simulated from one model, and gives the percentage of them whom each model "
    "fits best. If the models could be told apart in every person, the diagonal would be 100%. A tie is split evenly."
)
_TRUSTED_SHARE = 0.8  # of a model's own people that it must win, for one person's best model to mean much


def about_models(recovery: Recovery) -> Iterator[str]:
    """Say whether each model wins on the people that it made: over all of them, and for each alone."""
    confusion = recovery.confusion
    rivals = confusion[confusion["verdict"] != "source"]
    if rivals.empty:
        return
    criterion = next(iter(recovery.fits_by_source.values())).criteria[0]
    count = confusion["people"].max()
    study = f"With {count} simulated {'person' if count == 1 else 'people'} from each model"
    confused = rivals[rivals["verdict"] != "worse"]
    if confused.empty:
        yield (
            f"{study}, this experiment can tell the models apart: each model is clearly the best by {criterion.name} "
            "on the data that were simulated from it."
        )
    else:
        failures = [
            f"When {source} generated the data, it {_failures_to_win(rows, criterion)}"
            for source, rows in confused.groupby(SOURCE, sort=False)
        ]
        yield " ".join(
            [f"{study}, this experiment cannot tell all of the models apart by {criterion.name}.", *failures]
        )
    yield _about_single_people(confusion)


def about_parameters(recovery: Recovery) -> Iterator[str]:
    """Say for each model which parameters come back, which do not, and which stand in for each other."""
    if recovery.correlations.empty:
        return
    if (recovery.correlations["verdict"] == "too few people").all():
        yield (
            f"It takes at least {FEWEST_PEOPLE} simulated people to judge whether a parameter is recovered. Fit more "
            "people, or raise recover.repeats."
        )
        return
    yield (
        "A parameter counts as recovered if the rank correlation (ρ) between its true and its fitted values is at "
        f"least {LEAST_CORRELATION}."
    )
    for model, rows in recovery.correlations.groupby("model", sort=False):
        sentences = list(_about_correlations(str(model), rows))
        sentences += (
            f"The parameters {first} and {second} trade off against each other: the errors of their estimates "
            f"correlate at {correlation:.2f}."
            for first, second, correlation in recovery.trade_offs(str(model))
        )
        yield " ".join(sentences)


def about_failures(recovery: Recovery) -> Iterator[str]:
    """Count the simulated people who are left out."""
    counts = [
        f"{lacking} simulated from {source}"
        for source, fitted in recovery.fits_by_source.items()
        if (lacking := (~fitted.is_counted).sum())
    ]
    if counts:
        yield (
            "Some people are left out of all results, because not every model could be fitted to them: "
            f"{listed(counts)}. The causes are in fits.csv."
        )


def _failures_to_win(rows: pd.DataFrame, criterion: FitCriterion) -> str:
    """Say which rivals the true model does not clearly beat, each with the true model's lead per person."""
    is_tie = (rows[["behind", "low", "high"]].abs().max(axis=1) <= criterion.tie).to_numpy()
    clauses = [f"fitted exactly as well as {listed(rows[is_tie]['fitted'])}"] if is_tie.any() else []
    for verdict, words in (("better", "clearly lost to"), ("unclear", "did not clearly beat")):
        clauses += [
            f"{words} {row.fitted}: its lead was {number(row.behind)} per person{interval_text(row.low, row.high)}"
            for row in rows[(rows["verdict"] == verdict) & ~is_tie].itertuples()
        ]
    unclear = rows[(rows["verdict"] == "unclear") & ~is_tie]
    return f"{'. It '.join(clauses)}.{remark_on_tie(unclear['low'].max(), criterion)}"


def _about_single_people(confusion: pd.DataFrame) -> str:
    """Give the share of its own people that each model wins, and the commonest mistake if there are many."""
    is_source = confusion["verdict"] == "source"
    shares = [f"{row.share:.0%} for {row.fitted}" for row in confusion[is_source].itertuples()]
    text = f"The percentage of simulated people whose true model fits them best is {listed(shares, most=8)}."
    if confusion[is_source]["share"].min() < _TRUSTED_SHARE:
        mistake = confusion.loc[confusion[~is_source]["share"].idxmax()]
        text += (
            f" The best model for a single person is therefore weak evidence: {mistake['share']:.0%} of the people "
            f"simulated from {mistake[SOURCE]} are fitted best by {mistake['fitted']}."
        )
    return text


def _about_correlations(model: str, rows: pd.DataFrame) -> Iterator[str]:
    """Yield sentences on the rank correlations of one model's true and recovered values."""

    def with_correlations(verdict: str) -> str:
        of_verdict = rows[rows["verdict"] == verdict]
        return listed((f"{row.parameter} (ρ = {row.correlation:.2f})" for row in of_verdict.itertuples()), most=12)

    if recovered := with_correlations("recovered"):
        yield f"For {model}, these parameters are recovered: {recovered}."
    if poor := with_correlations("poor"):
        yield f"For {model}, these parameters are not recovered: {poor}."
    if unjudged := list(rows[rows["correlation"].isna()]["parameter"]):
        yield (
            f"For {model}, the recovery of {listed(unjudged)} cannot be judged, because too few people have different "
            "true values."
        )
