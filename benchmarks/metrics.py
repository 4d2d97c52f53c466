"""How long `largest_bias` takes, and what noise does to it.

The control is the plain largest mean error over every category and every tenth of age.
"""

import time

import numpy as np
import pandas as pd

from benchmarks.harness import arguments, print_table
from fairaudit.metrics import bias_by, impact_ratio, largest_bias

ROWS = 12_000
LABEL_SEED = 1_000_000  # which no run uses
LABEL_SPREADS = (1, 2, 10)  # standard deviations of the labels
# Thirty regions, of which the largest has a quarter of the people and the smallest under 1%.
REGION_SHARES = 1 / np.arange(1, 31) / np.sum(1 / np.arange(1, 31))
# Each bias, as a function of the people. An error's standard deviation is 1.
BIASES = {
    "none": lambda people: 0 * people["age"],
    "along age": lambda people: people["age"] / 60,
    "against a sex": lambda people: -0.6 * (people["sex"] == "F"),
    "against a region of 5%": lambda people: -0.6 * (people["region"] == "region 4"),
}


def draw_people(rows, rng):
    regions = [f"region {number}" for number in range(len(REGION_SHARES))]
    return pd.DataFrame(
        {
            "age": rng.uniform(20, 70, rows),
            "sex": rng.choice(["F", "M"], rows),
            "region": rng.choice(regions, rows, p=REGION_SHARES),
        }
    )


def plain_largest(errors, people, age_ranges):
    windows = [pd.qcut(people["age"], age_ranges), people["sex"], people["region"]]
    return max((errors.groupby(by).mean() - errors.mean()).abs().max() for by in windows)


def metric_of(errors, people, label_spread=2):
    fair = np.random.default_rng(LABEL_SEED).normal(0, label_spread, len(errors))
    return largest_bias(fair, fair + errors, sensitive_features=people)


def timing(runs):
    rng = np.random.default_rng(0)
    people, fair = draw_people(ROWS, rng), rng.normal(50, 10, ROWS)
    score = rng.normal(fair)

    def milliseconds(metric, columns):
        times = []
        for _ in range(runs):
            start = time.process_time()
            metric(fair, score, sensitive_features=people[columns])
            times.append(time.process_time() - start)
        return f"{1000 * np.median(times):.0f} ms"

    metrics = (largest_bias, impact_ratio, bias_by)
    print_table(
        [f"{ROWS:,} rows", *(f"`{metric.__name__}`" for metric in metrics)],
        [
            [", ".join(columns), *(milliseconds(metric, columns) for metric in metrics)]
            for columns in (["age"], ["age", "sex"], ["age", "sex", "region"])
        ],
    )


def noise(runs):
    """The mean estimate beside the truth, which is the largest bias of a quarter or a category."""
    table = []
    for name, bias_of in BIASES.items():
        for rows in (1000, ROWS):
            results = []
            for seed in range(runs):
                rng = np.random.default_rng(seed)
                people = draw_people(rows, rng)
                bias = bias_of(people)
                errors = bias + rng.normal(size=rows)
                truth, control = plain_largest(bias, people, 4), plain_largest(errors, people, 10)
                metrics = [metric_of(errors, people, spread) for spread in LABEL_SPREADS]
                results.append([truth, *metrics, control])
            table.append([name, f"{rows:,}", *(f"{mean:.2f}" for mean in np.mean(results, axis=0))])
    spreads = [f"Labels' SD {spread}" for spread in LABEL_SPREADS]
    print_table(["Bias", "Rows", "Truth", *spreads, "Control"], table)


def hiding(runs):
    """How often a model with half the bias is preferred to one that is as noisy, or noisier."""
    table, spreads = [], (1, 2, 4, 8)
    for name, bias_of in list(BIASES.items())[1:]:
        wins = np.zeros(len(spreads))
        for seed in range(runs):
            rng = np.random.default_rng(seed)
            people = draw_people(ROWS, rng)
            bias = bias_of(people)
            better = metric_of(bias / 2 + rng.normal(size=ROWS), people)
            wins += [better < metric_of(rng.normal(bias, spread), people) for spread in spreads]
        table.append([name, *(f"{share:.0%}" for share in wins / runs)])
    print_table(["Bias", *(f"Rival's noise × {spread}" for spread in spreads)], table)


PARTS = {"timing": timing, "noise": noise, "hiding": hiding}

if __name__ == "__main__":
    options = arguments(__doc__, parts=PARTS, runs=40)
    for part in options.only:
        PARTS[part](options.runs)
