"""What the functions of the API do with the arguments that they share."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from wmlab.config.planner import Planner
from wmlab.core.errors import UserError
from wmlab.store.config_nodes import CALLBACKS
from wmlab.store.plans import Plan


def require_texts(overrides: Sequence[Any]) -> None:
    """Raise unless each override is a string."""
    if not all(isinstance(text, str) for text in overrides):
        raise UserError('Pass each override as its own string: run("task=wcst", "seeds=20"), or run(*overrides).')


def passed_objects(**parts: Any) -> dict[str, Any]:
    """Return the parts that the caller passed as objects, by their keys."""
    return {CALLBACKS if name == "callbacks" else name: part for name, part in parts.items() if part is not None}


def planner_for(config_dir: str | Path | Sequence[str | Path]) -> Planner:
    """Return a planner that also reads one or more folders of the user's own parts."""
    return Planner([config_dir] if isinstance(config_dir, str | Path) else config_dir)


def tracked_if_asked(plan: Plan, overrides: Sequence[str]) -> Plan:
    """Turn tracking off unless an override names it, so that a notebook leaves no MLflow store behind."""
    if any(text.lstrip("+").startswith("tracking") for text in overrides):
        return plan
    return replace(plan, tracking=plan.tracking | {"kind": "none"})
