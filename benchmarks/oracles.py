"""How often a score that could not be better gets `fail`, and what a pass of such a score costs.

The people are those of the real tables. Their true means are simulated, from their own columns.
"""

from collections import Counter

import numpy as np
import pandas as pd
from scipy.special import expit

import fairaudit
from benchmarks import harness

ROWS = 5000
COLUMNS = {  # the attributes, and the groups
    "nhanes_bodyfat": (["age", "income_ratio"], ["sex", "ethnicity"]),
    "mortality_risk": (["age"], ["sex"]),
    "census_income": (["age"], ["sex", "race"]),
    "belgian_motor": (["age"], ["sex"]),
}


def merit(people, attributes, groups, rng):
    """It rises with every column, and scatters more in some categories than in others."""
    level = sum(rng.uniform(0.5, 2) * (people[name].rank(pct=True) - 0.5) for name in attributes)
    codes = [pd.factorize(people[name])[0] for name in groups]
    level += sum(rng.normal(0, 0.4, code.max() + 1)[code] for code in codes)
    return np.asarray(rng.normal(level, rng.uniform(0.1, 1, codes[0].max() + 1)[codes[0]]))


# Each takes the true merit, and the merit that the score believes in.


def risks(rng, true, believed):
    return expit(believed - 1), 1 * (rng.random(len(true)) < expit(true - 1)), {}


def counts(rng, true, believed):
    return np.exp(1 + believed / 2), rng.negative_binomial(3, 3 / (3 + np.exp(1 + true / 2))), {}


def costs(rng, true, believed):
    return 100 * np.exp(believed / 2), rng.gamma(6, 100 * np.exp(true / 2) / 6), {}


def losses(rng, true, believed):
    claims = rng.poisson(0.3 * np.exp(true / 2))
    return 300 * np.exp(believed / 2), rng.gamma(2 * claims, 500), {"scale": "ratio"}


def noisy(rng, true, believed):
    return rng.normal(50 + 8 * believed, 4), 50 + 8 * true, {"label_kind": "fair-score"}


ORACLES = {
    "True risks": risks,
    "Expected counts": counts,
    "Expected costs": costs,
    "Expected losses, mostly zero": losses,
    "Unbiased noisy scores": noisy,
}


def status(people, attributes, groups, oracle, seed, bias=0):
    rng = np.random.default_rng(seed)
    people = people.sample(min(ROWS, len(people)), random_state=seed)[[*attributes, *groups]]
    true = merit(people, attributes, groups, rng)
    older = (people["age"] > people["age"].median()).to_numpy()
    score, fair, settings = ORACLES[oracle](rng, true, true + bias * older)
    table = people.assign(score=score, fair=fair, id=range(len(people)))
    # The tables are simulated, so no value in them is a code and no row a repeat.
    settings |= {
        "real": ["0", *map(str, people["age"].nlargest(1))],
        "id": "id",
        "calibrate": False,
    }
    try:
        columns = {"attributes": attributes, "groups": groups, "correct": False}
        return fairaudit.audit(table, score="score", fair="fair", **columns | settings).status
    except fairaudit.InputError:
        return "asks"


def tally(folder, oracle, audits, bias):
    tables = {name: pd.read_csv(f"{folder}/{name}.csv.gz") for name in COLUMNS}
    names = (list(COLUMNS)[seed % len(COLUMNS)] for seed in range(audits))
    return Counter(
        status(tables[n], *COLUMNS[n], oracle, seed, bias) for seed, n in enumerate(names)
    )


def passes(smallest_share, bias, audits, rows=30_000):
    """The share of passes for a risk score, whose oldest quarter is off by `bias` tolerances."""
    statuses = []
    for seed in range(audits):
        rng = np.random.default_rng(seed)
        risk, age = rng.beta(1.2, 4.2, rows), rng.uniform(21, 75, rows)
        off = bias * 0.022 / 0.75 * (age > np.quantile(age, 0.75))
        table = pd.DataFrame(
            {"age": age, "score": risk, "fair": 1 * (rng.random(rows) < risk + off)}
        )
        settings = {"attributes": "age", "tolerance": 0.022, "smallest_share": smallest_share}
        statuses.append(
            fairaudit.audit(table, score="score", fair="fair", correct=False, **settings).status
        )
    return statuses.count("pass") / audits


if __name__ == "__main__":
    args = harness.arguments(__doc__, data=True, audits=60)
    audits = {0: args.audits, 1: args.audits // 5}  # without a bias, and with one
    runs = [(args.data, name, audits[bias], bias) for name in ORACLES for bias in audits]
    results = iter(harness.in_parallel(tally, runs))
    rows = [
        [name, *(harness.percent(counter[key] / counter.total()) for counter, key in cells)]
        for name, sound, biased in zip(ORACLES, results, results, strict=False)
        for cells in [[(sound, "fail"), (sound, "asks"), (biased, "fail")]]
    ]
    harness.print_table(["Score", "Fail", "Asked", "Control: fail"], rows)
    shares = (0.1, 0.25)
    results = iter(
        harness.in_parallel(passes, [(s, b, args.audits) for s in shares for b in (0, 1)])
    )
    rows = [
        [s, *map(harness.percent, pair)] for s, *pair in zip(shares, results, results, strict=False)
    ]
    harness.print_table(["Smallest share", "Pass, perfect", "Pass, at the limit"], rows)
