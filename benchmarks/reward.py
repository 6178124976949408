"""Times `model=actor_critic` on card sorting beside a plain batched torch loop, for one member on one thread.

python benchmarks/reward.py
"""

import time

import numpy as np
import torch
from timing import best_of, print_machine
from torch import nn
from torch.nn import functional

from wmlab.config.planner import Planner
from wmlab.running.execution import compute

# The defaults of `model=actor_critic` and of `task=wcst`.
UPDATES, GAMES, STEPS, UNITS = 600, 32, 60, 32
LR, DISCOUNT, ENTROPY_WEIGHT, VALUE_WEIGHT = 0.01, 0.5, 0.05, 0.5
DIMENSIONS, FEATURES, RULES = 5, 5, 3
BLOCK = 30
UPDATES_PER_EPOCH = 20
UPDATES_PER_GAME = 10
INPUTS = DIMENSIONS * FEATURES + DIMENSIONS + 1


class PlainActorCritic:
    """An LSTM cell that plays a batch of games, and backpropagates through the very steps that it played."""

    def __init__(self) -> None:
        torch.manual_seed(0)
        self.rng = np.random.default_rng(0)
        self.cell = nn.LSTMCell(INPUTS, UNITS)
        self.head = nn.Linear(UNITS, DIMENSIONS + 1)
        self.parameters = [*self.cell.parameters(), *self.head.parameters()]
        self.optimizer = torch.optim.Adam(self.parameters, LR)

    def start_games(self) -> None:
        """Start new games, from zero states."""
        self.rules = self.rng.integers(RULES, size=GAMES)
        self.states = torch.zeros(GAMES, UNITS), torch.zeros(GAMES, UNITS)
        self.inputs = self.deal()

    def deal(self) -> np.ndarray:
        """Return inputs that show a new card in each game."""
        inputs = np.zeros((GAMES, INPUTS), np.float32)
        cards = self.rng.integers(FEATURES, size=(GAMES, DIMENSIONS))
        np.put_along_axis(inputs, FEATURES * np.arange(DIMENSIONS) + cards, 1, axis=1)
        return inputs

    def judge(self, actions: np.ndarray) -> np.ndarray:
        """Return the rewards, change some rules, and make the next inputs."""
        rewards = (actions == self.rules).astype(np.float32)
        other_rules = (self.rules + self.rng.integers(1, RULES, size=GAMES)) % RULES
        self.rules = np.where(self.rng.random(GAMES) < 1 / BLOCK, other_rules, self.rules)
        self.inputs = self.deal()
        self.inputs[np.arange(GAMES), DIMENSIONS * FEATURES + actions] = 1
        self.inputs[:, -1] = rewards
        return rewards

    def update(self) -> float:
        """Play a stretch of each game, take one step of Adam, and return the mean reward."""
        outputs, actions, rewards = [], [], []
        for _ in range(STEPS):
            self.states = self.cell(torch.from_numpy(self.inputs), self.states)
            outputs.append(self.head(self.states[0]))
            actions.append(torch.multinomial(outputs[-1].detach()[:, :-1].softmax(dim=1), 1))
            rewards.append(torch.from_numpy(self.judge(actions[-1].numpy()[:, 0])))
        self.states = self.states[0].detach(), self.states[1].detach()
        with torch.no_grad():
            returns = [self.head(self.cell(torch.from_numpy(self.inputs), self.states)[0])[:, -1]]
        for reward in reversed(rewards):
            returns.insert(0, reward + DISCOUNT * returns[0])

        stacked = torch.stack(outputs)
        log_policy = functional.log_softmax(stacked[..., :-1], dim=2)
        advantages = torch.stack(returns[:-1]) - stacked[..., -1]
        actor_loss = -advantages.detach() * log_policy.gather(2, torch.stack(actions))[..., 0]
        entropy = -(log_policy.exp() * log_policy).sum(dim=2)
        self.optimizer.zero_grad()
        (actor_loss + VALUE_WEIGHT * advantages**2 / 2 - ENTROPY_WEIGHT * entropy).mean().backward()
        nn.utils.clip_grad_norm_(self.parameters, 1)
        self.optimizer.step()
        return torch.stack(rewards).mean().item()


def train_in_plain_torch() -> tuple[float, float]:
    """Train one member, and return the processor's seconds and the mean reward in the last epoch."""
    torch.set_num_threads(1)
    start = time.process_time()
    network = PlainActorCritic()
    rewards = []
    for update in range(UPDATES):
        if update % UPDATES_PER_GAME == 0:
            network.start_games()
        rewards.append(network.update())
    return time.process_time() - start, float(np.mean(rewards[-UPDATES_PER_EPOCH:]))


def train_in_wmlab(*overrides: str) -> tuple[float, float]:
    """Do the same in a whole job, whose test is one trial."""
    job_overrides = f"task=wcst task.block={BLOCK} model=actor_critic protocol.max_trials=1 seeds=1 threads=1"
    plan, _ = Planner().plan([*job_overrides.split(), *overrides])
    (job,) = plan.jobs
    start = time.process_time()
    result, _ = compute(job)
    return time.process_time() - start, result.tables["training"]["step_reward"].iloc[-1]


def main() -> None:
    """Print each rival's time, and the reward that shows that it learned."""
    print_machine()
    train_in_wmlab("train.epochs=1")  # compiles the kernels
    (plain_seconds, plain_reward), (seconds, reward) = best_of(2, train_in_plain_torch, train_in_wmlab)
    print(f"{UPDATES} updates of {GAMES} games × {STEPS} trials, with {UNITS} units")
    print(f"plain torch: {plain_seconds:.1f} s, and a reward of {plain_reward:.3f} a trial in the last epoch")
    print(f"wmlab:       {seconds:.1f} s, and a reward of {reward:.3f}; {plain_seconds / seconds:.1f}× as fast")


if __name__ == "__main__":
    main()
