"""How often verdicts and recommendations are wrong, in simulated audits with a known truth."""

from functools import cache

import numpy as np
import pandas as pd

import fairaudit
from benchmarks import harness
from fairaudit.contract import Case
from fairaudit.evidence.bias import Bias
from fairaudit.evidence.design import spread_sample
from fairaudit.evidence.population import Population
from fairaudit.workflows.demo import body_fat

ROWS = 20_000
JUST_BELOW = 0.99

# Each has mean zero and variance one. `x` is the first attribute, uniform on [0, 1].
GAPS = {
    "normal": lambda x, rng: rng.normal(size=len(x)),
    "skewed": lambda x, rng: rng.exponential(size=len(x)) - 1,
    "heavy-tailed": lambda x, rng: rng.standard_t(3, len(x)) / 3**0.5,
    "heteroscedastic": lambda x, rng: (0.4 + 1.2 * x) / 1.12**0.5 * rng.normal(size=len(x)),
    "skewed and heteroscedastic": lambda x, rng: (
        np.exp(2 * x) / 13.4**0.5 * (rng.exponential(size=len(x)) - 1)
    ),
}


@cache
def population_of(attributes):
    rng = np.random.default_rng(attributes)
    columns = {f"x{number}": rng.random(ROWS) for number in range(attributes)}
    return Population(Case.of(columns, np.sort(rng.normal(0, 3, ROWS))))


def drawn(case, labels, planned, rng):
    if not planned:
        return case.take(rng.choice(len(case), labels, replace=False))
    rows, chance = spread_sample(np.column_stack([case.attributes, case.score]), labels, rng)
    return case.take(rows).with_weight(chance.mean() / chance)


def judged(population, labelled, gap, seed):
    """What `audit(correct=False)` computes, without reading a table or describing it."""
    return Bias.of(population, labelled.with_labels(labelled.score - gap), labelled.score, seed)


def error_rates(gaps, labels, attributes, planned, audits):
    """Shares of: fail with no bias, fail at the tolerance, and pass just beyond it."""
    population = population_of(attributes)

    def step(case):  # equally bad in many windows, which tempts a fail
        return 3.0 * np.sign(case.attributes[:, 0] - 0.5)

    def tail(case):  # worst in one window, which tempts a pass
        return 3.0 * (case.attributes[:, 0] > 0.9)

    def largest(bias):
        return np.abs(population.means(bias(population.case)) - bias(population.case).mean()).max()

    at_step, at_tail = largest(step), largest(tail)
    wrong = []
    for seed in range(audits):
        rng = np.random.default_rng([seed, labels, attributes, list(GAPS).index(gaps)])
        labelled = drawn(population.case, labels, planned, rng)
        noise = GAPS[gaps](labelled.attributes[:, 0], rng)
        unbiased, stepped, tailed = (
            judged(population, labelled, noise + (-1) ** seed * bias, seed)
            for bias in (0, step(labelled), tail(labelled))
        )
        wrong.append(
            [
                unbiased.verdict(0) == "fail",
                stepped.verdict(at_step) == "fail",
                tailed.verdict(JUST_BELOW * at_tail) == "pass",
            ]
        )
    return np.mean(wrong, axis=0)


def pass_rate(gaps, labels, planned, audits):
    population, verdicts = population_of(2), []
    for seed in range(audits):
        rng = np.random.default_rng(seed)
        labelled = drawn(population.case, labels, planned, rng)
        noise = GAPS[gaps](labelled.attributes[:, 0], rng)
        verdicts.append(judged(population, labelled, noise, seed).verdict(0.5))
    return verdicts.count("pass") / audits


def body_fat_rate(planned, audits):
    table, verdicts = body_fat(), []
    columns = {"score": "score", "attributes": ["age", "income_ratio"]}
    for seed in range(audits):
        sheet = table.iloc[harness.random_rows(table, 200, seed)]
        if planned:
            sheet = fairaudit.plan(table, **columns, budget=200, seed=seed)
        result = fairaudit.audit(table, **columns, labels=sheet, tolerance=1, correct=False)
        verdicts.append(result.summary["attributes"]["age"]["verdict"])
    return verdicts.count("fail") / audits


def recommendation_rate(gaps, labels, attributes, audits, rows=2000):
    """On score = fair + noise, where shrinking the score lowers its error but no bias exists."""
    recommended = 0
    for seed in range(audits):
        rng = np.random.default_rng([seed, labels, attributes, list(GAPS).index(gaps)])
        table = pd.DataFrame(rng.random((rows, attributes))).add_prefix("x")
        names, fair = list(table), rng.normal(0, 2, rows)
        table = table.assign(fair=fair, score=fair + GAPS[gaps](table["x0"].to_numpy(), rng))
        table = harness.with_labels(table, harness.random_rows(table, labels, seed))
        result = fairaudit.audit(
            table, score="score", attributes=names, fair="fair", reference=fair, baselines=[]
        )
        recommended += result.summary["correction"]["recommended"]
    return recommended / audits


def percent(shares):
    return " / ".join(f"{100 * share:.1f}" for share in np.atleast_1d(shares))


def errors(given):
    sizes = [(labels, attributes) for labels in (30, 100, 1000) for attributes in (1, 3)]
    for planned in (False, True):
        jobs = [(gaps, *size, planned, given.audits) for size in sizes for gaps in GAPS]
        rates = np.reshape(harness.in_parallel(error_rates, jobs), (len(sizes), len(GAPS), 3))
        rows = [[*size, *map(percent, row)] for size, row in zip(sizes, rates, strict=True)]
        harness.print_table(["Planned labels" if planned else "Labels", "Attributes", *GAPS], rows)


def power(given):
    rows = []
    for planned in (False, True):
        passes = harness.in_parallel(pass_rate, [(g, 2000, planned, given.audits) for g in GAPS])
        rows.append(["planned" if planned else "random", *map(percent, passes)])
    harness.print_table(["Labels", *GAPS], rows)
    fails = harness.in_parallel(body_fat_rate, [(False, given.audits), (True, given.audits)])
    harness.print_table(["Body fat, random labels", "Planned labels"], [map(percent, fails)])


def recommendations(given):
    sizes = [(30, 1), (100, 3), (1000, 1), (100, 1), (30, 3)]
    jobs = [(gaps, *size, given.fits) for gaps, size in zip(GAPS, sizes, strict=True)]
    rates = harness.in_parallel(recommendation_rate, jobs)
    rows = [[*job[:3], percent(rate)] for job, rate in zip(jobs, rates, strict=True)]
    harness.print_table(["Gaps", "Labels", "Attributes", "Recommended"], rows)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (errors, power, recommendations)}
    given = harness.arguments(__doc__, parts=parts, audits=400, fits=100)
    for name in given.only:
        parts[name](given)
