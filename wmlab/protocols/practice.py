"""What the protocols of agents share: experience before the test, and a test whose settings may differ from it."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field, fields, is_dataclass, replace
from functools import partial
from typing import Any, TypeVar

from wmlab.core.agents import TrainedByReward, kernel_of
from wmlab.core.batches import Batch
from wmlab.core.description import EXPERIENCE, Description, Measure
from wmlab.core.errors import SettingError, suggest
from wmlab.core.networks import NetworkModel
from wmlab.core.play import AgentMaker, Play, agent_for, environment_of
from wmlab.core.population import Population
from wmlab.core.protocol import Protocol
from wmlab.core.result import Columns
from wmlab.core.settings import Natural, Settings
from wmlab.protocols.adapters import unwrapped
from wmlab.protocols.member_runs import MemberRun
from wmlab.tasks.batch_forms import batch_of

State = TypeVar("State")
_SHARE_OF_PRACTICE = 0.75  # of a member's time, as a guess for the display of progress
_TEST_ON_KEY = "protocol.test_on"
# The keys under `train` that mean nothing to a network that learns from reward.
_SUPERVISED_KEYS = ("stop_below", "plateau_patience", "plateau_factor", "min_lr", "validation_size", "init_from")


@dataclass(frozen=True)
class PracticeAndTest(Settings, Protocol):
    """The base of the protocols that give every agent the same test, after whatever experience it is to have.

    A network that learns from reward is first trained on batches of the task's episodes, as the keys under `train`
    say. Any other agent learns as it plays, and first gets `practice` steps of the task.
    """

    #: The settings of the task that change for the test. With `task.rules=3 protocol.test_on.rules=5`, for example,
    #: members train or practise with three rules, and are tested with five.
    test_on: dict[str, Any] = field(default_factory=dict, kw_only=True)
    #: The number of steps that an agent plays before its test. It applies to agents that learn as they play, and not to
    #: networks.
    practice: Natural = field(default=0, kw_only=True)

    def tested(self, task: Any) -> Any:
        """Return the task as it is in the test. A mapping among its settings keeps the entries that are not named."""
        if not self.test_on:
            return task
        names = [setting.name for setting in fields(task)] if is_dataclass(task) else []
        changes = {}
        for name, value in self.test_on.items():
            if name not in names:
                advice = suggest(name, names) if names else "Only a task that is a dataclass can be changed."
                raise SettingError(_TEST_ON_KEY, f"the task has no setting `{name}`. {advice}")
            before = getattr(task, name)
            changes[name] = before | value if isinstance(before, dict) and isinstance(value, dict) else value
        try:
            return replace(task, **changes)
        except SettingError as error:
            raise SettingError(f"{_TEST_ON_KEY}.{error.key}", error.problem) from None

    def unused_with(self, task: Any, model: Any) -> dict[str, str]:
        """Return the keys that have no effect on this model, each with the reason."""
        if isinstance(model, TrainedByReward):
            return unused_in_training_by_reward("protocol.practice")
        if not _learns(model):
            return {"protocol.practice": "this model is told how the task works, and learns nothing from practice"}
        return {}

    def _require_same_spaces(self, task: Any) -> None:
        """Refuse a test whose observations or actions are not those that the agents had before it."""
        if not self.test_on:
            return
        with closing(environment_of(task)) as before, closing(environment_of(self.tested(task))) as in_test:
            for space in ("observation_space", "action_space"):
                if getattr(before, space, None) != getattr(in_test, space, None):
                    raise SettingError(
                        _TEST_ON_KEY,
                        f"changes the {space} from {getattr(before, space)} to {getattr(in_test, space)}, which a "
                        "trained agent cannot take. Change only settings that leave it as it is.",
                    )

    def _practice_steps(self, model: Any) -> int:
        """Return the steps that an agent of this model plays one by one before its test."""
        return self.practice if _learns(model) and not isinstance(model, TrainedByReward) else 0

    def _experience_row(self, model: Any) -> Columns:
        """Return the column `experience` of `members`, unless the agent is a network, which counts its own."""
        return {} if isinstance(model, TrainedByReward) else {EXPERIENCE: self._practice_steps(model)}

    def _describe_experience(self, model: Any, unit: str) -> Description:
        """Describe the column `experience`, whose steps the task calls `unit`."""
        has_any = isinstance(model, TrainedByReward) or self._practice_steps(model) > 0
        description = describe_experience(unit) if has_any else Description(facts=(EXPERIENCE,))
        return description | Description(test_keys=(_TEST_ON_KEY,))

    def _start_practice(
        self, task: Any, model: Any, population: Population, member: int, setting: "PracticeSetting"
    ) -> "Practice | Play":
        """Make a member's agent for the test. Return the practice that it is to have first, or else its `Play`."""
        rng_for = partial(population.rng, member)
        play = Play.of_member(self.tested(task), model, rng_for, setting.make_agent)
        rng = rng_for("practice")
        if isinstance(model, TrainedByReward):
            batch = batch_of(setting.task, model.train.batch_size, setting.most_steps, rng)
            return BatchPractice(play, batch, model.train.epochs)
        if steps := self._practice_steps(model):
            practice_play = Play(environment_of(setting.task, rng), play.agent, rng)
            return _EpisodePractice(play, practice_play, setting.most_steps, steps)
        return play


