"""Time each measure of similarity on trained networks, and count how often random halves of a condition differ.

wmlab -m experiment=gating_similarity hydra.sweep.dir=alike
python benchmarks/similarity.py alike
"""

import sys
import time

import numpy as np
from scipy import stats

import wmlab
from wmlab.inspection.comparing import Similarities
from wmlab.inspection.looking import members_by_condition
from wmlab.inspection.relabelling import compare_sides
from wmlab.inspection.similarity import METHODS

SPLITS = 1000


def false_alarms(matrix: np.ndarray) -> np.ndarray:
    """Return the share of random halves with p ≤ 0.05: by permuting members, and by a t test of the pairs."""
    rng = np.random.default_rng(0)
    members = np.arange(len(matrix))
    p_values = []
    for _ in range(SPLITS):
        half = rng.permutation(members) < len(members) // 2
        within = matrix[half][:, half][np.triu_indices(half.sum(), 1)]
        by_pairs = stats.ttest_ind(within, matrix[half][:, ~half].ravel(), alternative="greater")
        p_values.append([compare_sides(matrix, half, members, rng, permutations=199).p, by_pairs.pvalue])
    return (np.array(p_values) <= 0.05).mean(axis=0)


results = wmlab.load(sys.argv[1])
members_of_each = members_by_condition(results)
for method in METHODS:
    start = time.process_time()
    similarities = Similarities.measured(results.conditions, members_of_each, method)
    print(f"{method}: {len(similarities.members)} members in {time.process_time() - start:.1f} s of CPU")
    print(similarities.tests().round(4).to_string(index=False))
    for condition in results.conditions:
        places = similarities.counted(condition)
        by_members, by_pairs = false_alarms(similarities.matrix[np.ix_(places, places)])
        print(f"Halves of {condition.name} differ {by_members:.1%} of the time; by a t test of pairs, {by_pairs:.1%}.")
