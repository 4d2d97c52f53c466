"""The default method on fair scores and biases that are neither additive nor polynomial."""

import numpy as np
import pandas as pd

from benchmarks import harness
from fairaudit_plugins.generators import ImageOptions
from fairaudit_plugins.generators.paper import image_period

FAIR_SCORES = {
    "ridge": lambda a, b: 2 * np.exp(-((a - 0.6 * b) ** 2)),
    "bumps": lambda a, b: (
        2 * np.exp(-((a - 1) ** 2) - (b + 1) ** 2) - 1 / (1 + (a + 1) ** 2 + b**2)
    ),
    "ripple": lambda a, b: np.cos(2 * np.hypot(a, b)),
}
# Each comes on top of the paper's bias and noise.
BIASES = {
    "the paper's": lambda a, b: 0 * a,
    "wave": lambda a, b: np.sin(a * b / 2),
    "corner step": lambda a, b: 1.0 * ((a > 0.5) & (b > -0.5)),
}


def period_of(shape, seed):
    return image_period(ImageOptions(), FAIR_SCORES[shape], np.random.default_rng(seed))


def table_of(period):
    """Every row with its truth as `fair`, like a real table."""
    table = pd.DataFrame(period.case.attributes, columns=period.case.attribute_names)
    return table.assign(score=period.case.score, fair=period.truth)


def errors(shape, bias, seed):
    table = table_of(period_of(shape, seed))
    table["score"] += BIASES[bias](table["x1"], table["x2"])
    rows = harness.random_rows(table, 100, seed)
    corrected = harness.corrected(table, ["x1", "x2"], table.iloc[rows])
    return [np.mean((values - table["fair"]) ** 2) for values in (table["score"], corrected)]


if __name__ == "__main__":
    seeds = harness.arguments(__doc__, seeds=5).seeds
    jobs = [
        (shape, bias, seed) for shape in FAIR_SCORES for bias in BIASES for seed in range(seeds)
    ]
    found = np.reshape(harness.in_parallel(errors, jobs), (len(FAIR_SCORES), len(BIASES), seeds, 2))
    rows = [
        [shape, *(f"{raw:.3g} → {ours:.2g}" for raw, ours in row)]
        for shape, row in zip(FAIR_SCORES, found.mean(axis=2), strict=True)
    ]
    harness.print_table(["Fair score", *BIASES], rows)
