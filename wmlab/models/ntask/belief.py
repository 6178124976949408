"""`model=ntl_belief`, wmlab's own variant: n-task learning with a belief over ATRs in place of the threshold."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from wmlab.core.protocol import Cost
from wmlab.core.settings import HrrLength, NonNegative, Real, Settings, Share
from wmlab.models.ntask.parameters import MOST_ATRS
from wmlab.models.sorting import GreedySorter, require_card_sorting
from wmlab.tasks.environments.card_sorting import CardSorting

_LITERAL_SLOWDOWN = 500  # how many times longer a trial takes in the readable form than in the kernel


@dataclass(frozen=True)
class BeliefLearning(Settings):
    """The model whose agents weigh all their ATRs by the probability that each fits the present rule."""

    #: The number of abstract task representations (ATRs) over which the agent keeps a belief.
    atrs: Annotated[int, Field(ge=1, le=MOST_ATRS)] = 3
    #: The length of the vectors, which are holographic reduced representations (HRRs).
    hrr_length: HrrLength = 1024
    #: A constant that is added to every action value Q.
    bias: Real = 1.0
    #: The probability of choosing an action at random.
    epsilon: Share = 0.005
    #: The learning rate of the action values.
    lr: NonNegative = 0.05
    #: The agent assumes that the rule changes with this probability after each trial.
    hazard: Share = 0.05
    backend: Literal["auto", "fused", "literal"] = "auto"
    device: Literal["cpu", "auto"] = "cpu"

    def sorter(self, task: CardSorting, rng: np.random.Generator) -> GreedySorter:
        """Make one member's sorter for this task."""
        from wmlab.models.ntask.belief_agents import FusedBeliever, LiteralBeliever

        sorter_class = LiteralBeliever if self.backend == "literal" else FusedBeliever
        return sorter_class(self, task, rng)

    def agent(self, environment: Any, rng: np.random.Generator) -> GreedySorter:
        """Make one member's agent for this environment, which must be card sorting."""
        return self.sorter(require_card_sorting(getattr(environment, "task", None)), rng)

    def agent_cost(self, task: Any, trials: int) -> Cost:
        """Estimate the memory and the work that one member needs for this many trials."""
        require_card_sorting(task)
        slowdown = _LITERAL_SLOWDOWN if self.backend == "literal" else 1
        vectors = 2 * task.dimensions * task.features + self.atrs
        result_bytes = 4 * self.hrr_length
        return Cost(
            member_bytes=4 * result_bytes,
            thread_bytes=24 * self.hrr_length * vectors,
            flops=13 * self.hrr_length * (task.dimensions + self.atrs) * trials * slowdown,
            result_bytes=result_bytes,
        )
