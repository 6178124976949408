"""The table of `claims.csv`, which has the verdict on each claim."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from wmlab.analysis.conditions import Condition
from wmlab.analysis.summary import estimate_as_columns
from wmlab.store.jobs import describe
from wmlab.studies.claims import NOT_RUN, Claim
from wmlab.studies.evidence import ChangedKeys, Evidence, evidence_on, of_experiment
from wmlab.studies.verdict_wording import describe_evidence, describe_verdict


def judge(
    conditions: Sequence[Condition], claims: Sequence[Claim], changed_keys: ChangedKeys = lambda _: []
) -> pd.DataFrame:
    """Return a table with the verdict on each claim. A condition with changed keys is no test of its claims."""
    return pd.DataFrame([_claim_row(conditions, claim, changed_keys) for claim in claims])


def _claim_row(conditions: Sequence[Condition], claim: Claim, changed_keys: ChangedKeys) -> dict[str, Any]:
    """Return a claim's row of the table."""
    row = _row_if_not_run(claim)
    evidence = evidence_on(claim, conditions, changed_keys)
    if evidence is None:
        return row | {"note": _why_not_run(of_experiment(claim, conditions), changed_keys)}
    return row | _verdict_columns(evidence) | _training_columns(evidence)


def _row_if_not_run(claim: Claim) -> dict[str, Any]:
    """Return the claim's row with no result in it. This sets the order of the table's columns."""
    return {
        "claim": claim.claim,
        "source": claim.source,
        "verdict": NOT_RUN,
        "effect": np.nan,
        "low": np.nan,
        "high": np.nan,
        "n": 0,
        "at": "",
        "learned": "",
        "budget": "",
        "statement": claim.statement,
        "test": _test_as_text(claim),
        "published": claim.published,
        "experiment": claim.experiment,
        "note": "",
        "sentence": describe_verdict(claim.statement, "not tested in this run"),
    }


def _why_not_run(conditions: Sequence[Condition], changed_keys: ChangedKeys) -> str:
    """Return a note on why these conditions of a claim's experiment do not test it, or "" if there are none."""
    if not conditions:
        return ""
    changed = dict.fromkeys(key for condition in conditions for key in changed_keys(condition))
    if changed:
        return f"This run changed {', '.join(changed)}."
    return "This run lacks a condition of the claim, or has several versions of one."


def _verdict_columns(evidence: Evidence) -> dict[str, Any]:
    """Return the verdict, the least favourable level, its estimate, any note, and all of that in words."""
    claim = evidence.claim
    columns = {
        "verdict": evidence.verdict,
        "at": describe(claim.at[evidence.worst_level]),
        **estimate_as_columns(evidence.estimate, "effect"),
        "sentence": f"{describe_verdict(claim.statement, evidence.verdict)} {describe_evidence(evidence)}",
    }
    if evidence.failure_note:
        columns["note"] = f"In one condition, {evidence.failure_note}."
    elif evidence.most_diverged:
        columns["note"] = f"{evidence.most_diverged} diverged, and are in no mean."
    return columns


def _training_columns(evidence: Evidence) -> dict[str, str]:
    """Return how many members of the claim's conditions learned and, for networks, how long they could train."""
    learned = sum(condition.counts["learned"] for condition in evidence.conditions)
    members = sum(condition.counts["members"] for condition in evidence.conditions)
    columns = {"learned": f"{learned} of {members}"}
    if train := evidence.conditions[0].jobs[0].config.get("train"):
        columns["budget"] = f"at most {train['epochs']} epochs of {train['epoch_size'] or 'all'} sequences"
    return columns


def _test_as_text(claim: Claim) -> str:
    """Spell out the claim's test, as in "mse (gating=sub / gating=mult) below 1"."""
    operator = " / " if claim.definition.scale == "log" else " − "
    sides = operator.join(describe(side) for side in claim.sides)
    subject = f"{claim.measure} ({sides})" if sides else claim.measure
    margin = " to ".join(f"{bound:g}" for bound in np.atleast_1d(claim.margin))
    return f"{subject} {claim.expect} {margin}"
