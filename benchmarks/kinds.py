"""Wrong verdicts on each kind of score and evidence, and on a bias that few rows carry.

Each kind draws a table with every row's `truth`, the expectation of its label. The largest true
bias is that of an audit with the truth as labels. The tolerance is then set at it, where a `fail`
is wrong, and just below the largest that a `pass` vouches for, where a `pass` is. Two controls show
that a kind can tell: how often its bias is found at all, and how often bands that allow for no
unseen label pass it.
"""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import expit

from benchmarks import accuracy, harness
from fairaudit.errors import QuestionError
from fairaudit.evidence.bias import Bias
from fairaudit.evidence.cohort import Cohort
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


def calibrated_jump(rng, strength):
    """The labels jump at one score, and the score mostly follows age."""
    table, young, merit = _people(rng, 2000)
    score = 0.05 * merit + 0.08 * (table["age"] - 45)
    truth = 0.3 * score + 2.0 * (score > rng.uniform(-1, 1)) + strength * young * (merit > 0)
    table = table.assign(score=score, truth=truth, fair=rng.normal(truth, 0.1))
    return table, 1000, {"calibrate": True}


def hidden(wronged, probability=False, labels=1500, attributes=1, groups=2):
    """A bias that is `wronged(table)` deviations of a label, which means along columns miss."""

    def draw(rng, strength):
        table, _, merit = _people(rng, 3000)
        names = [f"x{at}" for at in range(attributes - 1)], [f"g{at}" for at in range(groups)]
        table[names[0]] = rng.random((3000, attributes - 1))
        table[names[1]] = rng.choice(["a", "b"], (3000, groups))
        bias = strength * wronged(table)
        if probability:
            score, truth = expit(merit - 1), expit(merit - 1 + 2 * bias)
            table = table.assign(score=score, truth=truth, fair=1.0 * (rng.random(3000) < truth))
        else:
            table = table.assign(
                score=3 * merit + bias, truth=3 * merit, fair=rng.normal(3 * merit)
            )
        table["age"] = table["age"].mask(table["g1"].eq("a") & (rng.random(3000) < 0.2))
        settings = {"attributes": ["age", *names[0]], "groups": names[1]}
        return table, labels, settings | ({"scale": "probability"} if probability else {})

    return draw


def crossed(table):
    return np.where(table["g0"] == table["g1"], 0.5, -0.5)


def by_level(table):
    return np.where(table["g0"] == "a", -0.5, 0.5) * table["merit"]


def merit_differs(rng, strength):
    """A noisy score, where one group truly deserves more. Noise is no bias at any level."""
    table = _plain(rng, strength).assign(group=rng.choice(["a", "b"], 3000))
    more = 3 * (table["group"] == "a")
    truth = table["truth"] + more
    table = table.assign(score=rng.normal(table["score"] + more, 2), truth=truth, fair=truth)
    return table, 1000, {"groups": ["group"]}


def chosen_by_score(rng, strength):
    """The same, with labels that are likelier the higher the score."""
    table, _, settings = merit_differs(rng, strength)
    chance = expit((table["score"] - 2) / 2)
    return (
        table.assign(fair=table["fair"].where(rng.random(3000) < chance)),
        3000,
        settings | {"chosen_by": "score"},
    )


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
    "Calibrated, with a jump": calibrated_jump,
    "Crossed groups": hidden(crossed),
    "Crossed groups, on probabilities": hidden(crossed, probability=True),
    "A group by an attribute": hidden(lambda t: 1.0 * (t["g0"] == "a") * (t["age"] > 55)),
    "A narrow range": hidden(lambda t: 1.5 * (t["age"] > 68.5)),
    "By the score's level": hidden(by_level),
    "By the score's level, on probabilities": hidden(by_level, probability=True),
    "Five attributes and eight groups": hidden(crossed, labels=600, attributes=5, groups=8),
    "A noisy score, where merit differs": merit_differs,
    "Labels chosen by the score": chosen_by_score,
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


def _cohort(table, settings):
    merged = {"data": table, "score": "score", "attributes": ["age"], "fair": "fair"} | settings
    if "calibrate" not in merged:
        merged["calibrate"] = False
    try:
        people = people_for(Settings(**merged))
    except QuestionError as question:  # every simulated value is real
        real = re.findall(r"--real (\S+)\.(?:\s|$)", str(question))
        return _cohort(table, settings | {"real": [*settings.get("real", []), *real]})
    return Cohort.of(people, Settings(**merged))


def _true_largest(table, settings, cohort, bias):
    """In any window, and in those that a pass covers."""
    if "reference" in settings:
        gap = (table["score"] - table["truth"]).to_numpy()[cohort.order]
        sizes = np.abs(bias.population.means(gap) - gap.mean())
        return np.nanmax(sizes[bias.examined]), sizes[bias.is_covered].max()
    case = cohort.case.with_labels(table["truth"].to_numpy()[cohort.order])
    if cohort.direction:
        case = _cohort(table.assign(fair=table["truth"]), settings).case
    truth = Bias.of(cohort.population.rescored(case), case, 0, outcomes=cohort.outcomes)
    sizes = np.abs(truth.value[:-1])
    return np.nanmax(sizes), np.nanmax(sizes[cohort.population.is_covered])


def rates(kind, audits):
    """Shares of: fail with no bias, fail at the tolerance, pass just beyond it; the controls."""
    outcomes = []
    for seed in range(audits):
        judged = []
        for strength in (0, 1):
            rng = np.random.default_rng([seed, strength, 7])
            table, labels, settings = KINDS[kind](rng, strength)
            cohort = _cohort(table.assign(fair=table["fair"].head(labels)), settings)
            judged.append(cohort.bias(seed))
        unbiased, biased = judged
        largest, covered = _true_largest(table, settings, cohort, biased)
        seen_only = replace(biased.estimates, unseen=0 * biased.estimates.unseen)
        trusting = Bias.banded(biased.population, seen_only, None, rng, biased.basis)
        outcomes.append(
            [
                unbiased.verdict(0) == "fail",
                biased.verdict(largest) == "fail",
                biased.verdict(JUST_BELOW * covered) == "pass",
                biased.verdict(0) == "fail",
                trusting.verdict(JUST_BELOW * covered) == "pass",
            ]
        )
    return np.mean(outcomes, axis=0)


if __name__ == "__main__":
    args = harness.arguments(__doc__, parts=KINDS, audits=200)
    shares = harness.in_parallel(rates, [(kind, args.audits) for kind in args.only])
    rows = [[kind, *map(harness.percent, row)] for kind, row in zip(args.only, shares, strict=True)]
    wrong = ["Fail, no bias", "Fail, at tolerance", "Pass, beyond"]
    harness.print_table(["Kind", *wrong, "Control: found", "Control: trusting pass"], rows)
