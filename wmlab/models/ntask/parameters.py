"""The settings of n-task learning."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field

from wmlab.core.errors import SettingError
from wmlab.core.settings import HrrLength, NonNegative, Real, Settings, Share

MOST_ATRS = 100


@dataclass(frozen=True)
class NTaskParameters(Settings):
    """The keys of `model=ntl` and `model=ntl_dynamic`. The defaults are those of the thesis's table 2."""

    #: The number of abstract task representations (ATRs) with which the agent starts. The agent learns a set of action
    #: values for each ATR, and switches between the ATRs.
    atrs: Annotated[int, Field(ge=1, le=MOST_ATRS)] = 3
    #: When the agent is about to switch and the mean value of its ATRs is below this, it adds an ATR. With `null`, it
    #: never adds one. An agent never has more than 100 ATRs.
    add_below: Real | None = None
    #: The length of the vectors, which are holographic reduced representations (HRRs).
    hrr_length: HrrLength = 1024
    #: A constant that is added to every action value Q.
    bias: Real = 1.0
    #: The probability of choosing an action at random.
    epsilon: Share = 0.005
    #: The learning rate of the action values.
    lr: NonNegative = 0.05
    #: The learning rate of each ATR's value, which tracks the reward earned with that ATR.
    value_lr: NonNegative = 0.0075
    #: The learning rate of the switch threshold. The agent switches ATR when its prediction error falls below that
    #: threshold.
    threshold_lr: NonNegative = 0.002
    #: Whether the weights are also updated on a trial that causes a switch. The authors' program does this, and the
    #: thesis's text does not.
    learn_on_switch: bool = True
    #: Whether the card's vector is scaled to length 1. The thesis's text implies this, and the authors' program does
    #: not do it.
    normalize_state: bool = False
    #: The discount factor γ of SARSA(λ), which the agent uses in tasks whose episodes have several steps.
    discount: Share = 0.9
    #: The decay λ of the eligibility traces, in tasks whose episodes have several steps.
    trace_decay: Share = 0.5
    backend: Literal["auto", "fused", "literal"] = "auto"
    device: Literal["cpu", "auto"] = "cpu"

    def check(self) -> None:
        """Raise if the model is to add ATRs, but already starts with the most that are allowed."""
        if self.add_below is not None and self.atrs == MOST_ATRS:
            raise SettingError("atrs", f"must be below {MOST_ATRS}, to leave room to grow.")
