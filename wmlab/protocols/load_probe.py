"""The protocol that trains on fresh trials, and then tests the same members under heavier loads."""

from dataclasses import dataclass, field, replace
from math import prod
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from wmlab.core.agents import AgentModel
from wmlab.core.authorship import is_built_in
from wmlab.core.criteria import BelowShareOfChance, ClearlyBetterThanChance, Criterion, StatesItsCriterion
from wmlab.core.description import Curve, Description, Measure
from wmlab.core.errors import SettingError
from wmlab.core.networks import (
    Answerers,
    ClosedForm,
    Intervention,
    NetworkModel,
    Trainable,
    Training,
    TrialSource,
)
from wmlab.core.objectives import Objective, objective_of
from wmlab.core.population import Population
from wmlab.core.protocol import Cost, Protocol, Rebuild
from wmlab.core.result import Columns, Result
from wmlab.core.scoring import meet_criterion
from wmlab.core.sequences import SequenceTask, Shape, level_while_probing
from wmlab.core.settings import Count, Distinct, Natural, NonNegative, Settings, Share, require
from wmlab.protocols import reward_learners
from wmlab.protocols.closed_forms import ClosedFormMembers, describe_test, rehearse
from wmlab.protocols.curriculum import CURRICULUM_KEY, Curriculum
from wmlab.protocols.levels import Mixture, task_at_levels
from wmlab.protocols.outcome import describe_outcomes, member_records, tables_by_epoch
from wmlab.protocols.probe_levels import (
    TRAIN_ON_KEY,
    ProbeRequest,
    field_probes,
    fields_without_effect,
    intervention_probes,
    require_levels_to_differ,
)
from wmlab.protocols.probes import Probe, run_probes
from wmlab.protocols.repeatability import require_repeatable_agent, require_repeatable_task, require_same_when_rebuilt
from wmlab.protocols.reward_learners import RewardLearners, TrainedAgents
from wmlab.protocols.task_checks import require_sound_task, require_testable
from wmlab.protocols.test_set import Tables, TestSet, trial_block_bytes, trial_table_bytes, with_trial_table
from wmlab.protocols.trial_sources import (
    Sampler,
    common_trials,
    fresh_training_data,
    individual_trials,
    training_trial_bytes,
)
from wmlab.tasks.sequences.decisions import DecisionTask

Levels = Annotated[list[int | float], Distinct]
TrainedLevels = Annotated[list[int | float] | list[bool] | list[str], Field(min_length=1), Distinct]
StageLevels = Annotated[list[int | float] | list[bool] | list[str], Field(min_length=2)]
PROBE_KEYS = ("distractors", "strengths", "updates", "levels", "state_noise", "lesions")
_BYTES_PER_KEPT_WEIGHT = 12  # for each epoch whose weights are kept for a test along training


