"""The labels that a verdict takes in aimed rounds, against rounds that are drawn at random."""

import numpy as np
import pandas as pd

from benchmarks import harness
from fairaudit.inputs.settings import PlanSettings
from fairaudit.workflows import plan as planning

ROWS = 10_000
UNAIMED = '{"windows":[],"along":"","words":""}'

# Which rows of a sheet come back with a label.
FILLED = {
    "whole": lambda sheet: sheet,
    "top half": lambda sheet: sheet.head(len(sheet) // 2),
    "top half, sorted anew": lambda sheet: sheet.sort_index().head(len(sheet) // 2),
}


def settled(table, attributes, tolerance, budget, rounds, aimed, seed, filled="whole"):
    """The last verdict, and the labels that it took. `table` has everyone's `fair`."""
    settings = {"data": table.drop(columns="fair"), "score": "score", "attributes": attributes}
    settings |= {"tolerance": tolerance, "budget": budget, "rounds": rounds, "seed": seed}
    settings |= {"calibrate": False}
    sheets, order = [], np.random.default_rng(seed).permutation(len(table))
    while True:
        made = planning.make_plan(PlanSettings(**settings, labels=sheets or None))
        if not len(made.rows):
            return made.advice.verdict, made.advice.labelled
        sheet = FILLED[filled](made.frame()[["inclusion_probability", "round", "aim"]])
        if not aimed:
            rows = table.index[order[len(sheets) * budget :][:budget]]
            sheet = sheet.set_axis(rows).assign(
                aim=UNAIMED, inclusion_probability=budget / (len(table) - len(sheets) * budget)
            )
        sheets.append(sheet.assign(row_number=sheet.index + 1, fair=table["fair"]))


def simulated(seed, bias):
    """Normal gaps with a deviation of one, and two attributes."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.random((ROWS, 2)), columns=["a", "b"])
    table["score"] = rng.normal(0, 3, ROWS)
    return table.assign(fair=table["score"] - rng.normal(bias(table["a"])))


def on_real_table(spec, folder, *plan):
    return settled(spec.read(folder), list(spec.attributes), *plan)


def on_simulated(kind, aimed, seed):
    """At a tolerance of 0.5. The step is exactly at it, and the tail 1% beyond."""
    bias, budget, rounds = {
        "unbiased": (lambda a: 0 * a, 250, 6),
        "step": (lambda a: 0.5 * np.sign(a - 0.5), 100, 6),
        "tail": (lambda a: 0.505 / 0.9 * (a > 0.9), 250, 6),
    }[kind]
    return settled(simulated(seed, bias), ["a", "b"], 0.5, budget, rounds, aimed, seed)


def half_filled(filled, biased, seed):
    """At a tolerance of 0.05, on a file that is sorted by an attribute, as exports often are."""
    table = simulated(seed, lambda a: biased * (a - 0.5)).sort_values("a", ignore_index=True)
    return settled(table, ["a", "b"], 0.05, 60, 6, True, seed, filled)


def _cells(results, wanted):
    """The share that gets the verdict, the labels by which 80% have it, and the mean labels."""
    verdicts, labels = map(np.array, zip(*results, strict=True))
    by = np.quantile(np.where(verdicts == wanted, labels, np.inf), 0.8, method="inverted_cdf")
    return harness.percent(np.mean(verdicts == wanted)), f"{by:.0f}", f"{labels.mean():.0f}"


def cost(args):
    rows, seeds = [], range(args.audits)
    for aimed in (True, False):
        drawn = "aimed" if aimed else "at random"
        for spec, plan in zip(harness.REAL_TABLES, ((1, 14, 10), (0.05, 40, 8)), strict=False):
            jobs = [(spec, args.data, *plan, aimed, seed) for seed in seeds]
            results = harness.in_parallel(on_real_table, jobs)
            rows.append([f"{spec.name}: fail", drawn, *_cells(results, "fail")])
        results = harness.in_parallel(on_simulated, [("unbiased", aimed, seed) for seed in seeds])
        rows.append(["unbiased: pass", drawn, *_cells(results, "pass")])
    harness.print_table(["Verdict", "Rounds", "Reached, %", "By 80%", "Mean labels"], rows)


def errors(args):
    rows = []
    for kind, wrong in (("step", "fail"), ("tail", "pass")):
        results = harness.in_parallel(on_simulated, [(kind, True, s) for s in range(args.audits)])
        rows.append([kind, wrong, _cells(results, wrong)[0]])
    harness.print_table(["Bias at the limit", "Wrong verdict", "Over all rounds, %"], rows)


def halves(args):
    rows = []
    for filled in FILLED:
        jobs = ([(filled, bias, seed) for seed in range(args.audits)] for bias in (0, 1))
        rows.append(
            [filled, *(_cells(harness.in_parallel(half_filled, j), "fail")[0] for j in jobs)]
        )
    harness.print_table(["Sheets", "Fail with no bias, %", "Fail with a bias, %"], rows)


if __name__ == "__main__":
    parts = {"cost": cost, "errors": errors, "halves": halves}
    args = harness.arguments(__doc__, data=True, parts=parts, audits=100)
    for name in args.only:
        parts[name](args)
