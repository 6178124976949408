"""The protocol that trains on fresh trials, and then tests the same members under heavier loads."""

from dataclasses import dataclass, field, replace
from math import prod
from typing import Annotated, Any

from pydantic import Field

from wmlab.core.agents import AgentModel
from wmlab.core.authorship import is_built_in
from wmlab.core.description import Curve, Description, Measure
from wmlab.core.errors import Misfit, SettingError
from wmlab.core.networks import (
    Answerers,
    ClosedForm,
    NetworkModel,
    Trainable,
    TrainingData,
)
from wmlab.core.objectives import Objective, objective_of
from wmlab.core.population import Population
from wmlab.core.protocol import Cost, Rebuild
from wmlab.core.result import Columns, Result
from wmlab.core.sequences import SequenceTask, Shape, level_while_probing
from wmlab.core.settings import Count, Distinct, Natural, NonNegative, require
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
)
from wmlab.protocols.probes import Probe, run_probes
from wmlab.protocols.repeatability import require_repeatable_agent, require_repeatable_task, require_same_when_rebuilt
from wmlab.protocols.reward_learners import RewardLearners, TrainedAgents
from wmlab.protocols.task_checks import require_testable
from wmlab.protocols.trial_protocol import (
    INTERVENTION_LABELS,
    TEST_KEYS,
    TrainedLevels,
    TrialProtocol,
    require_network_to_take,
)
from wmlab.protocols.trial_sources import (
    fresh_training_data,
    training_trial_bytes,
)
from wmlab.tasks.sequences.decisions import DecisionTask
from wmlab.tasks.sequences.multi import MultiTask

Levels = Annotated[list[int | float], Distinct]
StageLevels = Annotated[list[int | float] | list[bool] | list[str], Field(min_length=1)]
PROBE_KEYS = ("distractors", "strengths", "updates", "levels", "state_noise", "lesions")
_BYTES_PER_KEPT_WEIGHT = 12  # for each epoch whose weights are kept for a test along training


