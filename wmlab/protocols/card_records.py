"""The tables of a finished game of card sorting, and their description."""

from dataclasses import replace
from math import ceil

import numpy as np

from wmlab.core.description import Curve, Description, Measure
from wmlab.core.result import NOT_LEARNED, OK, Columns
from wmlab.tasks.environments.card_sorting import ERRORS, LOGGED, ROUND, TRIAL, TRIALS, CardSorting, Game

TRIALS_PER_ROUND_CAP = 1000
_LATE_ROUNDS = 10
_CURVE_POINTS = 100  # of the accuracy curve, if all members play equally many trials
_TRIALS_PER_POINT = 100  # of the accuracy curve, if they do not
_STANDARD_ERRORS = 3  # an accuracy this far above a guesser's is clearly better
CRITERION = (
    "it finished its run, and most of its late choices followed the sorting rule. It must clearly beat a player who "
    "guesses and, if the rule changed, a player who always sorts by the same dimension"
)
_ON_THE_RULE = "Proportion of choices on the rule"
DESCRIPTION = Description(
    measures=(
        Measure(
            "late_errors", "Errors per round, last 10 rounds", "count", "lower", headline=True, reference="optimum"
        ),
        Measure("total_errors", "Errors in all", "count", "lower", drawn=False),
        Measure("perseveration", "Proportion of errors that follow the previous rule", "share"),
        Measure("errors", "Errors", "count", "lower", among="finished", reference="optimum", table="rounds"),
        Measure(
            "late_accuracy",
            f"{_ON_THE_RULE}, last tenth of the trials",
            "share",
            "higher",
            drawn=False,
            chance="chance",
            reference="chance",
        ),
        Measure(
            "accuracy", _ON_THE_RULE, "share", "higher", chance="chance", reference="chance", table="accuracy_by_trial"
        ),
    ),
    figures=(Curve("rounds", "round", "errors", "Errors in each round", log_panel=True),),
    facts=("rounds", "trials", "capped", "optimum", "chance"),
)


def describe_games(task: CardSorting) -> Description:
    """Describe the tables that `game_record` makes.

    In the classic task the headline is the errors in a round. In other forms of the task rounds differ in length, so
    the headline is accuracy.
    """
    if task.is_classic:
        return replace(DESCRIPTION, criterion=CRITERION)
    measures = {measure.name: measure for measure in DESCRIPTION.measures}
    measures["late_errors"] = replace(measures["late_errors"], headline=False, drawn=False)
    measures["late_accuracy"] = replace(measures["late_accuracy"], headline=True, drawn=True)
    figures = [Curve("accuracy_by_trial", "trial", "accuracy", "Accuracy along the run", name="accuracy")]
    if task.schedule:
        measures["kept"] = Measure("kept", "Accuracy on the old rules, as a phase starts", "share", table="phases")
        figures.append(Curve("phases", "phase", "kept", "What is kept when the rules change", levels=True))
    return replace(DESCRIPTION, measures=tuple(measures.values()), figures=tuple(figures), criterion=CRITERION)


def game_record(task: CardSorting, game: Game, rounds_asked: int | None) -> dict[str, Columns]:
    """Return one member's rows of each table. `rounds_asked` is None if only the trials bounded the run."""
    rounds_finished = int(game.state[ROUND])
    trials_played = int(game.state[TRIAL])
    errors, perseverative, trials = game.tally[:rounds_finished].T
    rules, is_right = np.divmod(game.history[:trials_played], 2)
    record: dict[str, Columns] = {
        "members": _members_row(task, game, rounds_asked, rules, is_right),
        "rounds": {
            "round": np.arange(1, rounds_finished + 1),
            "errors": errors,
            "perseverative": perseverative,
            "trials": trials,
        },
    }
    if not task.is_classic:
        trials_per_point = ceil(trials_played / _CURVE_POINTS) if rounds_asked is None else _TRIALS_PER_POINT
        record["accuracy_by_trial"] = _accuracy_rows(is_right, trials_per_point)
    if task.schedule:
        record["phases"] = _phase_rows(task, rules, is_right)
    if len(game.log):
        record["trials"] = _trial_rows(task, game.log[:trials_played])
    return record


def row_if_diverged(task: CardSorting) -> Columns:
    """Return the row of `members` for an agent that diverged before its game was over."""
    measures = dict.fromkeys(("late_errors", "late_accuracy", "total_errors", "perseveration"), np.nan)
    return measures | {"capped": False} | _task_facts(task)


