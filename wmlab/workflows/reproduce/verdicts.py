"""The verdicts of a reproduction, as its report and its terminal state them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib import resources
from typing import Any, ClassVar

import pandas as pd
import yaml

from wmlab.analysis.summary import listed
from wmlab.analysis.tables import Block
from wmlab.analysis.words import counted
from wmlab.core.command_text import command
from wmlab.reporting.page import render
from wmlab.reporting.workflow import Opening
from wmlab.store.jobs import JobResult, names_of
from wmlab.studies.claims import CONTRADICTED, FIGURE_NAME, INCONCLUSIVE, NOT_RUN, REPLICATED, STUDIES, published_claims
from wmlab.studies.verdict_wording import describe_verdict

Row = dict[str, Any]  # of `claims.csv`


@dataclass(frozen=True)
class ReproductionNotes:
    """How a job differs from its experiment as that is stated."""

    workflow: ClassVar[str] = "reproduce"

    is_quick: bool
    overrides: list[str]  # that scaled it down or changed it
    changed: list[str]  # the keys among those that keep a claim from being judged


def opening(claims: pd.DataFrame, jobs: Sequence[JobResult], figures: Mapping[str, Sequence[str]]) -> Opening:
    """State the verdicts for the page and the terminal. `figures` has the names of each experiment's."""
    notes = {job.choices["experiment"]: of_job for job in jobs if (of_job := job.notes_as(ReproductionNotes))}
    is_quick = any(of_experiment.is_quick for of_experiment in notes.values())
    rows: Any = claims.to_dict("records")
    judged = [row for row in rows if row["verdict"] != NOT_RUN]
    not_run = [row | {"command": command("reproduce", row["experiment"])} for row in rows if row["verdict"] == NOT_RUN]
    studies = _studies(judged, figures)
    html = render(
        resources.files(__package__).joinpath("verdicts.html.jinja").read_text(encoding="utf-8"),
        studies=studies,
        not_run=not_run,
        quick=is_quick,
        overrides={
            name: " ".join(of_experiment.overrides) for name, of_experiment in notes.items() if of_experiment.overrides
        },
    )
    footnote = f"{len(not_run)} claims were not run. The report says what each needs." if not_run else ""
    if not judged:
        return Opening(html=html, footnote=footnote)
    answer = [sentence for study in studies for sentence in _tallies(study)]
    if is_quick:
        answer.append("This is a quick run, and its verdicts are a preview.")
    title = f"Do the results of {listed(study['title'] for study in studies)} hold? {names_of(jobs)}".strip()
    return Opening(title, answer, html, _for_terminal(studies), footnote)


def _studies(judged: list[Row], figures: Mapping[str, Sequence[str]]) -> list[dict[str, Any]]:
    """Return each paper's title, citation and terms, with the verdicts on its claims."""
    claims = {claim.claim: claim for claim in published_claims()}

    def with_links(row: Row) -> Row:
        """Add the evidence in words, and the names of the figure of the claim's measure and of a related one."""
        claim, names = claims[row["claim"]], figures[row["experiment"]]

        def figure_named(ending: str) -> str:
            return next((name for name in names if name.endswith(f"-{ending}")), "")

        evidence = row["sentence"].removeprefix(describe_verdict(claim.statement, row["verdict"])).strip()
        return row | {"evidence": evidence, "anchor": figure_named(FIGURE_NAME), "related": figure_named(claim.figure)}

    studies = []
    for study in STUDIES:
        if rows := [with_links(row) for row in judged if claims[row["claim"]].study == study]:
            paper = yaml.safe_load((resources.files(f"wmlab.studies.{study}") / "paper.yaml").read_bytes())
            definitions = (claims[row["claim"]].definition for row in rows)
            measures = {definition.term: definition.meaning for definition in definitions}
            studies.append(paper | {"name": study, "verdicts": rows, "measures": measures})
    return studies


def _tallies(study: dict[str, Any]) -> list[str]:
    """Count the verdicts on one paper's claims, and apart from them those on its conjectures."""
    conjectures = {claim.claim for claim in published_claims() if claim.is_conjecture}
    verdicts_by_kind = {
        "claim": [row["verdict"] for row in study["verdicts"] if row["claim"] not in conjectures],
        "conjecture": [row["verdict"] for row in study["verdicts"] if row["claim"] in conjectures],
    }
    return [_tally(given, kind, study["title"]) for kind, given in verdicts_by_kind.items() if given]


def _tally(given: list[str], kind: str, title: str) -> str:
    """Count some verdicts in a sentence."""
    if len(given) == 1:
        return f"The one {kind} of {title} that this run tested is {given[0]}."
    counts = {verdict: given.count(verdict) for verdict in (REPLICATED, CONTRADICTED, INCONCLUSIVE) if verdict in given}
    tally = listed(f"{count} {'is' if count == 1 else 'are'} {verdict}" for verdict, count in counts.items())
    return f"Of the {counted(len(given), kind)} of {title} that this run tested, {tally}."


def _for_terminal(studies: list[dict[str, Any]]) -> Block:
    rows = [
        [row["verdict"], f"{row['statement']} {row['evidence']}\n"] for study in studies for row in study["verdicts"]
    ]
    return Block(["verdict", "claim, and what was measured"], rows)
