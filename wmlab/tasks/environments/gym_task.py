"""The task `gym`, which is any environment that Gymnasium can make."""

from dataclasses import dataclass, field
from typing import Any

from wmlab.core.errors import SettingError
from wmlab.core.settings import Settings


@dataclass(frozen=True)
class GymTask(Settings):
    """An environment from Gymnasium's registry, given by its id and its arguments."""

    #: The id of a Gymnasium environment. NeuroGym installs an older Gymnasium, in which the default environment is
    #: named `CliffWalking-v0`.
    env: str = "CliffWalking-v1"
    #: The environment's keyword arguments, as in `task.options.is_slippery=false`.
    options: dict[str, Any] = field(default_factory=dict)

    def environment(self) -> Any:
        """Make the environment, or raise `SettingError` if Gymnasium refuses its id or its arguments."""
        import gymnasium

        try:
            return gymnasium.make(self.env, disable_env_checker=True, **self.options)
        except (gymnasium.error.Error, ImportError) as error:
            raise SettingError("task.env", str(error)) from None
        except (TypeError, KeyError, ValueError) as error:
            raise SettingError("task.options", f"{self.env} raised {type(error).__name__}: {error}") from None
