"""`model=ig`, `igog` and `igog_aa`: stripes with input gates, with output gates too, and with an assumed action."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from wmlab.core.description import Description, HeatMap, Measure, StudyFigure
from wmlab.core.errors import Misfit
from wmlab.core.protocol import Cost
from wmlab.models.stripes.agent import SentenceAgent
from wmlab.models.stripes.parameters import StripeParameters
from wmlab.tasks.environments.sentences import SentenceTask
from wmlab.tasks.sequences.decisions import DecisionTask

_LITERAL_SLOWDOWN = 200  # how many times longer a trial takes in the readable form than in the kernel
_TRACE_TREE_BYTES = 2e7  # the most that the cache of traces takes, roughly
_ONLY_FOR_SENTENCES = ("bias", "temperature", "role_in_readout", "norm", "normalize_traces")
_DESCRIPTION_ON_SYMBOLS = Description(
    (Measure("open", "Proportion of times that the gate opens", "share", among="learned", table="gating"),),
    (HeatMap("gating", "symbol", "stripe", "open", "The learned gating policy"),),
)


@dataclass(frozen=True)
class StripeGating(StripeParameters):
    """The model whose agents gate stripes: on sentences as in the thesis, or on a task of symbols such as AX-CPT."""

    measures = (Measure("role_specificity", "Proportion of stripes that store one role", "share", among="learned"),)
    figures = StudyFigure("policy"), StudyFigure("episode")

    def reader(self, task: SentenceTask, rng: np.random.Generator) -> SentenceAgent:
        """Make one member's agent for sentences."""
        from wmlab.models.stripes.fused import FusedSentenceAgent
        from wmlab.models.stripes.literal import LiteralSentenceAgent

        agent_class = LiteralSentenceAgent if self.backend == "literal" else FusedSentenceAgent
        return agent_class(self, task, rng)

    def agent(self, environment: Any, rng: np.random.Generator) -> Any:
        """Make one member's agent for this environment, which must show sentences or symbols."""
        from wmlab.models.stripes.fused_symbols import FusedSymbolAgent
        from wmlab.models.stripes.symbols import LiteralSymbolAgent

        task = getattr(environment, "task", None)
        if isinstance(task, SentenceTask):
            return self.reader(task, rng)
        self._require_takes_symbols(task)
        agent_class = LiteralSymbolAgent if self.backend == "literal" else FusedSymbolAgent
        return agent_class(self, task, rng)

    def agent_cost(self, task: Any, trials: int) -> Cost:
        """Estimate the memory and the work that one member needs for this many trials."""
        if isinstance(task, SentenceTask):
            cost = self._cost_on_sentences(task, trials)
        else:
            self._require_takes_symbols(task)
            cost = self._cost_on_symbols(task, trials)
        slowdown = _LITERAL_SLOWDOWN if self.backend == "literal" else 1
        return cost._replace(flops=cost.flops * slowdown)

    def describe_for(self, task: Any) -> Description:
        """Return the measures and figures that the model's agents add on this task."""
        return Description.of(self, "model") if isinstance(task, SentenceTask) else _DESCRIPTION_ON_SYMBOLS

    def unused_for(self, task: Any) -> dict[str, str]:
        """Return the keys that have no effect on this task, each with the reason."""
        if isinstance(task, SentenceTask):
            return {"gates_see_memory": "on sentences a gate sees only the operation and the role"}
        return dict.fromkeys(_ONLY_FOR_SENTENCES, "only task=sentence has a use for it")

    def _cost_on_sentences(self, task: SentenceTask, trials: int) -> Cost:
        """Estimate the cost of a `FusedSentenceAgent`."""
        vector_bytes = self.hrr_length * (48 * task.words + 4 * self.gates * (task.roles + 8))
        result_bytes = 4 * self.hrr_length * task.words + 200 * self.gates * task.roles
        return Cost(
            member_bytes=3 * result_bytes,
            thread_bytes=vector_bytes + _TRACE_TREE_BYTES,
            flops=6 * self.hrr_length * (task.words + self.stripes) * (task.roles + 1) * trials,
            result_bytes=result_bytes,
        )

    def _cost_on_symbols(self, task: Any, trials: int) -> Cost:
        """Estimate the cost of a `FusedSymbolAgent`."""
        vectors = (self.stripes + 1) * (len(task.alphabet) + 4)
        result_bytes = 4 * self.hrr_length * (self.stripes + 1)
        return Cost(
            member_bytes=3 * result_bytes + 24 * self.hrr_length * vectors,
            thread_bytes=0,
            flops=20 * self.hrr_length * (self.stripes + 2) * trials,
            result_bytes=result_bytes,
        )

    def _require_takes_symbols(self, task: Any) -> None:
        """Raise unless the task is one of symbols, and the model has input gates alone."""
        if self.output_gates or not isinstance(task, DecisionTask):
            raise Misfit("model", "stripes take sentences, and with input gates alone also streams of symbols.")
