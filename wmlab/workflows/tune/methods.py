"""What `methods.txt` says of a search."""

from collections.abc import Iterator, Sequence

from wmlab.analysis.conditions import Condition
from wmlab.analysis.words import measure_in_sentence, series
from wmlab.reporting.methods.paragraph import sentences_on
from wmlab.reporting.methods.statements import Clause, Statement, counted, value_text
from wmlab.workflows.tune.records import searches_of


def describe_tuning(conditions: Sequence[Condition]) -> Iterator[str]:
    """Say what was searched, with what budget, and that the results are not those of the search."""
    yield from sentences_on(_describe_search, conditions, conditions)
    if searches := searches_of(conditions):
        members = "continued from the same trained networks" if searches[0][0].jobs[0].origin else "were trained afresh"
        yield f"The members that are reported had the best settings, and {members} with another seed."


def _describe_search(condition: Condition) -> list[Statement]:
    statements = []
    for _, search in searches_of([condition]):
        ranges = [
            f"{condition.names.key(key)} from {value_text(interval.low)} to {value_text(interval.high)}"
            + (" on a log scale" if interval.log else "")
            for key, interval in search.intervals.items()
        ]
        start = Clause(f"Optuna's tree-structured Parzen estimator searched {series(ranges)}")
        details = [
            f"{counted(len(search.trials), 'setting')} tried",
            f"{counted(search.budget[1], 'member')} for each setting",
        ]
        statements.append(Statement("search", start, dict(enumerate(map(Clause, details)))))
        score = f"Each setting was scored on validation data, by the {measure_in_sentence(search.measure)}"
        statements.append(Statement("score", Clause(score)))
    return statements
