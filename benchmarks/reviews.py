"""Scheduled reviews of five real years, and the alarms in two simulated years of monthly ones."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import fairaudit
from benchmarks import harness
from fairaudit.evidence.cohort import Cohort
from fairaudit.inputs.settings import Settings
from fairaudit.reviews import change
from fairaudit.reviews.drift import drift, readings
from fairaudit.reviews.history import History
from fairaudit.workflows.audit import people_for

LABELS = 2000
TABLE = harness.RealTable("cook_assessments", ("income_k", "minority_pct"), LABELS)
MONTHS, LATE = 24, 2  # the labels come so many months after their rows
BEGINS = 6  # the month in which a change does
CONFIG = """
data = "{period}.csv"
score = "score"
attributes = ["minority_pct", "income_k"]
fair = "fair"
tolerance = 0.05
"""


def years(args):
    rows = []
    with tempfile.TemporaryDirectory() as name:
        config = Path(name) / "review.toml"
        config.write_text(CONFIG)
        for year, table in TABLE.read(args.data).groupby("year"):
            labelled = harness.with_labels(table, harness.random_rows(table, LABELS, year))
            labelled.to_csv(config.with_name(f"{year}.csv"), index=False)
            fairaudit.review(config, year)
        for entry in History(Path(name) / "history" / "model").entries():
            review, poorest = entry.review, entry.review.quarters["income_k"]
            bias = f"{poorest.bias[0]:+.3f} ({poorest.lower[0]:+.3f} to {poorest.upper[0]:+.3f})"
            changed = ", ".join(
                comparison.period for comparison in review.comparisons if comparison.bias.changed
            )
            in_use = review.correction_in_use.status if review.correction_in_use else ""
            rows.append([entry.period, entry.summary.verdict, bias, changed, in_use])
    columns = ["Year", "Verdict", "Bias, poorest quarter", "Bias changed since", "Last correction"]
    harness.print_table(columns, rows)


def month(seed, number, slope, labelled):
    """600 people and 300 labels, whose gaps have a deviation of 1, and a bias up to `slope`."""
    rng = np.random.default_rng([seed, number])
    age, fair = rng.uniform(-1, 1, 600), rng.normal(0, 3, 600)
    table = pd.DataFrame({"age": age, "sex": rng.choice(["F", "M"], 600)})
    table = table.assign(score=rng.normal(fair + slope * age), fair=pd.Series(fair[:300]))
    columns = {"score": "score", "attributes": "age", "groups": "sex"}
    if labelled:
        columns["fair"] = "fair"
    settings = Settings(data=table, **columns)
    return Cohort.of(people_for(settings), settings)


def _alarm(now, earlier, seed):
    comparisons = (change.compare(cohort, now, 1 / 12 / len(earlier), seed) for cohort in earlier)
    return any(
        c.bias.changed
        or c.population.changed
        or c.scores.changed
        or (c.bias.offset and c.bias.offset.changed)
        for c in comparisons
    )


def alarms(kind, seed):
    """The months with an alarm, by the tests that a review makes, without the audits around them.

    Each month is reviewed on arrival, and again when its labels come. A change ends the run.
    """
    slope = {
        "none": lambda number: 0,
        "step": lambda number: 1.0 if number >= BEGINS else 0.0,
        "drift": lambda number: 0.05 * max(number - BEGINS + 1, 0),
    }[kind]
    waiting, labelled_months, series, alarmed = [], [], [], []
    for number in range(MONTHS):
        waiting.append(month(seed, number, slope(number), labelled=False))
        against = [
            *waiting[-2:-1],
            *labelled_months[1:][-1:],
            *(labelled_months or waiting[:-2])[:1],
        ]
        sounds = _alarm(waiting[-1], against, seed)
        if number >= LATE:
            labelled_months.append(month(seed, number - LATE, slope(number - LATE), labelled=True))
            series.append((str(number), readings(labelled_months[-1])))
            sounds |= _alarm(
                labelled_months[-1], [*labelled_months[1:-1][-1:], *labelled_months[:-1][:1]], seed
            )
            sounds |= drift(series, 12) is not None
        if sounds:
            alarmed.append(number)
        if kind != "none" and sounds and number >= BEGINS:
            break
    return alarmed


def months(args):
    quiet = harness.in_parallel(alarms, [("none", seed) for seed in range(args.draws)])
    years = [
        any(number // 12 == year for number in alarmed) for alarmed in quiet for year in (0, 1)
    ]
    print(f"With nothing changing, {harness.percent(np.mean(years))}% of years have an alarm.\n")
    rows = []
    for kind in ("step", "drift"):
        runs = harness.in_parallel(alarms, [(kind, seed) for seed in range(args.draws // 3)])
        waits = [
            alarmed[-1] - BEGINS if alarmed and alarmed[-1] >= BEGINS else np.inf
            for alarmed in runs
        ]
        rows.append([kind, *np.quantile(waits, [0.5, 0.9], method="inverted_cdf")])
    harness.print_table(["Change", "Months until found: median", "90%"], rows)


if __name__ == "__main__":
    parts = {"years": years, "months": months}
    args = harness.arguments(__doc__, data=True, parts=parts, draws=60)
    for part in args.only:
        parts[part](args)
