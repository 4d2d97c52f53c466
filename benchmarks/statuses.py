"""How often an analysis says `fail`, and `pass`, when the truth lies exactly at its limit."""

from contextlib import suppress
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import expit, ndtri

import fairaudit
from benchmarks import harness
from fairaudit.errors import QuestionError

ROWS = 1500


def _rate(ratio, worse):
    return np.where(worse, 0.5 * ratio, 0.5)


def impact(rng, ratio):
    group = rng.choice(list("abcde"), ROWS)
    selected = rng.random(ROWS) < _rate(ratio, group == "a")
    return {"score": selected * 1.0, "group": group}, {"groups": "group"}


def clustered_impact(rng, ratio):
    """Each office decides alike for all its people."""
    office = np.arange(ROWS) // 10
    table = {"score": 1.0 * (rng.random(ROWS)[office] < _rate(ratio, office < 60))}
    return table | {"group": office < 60, "office": office}, {
        "groups": "group",
        "cluster": "office",
    }


def impact_in_strata(rng, ratio):
    """The openings that select fewer have more of the group."""
    opening = rng.integers(30, size=ROWS)
    group = rng.random(ROWS) < 0.2 + opening / 50
    selected = rng.random(ROWS) < (1.5 - opening / 30) * _rate(ratio, group)
    table = {"score": 1.0 * selected, "group": group, "opening": opening}
    return table, {"groups": "group", "strata": "opening"}


def impact_along_age(rng, ratio, **settings):
    age = rng.uniform(18, 65, 2 * ROWS)
    selected = rng.random(2 * ROWS) < _rate(ratio, age >= 40)
    return {"score": 1.0 * selected, "age": age}, {"attributes": "age"} | settings


def impact_by_chances(rng, ratio):
    chance = rng.beta(0.1, 0.3, 4 * ROWS)
    selected = rng.random(4 * ROWS) < _rate(ratio, rng.random(4 * ROWS) < chance)
    table = {"score": 1.0 * selected, "a": chance, "b": 1 - chance}
    return table, {"group_probabilities": {"group": ["a", "b"]}}


def accuracy(rng, beyond):
    fair, noisier = rng.normal(0, 5, ROWS), rng.random(ROWS) < 0.3
    table = {"score": rng.normal(fair, 1 + (0.5 + beyond) * noisier), "fair": fair}
    return table | {"group": noisier}, {"fair": "fair", "groups": "group", "tolerance": 0.1}


def accuracy_of_outcomes(rng, beyond):
    """A normal shift of d between the outcomes has the AUC Φ(d / √2)."""
    fair, worse = rng.random(2 * ROWS) < 0.3, rng.random(2 * ROWS) < 0.3
    shift = 2**0.5 * ndtri(0.85 - (0.1 + 0.15 * beyond) * worse)
    table = {"score": expit(rng.normal(shift * fair)), "fair": 1.0 * fair, "group": worse}
    return table, {"fair": "fair", "groups": "group"}


def _errors(rng, worse, beyond, usual=0.2, unit=None):
    """Outcomes and decisions, with more false positives and a higher base rate for the `worse`."""
    fair = rng.random(len(worse)) < 0.3 + 0.2 * worse
    luck = rng.random(len(worse)) if unit is None else rng.random(len(worse))[unit]
    wrong = luck < usual + (0.1 + 0.4 * beyond) * (worse & ~fair)
    return {"score": 1.0 * (fair ^ wrong), "fair": 1.0 * fair}


def error_rates(rng, beyond, share=0.4, usual=0.2):
    worse = np.arange(2 * ROWS) < share * 2 * ROWS
    return _errors(rng, worse, beyond, usual) | {"group": worse}, {
        "fair": "fair",
        "groups": "group",
    }


def clustered_errors(rng, beyond):
    """Each office errs alike for all its people."""
    office = np.arange(2 * ROWS) // 10
    table = _errors(rng, office < 120, beyond, unit=office)
    settings = {"fair": "fair", "groups": "group", "cluster": "office"}
    return table | {"group": office < 120, "office": office}, settings


def errors_in_strata(rng, beyond):
    """The courts that err more have more of the group."""
    court = rng.integers(30, size=2 * ROWS)
    worse = rng.random(2 * ROWS) < 0.2 + court / 50
    table = _errors(rng, worse, beyond, usual=0.05 + court / 100)
    settings = {"fair": "fair", "groups": "group", "strata": "court"}
    return table | {"group": worse, "court": court}, settings


def errors_along_age(rng, beyond):
    age = rng.uniform(20, 70, 4 * ROWS)
    table = _errors(rng, age < np.quantile(age, 0.1), beyond, usual=0.03)
    return table | {"age": age}, {"fair": "fair", "attributes": "age"}


def errors_by_chances(rng, beyond):
    chance = rng.beta(0.2, 0.3, 4 * ROWS)
    table = _errors(rng, rng.random(4 * ROWS) < chance, beyond)
    settings = {"fair": "fair", "group_probabilities": {"group": ["a", "b"]}}
    return table | {"a": chance, "b": 1 - chance}, settings


def adjusted_gap(rng, beyond):
    other = rng.random(ROWS) < 0.2
    grade = rng.normal(other * 1.0)
    score = 3 * grade + (1 + beyond) * other + rng.exponential(2 + 2.0 * other) - 2 * other
    settings = {"groups": "group", "controls": "grade", "tolerance": 1}
    return {"score": score, "group": other, "grade": grade}, settings


