"""The protocol that trains on one set of sentences to a criterion, and then tests on a set that differs by a rule."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from wmlab.core.agents import Agent, StatesItsCost, TrainedByReward, kernel_of, python_cost
from wmlab.core.description import EXPERIENCE, Description
from wmlab.core.errors import Misfit
from wmlab.core.networks import NetworkModel, TrainingData
from wmlab.core.objectives import CLASSES
from wmlab.core.play import Play
from wmlab.core.population import Population
from wmlab.core.protocol import Cost, Protocol, Rebuild
from wmlab.core.result import DIVERGED, NOT_LEARNED, OK, Columns, Record, Result
from wmlab.core.sequences import Shape, Trials
from wmlab.core.settings import Count, Settings, Share
from wmlab.protocols.adapters import sentence_agent
from wmlab.protocols.agent_runs import run_agents, steps_in_python
from wmlab.protocols.closed_forms import refuse_closed_form
from wmlab.protocols.member_runs import MemberRun
from wmlab.protocols.outcome import EPOCHS, LEARNING, loss_measures
from wmlab.protocols.practice import (
    BatchPractice,
    describe_experience,
    is_told_the_answers,
    unused_in_training_by_reward,
)
from wmlab.protocols.repeatability import rehearsal_rng, require_repeatable_agent
from wmlab.protocols.test_set import TestSet
from wmlab.protocols.trial_sources import Sampler, training_trial_bytes, training_trials
from wmlab.tasks.batch_forms import batch_of_sentences
from wmlab.tasks.environments.sentence_splits import Split, Standard
from wmlab.tasks.environments.sentences import ReaderModel, SentenceEpisodes, SentenceTask

_EPISODES_PER_STRETCH = 1000  # an agent plays this many between checks for Ctrl-C
_BYTES_PER_WORD = 16  # of the sentences that are drawn for a member


@dataclass(frozen=True)
class Generalization(Settings, Protocol):
    """A protocol that splits the sentences, trains each member on one set, and tests it on the other.

    An agent learns from reward, until it meets the criterion or has used its `epochs`. A network is trained as the
    keys under `train` say.
    """

    #: The rule that divides the sentences into a training set and a test set.
    split: Split = field(default_factory=Standard)
    #: The accuracy on the training sentences at which a member counts as having learned. An agent stops training when
    #: it reaches this accuracy.
    criterion: Share = 0.95
    #: The largest number of epochs for which an agent trains. A network's limit is `train.epochs`.
    epochs: Count = 100
    #: The number of episodes (a sentence and a query) in an agent's epoch. A network is validated on this many
    #: episodes.
    epoch_size: Count = 200
    #: Whether to save every episode of the test in the table `trials`.
    record_trials: bool = False

    def prepare(self, task: Any, model: Any) -> Cost:
        """Check that the sentences can be split and that the model can take them, and return the cost of a member."""
        if not isinstance(task, SentenceTask):
            raise Misfit("task", "this protocol splits sentences.")
        refuse_closed_form(model)
        self.split.require_possible(task)
        if is_told_the_answers(model):
            shape = self.shape(task)
            sentence_bytes = _BYTES_PER_WORD * task.roles * (task.train_sentences + task.test_sentences)
            return model.cost(shape).with_member_bytes(sentence_bytes + training_trial_bytes(shape))
        if isinstance(model, TrainedByReward):
            return model.agent_cost(task, (self.epoch_size + task.test_sentences) * (task.roles + 1))
        episodes = self.epochs * self.epoch_size
        if isinstance(model, StatesItsCost) and isinstance(model, ReaderModel):
            cost = model.agent_cost(task, episodes)
        else:
            Play.of_member(task, model, rehearsal_rng, sentence_agent)  # refuses a model that does not fit
            cost = python_cost(episodes * (task.roles + 1))
        return cost._replace(least_share=1 / self.epochs)

    def require_repeatable(self, task: Any, model: Any, rebuild: Rebuild) -> None:
        """Refuse an agent that does not repeat itself at the same seed."""
        if not isinstance(model, NetworkModel):
            require_repeatable_agent(task, model, rebuild, sentence_agent)

    def run(self, task: SentenceTask, model: Any, population: Population) -> Result:
        """Train and test every member."""
        if is_told_the_answers(model):
            return self._run_networks(task, model, population)
        row_if_diverged = {**self._members_row(task, population, np.nan, np.nan, epochs=0), "status": DIVERGED}
        run_agent = self._run_network_by_reward if isinstance(model, TrainedByReward) else self._run_agent
        run_member = partial(run_agent, task, model, population)
        in_python = steps_in_python(task, model, "play", sentence_agent)
        return run_agents(population, run_member, row_if_diverged, in_python, may_stop=True)

    def describe(self, task: Any, model: Any) -> Description:
        """Describe the tables that `run` makes."""
        criterion = f"it is right on {self.criterion:.0%} of the queries about its training sentences"
        is_network = isinstance(model, TrainedByReward)
        experience = describe_experience("steps") if is_network else Description(facts=(EXPERIENCE,))
        return describe_generalization(task.words) | experience | Description(criterion=criterion)

    def shape(self, task: SentenceTask) -> Shape:
        """Return the shape of the trials in which a network is shown the sentences."""
        return _network_shape(task)

    def unused_with(self, task: Any, model: Any) -> dict[str, str]:
        """Return the keys that have no effect on this model, each with the reason."""
        if isinstance(model, TrainedByReward):
            return unused_in_training_by_reward("protocol.epochs")
        if not is_told_the_answers(model):
            return {}
        return {
            "protocol.epochs": "a network's budget is train.epochs",
            "train.validation_size": "protocol.epoch_size sets the validation set",
        }

    def _run_agent(
        self, task: SentenceTask, model: Any, population: Population, run: MemberRun
    ) -> tuple[Agent, Record]:
        """Train one member's agent to the criterion and test it. Return the agent and its rows."""
        rng_for = partial(population.rng, run.member)

        def start() -> tuple[Play, np.random.Generator, list[float]]:
            return Play.of_member(task, model, rng_for, sentence_agent), rng_for("training"), []

        training_sentences, test_sentences = self.split.draw(task, rng_for("split"))
        progress = run.restore_or_start(start)
        play, training_rng, accuracies = progress
        curves = population.curves.of_member(run.member)
        while not self._has_finished_training(accuracies):
            run.pause(progress, len(accuracies) / self.epochs)
            accuracies.append(self._train_for_an_epoch(task, population, play, training_sentences, training_rng))
            curves.add(len(accuracies), {"accuracy": accuracies[-1]})

        split = training_sentences, test_sentences
        record = self._test_agent(task, population, run.member, split, play, accuracies[-1], len(accuracies))
        record["members"] = {**record["members"], EXPERIENCE: len(accuracies) * self.epoch_size * (task.roles + 1)}
        record["learning"] = {"epoch": np.arange(1, len(accuracies) + 1), "accuracy": accuracies}
        return play.agent, record

    def _run_network_by_reward(
        self, task: SentenceTask, model: TrainedByReward, population: Population, run: MemberRun
    ) -> tuple[Agent, Record]:
        """Train one member's network on batches of its training sentences, and test it. Return it and its rows."""
        rng_for = partial(population.rng, run.member)
        split = self.split.draw(task, rng_for("split"))
        training_sentences, _ = split

        def start() -> BatchPractice:
            batch = batch_of_sentences(task, training_sentences, model.train.batch_size, rng_for("training"))
            return BatchPractice(Play.of_member(task, model, rng_for), batch, model.train.epochs)

        practice = run.restore_or_start(start)
        practice.complete(run, population)
        episodes = task.random_episodes(rng_for("criterion"), training_sentences, self.epoch_size)
        train_accuracy = np.mean(_play_episodes(practice.play, episodes, learn=False) == episodes.words[:, -1])
        record = self._test_agent(task, population, run.member, split, practice.play, train_accuracy, practice.epochs)
        record["members"] = {**record["members"], "epochs_to_criterion": np.nan}  # it is tested only after the last
        return practice.play.agent, record

    def _test_agent(
        self,
        task: SentenceTask,
        population: Population,
        member: int,
        split: Any,
        play: Play,
        train_accuracy: float,
        epochs: int,
    ) -> dict[str, Columns]:
        """Test a trained agent, and return its rows of `members`, and of `trials` if those are recorded."""
        episodes = _evaluation_episodes(task, population, member, split, start=0, count=task.test_sentences)
        answers = _play_episodes(play, episodes, learn=False)
        test_accuracy = (answers == episodes.words[:, -1]).mean()
        record: dict[str, Columns] = {
            "members": self._members_row(task, population, train_accuracy, test_accuracy, epochs)
        }
        if self.record_trials:
            record["trials"] = _trial_rows(episodes, answers)
        return record

    def _has_finished_training(self, accuracies: list[float]) -> bool:
        """Say whether an agent with these accuracies, one for each epoch, has met the criterion or used its budget."""
        meets_criterion = bool(accuracies) and accuracies[-1] >= self.criterion
        return meets_criterion or len(accuracies) >= self.epochs

    def _train_for_an_epoch(
        self, task: SentenceTask, population: Population, play: Play, sentences: Any, rng: np.random.Generator
    ) -> float:
        """Let an agent learn from one epoch of episodes about these sentences, and return its accuracy in them."""
        right_answers = 0
        for start in range(0, self.epoch_size, _EPISODES_PER_STRETCH):
            population.raise_if_cancelled()
            episodes = task.random_episodes(rng, sentences, min(_EPISODES_PER_STRETCH, self.epoch_size - start))
            right_answers += (_play_episodes(play, episodes, learn=True) == episodes.words[:, -1]).sum()
        return right_answers / self.epoch_size

    def _run_networks(self, task: SentenceTask, model: NetworkModel, population: Population) -> Result:
        """Train and test a population of networks, each on its own split of the sentences."""
        shape = self.shape(task)
        members = {0, *population.members}  # every shard checks its model on member 0's trials
        splits = {member: self.split.draw(task, population.rng(member, "split")) for member in members}

        def training_sampler(member: int) -> Sampler:
            training_sentences, _ = splits[member]
            return lambda rng, count: _as_trials(task, task.random_episodes(rng, training_sentences, count))

        def validation_source(member: int, start: int, count: int) -> Trials:
            return training_sampler(member)(population.rng(member, "validation", start), count)

        def test_source(member: int, start: int, count: int) -> Trials:
            return _as_trials(task, _evaluation_episodes(task, population, member, splits[member], start, count))

        training_source = training_trials(shape, population, training_sampler)
        training = model.fit(TrainingData(shape, training_source, validation_source, self.epoch_size), population)
        test_set = TestSet(shape, test_source, task.test_sentences, task, task, self.record_trials)
        scores, tables = test_set.run(training.networks)

        accuracies = scores.metrics["accuracy"]
        diverged = training.diverged | np.isnan(accuracies)
        records = []
        for curve, test_accuracy, has_diverged in zip(training.curves, accuracies, diverged, strict=True):
            curve["accuracy"] = curve.pop("validation_accuracy")  # validation asks about the training sentences
            row = self._members_row(task, population, curve["accuracy"][-1], test_accuracy, len(curve["epoch"]))
            if has_diverged:
                row["status"] = DIVERGED
            records.append({"members": row, "learning": curve})
        return Result.of_members(population.members, records, training.networks.weights()).with_tables(tables)

    def _members_row(
        self, task: SentenceTask, population: Population, train_accuracy: float, test_accuracy: float, epochs: int
    ) -> dict[str, Any]:
        """Return one member's row of `members`."""
        learned = train_accuracy >= self.criterion
        return {
            "status": OK if learned else NOT_LEARNED,
            f"{population.evaluate_on}_accuracy": test_accuracy,
            "train_accuracy": train_accuracy,
            "epochs": epochs,
            "epochs_to_criterion": float(epochs) if learned else np.nan,
            "chance": task.chance,
        }


