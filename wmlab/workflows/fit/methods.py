"""What `methods.txt` says of the people and the models of a fit."""

from collections.abc import Iterable, Iterator

from wmlab.analysis.conditions import Condition
from wmlab.analysis.words import series
from wmlab.protocols.fitting import FreeSetting
from wmlab.reporting.methods.sample import people_text
from wmlab.reporting.methods.statements import counted, merged, value_text
from wmlab.reporting.methods.wording import describe_part
from wmlab.workflows.fit.fitted import FittedModels, protocol_of


def describe_fits(fitted: FittedModels) -> Iterator[str]:
    """Say whose trials were fitted, by which models, and who was left out."""
    ids_by_group = {str(group): set(ids) for group, ids in fitted.fits.groupby("group", sort=False)["id"]}
    task = fitted.names.for_jobs(fitted.all_jobs).task(fitted.all_jobs[0])
    yield f"The data were the trials of {people_text(ids_by_group)} in {task}."
    yield from describe_candidates(fitted)
    yield describe_seeds(job.config["seed"] for job in fitted.all_jobs)
    if without_any_fit := [model for model in fitted.jobs_by_model if model not in fitted.models]:
        yield f"No participant could be fitted by {series(without_any_fit, 'or')}."
    if left_out := int((~fitted.is_counted).sum()):
        yield f"The comparison left out {counted(left_out, 'participant')} for whom a fit failed."


def describe_candidates(fitted: FittedModels) -> Iterator[str]:
    """Describe each model with its fixed settings, and then give the bounds of its free parameters."""
    for name, jobs in fitted.jobs_by_model.items():
        protocol = protocol_of(jobs[0])
        condition = Condition({}, jobs[:1], fitted.names)
        statements = describe_part(condition, "model", omitting=[free.name for free in protocol.free_settings])
        for sentence in merged([(condition, statement) for statement in statements], [condition]):
            yield sentence.replace("The model", f"The model “{name}”", 1)
        if protocol.free_settings:
            parameters = series(_parameter_text(free, protocol.by) for free in protocol.free_settings)
            # The sentence names its model, because the paragraph drops any sentence that repeats an earlier one.
            yield f"The model “{name}” had {counted(len(protocol.free_settings), 'free parameter')}: {parameters}."


def describe_seeds(seeds: Iterable[int]) -> str:
    """Name the random seeds, each once."""
    return f"The random seed was {series(dict.fromkeys(map(str, seeds)), 'or')}."


def _parameter_text(free: FreeSetting, factors: list[str]) -> str:
    text = f"{value_text(free.low)} to {value_text(free.high)}"
    if free.whole:
        text += " in whole numbers"
    if free.log:
        text += " on a log scale"
    if free.by_condition:
        text += f" and separate for each level of {series(factors)}"
    return f"{free.name} ({text})"
