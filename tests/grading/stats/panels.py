"""Small random panels of simulated raters, and the pairs that they make, counted the slow way."""

from itertools import permutations

import numpy as np
from hypothesis import strategies as st

from grading.stats.pairs import Labels

# For each item, its labels by physician, and a verdict, where -1 is none.
panels = st.lists(
    st.tuples(st.dictionaries(st.integers(0, 4), st.booleans(), min_size=1), st.integers(-1, 1)),
    min_size=1,
    max_size=25,
)


def as_arrays(panel):
    rows = [(item, who, met) for item, (labels, _) in enumerate(panel) for who, met in labels.items()]
    item, physician, is_met = map(np.array, zip(*rows, strict=True))
    return Labels(item, physician, is_met.astype(int), len(panel)), np.array([verdict for _, verdict in panel], int)


def ordered_pairs(panel):
    """Each is the first physician's label, the second's, and the verdict."""
    return [(a, b, verdict) for labels, verdict in panel for a, b in permutations(labels.values(), 2)]


def simulated(conversations, *, grader_errs=0.15, items=3, physicians=2, seed=0):
    """Labels, verdicts and each item's conversation. Physicians err on 15% of items."""
    rng = np.random.default_rng(seed)
    truth = rng.random(conversations * items) < 0.6
    panel = [
        ({p: met ^ (rng.random() < 0.15) for p in range(physicians)}, int(met ^ (rng.random() < grader_errs)))
        for met in truth
    ]
    return *as_arrays(panel), np.repeat(np.arange(conversations), items)