@dataclass(frozen=True)
class PracticeSetting:
    """What members practise on: episodes of `task`, each truncated after `most_steps`."""

    task: Any
    most_steps: int
    make_agent: AgentMaker = agent_for


@dataclass
class BatchPractice:
    """The training of the network in `play`, as a checkpoint saves it."""

    play: Play
    batch: Batch
    epochs: int

    def complete(self, run: MemberRun, population: Population) -> None:
        """Train the network for its remaining epochs."""
        network: Any = self.play.agent
        curves = population.curves.of_member(run.member)
        with closing(self.batch):
            while network.epochs_done < self.epochs:
                run.pause(self, network.epochs_done / self.epochs)
                earnings = network.train_for_an_epoch(self.batch)
                curves.add(network.epochs_done, earnings)


@dataclass
class _EpisodePractice:
    """The practice of the agent in `play`, which learns as it plays, as a checkpoint saves it."""

    play: Play
    practice_play: Play  # the same agent in the environment that it practises in
    most_steps: int
    steps: int
    steps_taken: int = 0

    def complete(self, run: MemberRun, population: Population) -> None:
        """Let the agent play its remaining steps."""
        while self.steps_taken < self.steps:
            run.pause(self, self.steps_taken / self.steps)
            self.steps_taken += self._play_an_episode(min(self.most_steps, self.steps - self.steps_taken))
        self.practice_play.environment.close()
        if start_test := kernel_of(unwrapped(self.play.agent), "start_test"):
            start_test()

    def _play_an_episode(self, most_steps: int) -> int:
        """Play an episode of at most that many steps, and return how many it had."""
        play = self.practice_play
        if play_game := kernel_of(unwrapped(play.agent), "play_game"):
            game = play.environment.task.game(play.action_rng, most_rounds=1)
            play_game(game, most_steps + 1, most_steps)
            return most_steps
        return sum(1 for _ in play.episode(most_steps, seed=int(play.action_rng.integers(2**31))))


Practice = BatchPractice | _EpisodePractice


def after_practice(
    run: MemberRun,
    population: Population,
    start_practice: Callable[[], Practice | Play],
    start_test: Callable[[Play], State],
) -> State:
    """Return the state of a member's test: as it was last saved, or new once the member's practice is complete."""
    state: Any = run.restore_or_start(start_practice)
    if isinstance(state, Practice):
        run.stage = (0, _SHARE_OF_PRACTICE)
        state.complete(run, population)
        run.stage = (_SHARE_OF_PRACTICE, 1)
        state = state.play
    return start_test(state) if isinstance(state, Play) else state


def describe_experience(unit: str) -> Description:
    """Describe the column `experience` of members that had some, in the task's word for its steps."""
    label = f"{unit.capitalize()} of experience before the test"
    return Description((Measure(EXPERIENCE, label, "count", drawn=False, unit=unit),))


def unused_in_training_by_reward(*budget_keys: str) -> dict[str, str]:
    """Return the keys that have no effect on a network that learns from reward, with the protocol's `budget_keys`."""
    reason = "a network that learns from reward is trained from fresh weights for all its train.epochs"
    unused = dict.fromkeys([*budget_keys, *(f"train.{key}" for key in _SUPERVISED_KEYS)], reason)
    return unused | {"train.callbacks": "training by reward has no Lightning trainer"}


def is_told_the_answers(model: Any) -> bool:
    """Say whether the model is one of networks that learn from the right answers, and not from reward."""
    return isinstance(model, NetworkModel) and not isinstance(model, TrainedByReward)


def _learns(model: Any) -> bool:
    return not getattr(model, "knows_the_task", False)
