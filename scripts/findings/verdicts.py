"""The verdicts on a paper's claims, as the findings list them."""

from collections.abc import Sequence

import pandas as pd

import wmlab


def verdict_list(experiments: Sequence[wmlab.Results]) -> str:
    """Return a Markdown list of the claims that these experiments judge, each with its verdict and the evidence."""
    claims = pd.concat(results.workflow_table("claims") for results in experiments)
    items = []
    for _, row in claims[claims["verdict"] != "not run"].iterrows():
        _, evidence = row["sentence"].split(f"is {row['verdict']}. ", maxsplit=1)
        items.append(f"- **{row['verdict'].capitalize()}:** “{row['statement']}” {evidence}")
    return "\n".join(items)
