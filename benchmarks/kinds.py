"""Wrong verdicts on each kind of score and evidence, and on a bias that few rows carry.

Each kind draws a table with every row's `truth`, the expectation of its label. The largest true
bias is that of an audit with the truth as labels. The tolerance is then set at it, where a `fail`
is wrong, and just below it, where a `pass` is. Two controls show that a kind can tell: how often
its
bias is found at all, and how often bands that allow for no unseen label pass it.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import expit

from benchmarks import accuracy, harness
from fairaudit.evidence.bias import Bias
from fairaudit.evidence.question import Question
from fairaudit.inputs.settings import Settings
from fairaudit.workflows.audit import people_for

JUST_BELOW = 0.99


def _people(rng, rows):
    table = pd.DataFrame(
        {"age": rng.uniform(20, 70, rows).round(2), "merit": rng.normal(size=rows)}
    )
    return table, (table["age"] < 25).to_numpy(), table["merit"].to_numpy()


def outcomes(rate):
    def draw(rng, strength):
        table, young, merit = _people(rng, 6000)
        score = expit(np.log(rate / (1 - rate)) + 0.7 * merit)
        truth = np.minimum(score + strength * young * rate**0.5 / 2, 1)
        return (
            table.assign(score=score, truth=truth, fair=1.0 * (rng.random(6000) < truth)),
            2000,
            {},
        )

    return draw


def losses(rng, strength):
    table, young, merit = _people(rng, 20_000)
    score, exposure = 150 * np.exp(0.4 * merit), rng.uniform(0.1, 1, 20_000)
    truth = score * (1 + 2 * strength * young)
    paid = rng.poisson(exposure * truth / 1500) * rng.lognormal(np.log(1500) - 0.5, 1, 20_000)
    table = table.assign(score=score, truth=truth, fair=paid / exposure, exposure=exposure)
    return table, 20_000, {"scale": "ratio", "weight": "exposure"}


def _plain(rng, strength, rows=3000):
    table, young, merit = _people(rng, rows)
    truth = 3 * merit - 2 * strength * young
    return table.assign(score=3 * merit, truth=truth, fair=rng.normal(truth))


def weights(rng, strength):
    return _plain(rng, strength).assign(weight=rng.lognormal(0, 1, 3000)), 600, {"weight": "weight"}


def predictable(rng, strength):
    """Most of the gap follows the score, so the unlabelled rows carry much of the estimate."""
    table = _plain(rng, strength, 1000)
    return table.assign(score=2 * table["score"]), 150, {}


def calibrated(rng, strength):
    """Points that fall with a risk, and that depend on age."""
    table, young, merit = _people(rng, 4000)
    risk = merit + 0.04 * (table["age"] - 45)
    truth = np.minimum(expit(risk - 1.5) + 0.3 * strength * young, 1)
    table = table.assign(
        score=(700 - 40 * risk).round(), truth=truth, fair=1.0 * (rng.random(4000) < truth)
    )
    return table, 1500, {"calibrate": True, "scale": "probability"}


def calibrated_precisely(rng, strength):
    """Nearly exact labels, on a steep curve of a score that mostly follows age."""
    table, young, merit = _people(rng, 2000)
    score = 0.3 * merit + 0.08 * (table["age"] - 45)
    truth = np.exp(score) + strength * young * (merit > 0)
    return (
        table.assign(score=score, truth=truth, fair=rng.normal(truth, 0.05)),
        400,
        {"calibrate": True},
    )


def bands_of_outcomes(rng, strength):
    table, young, _ = _people(rng, 4000)
    truth = 0.02 * np.exp(0.04 * (table["age"] - 45))
    table = table.assign(
        score=truth + 0.3 * strength * young, truth=truth, fair=1.0 * (rng.random(4000) < truth)
    )
    bands = accuracy.band_table(table[3400:], ["age"])
    return table[:3400], 0, {"reference": bands, "reference_by": "age", "scale": "probability"}


def groups(rng, strength):
    table = _plain(rng, 0).assign(
        region=rng.choice(list("abcde"), 3000, p=[0.05, 0.1, 0.15, 0.3, 0.4])
    )
    shift = 2 * strength * (table["region"] == "b")
    return table.assign(score=table["score"] + shift), 300, {"attributes": [], "groups": ["region"]}


def clusters(rng, strength):
    table = _plain(rng, strength)
    table["office"] = (table["age"] + rng.normal(0, 2, 3000)).rank().astype(int) // 15
    return (
        table.assign(fair=table["fair"] + rng.normal(size=201)[table["office"]]),
        1000,
        {"cluster": "office"},
    )


def by_reference(form):
    def draw(rng, strength):
        table, young, merit = _people(rng, 2400)
        truth = 3 * np.exp(0.5 * merit) + 0.05 * table["age"]
        table = table.assign(score=truth + 2 * strength * young, truth=truth, fair=truth)
        table, others = table[:1600], table[1600:]
        bands = accuracy.band_table(others, ["age"])
        return (
            table,
            0,
            {
                "reference": bands if form == "bands" else others[["age", "fair"]],
                "reference_by": "age",
            },
        )

    return draw


def few_rows(noise, share, size, whole=False, labels=100):
    """A `share` of the youngest tenth are wronged by `size`, and the others not at all."""

    def draw(rng, strength):
        table, young, merit = _people(rng, 2000)
        score = np.clip((3 + merit).round(), 1, 6) if whole else 3 + merit
        truth = score + strength * young * (rng.random(2000) < share) * size
        return table.assign(score=score, truth=truth, fair=rng.normal(truth, noise)), labels, {}

    return draw


def rare_defaults(rng, strength):
    table, young, merit = _people(rng, 2000)
    score = 0.005 * np.exp(0.2 * merit)
    truth = np.where(young & (strength > 0), 0.05, score)
    return (
        table.assign(score=score, truth=truth, fair=1.0 * (rng.random(2000) < truth)),
        150,
        {"scale": "probability"},
    )


def rare_by_age(scale):
    """So rare that the labels often hold no event, while the score rightly rises with age."""

    def draw(rng, strength):
        table, young, _ = _people(rng, 2000)
        score = 0.005 * np.exp(0.04 * (table["age"] - 45))
        truth = score * (1 + 20 * strength * young)
        fair = 1.0 * (rng.random(2000) < truth)
        return table.assign(score=score, truth=truth, fair=fair), 300, {"scale": scale}

    return draw


KINDS = {
    "0/1 outcomes at 2%": outcomes(0.02),
    "0/1 outcomes at 30%": outcomes(0.3),
    "Hardly any events": rare_by_age("probability"),
    "Hardly any events, by ratio": rare_by_age("ratio"),
    "Mostly-zero losses, by ratio": losses,
    "Weights": weights,
    "A predictable gap": predictable,
    "Calibrated points": calibrated,
    "Calibrated, precise labels": calibrated_precisely,
    "Groups alone": groups,
    "Clusters": clusters,
    "A reference of people": by_reference("people"),
    "A reference of bands": by_reference("bands"),
    "Bands of rare outcomes": bands_of_outcomes,
    "Few rows: whole grades": few_rows(0, 0.15, 1, whole=True),
    "Few rows: whole grades, 1,000 labels": few_rows(0, 0.03, 2, whole=True, labels=1000),
    "Few rows: rare defaults": rare_defaults,
    "Few rows: amid noise": few_rows(0.3, 0.15, 1, labels=400),
    "Few rows: beyond every gap seen": few_rows(0.1, 0.05, 5, labels=300),
}


def _bias(table, settings, seed):
    given = Settings(
        **{"data": table, "score": "score", "attributes": ["age"], "fair": "fair"} | settings
    )
    return Question.of(people_for(given), given.calibrate).bias(seed)


def _true_largest(table, settings):
    if "reference" in settings:  # a table is judged on its own bands
        found = _bias(table.assign(fair=np.nan), settings, 0)
        gap = (table["score"] - table["truth"]).to_numpy()[np.argsort(table["score"].to_numpy())]
        return np.abs(found.population.means(gap) - gap.mean())[found.examined].max()
    return np.nanmax(np.abs(_bias(table.assign(fair=table["truth"]), settings, 0).value[:-1]))


def rates(kind, audits):
    """Shares of: fail with no bias, fail at the tolerance, pass just beyond it; the controls."""
    found = []
    for seed in range(audits):
        judged = []
        for strength in (0, 1):
            rng = np.random.default_rng([seed, strength, 7])
            table, labels, settings = KINDS[kind](rng, strength)
            judged.append(_bias(table.assign(fair=table["fair"].head(labels)), settings, seed))
        (unbiased, biased), largest = judged, _true_largest(table, settings)
        seen_only = replace(biased.estimates, unseen=0 * biased.estimates.unseen)
        trusting = Bias.banded(biased.population, seen_only, rng, biased.basis)
        found.append(
            [
                unbiased.verdict(0) == "fail",
                biased.verdict(largest) == "fail",
                biased.verdict(JUST_BELOW * largest) == "pass",
                biased.verdict(0) == "fail",
                trusting.verdict(JUST_BELOW * largest) == "pass",
            ]
        )
    return np.mean(found, axis=0)


if __name__ == "__main__":
    given = harness.arguments(__doc__, audits=400)
    found = harness.in_parallel(rates, [(kind, given.audits) for kind in KINDS])
    rows = [[kind, *map(harness.percent, row)] for kind, row in zip(KINDS, found, strict=True)]
    wrong = ["Fail, no bias", "Fail, at tolerance", "Pass, beyond"]
    harness.print_table(["Kind", *wrong, "Control: found", "Control: trusting pass"], rows)
