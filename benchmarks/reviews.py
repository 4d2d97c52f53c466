"""Scheduled reviews of five real years, and false alarms between two halves of one year."""

import tempfile
from pathlib import Path

import numpy as np

import fairaudit
from benchmarks import harness
from fairaudit.contract import Case, WeightedSample
from fairaudit.evidence.question import Question
from fairaudit.inputs.people import People
from fairaudit.reviews import change
from fairaudit.reviews.history import History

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
            fairaudit.review(config, year)
        for entry in History(Path(name) / "history" / "model").entries():
            review, poorest = entry.review, entry.review.quarters["income_k"]
            bias = f"{poorest.bias[0]:+.3f} ({poorest.lower[0]:+.3f} to {poorest.upper[0]:+.3f})"
            changed = ", ".join(one.period for one in review.comparisons if one.bias.changed)
            in_use = review.correction_in_use.status if review.correction_in_use else ""
            rows.append([entry.period, entry.summary.verdict, bias, changed, in_use])
    columns = ["Year", "Verdict", "Bias, poorest quarter", "Bias changed since", "Last correction"]
    harness.print_table(columns, rows)


def question(half, seed):
    reference = WeightedSample.of(half["fair"])
    half = harness.with_labels(half, harness.random_rows(half, LABELS, seed)).sort_values("score")
    attributes = {name: half[name] for name in TABLE.attributes}
    case = Case.of(attributes, half["score"], fair=half["fair"], reference=reference)
    return Question.of(People(case, half.index, None, {}, []))


def alarms(folder, seed):
    """The comparison that a review makes, without the audits around it."""
    year = TABLE.read(folder).query(f"year == {2015 + seed % 5}").sample(frac=1, random_state=seed)
    first, second = question(year.iloc[::2], seed), question(year.iloc[1::2], seed)
    rates = []
    for found in (
        change.compare(first, second, 1, seed),
        change.compare_with_kept(change.kept_of(first), second, 1, seed),
    ):
        flags = [getattr(found, kind).changed for kind in KINDS]
        rates.append([*flags, any(flags) or found.bias.offset.changed])
    return rates


def halves(given):
    jobs = [(given.data, seed) for seed in range(given.draws)]
    rates = np.mean(harness.in_parallel(alarms, jobs), axis=0)
    rows = [
        [name, *map(harness.percent, own)]
        for name, own in zip(("kept", "forgotten"), rates, strict=True)
    ]
    harness.print_table(["The earlier rows are", *KINDS, "any"], rows)


if __name__ == "__main__":
    parts = {"years": years, "halves": halves}
    given = harness.arguments(__doc__, data=True, parts=parts, draws=400)
    for part in given.only:
        parts[part](given)
