"""Makes NeuroGym's environments, and draws trials through the wrappers that define them."""

import copy
import importlib
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from wmlab.core.errors import SettingError, suggest

# This environment never shows its rule, and draws its first block's length before it can be seeded.
_NEEDS_EARLIER_TRIALS = ("HierarchicalReasoning-v0",)
# These environments have a second generator, which only the named argument seeds.
_SEED_ARGUMENTS = {"AnnubesEnv-v0": "random_seed"}


class NeuroGymTrial(NamedTuple):
    """One whole trial of a NeuroGym environment.

    Attributes:
        observations: The inputs, of shape (steps, inputs).
        actions: The right action at each step, which NeuroGym calls the ground truth.
        periods: The steps of each period of the trial, such as `delay`, by name.
    """

    observations: np.ndarray
    actions: np.ndarray
    periods: dict[str, range]


def make_environment(name: str, options: dict[str, Any], seed: int) -> Any:
    """Make and seed the environment of that name, with all its wrappers."""
    import neurogym

    options = copy.deepcopy(options)  # a period's distribution may be an object with a generator of its own
    if name in _SEED_ARGUMENTS:
        options[_SEED_ARGUMENTS[name]] = seed
    environment = neurogym.make(name, **options)
    for layer in _layers(environment):
        if layer is layer.unwrapped:  # yang19.dlygo-v0 and dlyanti-v0 throw the argument `timing` away
            layer.timing.update(options.get("timing") or {})
    environment.get_wrapper_attr("seed")(seed)
    return environment


def draw_trials(environment: Any, count: int) -> list[NeuroGymTrial]:
    """Draw the environment's next `count` trials."""
    new_trial = environment.get_wrapper_attr("new_trial")
    trials = []
    for _ in range(count):
        new_trial()
        inner = environment.unwrapped  # a wrapper may choose another inner environment for each trial
        periods = {period: range(start, inner.end_ind[period]) for period, start in inner.start_ind.items()}
        observations = inner.ob.reshape(len(inner.gt), math.prod(inner.ob.shape[1:]))
        trials.append(NeuroGymTrial(observations, inner.gt, periods))
    return trials


def cycle_length(environment: Any) -> int:
    """Return the number of trials in which the wrappers go through all their conditions, or 1 if they have none."""
    schedules = [vars(layer)["schedule"] for layer in _layers(environment) if "schedule" in vars(layer)]
    lengths = [sum(schedule.block_lens) if hasattr(schedule, "block_lens") else schedule.n for schedule in schedules]
    return math.lcm(*lengths)


def require_known(name: str, options: dict[str, Any]) -> None:
    """Refuse a name that is not NeuroGym's, and an option that would fix the seed."""
    import gymnasium

    importlib.import_module("neurogym")  # the import registers its environments with Gymnasium
    known = [env_id for env_id, spec in gymnasium.registry.items() if str(spec.entry_point).startswith("neurogym")]
    if name == "yang19":
        raise SettingError("env", "yang19 is 20 tasks, which need an input that says which is which. Use task=yang19.")
    if name not in known:
        raise SettingError("env", f"NeuroGym has no {name}. {suggest(name, known)}")
    if _SEED_ARGUMENTS.get(name) in options:
        raise SettingError(
            f"options.{_SEED_ARGUMENTS[name]}", "would give every draw the same trials. Leave it out, and set `seed`."
        )


def require_whole_trials(name: str, environment: Any) -> None:
    """Refuse an environment whose trials cannot be drawn whole, with their answers, before a network acts."""
    if not hasattr(environment.action_space, "n"):
        raise SettingError("env", f"{name} has no trials with discrete answers. Choose another environment.")
    if name in _NEEDS_EARLIER_TRIALS:
        raise SettingError(
            "env",
            f"{name} hides a rule that only the rewards of earlier trials reveal, and a network here sees one "
            "trial at a time. Choose another environment.",
        )
    if _reacts_to_actions(environment):
        raise SettingError(
            "env",
            f"{name} changes a trial in answer to each action, so its trials cannot be drawn beforehand. "
            "Choose another environment.",
        )
    environment.get_wrapper_attr("new_trial")()
    if any(getattr(environment.unwrapped, array, None) is None for array in ("ob", "gt")):
        raise SettingError(
            "env",
            f"{name} gives no ground truth for whole trials, so only reward could teach it. "
            "Choose another environment.",
        )


def _reacts_to_actions(environment: Any) -> bool:
    """Say whether the environment, or one of NeuroGym's wrappers around it, does work of its own at each step."""
    from neurogym.core import TrialEnv, TrialWrapper

    wrappers = [layer for layer in _layers(environment) if layer is not layer.unwrapped]
    wraps_steps = any(
        type(wrapper).__module__.startswith("neurogym") and not isinstance(wrapper, TrialWrapper)
        for wrapper in wrappers
    )
    return wraps_steps or type(environment.unwrapped).post_step is not TrialEnv.post_step


def _layers(environment: Any) -> Iterator[Any]:
    """Yield the environment and every environment that it wraps, including those that a wrapper chooses between."""
    yield environment
    if environment is not environment.unwrapped:
        for wrapped in vars(environment).get("envs", [environment.env]):
            yield from _layers(wrapped)
