"""The settings of the stripe models."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field

from wmlab.core.errors import SettingError
from wmlab.core.settings import HrrLength, NonNegative, Positive, Real, Settings, Share


@dataclass(frozen=True)
class StripeParameters(Settings):
    """The keys of `model=ig`, `igog` and `igog_aa`. The defaults are the thesis's."""

    #: The number of stripes. A stripe is a memory slot that holds one item.
    stripes: Annotated[int, Field(ge=1, le=100)] = 3
    #: Whether each stripe has an output gate, which decides if the readout sees its content.
    output_gates: bool = True
    #: Whether the model responds directly with the word that its output gates let out, instead of learning a readout.
    #: It responds only if exactly one stripe lets out a word.
    assumed_action: bool = False
    #: The length of the vectors, which are holographic reduced representations (HRRs).
    hrr_length: HrrLength = 1024
    #: A constant that is added to the gates' action values and to the readout.
    bias: Real = 1.0
    #: The probability that a gate opens or closes at random.
    epsilon: Share = 0.025
    #: The learning rate of the gates, which learn by SARSA(λ).
    gate_lr: NonNegative = 0.1
    #: The discount factor γ of the gates' learning.
    discount: Share = 1.0
    #: The decay λ of the gates' eligibility traces.
    trace_decay: Share = 0.9
    #: The learning rate of the readout, which learns by the delta rule.
    readout_lr: NonNegative = 0.1
    #: The temperature of the softmax from which the response is drawn.
    temperature: Positive = 0.125
    #: Whether the readout is told which role is queried. It applies only to a model without output gates. The authors'
    #: program does this, and the thesis's text does not.
    role_in_readout: bool = True
    #: How a sum of vectors is normalised: each Fourier component to a modulus of 1 (`modulus`), or the whole vector to
    #: length 1 (`length`).
    norm: Literal["modulus", "length"] = "modulus"
    #: Whether the eligibility traces are normalised too. The authors' program does this, and the thesis's text does
    #: not.
    normalize_traces: bool = True
    #: Whether a gate sees what the stripes hold, as well as the present symbol. It applies to `n_back`, `ax_cpt` and
    #: `one_two_ax`.
    gates_see_memory: bool = False
    backend: Literal["auto", "fused", "literal"] = "auto"
    device: Literal["cpu", "auto"] = "cpu"

    def check(self) -> None:
        """Raise if the action is assumed, but there are no output stripes to take it from."""
        if self.assumed_action and not self.output_gates:
            raise SettingError("assumed_action", "reads the output stripes, so it needs output_gates=true.")

    def unused(self) -> dict[str, str]:
        """Return the keys that the other keys leave without effect, each with the reason."""
        unused = {}
        if self.output_gates:
            unused["role_in_readout"] = "only model=ig has it"
        if self.assumed_action:
            unused |= dict.fromkeys(("readout_lr", "temperature"), "this model has no readout")
        return unused

    @property
    def gates(self) -> int:
        """The number of gates. In every array over gates, the input gates come first, and then any output gates."""
        return 2 * self.stripes if self.output_gates else self.stripes
