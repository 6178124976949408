"""Making one agent from Python, to be stepped by hand."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from wmlab.api.arguments import passed_objects, planner_for, require_texts
from wmlab.config.parts import assemble
from wmlab.core.errors import UserError
from wmlab.core.play import Play
from wmlab.core.population import Population
from wmlab.core.settings import Natural, checked


def agent(
    *overrides: str,
    member: int = 0,
    task: Any = None,
    model: Any = None,
    config_dir: str | Path | Sequence[str | Path] = (),
) -> tuple[Any, Any]:
    """Make one untrained agent and its Gymnasium environment, so that you can run them step by step.

    Args:
        overrides: Settings as on the command line. They must describe one job, so they cannot sweep.
        member: The number of the member to make. Each member has different random numbers.
        task: A task of your own, as a Python object.
        model: A model of your own, as a Python object.
        config_dir: One or more folders with the YAML and Python files of your own tasks and models.

    Returns:
        The agent and the environment. The agent's method `probabilities(observation)` gives the probability of each
        action, and `update(step)` makes it learn from a `Step`.

    Example:
        >>> import wmlab
        >>> observer, environment = wmlab.agent("task=wcst", "model=ideal", "task.rules=2")
        >>> card, _ = environment.reset(seed=0)
        >>> observer.update(wmlab.Step(card, action=0, reward=0))
        >>> observer.probabilities(card).tolist()
        [0.0, 1.0, 0.0, 0.0, 0.0]
    """
    require_texts(overrides)
    jobs = planner_for(config_dir).plan(overrides, passed_objects(task=task, model=model))[0].jobs
    if len(jobs) > 1:
        raise UserError(f"agent makes one agent, but these overrides make {len(jobs)} jobs. Leave out the commas.")
    parts = assemble(jobs[0].config)
    population = Population(jobs[0].config["seed"], range(0))
    member = checked("member", member, Natural)
    play = Play.of_member(parts.task, parts.model, partial(population.rng, member))
    return play.agent, play.environment
