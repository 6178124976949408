"""The protocol for a fixed data set, which has a training set and a test set."""

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from wmlab.core.criteria import BelowShareOfChance, ClearlyBetterThanChance, Criterion
from wmlab.core.description import Description
from wmlab.core.errors import SettingError
from wmlab.core.networks import NetworkModel, TrainingData, TrialSource
from wmlab.core.objectives import LossAlone, Objective, objective_of
from wmlab.core.population import Population
from wmlab.core.protocol import Cost, Protocol
from wmlab.core.result import Result
from wmlab.core.scoring import meet_criterion
from wmlab.core.sequences import Dataset, Examples, Shape, Trials
from wmlab.core.settings import Settings, Share, require
from wmlab.protocols.closed_forms import refuse_closed_form
from wmlab.protocols.loss_checks import require_sound_loss
from wmlab.protocols.outcome import describe_outcomes, member_records
from wmlab.protocols.test_set import TestSet, trial_table_bytes, with_trial_table
from wmlab.protocols.trial_sources import cache_latest

_CHECKED_EXAMPLES = 500  # on which a loss of the task's own is tried out
_ORDER_BYTES_PER_EXAMPLE = 16  # a member holds the order of the examples for two passes over them


@dataclass(frozen=True)
class Holdout(Settings, Protocol):
    """A protocol that trains on a data set, validates on a part of it, and uses the test set once, at the end."""

    #: The proportion of the training examples that is held out for validation.
    validation_share: Annotated[Share, Field(gt=0, lt=1)] = 1 / 12
    #: A member counts as having learned if its error is below this fraction of the error at chance. If your own data
    #: set has a `loss` but no `objective`, this key is ignored, and a member has learned if it is clearly better than
    #: chance.
    learned_below: Share = 0.75
    #: Whether to save every trial of the test in the table `trials`.
    record_trials: bool = False

    def prepare(self, task: Any, model: Any) -> Cost:
        """Check that a network can be trained on the data set, and return the cost of a member."""
        require(task, Dataset, "task")
        refuse_closed_form(model)
        require(model, NetworkModel, "model")
        examples, test_examples = task.load()
        validation_size = self._validation_size(len(examples))
        if validation_size >= len(examples):
            raise SettingError(
                "protocol.validation_share", f"leaves none of {len(examples)} examples to train on. Lower it."
            )
        require_sound_loss([task], examples.take(np.arange(0, len(examples), 1 + len(examples) // _CHECKED_EXAMPLES)))
        shape = Shape.of(task)._replace(examples=len(examples) - validation_size)
        if not isinstance(shape.objective, LossAlone) and shape.objective.as_error(task.chance) <= 0:
            raise SettingError(
                "task", "`chance` must leave an error above 0, as `learned_below` is a fraction of that."
            )
        cost = model.cost(shape, len(test_examples) * task.steps).with_member_bytes(
            _ORDER_BYTES_PER_EXAMPLE * len(examples)
        )
        return with_trial_table(cost, task, trial_table_bytes(shape, len(test_examples)), self.record_trials)

    def training_data(self, task: Dataset, population: Population) -> TrainingData:
        """Return the training examples in each member's own order, and the validation set that all members share."""
        examples, _ = task.load()
        validation_rows, training_rows = self._split(len(examples), population)
        shape = Shape.of(task)._replace(examples=len(training_rows))
        training_source = _in_shuffled_passes(task, examples, training_rows, population)
        validation_source = _in_order(task, examples, validation_rows)
        return TrainingData(shape, training_source, validation_source, len(validation_rows))

    def run(self, task: Dataset, model: NetworkModel, population: Population) -> Result:
        """Train and test every member."""
        data = self.training_data(task, population)
        training = model.fit(data, population)

        population.progress(None, "testing")
        test_source = data.validation
        test_size = data.validation_size or 0
        if population.evaluate_on == "test":
            _, test_examples = task.load()
            test_size = len(test_examples)
            test_source = _in_order(task, test_examples, np.arange(test_size))
        test_set = TestSet(data.shape, test_source, test_size, task, task, self.record_trials)
        scores, tables = test_set.run(training.networks)

        objective = data.shape.objective
        if isinstance(objective, LossAlone):
            criterion = self._criterion(data.shape)
            learned = meet_criterion(training.networks, data.shape, test_source, test_size, criterion, task.chance)
        else:  # The scores suffice, which spares a second pass over a large test set.
            errors = objective.as_error(scores.metrics[objective.score_name])
            learned = errors < self.learned_below * objective.as_error(task.chance)
        records = member_records(training, scores, test_set, learned)
        return Result.of_members(population.members, records, training.networks.weights()).with_tables(tables)

    def describe(self, task: Any, model: Any) -> Description:
        """Describe the tables that `run` makes."""
        shape = Shape.of(task)
        criterion = self._criterion(shape)
        return describe_holdout(shape.objective, shape.outputs) | Description(criterion=criterion.statement)

    def unused_with(self, task: Any, model: Any) -> dict[str, str]:
        """Return the keys that have no effect under this protocol, each with the reason."""
        unused = {"train.validation_size": "protocol.validation_share sets the validation set"}
        if isinstance(objective_of(task), LossAlone):
            unused["protocol.learned_below"] = "a loss without an `objective` has no zero to take a share from"
        return unused

    def _criterion(self, shape: Shape) -> Criterion:
        """Return what counts as learned. A share of a task's own loss would change with any constant added to it."""
        if isinstance(shape.objective, LossAlone):
            return ClearlyBetterThanChance(shape.objective, shape.outputs)
        return BelowShareOfChance(shape.objective, self.learned_below)

    def _split(self, example_count: int, population: Population) -> list[np.ndarray]:
        """Return the rows of the examples that are held out for validation, and those that are trained on."""
        shuffled_rows = population.shared_rng("validation").permutation(example_count)
        return np.split(shuffled_rows, [self._validation_size(example_count)])

    def _validation_size(self, example_count: int) -> int:
        """Return how many of the training examples are held out for validation."""
        return max(1, round(self.validation_share * example_count))


def describe_holdout(objective: Objective, outputs: int) -> Description:
    """Describe the protocol's tables for a task with that objective and that many outputs."""
    test_keys = ("protocol.learned_below", "protocol.record_trials")
    return describe_outcomes(objective, outputs) | Description(test_keys=test_keys)


def _in_shuffled_passes(task: Dataset, examples: Examples, rows: np.ndarray, population: Population) -> TrialSource:
    """Return an endless source of these rows of the examples, in a new order for each member and each pass."""
    shape = Shape.of(task)._replace(examples=len(rows))

    def draw_order(member: int, pass_number: int) -> np.ndarray:
        return population.rng(member, "order", pass_number).permutation(rows)

    order_of = cache_latest(draw_order, size=2 * len(population))

    def trials(member: int, start: int, count: int) -> Trials:
        passes, places = np.divmod(np.arange(start, start + count), len(rows))
        rows_by_pass = [order_of(member, int(number))[places[passes == number]] for number in np.unique(passes)]
        return shape.verified(examples.take(np.concatenate(rows_by_pass)), count, task)

    return trials


def _in_order(task: Dataset, examples: Examples, rows: np.ndarray) -> TrialSource:
    """Return a source of these rows of the examples, in the same order for every member."""
    shape = Shape.of(task)

    def take_block(start: int, count: int) -> Trials:
        return shape.verified(examples.take(rows[start : start + count]), count, task)

    block_at = cache_latest(take_block)
    return lambda member, start, count: block_at(start, count)
