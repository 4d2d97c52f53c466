"""Verdicts by a growth chart with a row for each month and sex, and no labels.

The control is the same chart as a publisher would band it, in eight bands of two years.
"""

import numpy as np
import pandas as pd

import fairaudit
from benchmarks import harness

MONTHS, ROWS, SPREAD = np.arange(24, 216), 3000, 5.0
# By name: the verdict that is counted, the tolerance, and the bias of the youngest eighth.
TRUTHS = {
    "Fail, no bias": ("fail", 0, 0),
    "Pass, 1% beyond": ("pass", 1.5, 1.01 * 1.5),
    "Pass, no bias": ("pass", 1.5, 0),
    "Fail, at twice the tolerance": ("fail", 1.5, 3),
}


def _mean(table):
    return 75 + 0.45 * table["month"] + 3 * (table["sex"] == "M")


def _chart(by_month):
    table = pd.MultiIndex.from_product([MONTHS, ["F", "M"]], names=["month", "sex"]).to_frame(False)
    table = table.assign(mean=_mean(table), sd=SPREAD, n=300)
    if by_month:
        return table
    first = table["month"] // 24 * 24
    bands = table.groupby([first.astype(str) + "-" + (first + 23).astype(str), "sex"])["mean"]
    sd = np.sqrt(bands.var(ddof=0) + SPREAD**2)
    return pd.DataFrame({"mean": bands.mean(), "sd": sd, "n": 300 * 24}).reset_index()


def verdict(by_month, skewed, tolerance, bias, seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"month": rng.choice(MONTHS, ROWS), "sex": rng.choice(["F", "M"], ROWS)})
    noise = rng.exponential(size=ROWS) - 1 if skewed else rng.normal(size=ROWS)
    table["score"] = _mean(table) + SPREAD * noise + bias * 8 / 7 * (table["month"] < 48)
    columns = {"attributes": "month", "groups": "sex", "reference_by": ["month", "sex"]}
    settings = {"reference": _chart(by_month), "tolerance": tolerance, "correct": False}
    return fairaudit.audit(table, score="score", **columns, **settings).summary["verdict"]


if __name__ == "__main__":
    seeds, rows = range(harness.arguments(__doc__, audits=100).audits), []
    for name, *kind in (("By month", 1, 0), ("By month, skewed", 1, 1), ("Control", 0, 0)):
        rows.append([name])
        for counted, *truth in TRUTHS.values():
            verdicts = harness.in_parallel(verdict, [(*kind, *truth, seed) for seed in seeds])
            rows[-1].append(harness.percent(np.mean(np.array(verdicts) == counted)))
    harness.print_table(["Chart", *TRUTHS], rows)
