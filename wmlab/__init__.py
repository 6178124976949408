"""A lab for working-memory models. Start with `run` or `load`. Names are imported on first use."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from wmlab import behaviour, testing
    from wmlab.api.against_people import fit, recover, score
    from wmlab.api.agents import agent
    from wmlab.api.sweeps import extend, load, run, tune
    from wmlab.core.agents import Step
    from wmlab.core.description import Curve, HeatMap, Measure
    from wmlab.core.errors import UserError
    from wmlab.core.intervals import Interval
    from wmlab.core.play import replay
    from wmlab.core.sequences import Trials
    from wmlab.inspection.comparing import resemblance, similarity
    from wmlab.inspection.looking import activity, decode, fixed_points
    from wmlab.inspection.watched_trials import trials
    from wmlab.models.learning.model import LearningModel, softmax
    from wmlab.models.networks.modules.units import Units
    from wmlab.models.visual.model import VisualModel
    from wmlab.people.importing import people
    from wmlab.reporting.results import Results
    from wmlab.running.trained_networks import network, probe

__all__ = [
    "Curve",
    "HeatMap",
    "Interval",
    "LearningModel",
    "Measure",
    "Results",
    "Step",
    "Trials",
    "Units",
    "UserError",
    "VisualModel",
    "activity",
    "agent",
    "behaviour",
    "decode",
    "extend",
    "fit",
    "fixed_points",
    "load",
    "network",
    "people",
    "probe",
    "recover",
    "replay",
    "resemblance",
    "run",
    "score",
    "similarity",
    "softmax",
    "testing",
    "trials",
    "tune",
]
_HOMES = {
    "api.against_people": ("fit", "recover", "score"),
    "api.agents": ("agent",),
    "api.sweeps": ("extend", "load", "run", "tune"),
    "core.agents": ("Step",),
    "core.description": ("Curve", "HeatMap", "Measure"),
    "core.intervals": ("Interval",),
    "core.play": ("replay",),
    "core.errors": ("UserError",),
    "core.sequences": ("Trials",),
    "inspection.comparing": ("resemblance", "similarity"),
    "inspection.looking": ("activity", "decode", "fixed_points"),
    "inspection.watched_trials": ("trials",),
    "models.learning.model": ("LearningModel", "softmax"),
    "models.networks.modules.units": ("Units",),
    "models.visual.model": ("VisualModel",),
    "people.importing": ("people",),
    "reporting.results": ("Results",),
    "running.trained_networks": ("network", "probe"),
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'wmlab' has no attribute '{name}'")
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"wmlab.{home}"), name)
    return import_module(f"wmlab.{name}")


def __dir__() -> list[str]:
    return __all__


# `wmlab.people` is a function. Python binds a subpackage to its name on the first import only, so get that over with.
import_module("wmlab.people")
del globals()["people"]
