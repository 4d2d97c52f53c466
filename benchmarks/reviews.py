"""Scheduled reviews of five real years, and false alarms between two halves of one year."""

import tempfile
from pathlib import Path

import numpy as np

from benchmarks import harness
from fairaudit.contract import Case, WeightedSample
from fairaudit.evidence import change
from fairaudit.evidence.population import Population
from fairaudit.reports.wording import with_band
from fairaudit.results.history import History
from fairaudit.workflows.review.config import read_review
from fairaudit.workflows.review.run import review

LABELS = 2000
TABLE = harness.RealTable("cook_assessments", ("income_k", "minority_pct"), LABELS)
KINDS = ("population", "scores", "bias", "reference")
CONFIG = """
data = "{period}.csv"
score = "score"
attributes = ["minority_pct", "income_k"]
fair = "fair"
tolerance = 0.05
"""


def years(given):
    rows = []
    with tempfile.TemporaryDirectory() as name:
        config = Path(name) / "review.toml"
        config.write_text(CONFIG)
        for year, table in TABLE.read(given.data).groupby("year"):
            labelled = harness.with_labels(table, harness.random_rows(table, LABELS, year))
            labelled.to_csv(config.with_name(f"{year}.csv"), index=False)
            review(*read_review(config, str(year), False, {}))
        for entry in History(Path(name) / "history" / "model").entries():
            poorest = {key: row[0] for key, row in entry.review["quarters"]["income_k"].items()}
            changed = [c["period"] for c in entry.review["comparisons"] if c["bias"]["changed"]]
            in_use = (entry.review["correction_in_use"] or {}).get("status", "")
            verdict = entry.summary["verdict"]
            rows.append(
                [entry.period, verdict, with_band(poorest, "bias"), ", ".join(changed), in_use]
            )
    columns = ["Year", "Verdict", "Bias, poorest quarter", "Bias changed since", "Last correction"]
    harness.print_table(columns, rows)


def snapshot(half, windows, seed):
    reference = WeightedSample.of(half["fair"])
    half = harness.with_labels(half, harness.random_rows(half, LABELS, seed)).sort_values("score")
    attributes = {name: half[name] for name in TABLE.attributes}
    case = Case.of(attributes, half["score"], fair=half["fair"], reference=reference)
    return change.Snapshot(Population(case, windows), case.take(case.labelled))


def alarms(folder, seed):
    """The comparison that a review makes, without the audits around it."""
    year = TABLE.read(folder).query(f"year == {2015 + seed % 5}").sample(frac=1, random_state=seed)
    first = snapshot(year.iloc[::2], None, seed)
    second = snapshot(year.iloc[1::2], first.population.families, seed)
    found = change.compare(first, second, comparisons=1, seed=seed)
    flags = [found[kind]["changed"] for kind in KINDS]
    return [*flags, any(flags) or found["bias"]["offset"]["changed"]]


def halves(given):
    jobs = [(given.data, seed) for seed in range(given.draws)]
    rates = np.mean(harness.in_parallel(alarms, jobs), axis=0)
    harness.print_table([*KINDS, "any"], [[f"{rate:.1%}" for rate in rates]])


if __name__ == "__main__":
    parts = {"years": years, "halves": halves}
    given = harness.arguments(__doc__, data=True, parts=parts, draws=400)
    for part in given.only:
        parts[part](given)
