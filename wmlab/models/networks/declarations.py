"""Read what a cell declares, and refuse declarations that do not fit each other, its `step` or its network."""

import inspect
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from wmlab.core.errors import SettingError

MASKABLE_WEIGHTS = "recurrent", "input", "readout"
_DEFAULT_NAMES = {"gates": (), "states": ("h",), "apart": (), "noises": ()}  # For a cell that declares gates.


def declared_names(cell: Any) -> dict[str, tuple[str, ...]]:
    """Return the names that a cell with `gates` declares, under the names of the fields of `Wiring`."""
    declared = {key: getattr(cell, key, default) for key, default in _DEFAULT_NAMES.items()}
    declared["parameters"] = list(initial_parameters(cell, np.random.default_rng(0), hidden=2))
    declared["constants"] = list(_declared_dict(cell, "unit_constants", hidden=2))
    for key, names in declared.items():
        if not (isinstance(names, tuple | list) and all(isinstance(name, str) for name in names)):
            raise SettingError("gating", f'`{key}` must be a tuple of names, such as ("a",), not {names!r}.')

    offered = [*declared["states"], *declared["parameters"], *declared["constants"], *declared["noises"]]
    has_distinct_names = len(set(offered)) == len(offered)
    if not (declared["gates"] and declared["states"] and has_distinct_names):
        raise SettingError(
            "gating",
            "A cell needs a gate and a state, and a name of its own for each state, parameter, constant and noise.",
        )
    if unknown_gates := set(declared["apart"]) - set(declared["gates"]):
        raise SettingError(
            "gating", f"`apart` names {', '.join(unknown_gates)}, which is not among the cell's `gates`."
        )
    declared["asked"] = _asked_names(cell, len(declared["gates"]), offered)
    return {key: tuple(names) for key, names in declared.items()}


def state_roles(cell: Any, states: Sequence[str]) -> dict[str, int]:
    """Return the index of the state that is "fed_back", of the one that is "read_out", and of the "penalised" one."""
    read_out = getattr(cell, "read_out", states[0])
    names_by_role = {
        "fed_back": getattr(cell, "fed_back", states[0]),
        "read_out": read_out,
        "penalised": getattr(cell, "penalised", read_out),
    }
    for role, name in names_by_role.items():
        if not (isinstance(name, str) and name in states):
            raise SettingError(
                "gating", f"`{role}` must name one of the cell's states ({', '.join(states)}), but is {name!r}."
            )
    return {role: states.index(name) for role, name in names_by_role.items()}


def initial_parameters(cell: Any, rng: np.random.Generator, hidden: int) -> dict[str, np.ndarray]:
    """Return the initial values of the cell's own parameters, if it has any. Each is a number, or one for each unit."""
    if not hasattr(cell, "initial_parameters"):
        return {}
    parameters = cell.initial_parameters(rng, hidden)
    if not isinstance(parameters, dict) or any(np.shape(value) not in ((), (hidden,)) for value in parameters.values()):
        raise SettingError(
            "gating", "`initial_parameters` must return a dict of numbers, or of arrays of length `hidden`."
        )
    return parameters


def unit_values(cell: Any, method: str, names: Sequence[str], hidden: int) -> np.ndarray:
    """Return what a method such as `initial_states` gives for these names: (names, hidden). The default is 0."""
    values = np.zeros((len(names), hidden))
    for name, given in _declared_dict(cell, method, hidden, allowed=names).items():
        array = np.asarray(given)
        if array.shape not in ((), (hidden,)) or array.dtype.kind not in "biuf" or not np.isfinite(array).all():
            raise SettingError(
                "gating", f"`{method}` must give `{name}` as a finite number, or as one for each of the {hidden} units."
            )
        values[names.index(name)] = array
    return values


def weight_masks(cell: Any, hidden: int) -> dict[str, np.ndarray]:
    """Return the cell's masks by the name of their weights. A mask is false where a weight stays zero."""
    masks = {}
    for name, given in _declared_dict(cell, "weight_masks", hidden, allowed=MASKABLE_WEIGHTS).items():
        mask = np.asarray(given)
        if not ((mask == 0) | (mask == 1)).all():
            raise SettingError(
                "gating", f"`weight_masks` must give `{name}` as 1 for each weight that exists, and 0 for each other."
            )
        masks[name] = mask.astype(bool)
    return masks


def fitted_mask(name: str, mask: np.ndarray, shape: tuple[int, ...], gates: int) -> np.ndarray:
    """Broadcast a mask to the shape of its weights. A mask with a column for each unit holds for all the `gates`."""
    sources, columns = shape
    targets = columns // gates
    is_for_all_gates = mask.shape[-1:] == (targets,)
    try:
        return np.broadcast_to(np.tile(mask, gates) if is_for_all_gates else mask, shape)
    except ValueError:
        raise SettingError(
            "gating",
            f"`weight_masks` gives `{name}` the shape {mask.shape}, which does not broadcast to "
            f"({sources}, {targets}). A mask has a row for each source of the weights, and a column for each target.",
        ) from None


def _declared_dict(cell: Any, method: str, hidden: int, allowed: Sequence[str] | None = None) -> Mapping[str, Any]:
    """Return the dict that a cell's optional method gives for this many units, and check its keys."""
    if not hasattr(cell, method):
        return {}
    declare = getattr(cell, method)
    declared = declare(hidden) if callable(declare) else None
    if not isinstance(declared, Mapping):
        raise SettingError("gating", f"`{method}` must be a method that takes `hidden`, and returns a dict by name.")
    for name in declared:
        if allowed is not None and name not in allowed:
            raise SettingError("gating", f"`{method}` names {name!r}, which is none of: {', '.join(allowed)}.")
    return declared


def _asked_names(cell: Any, gate_count: int, offered: Sequence[str]) -> tuple[str, ...]:
    """Return the offered names that `step` takes after its gates, and raise if it requires any other."""
    arguments = list(inspect.signature(cell.step).parameters.values())[gate_count:]
    for argument in arguments:
        if argument.name not in offered and argument.default is argument.empty:
            raise SettingError(
                "gating",
                f"After its gates, `step` takes `{argument.name}`, which is none of: {', '.join(offered)}. "
                "Declare it as a state, a parameter, a constant or a noise, or give it a default.",
            )
    return tuple(argument.name for argument in arguments if argument.name in offered)
