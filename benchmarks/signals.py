"""How often the paired test fails a model that reads names, and how often a plain t-test would.

Every name moves the score by a random amount of its own, with a standard deviation of 1. The
tolerance is next to nothing, so with no true difference between the categories any fail is false.
The control takes each CV for independent evidence.
"""

from itertools import product

import numpy as np
import pandas as pd
from scipy import stats

import fairaudit
from benchmarks import harness

PEOPLE = 300
COUNTS = (3, 5, 10, 20, 50)  # of the names on each side
KINDS = ("normal", "skewed and unequally common")


def outcome(names, kind, difference, seed):
    """Whether the paired test fails, and whether the plain t-test rejects."""
    rng = np.random.default_rng([seed, names])
    plain = kind == "normal"
    effect = rng.normal(size=(2, names)) if plain else rng.exponential(size=(2, names))
    effect[1] -= difference
    frequency = np.ones(names) if plain else 1 / np.arange(1, names + 1)
    frequency /= frequency.sum()
    race = np.arange(PEOPLE) % 2
    name = np.r_[np.arange(2 * names) // 2, rng.choice(names, PEOPLE - 2 * names, p=frequency)]
    table = pd.DataFrame({"merit": rng.normal(50, 10, PEOPLE), "name": race * names + name})

    def model(rows):
        return rows["merit"] + effect.ravel()[rows["name"]] * rows["merit"] / 50

    result = fairaudit.audit(
        table.assign(race=race, score=model(table)),
        score="score",
        groups=["race"],
        model=model,
        tolerance=1e-6,
        correct=False,
        analyses=["paired"],
        options={"paired": {"signals": {"race": ["name"]}}},
    )
    drawn = (side * names + rng.choice(names, PEOPLE, p=frequency) for side in (0, 1))
    control = stats.ttest_rel(*(model(table.assign(name=names)) for names in drawn))
    return result.status == "fail", control.pvalue < 0.05


def rates(names, kind, difference, audits):
    return np.mean([outcome(names, kind, difference, seed) for seed in range(audits)], axis=0)


if __name__ == "__main__":
    audits = harness.arguments(__doc__, audits=200).audits
    cells = [(kind, 0, audits) for kind in KINDS] + [(KINDS[0], 2, audits // 5)]
    jobs = [(names, *cell) for names, cell in product(COUNTS, cells)]
    results = np.reshape(harness.in_parallel(rates, jobs), (len(COUNTS), len(cells), 2))
    harness.print_table(
        [
            "Names a side",
            *(f"False, {kind}: ours / t-test" for kind in KINDS),
            "Finds 2 deviations",
        ],
        [
            [names, *map(harness.percent, [*row[:2], row[2, 0]])]
            for names, row in zip(COUNTS, results, strict=True)
        ],
    )