@dataclass(frozen=True)
class LoadProbe(TrialProtocol):
    """A protocol that trains on fresh trials of a sequence task, tests on others, and then probes at other levels.

    A network learns from the trials' targets. On a task of decisions an agent can take its place, and learns from
    reward. A closed form is only tested and probed.
    """

    #: The values of `task.distractors` at which the trained members are probed. With `[]`, this probe is left out.
    distractors: Annotated[list[Natural], Distinct] = field(default_factory=list)
    #: The values of `task.strength` at which the trained members are probed.
    strengths: Annotated[list[NonNegative], Distinct] = field(default_factory=list)
    #: The values of `task.updates` at which the trained members are probed.
    updates: Annotated[list[Count], Distinct] = field(default_factory=list)
    #: The values of any other numeric key of the task at which the trained members are probed, as in
    #: `protocol.levels.delay=[5,20]`.
    levels: dict[str, Levels] = field(default_factory=dict)
    #: The values of a key of the task that are mixed in training, as in `protocol.train_on.set_size=[2,4]`.
    train_on: dict[str, TrainedLevels] = field(default_factory=dict)
    #: The values of a key of the task that are trained one after another, as in `protocol.curriculum.delay=[0,10,40]`.
    #: A member moves on when its validation loss falls below `train.stop_below`. The last value must equal the task's
    #: setting, which is `task.delay` in this example.
    curriculum: dict[str, StageLevels] = field(default_factory=dict)
    #: Whether to test the networks during training too. The tested epochs are a factor of √2 apart, such as 100, 71,
    #: 50, 35 and so on for `train.epochs=100`. The scores go into `test_by_epoch` and similar tables.
    test_along: bool = False
    #: The number of training trials for an agent that learns from reward, such as `model=ntl`.
    episodes: Count = 10_000

    def prepare(self, task: Any, model: Any) -> Cost:
        """Check that the model can take the task at every level, and return the cost of a member."""
        if hasattr(task, "action_space") and not hasattr(task, "sample"):
            raise SettingError("task", f"{type(task).__name__} is an environment, so it needs protocol=episodes.")
        if isinstance(task, MultiTask):
            raise Misfit("task", "several tasks need protocol=several_tasks.")
        require(task, SequenceTask, "task")
        if not (isinstance(model, ClosedForm) or _is_agent_on_decisions(task, model)):
            require(model, NetworkModel, "model")
        require_testable(task, task, "task")

        mixture = self.mixture(task)
        probes = self._probes(task, model)
        with_tests = self._check_task(task, self.train_on, mixture, probes)
        curriculum = self._curriculum(task, model)
        if curriculum.has_stages:
            curriculum.require_passable(task, model)
        return with_tests(self._cost(task, model, probes))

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
        test_set = self._test_set(task, self.mixture(task), population)
        if isinstance(model, ClosedForm):
            members = ClosedFormMembers(model.responder(), population)
            return members.test(test_set).with_tables(self._probe_table(task, model, members))

        training = self._as_trainable(task, model).fit(self.training_data(task, population), population)
        learners = training.networks
        scores, tables = test_set.run(learners)
        probe_table = self._probe_table(task, model, learners)
        curriculum = self._curriculum(task, model)
        has_learned = self._which_have_learned(task, self.train_on, learners) & curriculum.reached_last_stage(training)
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
        criterion, _ = self._criterion(task, self.train_on)
        description = describe_load_probe(objective, task.outputs)
        description |= Description(task_measures, criterion=criterion.statement)
        if _is_agent_on_decisions(task, model):
            return description | reward_learners.describe_learning(model)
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
            unused |= dict.fromkeys(network_keys, "it is for networks that are told the answers")
            return unused | reward_learners.unused_keys(model)
        unused["protocol.episodes"] = "a network's budget is train.epochs"
        return unused | self._idle_interventions(task, model)

    def mixture(self, task: SequenceTask) -> Mixture:
        """Return the task that members are trained and tested on, which mixes the levels in `train_on`."""
        return Mixture.of(task, TRAIN_ON_KEY, self.train_on)

    def probe(self, task: SequenceTask, model: Any, answerers: Answerers) -> list[Columns]:
        """Probe the members. Return each member's rows of the table `probe`, or [] if no level is set."""
        return run_probes(self._probes(task, model), answerers, objective_of(task), self.test_size, self._test_trials)

    def training_data(self, task: SequenceTask, population: Population) -> TrainingData:
        """Return the fresh trials of the task, with those of the earlier stages of any curriculum."""
        *earlier_stages, last_stage = Curriculum.of(task, self.curriculum, self.train_on).stages
        return replace(
            fresh_training_data(last_stage, population),
            keeps_weights=population.evaluate_on == "test" and self.test_along,
            earlier_stages=tuple(
                fresh_training_data(stage, population, stream=[number])
                for number, stage in enumerate(earlier_stages, 1)
            ),
        )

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
            other_tasks = [*stages[:-1], *(probe.task for probe in probes)]
            require_network_to_take([Shape.of(other_task) for other_task in other_tasks], model)
            kept_epochs = len(model.kept_epochs) if self.test_along else 0
        steps_per_trial = (1 + kept_epochs) * shape.steps + sum(probe.task.steps for probe in probes)
        trainable = self._as_trainable(task, model)
        cost = trainable.cost(shape, self.test_size * steps_per_trial)
        cost = cost._replace(test_share=1 - trainable.cost(shape).flops / cost.flops)
        working_bytes = sum(training_trial_bytes(Shape.of(stage)) for stage in stages)
        if kept_epochs:
            weight_count = sum(map(prod, model.weight_shapes(shape).values()))
            working_bytes += kept_epochs * _BYTES_PER_KEPT_WEIGHT * weight_count
        return cost.with_member_bytes(working_bytes)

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

    def _field_requests(self) -> list[ProbeRequest]:
        """Return what each key that probes a field of the task asks for, which may be no levels."""
        return [
            ProbeRequest("protocol.distractors", "distractors", self.distractors),
            ProbeRequest("protocol.strengths", "strength", self.strengths),
            ProbeRequest("protocol.updates", "updates", self.updates),
            *(ProbeRequest(f"protocol.levels.{name}", name, levels) for name, levels in self.levels.items()),
        ]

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
    test_keys = tuple(f"protocol.{name}" for name in dict.fromkeys((*PROBE_KEYS, *TEST_KEYS, "test_along")))
    return Description((probe_score,), axis_labels=INTERVENTION_LABELS, test_keys=test_keys)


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
