"""The correction's error with forty planned labels, against forty random ones."""

import numpy as np

import fairaudit
from benchmarks import harness, shapes
from fairaudit.registry import discover
from fairaudit.studies.scenarios import periods_of

BUDGET = 40
PAPER = ("paper-norm", "paper-oscillating")
OWN = ("ridge", "bumps")


def both_errors(table, attributes, seed):
    """The MSE on unlabelled rows, with planned labels and with random ones."""
    planned = fairaudit.plan(table, score="score", attributes=attributes, budget=BUDGET, seed=seed)
    errors = []
    for labels in (planned, table.iloc[harness.random_rows(table, BUDGET, seed)]):
        error = harness.corrected(table, attributes, labels) - table["fair"]
        errors.append(np.mean(error.drop(labels.index) ** 2))
    return errors


def on_scenario(name, seed):
    if name in OWN:
        period = shapes.period_of(name, seed)
    else:
        (period,) = periods_of(discover().choose("generator", name, {}), seed)
    return both_errors(shapes.table_of(period), ["x1", "x2"], seed)


def on_real_table(spec, folder, seed):
    return both_errors(spec.read(folder), list(spec.attributes), seed)


def compared(names, errors):
    """A row per name, with the ratio of mean errors and its standard error; and the ratios."""
    planned, random = np.reshape(errors, (len(names), -1, 2)).transpose(2, 0, 1)
    ratios = planned.mean(axis=1) / random.mean(axis=1)
    relative = np.hypot(*(e.std(axis=1, ddof=1) / e.mean(axis=1) for e in (planned, random)))
    spreads = ratios * relative / np.sqrt(planned.shape[1])
    rows = [
        [name, f"{with_plan.mean():.3g}", f"{at_random.mean():.3g}", f"{ratio:.2f} ± {spread:.2f}"]
        for name, with_plan, at_random, ratio, spread in zip(
            names, planned, random, ratios, spreads, strict=True
        )
    ]
    return rows, ratios


if __name__ == "__main__":
    args = harness.arguments(__doc__, data=True, draws=30)
    seeds = range(args.draws)
    jobs = [(name, seed) for name in PAPER + OWN for seed in seeds]
    rows, ratios = compared(PAPER + OWN, harness.in_parallel(on_scenario, jobs))
    rows.append(["geometric mean", "", "", f"{np.exp(np.log(ratios).mean()):.2f}"])
    jobs = [(spec, args.data, seed) for spec in harness.REAL_TABLES for seed in seeds]
    names = [spec.name for spec in harness.REAL_TABLES]
    rows += compared(names, harness.in_parallel(on_real_table, jobs))[0]
    harness.print_table(["Table", "Planned", "Random", "Ratio"], rows)
