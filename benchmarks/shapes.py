"""The default method on fair scores and biases that are neither additive nor polynomial."""

import numpy as np
import pandas as pd

from benchmarks import harness
from fairaudit.registry import discover
from fairaudit.studies.scenarios import periods_of
from fairaudit_plugins.generators import ImageOptions
from fairaudit_plugins.generators.paper import image_period

FAIR_SCORES = {
    "ridge": lambda a, b: 2 * np.exp(-((a - 0.6 * b) ** 2)),
    "bumps": lambda a, b: (
        2 * np.exp(-((a - 1) ** 2) - (b + 1) ** 2) - 1 / (1 + (a + 1) ** 2 + b**2)
    ),
    "ripple": lambda a, b: np.cos(2 * np.hypot(a, b)),
}
WITH_MERIT = "merit and noisy labels"
MERIT, LABEL_NOISE = 1.0, 0.3  # the deviation of each person's own merit, and labels' share of it
# Each comes on top of the paper's bias and noise.
BIASES = {
    "the paper's": lambda a, b: 0 * a,
    "wave": lambda a, b: np.sin(a * b / 2),
    "corner step": lambda a, b: 1.0 * ((a > 0.5) & (b > -0.5)),
    WITH_MERIT: lambda a, b: 0 * a,
}


def period_of(shape, seed):
    return image_period(ImageOptions(), FAIR_SCORES[shape], np.random.default_rng(seed))


def table_of(period):
    """Every row with its truth as `fair`, like a real table."""
    table = pd.DataFrame(period.case.attributes, columns=period.case.attribute_names)
    return table.assign(score=period.case.score, fair=period.truth)


def errors(shape, bias, seed):
    """MSE uncorrected, corrected, and corrected from a score that is only noise."""
    table, rng = table_of(period_of(shape, seed)), np.random.default_rng([seed, 2])
    rows, merit = harness.random_rows(table, 100, seed), MERIT if bias == WITH_MERIT else 0.0
    table["score"] += BIASES[bias](table["x1"], table["x2"])
    merits = rng.normal(0, merit, len(table))
    table = table.assign(score=table["score"] + merits, fair=table["fair"] + merits)
    labels = table.iloc[rows].assign(fair=rng.normal(table["fair"].iloc[rows], LABEL_NOISE * merit))
    fits = [
        harness.corrected(version, ["x1", "x2"], labels)
        for version in (table, harness.with_noise_for_score(table, seed))
    ]
    return [np.mean((values - table["fair"]) ** 2) for values in (table["score"], *fits)]


def table_1_control(labels, seed):
    """The training error of the paper's Table 1, with the score replaced by noise."""
    (period,) = periods_of(discover().choose("generator", "paper-oscillating", {}), seed)
    table = harness.with_noise_for_score(table_of(period), seed)
    sheet = table.iloc[harness.random_rows(table, labels, seed)] if labels else None
    return np.mean((harness.corrected(table, ["x1", "x2"], sheet) - table["fair"]) ** 2)


if __name__ == "__main__":
    seeds = harness.arguments(__doc__, seeds=3).seeds
    jobs = [(s, bias, seed) for s in FAIR_SCORES for bias in BIASES for seed in range(seeds)]
    mses = np.reshape(harness.in_parallel(errors, jobs), (len(FAIR_SCORES), len(BIASES), seeds, 3))
    rows = [
        [shape, *(f"{corrected:.2g} ({control:.2g})" for _, corrected, control in row)]
        for shape, row in zip(FAIR_SCORES, mses.mean(axis=2), strict=True)
    ]
    harness.print_table(["Fair score", *BIASES], rows)
    budgets = range(0, 101, 20)
    mses = harness.in_parallel(table_1_control, [(n, s) for n in budgets for s in range(seeds)])
    means = np.reshape(mses, (-1, seeds)).mean(axis=1)
    harness.print_table(["Labels", *budgets], [["Control", *(f"{m:.2g}" for m in means)]])
