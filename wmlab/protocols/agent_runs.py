"""Running a population of agents, and gathering what each agent records of itself."""

import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from wmlab.core.agents import Agent, HasRecord, HasWeights, kernel_of
from wmlab.core.errors import Diverged, SettingError
from wmlab.core.play import AgentMaker, Play, agent_for
from wmlab.core.population import Population
from wmlab.core.result import DIVERGED, Columns, Record, Result, row_count, stacked, with_added_columns
from wmlab.protocols.adapters import unwrapped
from wmlab.protocols.member_runs import MemberRun, run_members
from wmlab.protocols.repeatability import rehearsal_rng

RunMember = Callable[[MemberRun], tuple[Agent, Record]]  # returns the member's agent, and the protocol's rows for it
_TABLE_NAME = r"\w[\w .-]{0,99}"


class FinishedAgent(NamedTuple):
    """One member after its run."""

    tables: Record
    weights: dict[str, np.ndarray]
    agent: Agent | None  # None if the agent diverged in its run, or will not be tested later


def run_agents(
    population: Population,
    run_member: RunMember,
    row_if_diverged: Columns,
    in_python: bool = True,
    may_stop: bool = False,
) -> Result:
    """Run every member, and return their tables and weights.

    A member whose probabilities stop being numbers gets `row_if_diverged` as its row of `members`. The other
    arguments are those of `run_members`.
    """

    def run_and_drop_agent(run: MemberRun) -> FinishedAgent:
        return run_agent(run, run_member, row_if_diverged)._replace(agent=None)

    return result_of_agents(population, run_members(population, run_and_drop_agent, in_python, may_stop))


def steps_in_python(task: Any, model: Any, kernel_name: str, make_agent: AgentMaker = agent_for) -> bool:
    """Say whether the model's agents lack the compiled loop of this name, and so are played step by step."""
    agent = Play.of_member(task, model, rehearsal_rng, make_agent).agent
    return kernel_of(unwrapped(agent), kernel_name) is None


def run_agent(run: MemberRun, run_member: RunMember, row_if_diverged: Columns) -> FinishedAgent:
    """Run one member, and add its agent's own records and weights to the protocol's rows."""
    with np.errstate(all="ignore"):  # an agent that overflows is flagged as diverged
        try:
            agent, record = run_member(run)
        except Diverged:
            return FinishedAgent({"members": {"status": DIVERGED, **row_if_diverged}}, {}, None)
        player: Any = unwrapped(agent)
        agents_record = player.record() if isinstance(player, HasRecord) else {}
        tables = _with_agents_tables(record, agents_record)
        weights = player.weights() if isinstance(player, HasWeights) else {}
    if not all(np.isfinite(array).all() for array in weights.values()):
        tables["members"] = {**tables["members"], "status": DIVERGED}
    return FinishedAgent(tables, weights, agent)


def result_of_agents(population: Population, finished: Sequence[FinishedAgent]) -> Result:
    """Join the members' tables and weights. A member that diverged before it gave its weights gets NaN for them."""
    example_weights = next((member.weights for member in finished if member.weights), {})
    nan_weights = {name: np.full(np.shape(array), np.nan, np.float32) for name, array in example_weights.items()}
    weights = [member.weights or nan_weights for member in finished]
    return Result.of_members(population.members, [member.tables for member in finished], stacked(weights))


def _with_agents_tables(record: Record, agents_record: Record) -> dict[str, Columns]:
    """Return the protocol's tables together with the agent's, so that nothing replaces anything else.

    The agent's columns join the protocol's table of the same name if they have as many rows. Otherwise, and always
    for `probe`, they form the table `model_<name>`.
    """
    tables = dict(record)
    for name, columns in agents_record.items():
        _require_valid_table(name, columns)
        rows_match = name not in record or row_count(columns) in (None, row_count(record[name]) or 1)
        table_name = name if rows_match and name != "probe" else f"model_{name}"
        tables[table_name] = with_added_columns(tables.get(table_name, {}), columns, "model")
    return tables


def _require_valid_table(name: str, columns: Columns) -> None:
    """Refuse an agent's table if its name cannot be a file's, or if its columns differ in length."""
    if not re.fullmatch(_TABLE_NAME, name):
        raise SettingError("model", f"`record` named a table {name!r}. Use letters, digits and underscores.")
    lengths = {len(values) for values in columns.values() if np.ndim(values)}
    if len(lengths) > 1:
        raise SettingError(
            "model", f"`record` gave the table {name} columns of different lengths. Give each a value for every row."
        )
