"""What the protocols that train on fresh trials share: how a task is checked, tested and judged."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from wmlab.core.criteria import BelowShareOfChance, ClearlyBetterThanChance, Criterion, StatesItsCriterion
from wmlab.core.description import Description
from wmlab.core.errors import SettingError
from wmlab.core.networks import Answerers, Intervention, NetworkModel, TrialSource
from wmlab.core.objectives import objective_of
from wmlab.core.population import Population
from wmlab.core.protocol import Cost, Protocol
from wmlab.core.result import Columns, Result
from wmlab.core.scoring import meet_criterion
from wmlab.core.sequences import SequenceTask, Shape
from wmlab.core.settings import Count, Distinct, NonNegative, Settings, Share
from wmlab.protocols.levels import Mixture
from wmlab.protocols.probe_levels import TRAIN_ON_KEY, MixedLevels, ProbeRequest, require_levels_to_differ
from wmlab.protocols.probes import Probe
from wmlab.protocols.task_checks import require_sound_task, require_testable
from wmlab.protocols.task_cues import require_cued_mixture
from wmlab.protocols.test_set import Tables, TestSet, trial_block_bytes, trial_table_bytes, with_trial_table
from wmlab.protocols.trial_sources import Sampler, common_trials, individual_trials

TrainedLevels = Annotated[list[int | float] | list[bool] | list[str], Field(min_length=1), Distinct]
INTERVENTION_LABELS = {"state_noise": "State noise, in standard deviations", "lesions": "Proportion of units silenced"}
TEST_KEYS = ("state_noise", "lesions", "test_size", "learned_below", "record_trials", "shared_trials")


@dataclass(frozen=True)
class TrialProtocol(Settings, Protocol):
    """The base of the protocols that train on fresh trials of sequence tasks, test on others, and then probe."""

    #: The levels of noise at which the trained networks are probed. Noise is added to every unit at each step. At the
    #: level 0.1, for example, the noise has 0.1 times the standard deviation of the unit's own activity.
    state_noise: Annotated[list[NonNegative], Distinct] = field(default_factory=list)
    #: The proportions of units that are silenced when the trained networks are probed with lesions.
    lesions: Annotated[list[Share], Distinct] = field(default_factory=list)
    #: The number of trials in the test, and at each level of a probe.
    test_size: Count = 1000
    #: A member counts as having learned if its error is below this fraction of the error at chance. With `null`, the
    #: task's own criterion is used.
    learned_below: Share | None = None
    #: Whether to save every response of the test in the table `trials`.
    record_trials: bool = False
    #: Whether all members are tested on the same trials, so that you can compare their responses one by one.
    #: wmlab then makes no statistical test of factors such as set size within a condition, because a lucky draw of easy
    #: trials would help all members alike, and look like a real effect.
    shared_trials: bool = False

    @abstractmethod
    def mixture(self, task: Any) -> Any:
        """Return the sequence task whose trials the members are trained on, as a network sees them."""

    @abstractmethod
    def probe(self, task: Any, model: Any, answerers: Answerers) -> list[Columns]:
        """Probe the members. Return each member's rows of the table `probe`, or [] if no level is set."""

    def shape(self, task: Any) -> Shape:
        """Return the shape of the training trials, which are as long as the longest of the mixture."""
        return Shape.of(self.mixture(task))

    def _check_task(
        self, task: SequenceTask, train_on: MixedLevels, mixture: Mixture, probes: list[Probe]
    ) -> Callable[[Cost], Cost]:
        """Refuse a task that cannot be trained on and tested at these levels.

        Return a function that adds the memory of its tests to a member's cost.
        """
        for mixed_task in mixture.tasks:
            require_testable(mixed_task, task, TRAIN_ON_KEY)
        for probe in probes:
            require_testable(probe.task, task, probe.key)
        if self.learned_below is not None and mixture.objective.as_error(mixture.chance) <= 0:
            raise SettingError("protocol.learned_below", "is a fraction of the error at chance, which is not above 0.")
        require_cued_mixture(task, train_on)
        answers_per_trial, label_count = require_sound_task(mixture)
        require_levels_to_differ(task, train_on, mixture, probes)

        shape = Shape.of(mixture)
        table_bytes = trial_table_bytes(shape, answers_per_trial, label_count) * self.test_size
        block_bytes = trial_block_bytes([shape, *(Shape.of(probe.task) for probe in probes)], self.test_size)

        def with_tests(cost: Cost) -> Cost:
            return with_trial_table(cost.with_member_bytes(block_bytes), task, table_bytes, self._records_trials(task))

        return with_tests

    def _test_set(self, task: SequenceTask, mixture: Mixture, population: Population) -> TestSet:
        """Return the test of a task, on the mixture of its levels that was trained on."""
        source = self._test_trials(mixture.sample, population, population.evaluate_on)
        return TestSet(Shape.of(mixture), source, self.test_size, mixture, task, self._records_trials(task))

    def _test_trials(self, sample: Sampler, population: Population, purpose: str) -> TrialSource:
        """Return the source of a test's trials, which are each member's own unless they are to be shared."""
        return (common_trials if self.shared_trials else individual_trials)(sample, population, purpose)

    def _records_trials(self, task: Any) -> bool:
        """Say whether the table `trials` is saved: on request, or because the task declares a measure of it."""
        return self.record_trials or any(measure.table == "trials" for measure in Description.of(task, "task").measures)

    def _criterion(self, task: Any, train_on: MixedLevels) -> tuple[Criterion, dict[str, Any]]:
        """Return what counts as learned, and the easy levels at which that is judged."""
        if self.learned_below is not None:
            return BelowShareOfChance(objective_of(task), self.learned_below), {}
        if isinstance(task, StatesItsCriterion):
            return task.learning_criterion({name: list(levels) for name, levels in train_on.items()})
        return ClearlyBetterThanChance(objective_of(task), task.outputs), {}

    def _which_have_learned(self, task: SequenceTask, train_on: MixedLevels, learners: Answerers) -> np.ndarray:
        """Test the members at the criterion's easy levels, and say of each whether it meets the criterion."""
        criterion, easy_levels = self._criterion(task, train_on)
        changed_levels = {
            name: [level] for name, level in easy_levels.items() if name in train_on or level != getattr(task, name)
        }
        easy_task = Mixture.of(task, TRAIN_ON_KEY, {**train_on, **changed_levels})
        population = learners.population
        source = common_trials(easy_task.sample, population, population.evaluate_on)
        return meet_criterion(learners, Shape.of(easy_task), source, self.test_size, criterion, easy_task.chance)

    def _probe_table(self, task: Any, model: Any, answerers: Answerers) -> Tables:
        """Return the table `probe` by its name, or nothing if there are no probes."""
        population = answerers.population
        rows_by_member = self.probe(task, model, answerers) if population.evaluate_on == "test" else []
        if not rows_by_member:
            return {}
        return Result.of_members(population.members, [{"probe": rows} for rows in rows_by_member]).tables

    def _intervention_requests(self) -> list[ProbeRequest]:
        """Return what each key that disturbs the units asks for, which may be no levels."""
        return [ProbeRequest(f"protocol.{name}", name, getattr(self, name)) for name in Intervention._fields]

    def _can_intervene(self, task: Any, model: Any) -> bool:
        """Say whether the interventions that are asked for, if any, have units to act on."""
        if not (self.state_noise or self.lesions):
            return True
        return isinstance(model, NetworkModel) and model.has_units(self.shape(task))

    def _idle_interventions(self, task: Any, model: Any) -> dict[str, str]:
        """Return the keys that disturb the units, each with the reason, if a network has none to disturb."""
        if self._can_intervene(task, model):
            return {}
        return {request.key: "the module has no wmlab.Units layer" for request in self._intervention_requests()}


def require_network_to_take(shapes: Sequence[Shape], model: NetworkModel) -> None:
    """Refuse a model that cannot be run on the shortest or on the longest trials of these shapes."""
    if shapes:
        model.require_accepts_shape(min(shapes, key=lambda shape: shape.steps))
        model.require_accepts_shape(max(shapes, key=lambda shape: shape.steps))