def describe_generalization(words: int) -> Description:
    """Describe the protocol's tables for a vocabulary of that many words."""
    accuracy = CLASSES.score_measure()
    measures = (
        replace(accuracy, among="learned"),
        replace(accuracy, name="train_accuracy", label="Training accuracy", headline=False, drawn=False),
        EPOCHS,
        replace(accuracy, name="accuracy", label="Accuracy", headline=False, table="learning"),
        *loss_measures(CLASSES, words),
    )
    return Description(
        measures=measures,
        figures=(LEARNING,),
        facts=("chance", "epochs_to_criterion"),
        test_keys=("protocol.record_trials",),
    )


def _evaluation_episodes(
    task: SentenceTask, population: Population, member: int, split: Any, start: int, count: int
) -> SentenceEpisodes:
    """Return `count` of the episodes that a trained member is scored on, from position `start`.

    Under `evaluate_on=validation` they are new episodes of the training sentences. The test sentences are what the
    protocol asks about, so they must not help to choose settings.
    """
    rng = population.rng(member, population.evaluate_on, start)
    training_sentences, test_sentences = split
    if population.evaluate_on == "validation":
        return task.random_episodes(rng, training_sentences, count)
    return task.episodes(rng, test_sentences, np.arange(start, start + count))


def _play_episodes(play: Play, episodes: SentenceEpisodes, learn: bool) -> np.ndarray:
    """Play these episodes, and return the word that the agent answers in each, or -1 for none."""
    if play_all_at_once := kernel_of(play.agent, "play_episodes"):
        return play_all_at_once(episodes, learn)
    answers = np.zeros(len(episodes.words), np.int64)
    for row, episode in enumerate(zip(*episodes, strict=True)):
        *_, (query, _) = play.episode(learns=learn, options={"episode": episode})
        answers[row] = query.action
    no_answer = play.actions - 1
    return np.where(answers == no_answer, -1, answers)


