"""`model=ntl` and `model=ntl_dynamic`: n-task learning with a fixed or a growing number of ATRs."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from wmlab.core.agents import python_cost
from wmlab.core.description import Description, Measure, StudyFigure
from wmlab.core.errors import Misfit, SettingError
from wmlab.core.protocol import Cost
from wmlab.models.ntask.agent import ThresholdSorter
from wmlab.models.ntask.parameters import NTaskParameters
from wmlab.tasks.environments.card_sorting import CardSorting

_LITERAL_SLOWDOWN = 300  # how many times longer a trial takes in the readable form than in the kernel


@dataclass(frozen=True)
class NTaskLearning(NTaskParameters):
    """The model whose agents are the thesis's sorter on card sorting, and a `SarsaAgent` in any other environment."""

    measures = (
        Measure("atrs", "ATRs at the end", "count"),
        Measure("lowest_atr_value", "Lowest ATR value", drawn=False),
    )
    figures = StudyFigure("atr_values"), StudyFigure("feature_values")

    def sorter(self, task: CardSorting, rng: np.random.Generator) -> ThresholdSorter:
        """Make one member's card sorter."""
        from wmlab.models.ntask.fused import FusedSorter
        from wmlab.models.ntask.literal import LiteralSorter

        sorter_class = LiteralSorter if self.backend == "literal" else FusedSorter
        return sorter_class(self, task, rng)

    def agent(self, environment: Any, rng: np.random.Generator) -> Any:
        """Make one member's agent for this environment."""
        from wmlab.models.ntask.sarsa import SarsaAgent

        task = getattr(environment, "task", None)
        if isinstance(task, CardSorting):
            return self.sorter(task, rng)
        self._require_fixed_atrs()
        try:
            return SarsaAgent(self, environment, rng)
        except SettingError as error:
            problem = f"{error.problem} So n-task learning (model=ntl) cannot play this environment."
            raise SettingError(error.key, problem) from None

    def agent_cost(self, task: Any, trials: int) -> Cost:
        """Estimate the memory and the work that one member needs for this many trials."""
        if not isinstance(task, CardSorting):
            self._require_fixed_atrs()
            return python_cost(trials)
        atrs = self.atrs if self.add_below is None else max(self.atrs, 2 * max(task.rule_counts))
        features = task.dimensions * task.features
        slowdown = _LITERAL_SLOWDOWN if self.backend == "literal" else 1
        vector_bytes = 24 * self.hrr_length * (2 * features + atrs)
        snapshot_bytes = atrs * trials
        result_bytes = atrs * (90 * features + 3000) + 4 * self.hrr_length
        return Cost(
            member_bytes=4 * result_bytes,
            thread_bytes=vector_bytes + snapshot_bytes,
            flops=15 * self.hrr_length * task.dimensions * trials * slowdown,
            result_bytes=result_bytes,
        )

    def describe_for(self, task: Any) -> Description:
        """Return the measures and figures that the model's agents add on this task."""
        if isinstance(task, CardSorting):
            return Description.of(self, "model")
        return Description((Measure("switches", "Switches of ATR", "count"),))

    def unused_for(self, task: Any) -> dict[str, str]:
        """Return the keys that have no effect on this task, each with the reason."""
        if isinstance(task, CardSorting):
            return dict.fromkeys(("discount", "trace_decay"), "a trial of card sorting is one step")
        unused = dict.fromkeys(("value_lr", "normalize_state"), "only card sorting has a use for it")
        if self.atrs == 1:
            unused |= dict.fromkeys(("threshold_lr", "learn_on_switch"), "one ATR never switches")
        return unused

    def _require_fixed_atrs(self) -> None:
        """Raise if the model is to add ATRs, which a `SarsaAgent` cannot do."""
        if self.add_below is not None:
            raise Misfit("model", "ATRs are added only on card sorting, where each has a value.")