@dataclass(frozen=True)
class LoadProbe(Settings, Protocol):
    """A protocol that trains on fresh trials of a sequence task, tests on others, and then probes at other levels.

    A network learns from the trials' targets. On a task of decisions an agent can take its place, and learns from
    reward. A closed form is only tested and probed.
    """

    distractors: Annotated[list[Natural], Distinct] = field(default_factory=list)  # levels of task.distractors to probe
    strengths: Annotated[list[NonNegative], Distinct] = field(default_factory=list)  # levels of task.strength to probe
    updates: Annotated[list[Count], Distinct] = field(default_factory=list)  # levels of task.updates to probe
    levels: dict[str, Levels] = field(default_factory=dict)  # levels to probe, by the task's field
    state_noise: Annotated[list[NonNegative], Distinct] = field(default_factory=list)  # in each unit's own deviations
    lesions: Annotated[list[Share], Distinct] = field(default_factory=list)  # shares of units to silence
    train_on: dict[str, TrainedLevels] = field(default_factory=dict)  # levels to mix in training, by the task's field
    curriculum: dict[str, StageLevels] = field(default_factory=dict)  # levels to pass in turn, by the task's field
    test_size: Count = 1000  # trials at each level
    learned_below: Share | None = None  # the share of chance's error that counts as learned; null for the task's rule
    record_trials: bool = False  # save each test trial in the table `trials`
    shared_trials: bool = False  # test all members on the same trials, to compare their answers one by one
    test_along: bool = False  # also test along training, at epochs that are a factor of √2 apart
    episodes: Count = 10_000  # trials from whose rewards an agent learns

    def prepare(self, task: Any, model: Any) -> Cost:
        """Check that the model can take the task at every level, and return the cost of a member."""
        if hasattr(task, "action_space") and not hasattr(task, "sample"):
            raise SettingError("task", f"{type(task).__name__} is an environment, so it needs protocol=episodes.")
        require(task, SequenceTask, "task")
        if not (isinstance(model, ClosedForm) or _is_agent_on_decisions(task, model)):
            require(model, NetworkModel, "model")
        require_testable(task, task, "task")

        mixture = self.mixture(task)
        probes = self._probes(task, model)
        for mixed_task in mixture.tasks:
            require_testable(mixed_task, task, TRAIN_ON_KEY)
        for probe in probes:
            require_testable(probe.task, task, probe.key)
        answers_per_trial, label_count = require_sound_task(mixture)
        require_levels_to_differ(task, self.train_on, mixture, probes)
        if self.curriculum and _learns_from_targets(task, model):
            self._curriculum(task, model).require_passable(task, model)

        shape = Shape.of(mixture)
        table_bytes = trial_table_bytes(shape, answers_per_trial, label_count) * self.test_size
        block_bytes = trial_block_bytes([shape, *(Shape.of(probe.task) for probe in probes)], self.test_size)
        cost = self._cost(task, model, probes).with_member_bytes(block_bytes)
        return with_trial_table(cost, task, table_bytes, self._records_trials(task))

    def require_repeatable(self, task: Any, model: Any, rebuild: Rebuild) -> None:
        """Refuse a task or an agent that does not repeat itself at the same seed."""
        require_repeatable_task(task, rebuild)
        if not is_built_in(task) and (self.train_on or self.curriculum or self._probed_fields()):
            require_same_when_rebuilt(task, task_at_levels(task, "task", {}))  # each level is made in this way
        if _is_agent_on_decisions(task, model):
            require_repeatable_agent(task, model, rebuild)

    def sequence_tasks(self, task: Any, model: Any) -> list[SequenceTask]:
        """Return the task at each level that members are trained on, and then at each that they are probed at."""
        mixture = self.mixture(task)
        probes = self._probes(task, model)
        return [*mixture.tasks, *(probe.task for probe in probes)]

    def run(self, task: SequenceTask, model: Any, population: Population) -> Result:
        """Train, test and probe every member. Under `evaluate_on=validation` there are no probes."""
        mixture = self.mixture(task)
        source = self._test_trials(mixture.sample, population, population.evaluate_on)
        test_set = TestSet(Shape.of(mixture), source, self.test_size, mixture, task, self._records_trials(task))
        if isinstance(model, ClosedForm):
            members = ClosedFormMembers(model.responder(), population)
            return members.test(test_set).with_tables(self._probe_table(task, model, members))

        training = self._train(task, model, population)
        learners = training.networks
        scores, tables = test_set.run(learners)
        probe_table = self._probe_table(task, model, learners)
        curriculum = self._curriculum(task, model)
        has_learned = self._which_have_learned(task, learners) & curriculum.reached_last_stage(training)
        records = [curriculum.with_progress(rows) for rows in member_records(training, scores, test_set, has_learned)]
        result = Result.of_members(population.members, records, learners.weights())
        result = result.with_tables(probe_table | tables | tables_by_epoch(training, test_set, model))
        return learners.add_training_tables(result) if isinstance(learners, TrainedAgents) else result

    def describe(self, task: Any, model: Any) -> Description:
        """Describe the tables that `run` makes."""
        objective = objective_of(task)
        task_measures = _task_measures_in_probes(task)
        if isinstance(model, ClosedForm):
            return describe_test(objective) | _describe_probes(objective) | Description(task_measures)
        criterion, _ = self._criterion(task)
        description = describe_load_probe(objective, task.outputs)
        description |= Description(task_measures, criterion=criterion.statement)
        if _is_agent_on_decisions(task, model):
            return description | reward_learners.DESCRIPTION
        description = self._curriculum(task, model).describe(description)
        if not self.test_along:
            return description
        score_by_epoch = replace(objective.score_measure(), headline=False, table="test_by_epoch")
        curve = Curve(score_by_epoch.table, "epoch", score_by_epoch.name, "Tests along training")
        return description | Description((score_by_epoch,), (curve,))

    def probe_keys(self) -> list[str]:
        """Return the job's keys that ask for further tests of the trained members."""
        level_keys = [f"levels.{name}" for name in self.levels]
        return [f"protocol.{key}" for key in (*PROBE_KEYS, "test_along", *level_keys)]

    def unused_with(self, task: Any, model: Any) -> dict[str, str]:
        """Return the keys that have no effect with this task and model, each with the reason."""
        unused = {
            f"task.{name}": f"protocol.train_on.{name} sets its levels"
            for name in self.train_on
            if self._ignores_value_of(task, name)
        }
        idle_fields = fields_without_effect(task, self.train_on)
        unused |= {key: idle_fields[name] for key, name, _ in self._field_requests() if name in idle_fields}
        intervention_keys = [request.key for request in self._intervention_requests()]
        network_keys = [*intervention_keys, "protocol.test_along"]
        network_keys += [f"{CURRICULUM_KEY}.{name}" for name in self.curriculum]
        if isinstance(model, ClosedForm):
            keys = [*network_keys, "protocol.episodes", "protocol.learned_below"]
            return unused | dict.fromkeys(keys, "this model is not trained, and has no units")
        if _is_agent_on_decisions(task, model):
            return unused | dict.fromkeys(network_keys, "it is for networks")
        unused["protocol.episodes"] = "a network's budget is train.epochs"
        if not self._can_intervene(task, model):
            unused |= dict.fromkeys(intervention_keys, "the module has no wmlab.Units layer")
        return unused

    def shape(self, task: SequenceTask) -> Shape:
        """Return the shape of the training trials, which are as long as those of the longest mixed level."""
        return Shape.of(self.mixture(task))

    def mixture(self, task: SequenceTask) -> Mixture:
        """Return the task that members are trained and tested on, which mixes the levels in `train_on`."""
        return Mixture.of(task, TRAIN_ON_KEY, self.train_on)

    def probe(self, task: SequenceTask, model: Any, answerers: Answerers) -> list[Columns]:
        """Probe the members. Return each member's rows of the table `probe`, or [] if no level is set."""
        return run_probes(self._probes(task, model), answerers, objective_of(task), self.test_size, self._test_trials)

    def _probe_table(self, task: SequenceTask, model: Any, answerers: Answerers) -> Tables:
        """Return the table `probe` by its name, or nothing if there are no probes."""
        population = answerers.population
        rows_by_member = self.probe(task, model, answerers) if population.evaluate_on == "test" else []
        if not rows_by_member:
            return {}
        return Result.of_members(population.members, [{"probe": rows} for rows in rows_by_member]).tables

    def _test_trials(self, sample: Sampler, population: Population, purpose: str) -> TrialSource:
        """Return the source of a test's trials, which are each member's own unless they are to be shared."""
        return (common_trials if self.shared_trials else individual_trials)(sample, population, purpose)

    def _records_trials(self, task: Any) -> bool:
        """Say whether the table `trials` is saved: on request, or because the task declares a measure of it."""
        return self.record_trials or any(measure.table == "trials" for measure in Description.of(task, "task").measures)

    def _train(self, task: SequenceTask, model: Any, population: Population) -> Training:
        """Train every member on fresh trials, through the stages of any curriculum."""
        *earlier_stages, last_stage = self._curriculum(task, model).stages
        training_data = replace(
            fresh_training_data(last_stage, population),
            keeps_weights=population.evaluate_on == "test" and self.test_along,
            earlier_stages=tuple(
                fresh_training_data(stage, population, stream=[number])
                for number, stage in enumerate(earlier_stages, 1)
            ),
        )
        return self._as_trainable(task, model).fit(training_data, population)

    def _curriculum(self, task: SequenceTask, model: Any) -> Curriculum:
        """Return the stages of training. Only a network has more than one."""
        return Curriculum.of(task, self.curriculum if _learns_from_targets(task, model) else {}, self.train_on)

    def _as_trainable(self, task: Any, model: Any) -> Trainable:
        """Return the model as it is, or wrapped if its agents are to learn from reward."""
        return RewardLearners(model, task, self.episodes) if _is_agent_on_decisions(task, model) else model

    def _cost(self, task: Any, model: Any, probes: list[Probe]) -> Cost:
        """Return the cost of one member, but for its test trials. Refuse a model that cannot take some level."""
        if isinstance(model, ClosedForm):
            return rehearse(model, self.sequence_tasks(task, model), self.test_size * (1 + len(probes)))
        shape = self.shape(task)
        stages = self._curriculum(task, model).stages
        kept_epochs = 0
        if isinstance(model, NetworkModel):
            _require_network_to_take([*stages[:-1], *(probe.task for probe in probes)], model)
            kept_epochs = len(model.kept_epochs) if self.test_along else 0
        steps_per_trial = (1 + kept_epochs) * shape.steps + sum(probe.task.steps for probe in probes)
        cost = self._as_trainable(task, model).cost(shape, self.test_size * steps_per_trial)
        working_bytes = sum(training_trial_bytes(Shape.of(stage)) for stage in stages)
        if kept_epochs:
            weight_count = sum(map(prod, model.weight_shapes(shape).values()))
            working_bytes += kept_epochs * _BYTES_PER_KEPT_WEIGHT * weight_count
        return cost.with_member_bytes(working_bytes)

    def _criterion(self, task: Any) -> tuple[Criterion, dict[str, Any]]:
        """Return what counts as learned, and the easy levels at which that is judged."""
        if self.learned_below is not None:
            return BelowShareOfChance(objective_of(task), self.learned_below), {}
        if isinstance(task, StatesItsCriterion):
            return task.learning_criterion(self.train_on)
        return ClearlyBetterThanChance(objective_of(task), task.outputs), {}

    def _which_have_learned(self, task: SequenceTask, learners: Answerers) -> np.ndarray:
        """Test the members at the criterion's easy levels, and say of each whether it meets the criterion."""
        criterion, easy_levels = self._criterion(task)
        changed_levels = {
            name: [level]
            for name, level in easy_levels.items()
            if name in self.train_on or level != getattr(task, name)
        }
        easy_task = Mixture.of(task, TRAIN_ON_KEY, self.train_on | changed_levels)
        population = learners.population
        source = common_trials(easy_task.sample, population, population.evaluate_on)
        return meet_criterion(learners, Shape.of(easy_task), source, self.test_size, criterion, easy_task.chance)

    def _ignores_value_of(self, task: Any, name: str) -> bool:
        """Say whether the task's own value of a field that is mixed in training has no effect.

        That value only says where the field stays while something else is probed. So it has no effect if nothing else
        is probed, or if the last trained level stands in for it.
        """
        probes_something_else = self._probed_fields() - {name} or self.state_noise or self.lesions
        if not probes_something_else:
            return True
        value = getattr(task, name)
        last_level = self.train_on[name][-1]
        return level_while_probing(value, self.train_on[name]) == last_level and value != last_level

    def _can_intervene(self, task: Any, model: Any) -> bool:
        """Say whether the interventions that are asked for, if any, have units to act on."""
        if not (self.state_noise or self.lesions):
            return True
        return isinstance(model, NetworkModel) and model.has_units(self.shape(task))

    def _field_requests(self) -> list[ProbeRequest]:
        """Return what each key that probes a field of the task asks for, which may be no levels."""
        return [
            ProbeRequest("protocol.distractors", "distractors", self.distractors),
            ProbeRequest("protocol.strengths", "strength", self.strengths),
            ProbeRequest("protocol.updates", "updates", self.updates),
            *(ProbeRequest(f"protocol.levels.{name}", name, levels) for name, levels in self.levels.items()),
        ]

    def _intervention_requests(self) -> list[ProbeRequest]:
        """Return what each key that disturbs the units asks for, which may be no levels."""
        return [ProbeRequest(f"protocol.{name}", name, getattr(self, name)) for name in Intervention._fields]

    def _probed_fields(self) -> set[str]:
        """Return the task's fields for which some level is asked."""
        return {request.name for request in self._field_requests() if request.levels}

    def _probes(self, task: Any, model: Any) -> list[Probe]:
        """Return every probe that is asked for and can have an effect."""
        probes = field_probes(task, self._field_requests(), self.train_on)
        if isinstance(model, ClosedForm):
            return [probe._replace(trained_levels=()) for probe in probes]
        if self._can_intervene(task, model):
            probes += intervention_probes(task, self._intervention_requests(), self.train_on)
        return probes


