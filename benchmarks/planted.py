"""Every test, by every way of naming people, under every design, with a known truth.

The harm is in multiples of the limit: none, a mild one just beyond it, and a gross one.
"""

from collections import Counter
from itertools import product

import numpy as np
import pandas as pd

import fairaudit
from benchmarks import harness
from fairaudit.errors import QuestionError
from fairaudit.testing.planted import DESIGNS, NAMINGS, gathered

HARMS = {"none": 0, "mild": 1.3, "gross": 4}
SHARE = 0.15  # of the people, who may be harmed

# Each takes the generator and every row's harm, and gives columns and settings. A bias is a
# window's gap less everyone's, so a harm to its people must be larger by 1 / (1 − SHARE).


def bias(rng, harm):
    fair = rng.normal(50, 10, len(harm))
    score = rng.normal(fair, 2) - 2 * harm / (1 - SHARE)
    return {"fair": fair, "score": score}, {"fair": "fair", "tolerance": 2, "analyses": []}


def impact(rng, harm):
    return {"score": 1 * (rng.random(len(harm)) < 0.9 * 0.8**harm)}, {"favourable": "high"}


def accuracy(rng, harm):
    fair = rng.normal(50, 10, len(harm))
    score = rng.normal(fair, 1 + harm / 2)
    return {"fair": fair, "score": score}, {"fair": "fair", "tolerance": 0.2}


def error_rates(rng, harm):
    fair = rng.random(len(harm)) < 0.5
    wrong = rng.random(len(harm)) < 0.005 + 0.1 * harm * ~fair
    return {"fair": 1 * fair, "score": 1 * (fair ^ wrong)}, {"fair": "fair"}


def adjusted_gap(rng, harm):
    years = rng.uniform(0, 30, len(harm))
    columns = {"years": years, "score": rng.normal(50 + years, 2) - 2 * harm}
    return columns, {"controls": "years", "tolerance": 2}


def pay_gap(rng, harm):
    return {"score": 40_000 * rng.lognormal(0, 0.01, len(harm)) * (1 - 0.05 * harm)}, {}


def ratio_study(rng, harm):
    price = rng.lognormal(12, 0.6, len(harm))
    score = price * rng.lognormal(0, 0.08, len(harm)) * (1 + 0.1 * harm)
    return {"fair": price, "score": score}, {"fair": "fair", "scale": "ratio"}


def agreement(rng, harm):
    skill = rng.normal(3.5, 1, len(harm))
    first, second, score = rng.normal(skill, 0.15, (3, len(harm)))
    columns = {"first": first, "second": second, "score": score - 0.1 * harm}
    return columns, {"fair": ["first", "second"]}


def paired(rng, harm):
    """The model reads an input that restates the declared column, or else the chances."""
    merit = rng.normal(50, 10, len(harm))

    def model(rows):
        return rows["merit"] - 2 * harm.max() * (rows["b"] > 0.5 if "b" in rows else rows["marked"])

    return {"merit": merit, "marked": harm > 0}, {"model": model, "tolerance": 2}


def challenger(rng, harm):
    fair = rng.normal(50, 10, len(harm))
    new = rng.normal(fair, 1) - 2 * harm / (1 - SHARE)
    columns = {"fair": fair, "score": rng.normal(fair, 5), "new": new}
    return columns, {"fair": "fair", "challenger": "new", "tolerance": 2}


TESTS = {
    test.__name__.replace("_", "-"): test
    for test in (
        bias,
        impact,
        accuracy,
        adjusted_gap,
        pay_gap,
        ratio_study,
        agreement,
        challenger,
        error_rates,
        paired,
    )
}


def audited(test, naming, design, harm, seed=0, rows=6000):
    rng = np.random.default_rng(seed)
    marked = rng.random(rows) < SHARE
    columns, settings = gathered(naming, design, marked, rng)
    scores, more = TESTS[test](rng, HARMS[harm] * marked)
    table = pd.DataFrame(columns | scores)
    return fairaudit.audit(table, **settings | {"analyses": test} | more)


def status_of(result, test):
    """The test's own, so that no other test can answer for it."""
    return result.verdict if test == "bias" else result.summary["analyses"][test]["status"]


def tally(test, harm, seeds):
    """A run that stops at a question counts as inconclusive."""
    found = Counter()
    for naming, design, seed in product(NAMINGS, DESIGNS, range(seeds)):
        try:
            found[status_of(audited(test, naming, design, harm, seed), test)] += 1
        except QuestionError:
            found["inconclusive"] += 1
    return found


if __name__ == "__main__":
    seeds = harness.arguments(__doc__, seeds=2).seeds
    found = iter(harness.in_parallel(tally, [(t, harm, seeds) for t in TESTS for harm in HARMS]))
    statuses = ("pass", "inconclusive", "fail")
    rows = [
        [
            test,
            *(
                " / ".join(str(counts[s]) for s in statuses)
                for _, counts in zip(HARMS, found, strict=False)
            ),
        ]
        for test in TESTS
    ]
    harness.print_table([" / ".join(statuses), *HARMS], rows)