def _members_row(
    task: CardSorting, game: Game, rounds_asked: int | None, rules: np.ndarray, is_right: np.ndarray
) -> Columns:
    """Return the member's row of `members`. `rules` and `is_right` have an entry for each trial that it played."""
    rounds_finished = int(game.state[ROUND])
    trials_played = int(game.state[TRIAL])
    errors, perseverative, trials = game.tally[:rounds_finished].T
    is_capped = _is_capped(task, game, rounds_asked)
    is_complete = rounds_finished > 0 and not is_capped

    # The criterion looks at the last tenth of the trials or at the late rounds, whichever is longer.
    late_trials = max(trials_played // 10, trials_played - trials[:-_LATE_ROUNDS].sum())
    finished_its_run = bool(task.block) or is_complete
    learned = finished_its_run and _follows_the_rule(rules[-late_trials:], is_right[-late_trials:], task.dimensions)

    late_errors = errors[-_LATE_ROUNDS:]
    # Leaving out the round that a member could not finish would flatter it.
    unfinished_errors = 0 if is_complete else game.tally[rounds_finished:, ERRORS].sum()
    errors_after_a_change = errors[1:].sum()
    return {
        "status": OK if learned else NOT_LEARNED,
        "late_errors": (late_errors.sum() + unfinished_errors) / max(len(late_errors), 1),
        "late_accuracy": _accuracy(is_right[-max(trials_played // 10, 1) :]),
        "total_errors": float(game.tally[:, ERRORS].sum()),
        "perseveration": perseverative.sum() / errors_after_a_change if errors_after_a_change else np.nan,
        "rounds": rounds_finished,
        "trials": trials_played,
        "capped": is_capped,
        **_task_facts(task),
    }


def _is_capped(task: CardSorting, game: Game, rounds_asked: int | None) -> bool:
    """Say whether the member ran out of trials before its last round or, with no last round, got stuck in one."""
    rounds_finished = int(game.state[ROUND])
    if rounds_asked is not None:
        return rounds_finished < rounds_asked
    trials_in_open_round = game.tally[rounds_finished:, TRIALS].sum()
    return bool(not task.block and trials_in_open_round > TRIALS_PER_ROUND_CAP)


def _task_facts(task: CardSorting) -> dict[str, float]:
    """Return the columns of `members` that depend on the task alone."""
    optimum = {"optimum": task.optimum} if task.is_classic else {}
    return optimum | {"chance": 1 / task.dimensions}


def _follows_the_rule(rules: np.ndarray, is_right: np.ndarray, dimensions: int) -> bool:
    """Say whether the accuracy on these trials is above a half, above guessing, and above keeping to one dimension."""
    guessing = 1 / dimensions
    clearly_above_guessing = guessing + _STANDARD_ERRORS * np.sqrt(guessing * (1 - guessing) / len(is_right))
    # If the rule never changed, keeping to one dimension is the right thing to do, and so sets no bar.
    keeping_to_one_dimension = np.bincount(rules).max() / len(rules) if np.ptp(rules) else 0
    return bool(is_right.mean() > max(0.5, clearly_above_guessing, keeping_to_one_dimension))


def _accuracy_rows(is_right: np.ndarray, trials_per_point: int) -> Columns:
    """Return the rows of `accuracy_by_trial`: the accuracy in each whole stretch of that many trials."""
    points = len(is_right) // trials_per_point
    return {
        "trial": trials_per_point * np.arange(1, points + 1),
        "accuracy": is_right[: points * trials_per_point].reshape(points, trials_per_point).mean(axis=1),
    }


def _phase_rows(task: CardSorting, rules: np.ndarray, is_right: np.ndarray) -> Columns:
    """Return the rows of `phases`, one for each phase of the task's schedule.

    `kept` is the accuracy in the phase's first eighth on the rules that the phase before also had, and `added` is the
    same on the new rules. `at_end` is the accuracy in the last eighth.
    """
    eighth = task.phase // 8
    old_rule_counts = [0, *task.schedule]
    rows = []
    for index, rule_count in enumerate(task.schedule):
        start = index * task.phase
        stop = start + task.phase
        is_right_early = is_right[start : start + eighth]
        is_old_rule = rules[start : start + eighth] < old_rule_counts[index]
        rows.append(
            {
                "phase": index + 1,
                "rules": rule_count,
                "kept": _accuracy(is_right_early[is_old_rule]),
                "added": _accuracy(is_right_early[~is_old_rule]),
                "at_end": _accuracy(is_right[stop - eighth : stop]),
            }
        )
    return {name: [row[name] for row in rows] for name in rows[0]}


def _trial_rows(task: CardSorting, log: np.ndarray) -> Columns:
    """Return the rows of `trials` from the game's log, with a column for each dimension of the card."""
    rule, choice, is_rewarded = log[:, : len(LOGGED)].T.copy()
    card_columns = {f"card_{dimension}": log[:, len(LOGGED) + dimension].copy() for dimension in range(task.dimensions)}
    return {
        "trial": np.arange(len(log)),
        "rule": rule,
        "choice": choice,
        "correct": rule == choice,
        "reward": np.where(is_rewarded, task.reward_right, task.reward_wrong),
        **card_columns,
    }


def _accuracy(is_right: np.ndarray) -> float:
    """Return the share of trials that were right, or NaN if there are none."""
    return is_right.mean() if len(is_right) else np.nan
