"""`model=ssm`: the linear recurrent unit of Orvieto et al. 2023."""

import math

import torch
from torch import Tensor, nn

from wmlab.core.settings import Count
from wmlab.models.networks.modules.units import Units

_LEAST_RADIUS, _MOST_RADIUS = 0.9, 0.999
_LEAST_PHASE, _MOST_PHASE = 1e-3, math.pi / 10


class StateSpaceModel(nn.Module):
    """A linear recurrence between a nonlinear encoder e and a nonlinear readout.

    The state follows x_t = λ·x_{t-1} + √(1 − |λ|²)·B e(u_t), where λ is complex and diagonal, with |λ| < 1.
    """

    def __init__(
        self,
        inputs: int,
        outputs: int,
        #: The number of complex-valued state variables. The encoder and the readout each have this many hidden units
        #: too.
        hidden: Count = 32,
    ) -> None:
        super().__init__()
        # Each λ starts uniformly on a sector of a ring just inside the unit circle, so that memory starts long.
        radius = torch.empty(hidden).uniform_(_LEAST_RADIUS**2, _MOST_RADIUS**2).sqrt()
        self.log_decay = nn.Parameter((-radius.log()).log())
        self.log_phase = nn.Parameter(torch.empty(hidden).uniform_(_LEAST_PHASE, _MOST_PHASE).log())
        # A linear recurrence cannot gate its input, so one nonlinear layer comes first.
        self.encoder = nn.Sequential(nn.Linear(inputs, hidden), nn.GELU(), nn.Linear(hidden, 2 * hidden))
        self.readout = nn.Sequential(nn.Linear(2 * hidden, hidden), nn.GELU(), nn.Linear(hidden, outputs))
        self.units = Units()

    def forward(self, inputs: Tensor) -> Tensor:
        """Map inputs (trials, steps, inputs) to outputs (trials, steps, outputs)."""
        log_lambda = torch.complex(-self.log_decay.exp(), self.log_phase.exp())
        encoded = _as_complex(self.encoder(inputs))
        drive = encoded * (-torch.expm1(2 * log_lambda.real)).sqrt()  # the factor is √(1 − |λ|²)
        find_states = self._states_by_convolution if self.training else self._states_by_steps
        return self.readout(find_states(log_lambda, drive))

    def _states_by_steps(self, log_lambda: Tensor, drive: Tensor) -> Tensor:
        """Return the states by running the recurrence, so that an intervention on one step carries on to the next."""
        decay = log_lambda.exp()
        state = _as_real(torch.zeros_like(drive[:, 0]))
        states = []
        for step_drive in drive.unbind(1):
            state = self.units(_as_real(decay * _as_complex(state) + step_drive))
            states.append(state)
        return torch.stack(states, dim=1)

    def _states_by_convolution(self, log_lambda: Tensor, drive: Tensor) -> Tensor:
        """Return all the states at once, by convolving with the powers of λ, for a short backward pass."""
        steps = drive.shape[1]
        powers = (torch.arange(steps, device=drive.device)[:, None] * log_lambda).exp()
        spectrum = torch.fft.fft(drive, 2 * steps, dim=1) * torch.fft.fft(powers, 2 * steps, dim=0)
        return _as_real(torch.fft.ifft(spectrum, dim=1)[:, :steps])


def _as_complex(pairs: Tensor) -> Tensor:
    """View each pair of numbers along the last axis as one complex number."""
    return torch.view_as_complex(pairs.unflatten(-1, (-1, 2)))


def _as_real(values: Tensor) -> Tensor:
    """View each complex number along the last axis as a pair of real ones."""
    return torch.view_as_real(values).flatten(-2)