def _trial_rows(episodes: SentenceEpisodes, answers: np.ndarray) -> Columns:
    """Return an agent's rows of `trials`, one for each test episode."""
    targets = episodes.words[:, -1]
    return {
        "trial": np.arange(len(targets)),
        "role": episodes.roles[:, -1],
        "target": targets,
        "response": answers,
        "correct": answers == targets,
    }


def _network_shape(task: SentenceTask) -> Shape:
    """Return the shape of the trials that `_as_trials` makes."""
    return Shape(steps=task.roles + 1, inputs=task.words + task.roles + 1, outputs=task.words, objective=CLASSES)


def _as_trials(task: SentenceTask, episodes: SentenceEpisodes) -> Trials:
    """Encode episodes for a network, as a one-hot word, a one-hot role and a query flag. The query shows no word."""
    count, steps = episodes.roles.shape
    inputs = np.zeros((count, steps, _network_shape(task).inputs), np.float32)
    np.put_along_axis(inputs[:, :-1], episodes.words[:, :-1, None], 1, axis=2)
    np.put_along_axis(inputs, task.words + episodes.roles[..., None], 1, axis=2)
    inputs[:, -1, -1] = 1
    return Trials(inputs, episodes.words[:, -1], labels={"role": episodes.roles[:, -1]})
