"""The node `train.callbacks`, which maps a name to each callback, so that a callback's settings are ordinary keys."""

from collections.abc import Sequence
from typing import Any

from wmlab.core.errors import SettingError
from wmlab.store.config_nodes import CALLBACKS, TARGET, Config


def by_name(nodes: Any) -> Config:
    """Return the callbacks' nodes as a mapping, without any that is null. Those of a list are named by their class."""
    if isinstance(nodes, list) and all(isinstance(node, dict) for node in nodes):
        nodes = dict(zip(_names_of(nodes), nodes, strict=True))
    if nodes is None:
        return {}
    if not isinstance(nodes, dict) or TARGET in nodes:
        example = f"[{{{TARGET}:pytorch_lightning.callbacks.LearningRateMonitor}}]"
        raise SettingError(CALLBACKS, f"must be a list of callbacks, or a mapping with a name for each: {example}")
    return {name: node for name, node in nodes.items() if node is not None}


def _names_of(nodes: Sequence[Config]) -> list[str]:
    """Return the name of each node's class, with a number for the second and any further one of a class."""
    classes = [str(node.get(TARGET, node.get("name", "callback"))).rpartition(".")[2] for node in nodes]
    counts = [classes[: place + 1].count(name) for place, name in enumerate(classes)]
    return [name if count == 1 else f"{name}_{count}" for name, count in zip(classes, counts, strict=True)]