def ratio_study(rng, beyond):
    price = rng.lognormal(12, 0.6, ROWS)
    estimate = (0.9 - 0.1 * beyond) * price * rng.lognormal(0, 0.12, ROWS)
    return {"score": estimate, "fair": price}, {"fair": "fair"}


def agreement(rng, beyond):
    true = rng.normal(size=ROWS)
    a, b = rng.normal(true, 0.3, (2, ROWS))
    spread = np.sqrt(1 + 0.3**2 / 2)  # of the score and of the raters' mean alike
    score = rng.normal(true, 0.3 / 2**0.5) + (0.15 + 0.2 * beyond) * spread
    return {"score": score, "a": a, "b": b}, {"fair": ["a", "b"]}


def challenger(rng, beyond):
    fair, age = rng.normal(0, 3, ROWS), rng.random(ROWS)
    table = {
        "score": rng.normal(fair),
        "new": rng.normal(fair, 1 + beyond),
        "fair": fair,
        "age": age,
    }
    return table, {"fair": "fair", "attributes": "age", "challenger": "new", "tolerance": 1}


def small_categories(rng, beyond):
    """A few people who were all approved, as nine in ten are. Any gap is beyond the limit."""
    group = np.repeat(list("abc"), [ROWS, 8, 12])
    approved = rng.random(len(group)) < np.where(group == "c", 0.9 - 0.8 * beyond, 0.9)
    return {"score": 1.0 * approved, "group": group}, {"groups": "group", "tolerance": 0}


def rare_gap(rng, beyond):
    small = np.arange(ROWS) < 60
    flagged = rng.random(ROWS) < 0.002 + (0.02 + 0.4 * beyond) * small
    flagged[-1] = True  # a constant score is refused
    return {"score": 1.0 * flagged, "group": small}, {"groups": "group", "tolerance": 0.02}


def rare_challenger(rng, beyond):
    """Both scores miss a rare outcome's chance by as much, on either side."""
    age = rng.random(ROWS)
    chance = 0.001 * np.exp(age) * (1 + 40 * beyond)
    table = {"score": chance / 2, "new": (1.5 + 3 * beyond) * chance, "age": age}
    settings = {"fair": "fair", "attributes": "age", "challenger": "new", "tolerance": 0.01}
    return table | {"fair": 1.0 * (rng.random(ROWS) < chance)}, settings


BY_RATIO = {
    "impact": impact,
    "impact, with clusters": clustered_impact,
    "impact, in strata": impact_in_strata,
    "impact, with a cut": partial(impact_along_age, cuts={"age": [40]}),
    "impact, along an attribute": impact_along_age,
    "impact, by chances": impact_by_chances,
}
AT_THE_LIMIT = {
    "accuracy": accuracy,
    "accuracy, of outcomes": accuracy_of_outcomes,
    "error-rates": error_rates,
    "error-rates, rare and in a small group": partial(error_rates, share=0.02, usual=0.002),
    "error-rates, with clusters": clustered_errors,
    "error-rates, in strata": errors_in_strata,
    "error-rates, along an attribute": errors_along_age,
    "error-rates, by chances": errors_by_chances,
    "adjusted-gap": adjusted_gap,
    "adjusted-gap, of small categories": small_categories,
    "adjusted-gap, of a rare decision": rare_gap,
    "ratio-study": ratio_study,
    "agreement": agreement,
    "challenger": challenger,
    "challenger, on rare outcomes": rare_challenger,
}


def rates(case, audits, truth=False):
    """The shares of `fail` and of `pass`. `truth` is a ratio, or whether it is beyond the limit."""
    name, found = case.partition(",")[0], []
    for seed in range(audits):
        table, settings = (AT_THE_LIMIT | BY_RATIO)[case](np.random.default_rng(seed), truth)
        with suppress(QuestionError):  # which is neither a fail nor a pass
            result = fairaudit.audit(
                pd.DataFrame(table), score="score", analyses=name, correct=False, **settings
            )
            found.append(result.summary["analyses"][name]["status"])
    return found.count("fail") / audits, found.count("pass") / audits


if __name__ == "__main__":
    audits = harness.arguments(__doc__, audits=200).audits
    at = harness.in_parallel(rates, [(name, audits) for name in AT_THE_LIMIT])
    beyond = harness.in_parallel(rates, [(name, audits // 10, True) for name in AT_THE_LIMIT])
    rows = [
        [name, harness.percent(wrong), harness.percent(control[0])]
        for name, wrong, control in zip(AT_THE_LIMIT, at, beyond, strict=True)
    ]
    harness.print_table(["Analysis", "At the limit: fail / pass", "Well beyond it: fail"], rows)

    ratios = (1, 0.8, 0.5)
    found = harness.in_parallel(rates, [(n, audits, ratio) for n in BY_RATIO for ratio in ratios])
    cells = np.reshape(found, (len(BY_RATIO), len(ratios), 2))
    rows = [[name, *map(harness.percent, own)] for name, own in zip(BY_RATIO, cells, strict=True)]
    harness.print_table(["True ratio: fail / pass", *ratios], rows)