def describe_load_probe(objective: Objective, outputs: int) -> Description:
    """Describe the protocol's tables for a task with that objective and that many outputs."""
    return describe_outcomes(objective, outputs) | _describe_probes(objective)


def _describe_probes(objective: Objective) -> Description:
    """Describe the table `probe`, and name the keys that only change how members are tested."""
    probe_score = replace(objective.score_measure(), name=objective.score_name, table="probe", among="learned")
    axis_labels = {"state_noise": "State noise, in standard deviations", "lesions": "Share of units silenced"}
    names = (*PROBE_KEYS, "test_size", "learned_below", "record_trials", "shared_trials", "test_along")
    test_keys = tuple(f"protocol.{name}" for name in names)
    return Description((probe_score,), axis_labels=axis_labels, test_keys=test_keys)


def _task_measures_in_probes(task: Any) -> tuple[Measure, ...]:
    """Return the task's measures of `members` as measures of `probe`, except those that it declares there itself."""
    declared = {(measure.table, measure.name): measure for measure in Description.of(task, "task").measures}
    return tuple(
        replace(measure, table="probe", among="learned")
        for measure in declared.values()
        if measure.table == "members" and ("probe", measure.name) not in declared
    )


def _is_agent_on_decisions(task: Any, model: Any) -> bool:
    """Say whether the model makes agents, and the task is one that an agent can learn from reward."""
    return isinstance(model, AgentModel) and isinstance(task, DecisionTask)


def _learns_from_targets(task: Any, model: Any) -> bool:
    """Say whether the members are networks that are trained on the trials' targets."""
    return isinstance(model, NetworkModel) and not _is_agent_on_decisions(task, model)


def _require_network_to_take(tasks: list[SequenceTask], model: NetworkModel) -> None:
    """Refuse a model that cannot be run on the shortest or on the longest trials of these tasks."""
    if not tasks:
        return
    shapes = [Shape.of(task) for task in tasks]
    model.require_accepts_shape(min(shapes, key=lambda shape: shape.steps))
    model.require_accepts_shape(max(shapes, key=lambda shape: shape.steps))
