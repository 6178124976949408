"""The protocol that trains one network on several tasks at once, and then tests it on each."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from wmlab.core.agents import AgentModel
from wmlab.core.authorship import is_built_in
from wmlab.core.description import Description
from wmlab.core.errors import Misfit, SettingError
from wmlab.core.networks import Answerers, Intervention, NetworkModel, Training, TrainingData, TrialSource
from wmlab.core.population import Population
from wmlab.core.protocol import Cost, Rebuild
from wmlab.core.result import Columns, Result
from wmlab.core.scoring import score
from wmlab.core.sequences import SequenceTask, Shape
from wmlab.core.settings import Count, require
from wmlab.protocols.closed_forms import refuse_closed_form
from wmlab.protocols.joint_task import JointTask
from wmlab.protocols.levels import Mixture, task_at_levels
from wmlab.protocols.probe_levels import TRAIN_ON_KEY
from wmlab.protocols.probes import Probe, run_probes
from wmlab.protocols.repeatability import require_repeatable_task, require_same_when_rebuilt
from wmlab.protocols.task_checks import require_testable
from wmlab.protocols.task_outcomes import TaskOutcome, describe_tasks, joint_probe_rows, joint_result
from wmlab.protocols.test_set import trial_block_bytes
from wmlab.protocols.trial_protocol import (
    INTERVENTION_LABELS,
    TEST_KEYS,
    TrainedLevels,
    TrialProtocol,
    require_network_to_take,
)
from wmlab.protocols.trial_sources import common_trials, training_trial_bytes
from wmlab.tasks.sequences.multi import MultiTask


@dataclass(frozen=True)
class SeveralTasks(TrialProtocol):
    """A protocol in which the tasks of a `MultiTask` take turns in training. Each is tested as if it were alone."""

    #: The values of a key of one task that are mixed in training, as in `protocol.train_on.n_back.lures=[0,0.5]`.
    train_on: dict[str, dict[str, TrainedLevels]] = field(default_factory=dict)
    #: The number of validation trials of each task after each epoch. They give that task's learning curve.
    validation_size: Count = 200

    def prepare(self, task: Any, model: Any) -> Cost:
        """Check each task, and that the model can take them all. Return the cost of a member."""
        if not isinstance(task, MultiTask):
            raise Misfit("task", f"{type(task).__name__} is a single task. List it in task.tasks, with task=multi.")
        refuse_closed_form(model)
        if isinstance(model, AgentModel):
            raise Misfit("model", f"{type(model).__name__} learns from reward, and these tasks teach by their targets.")
        require(model, NetworkModel, "model")

        joint = self.mixture(task)
        cost_additions = []
        for name, part in task.parts.items():
            with _blamed_on(name):
                require_testable(part, part, "task")
                cost_additions.append(self._check_task(part, self.train_on.get(name, {}), joint.tasks[name], probes=[]))
        joint.require_answers()
        shape = Shape.of(joint)
        require_network_to_take([shape._replace(steps=mixture.steps) for mixture in joint.tasks.values()], model)

        trials_per_task = self.test_size * (2 + len(self.state_noise) + len(self.lesions))
        trials_per_task += self.validation_size * model.train.epochs
        cost = model.cost(shape, trials_per_task * sum(mixture.steps for mixture in joint.tasks.values()))
        for with_tests in cost_additions:
            cost = with_tests(cost)
        training_bytes = sum(map(training_trial_bytes, [shape, *map(Shape.of, joint.tasks.values())]))
        return cost.with_member_bytes(training_bytes + trial_block_bytes([shape], self.test_size))

    def require_repeatable(self, task: Any, model: Any, rebuild: Rebuild) -> None:
        """Refuse any task that does not repeat itself at the same seed."""

        def rebuild_part(name: str, key: str) -> Any:
            return rebuild(key).parts[name]

        for name, part in task.parts.items():
            with _blamed_on(name):
                require_repeatable_task(part, partial(rebuild_part, name))
                if not is_built_in(part) and self.train_on.get(name):
                    require_same_when_rebuilt(part, task_at_levels(part, "task", {}))  # each level is made in this way

    def sequence_tasks(self, task: Any, model: Any) -> list[SequenceTask]:
        """Return the tasks together, and then each at every level that it is trained on."""
        joint = self.mixture(task)
        return [joint, *(level for mixture in joint.tasks.values() for level in mixture.tasks)]

    def mixture(self, task: MultiTask) -> JointTask:
        """Return the one task that a network sees, in which each of the tasks mixes its levels in `train_on`."""
        mixtures = {}
        for name, part in task.parts.items():
            with _blamed_on(name):
                mixtures[name] = Mixture.of(part, TRAIN_ON_KEY, self.train_on.get(name, {}))
        return JointTask(mixtures, shares_channels=task.channels == "shared")

    def training_data(self, task: MultiTask, population: Population) -> TrainingData:
        """Return trials in which the tasks take turns, and a validation of each task."""
        joint = self.mixture(task)
        validators = {
            name: partial(_validate, joint, name, common_trials(mixture.sample, population, "validation"))
            for name, mixture in joint.tasks.items()
        }
        return TrainingData(
            Shape.of(joint),
            train=joint.training_trials(population),
            validation=common_trials(joint.sample, population, "validation"),
            validation_size=self.validation_size,
            task_validators=validators,
        )

    def run(self, task: MultiTask, model: NetworkModel, population: Population) -> Result:
        """Train every member on all the tasks, and then test and probe it on each."""
        training = model.fit(self.training_data(task, population), population)
        joint = self.mixture(task)
        outcomes = [self._test(task, joint, name, training) for name in task.parts]
        return joint_result(training, outcomes).with_tables(self._probe_table(task, model, training.networks))

    def describe(self, task: Any, model: Any) -> Description:
        """Describe the tables that `run` makes."""
        criteria = {
            name: self._criterion(part, self.train_on.get(name, {}))[0].statement for name, part in task.parts.items()
        }
        test_keys = tuple(f"protocol.{name}" for name in TEST_KEYS)
        of_tests = Description(axis_labels=INTERVENTION_LABELS, test_keys=test_keys)
        return describe_tasks(self.mixture(task), criteria) | of_tests

    def probe(self, task: MultiTask, model: Any, answerers: Answerers) -> list[Columns]:
        """Test each task under each lesion and level of noise. Return each member's rows of the table `probe`."""
        if not self._can_intervene(task, model):
            return []
        joint = self.mixture(task)
        rows_by_task = {}
        for name, mixture in joint.tasks.items():
            probes = [
                Probe(key, kind, level, [0], mixture, Intervention(**{kind: level}))
                for key, kind, levels in self._intervention_requests()
                for level in levels
            ]
            on_task = joint.alone(name, answerers)
            rows_by_task[name] = run_probes(probes, on_task, mixture.objective, self.test_size, self._test_trials)
        return joint_probe_rows(rows_by_task)

    def probe_keys(self) -> list[str]:
        """Return the job's keys that ask for further tests of the trained members."""
        return [request.key for request in self._intervention_requests()]

    def unused_with(self, task: Any, model: Any) -> dict[str, str]:
        """Return the keys that have no effect with these tasks and this model, each with the reason."""
        unused = {
            f"task.{name}.{field_name}": f"{TRAIN_ON_KEY}.{name}.{field_name} sets its levels"
            for name, mixed_levels in self.train_on.items()
            for field_name in mixed_levels
        }
        unused["train.validation_size"] = "protocol.validation_size sets the validation of several tasks"
        return unused | self._idle_interventions(task, model)

    def _test(self, task: MultiTask, joint: JointTask, name: str, training: Training) -> TaskOutcome:
        """Test the trained members on one of the tasks, and judge them by its criterion."""
        population = training.networks.population
        population.progress(None, f"testing {name}")
        on_task = joint.alone(name, training.networks)
        test_set = self._test_set(task.parts[name], joint.tasks[name], population)
        scores, tables = test_set.run(on_task)
        has_learned = self._which_have_learned(task.parts[name], self.train_on.get(name, {}), on_task)
        return TaskOutcome(name, test_set, scores, tables, has_learned)


def _validate(
    joint: JointTask, name: str, source: TrialSource, networks: Answerers, trial_count: int, rows: Sequence[int]
) -> np.ndarray:
    """Return the validation loss and accuracy on one task of the members in these rows."""
    shape = Shape.of(joint.tasks[name])
    return score(joint.alone(name, networks), shape, source, trial_count, rows, purpose="validation").loss_and_accuracy


@contextmanager
def _blamed_on(name: str) -> Iterator[None]:
    """Reword an error about a single task, so that its keys are those that this one of several tasks has."""
    try:
        yield
    except SettingError as error:

        def with_name(text: str) -> str:
            for key in (TRAIN_ON_KEY, "task"):
                text = f"{key}.{name}" if text == key else re.sub(rf"\b{key}\.(?=[a-z_])", f"{key}.{name}.", text)
            return text

        raise SettingError(with_name(error.key), with_name(error.problem)) from None
