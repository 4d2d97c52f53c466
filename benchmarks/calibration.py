"""How often verdicts and recommendations are wrong, in simulated audits with a known truth."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd

import fairaudit
from benchmarks import harness
from fairaudit.contract import Case
from fairaudit.contract.population import Population
from fairaudit.evidence.cohort import Cohort
from fairaudit.evidence.design import spread_sample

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
def population_of(attributes, labels):
    rng = np.random.default_rng(attributes)
    columns = {f"x{number}": rng.random(ROWS) for number in range(attributes)}
    return Population(Case.of(columns, np.sort(rng.normal(0, 3, ROWS))), labels=labels)


def drawn(case, labels, planned, rng):
    """The rows to label, and the case with their inclusion probabilities."""
    if not planned:
        return rng.choice(len(case), labels, replace=False), case
    rows, chance = spread_sample(np.column_stack([case.attributes, case.score]), labels, rng)
    column = np.full(len(case), np.nan)
    column[rows] = chance
    return rows, replace(
        case, dataset=case.dataset.assign(inclusion_probability=("record", column))
    )


def judged(population, case, rows, gap, seed):
    """What `audit(correct=False)` computes, without reading a table or describing it."""
    fair = np.full(len(case), np.nan)
    fair[rows] = case.score[rows] - gap
    case = case.with_labels(fair)
    return Cohort(case, case, np.arange(len(case)), population, 0, False).bias(seed)


def error_rates(gaps, labels, attributes, planned, audits):
    """Shares of: fail with no bias, fail at the tolerance, and pass just beyond it."""
    population = population_of(attributes, labels)
    x = population.case.attributes[:, 0]
    step = 3.0 * np.sign(x - 0.5)  # equally bad in many windows, which tempts a fail
    tail = 3.0 * (x > 0.9)  # worst in one window, which tempts a pass
    at_step = np.nanmax(np.abs(population.means(step) - step.mean()))
    at_tail = np.abs(population.means(tail) - tail.mean())[population.is_covered].max()
    wrong = []
    for seed in range(audits):
        rng = np.random.default_rng([seed, labels, attributes, list(GAPS).index(gaps)])
        rows, case = drawn(population.case, labels, planned, rng)
        noise = GAPS[gaps](x[rows], rng)
        unbiased, stepped, tailed = (
            judged(population, case, rows, noise + (-1) ** seed * bias[rows], seed)
            for bias in (0 * x, step, tail)
        )
        verdicts = (
            unbiased.verdict(0),
            stepped.verdict(at_step),
            tailed.verdict(JUST_BELOW * at_tail),
        )
        wrong.append(np.equal(verdicts, ("fail", "fail", "pass")))
    return np.mean(wrong, axis=0)


def lone_gap_rate(expected, audits, size=100, labels=1000):
    """False passes when one tenth has rare, far gaps, of which its labels `expected` this many."""
    population, chance = population_of(1, labels), 10 * expected / labels
    tenth = population.case.attributes[:, 0] < 0.1
    bias, passed = chance * size * tenth, 0
    tolerance = (
        JUST_BELOW * np.abs(population.means(bias) - bias.mean())[population.is_covered].max()
    )
    for seed in range(audits):
        rng = np.random.default_rng(seed)
        rows, case = drawn(population.case, labels, False, rng)
        gaps = rng.normal(size=labels) + size * tenth[rows] * (rng.random(labels) < chance)
        passed += judged(population, case, rows, gaps, seed).verdict(tolerance) == "pass"
    return passed / audits


def pass_rate(gaps, labels, planned, audits):
    population, verdicts = population_of(2, labels), []
    for seed in range(audits):
        rng = np.random.default_rng(seed)
        rows, case = drawn(population.case, labels, planned, rng)
        noise = GAPS[gaps](case.attributes[rows, 0], rng)
        verdicts.append(judged(population, case, rows, noise, seed).verdict(0.5))
    return verdicts.count("pass") / audits


def fail_rate(table, attributes, labels, tolerance, audits):
    """Of a real table, with random labels."""
    table = table.sort_values("score")
    population = Population(
        Case.of({name: table[name] for name in attributes}, table["score"]), labels=labels
    )
    gap, failed = (table["score"] - table["fair"]).to_numpy(), 0
    for seed in range(audits):
        rows = harness.random_rows(table, labels, seed)
        failed += (
            judged(population, population.case, rows, gap[rows], seed).verdict(tolerance) == "fail"
        )
    return failed / audits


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


def errors(args):
    sizes = [(labels, attributes) for labels in (30, 100, 1000) for attributes in (1, 3)]
    for planned, chosen in ((False, sizes), (True, sizes[2:4])):
        jobs = [(gaps, *size, planned, args.audits) for size in chosen for gaps in GAPS]
        rates = np.reshape(harness.in_parallel(error_rates, jobs), (len(chosen), len(GAPS), 3))
        rows = [
            [*size, *map(harness.percent, row)] for size, row in zip(chosen, rates, strict=True)
        ]
        harness.print_table(["Planned labels" if planned else "Labels", "Attributes", *GAPS], rows)


def lone_gaps(args):
    expected = (3.5, 4, 4.5, 5)
    rates = harness.in_parallel(lone_gap_rate, [(count, args.audits) for count in expected])
    harness.print_table(["Expected", *expected], [["Pass", *map(harness.percent, rates)]])


def power(args):
    rows = []
    for labels in (1000, 1200, 2000):
        passes = harness.in_parallel(pass_rate, [(g, labels, False, args.audits) for g in GAPS])
        rows.append([labels, *map(harness.percent, passes)])
    harness.print_table(["Labels", *GAPS], rows)
    asked = zip(
        harness.REAL_TABLES, ((100, 120, 130, 200), (200, 220, 240)), (1, 0.05), strict=False
    )
    for spec, sizes, tolerance in asked:
        jobs = [(spec.read(args.data), spec.attributes, n, tolerance, args.audits) for n in sizes]
        fails = harness.in_parallel(fail_rate, jobs)
        harness.print_table(["Labels", *sizes], [[spec.name, *map(harness.percent, fails)]])


def recommendations(args):
    sizes = [(30, 1), (100, 3), (1000, 1), (100, 1), (30, 3)]
    jobs = [(gaps, *size, args.fits) for gaps, size in zip(GAPS, sizes, strict=True)]
    rates = harness.in_parallel(recommendation_rate, jobs)
    rows = [[*job[:3], harness.percent(rate)] for job, rate in zip(jobs, rates, strict=True)]
    harness.print_table(["Gaps", "Labels", "Attributes", "Recommended"], rows)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (errors, lone_gaps, power, recommendations)}
    args = harness.arguments(__doc__, data=True, parts=parts, audits=400, fits=100)
    for name in args.only:
        parts[name](args)
