"""The form of a config, apart from `jobs`, so that reading YAML files does not have to import pandas."""

from typing import Any

Config = dict[str, Any]  # nested settings, as plain data
TARGET = "_target_"  # the key of a node that names its class
CALLBACKS = "train.callbacks"  # the key of the node that maps a name to each of Lightning's callbacks
