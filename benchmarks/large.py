"""The time and the memory of auditing a folder of Parquet files, and a table of counts.

Each audit runs in a new process. The control is the count of the people in every window, which is
held against the rows that were written. Run it on an otherwise idle machine.
"""

import argparse
import os
import resource
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import fairaudit
from benchmarks import harness

MILLION = 1_000_000
LABELS = 20_000  # in all, whatever the size
SETTINGS = {
    "score": "score",
    "fair": "fair",
    "attributes": ["age"],
    "groups": ["sex", "region"],
    "threshold": 55,
    "favourable": "high",
    "tolerance": 1,
    "analyses": ["impact"],
}


def write_folder(folder, millions):
    """Write a file per million rows. Women over 60 lose 3 points. Return the people by sex."""
    women = 0
    for number in range(millions):
        rng = np.random.default_rng(number)
        age, fair = rng.uniform(18, 80, MILLION), rng.normal(50, 10, MILLION)
        woman = rng.random(MILLION) < 0.48
        table = pd.DataFrame(
            {
                "age": age,
                "sex": pd.Categorical.from_codes(1 * woman, ["M", "F"]).astype("str"),
                "region": rng.integers(12, size=MILLION),
                "score": fair + rng.normal(0, 3, MILLION) - 3 * (woman & (age > 60)),
                "fair": np.where(rng.random(MILLION) < LABELS / millions / MILLION, fair, np.nan),
                "everyones_fair": fair,
            }
        )
        table.to_parquet(folder / f"part-{number}.parquet", index=False)
        women += int(woman.sum())
    return {"F": women, "M": millions * MILLION - women}


def _audit(data, settings):
    """(seconds, peak GB of this process and of the largest worker, status, people by sex)."""
    started = time.perf_counter()
    result = fairaudit.audit(data, **settings)
    taken = time.perf_counter() - started
    peaks = [
        resource.getrusage(who).ru_maxrss * 1024 / 1e9
        for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
    ]
    rows = result.comparisons.query("along == 'sex' and metric in ['bias', 'rows']")
    counted = {(row.where, row.rows) for row in rows.itertuples()}
    return taken, peaks, result.status, counted


def row(name, data, settings, people):
    taken, (peak, of_workers), status, counted = harness.in_new_process(_audit, data, settings)
    memory = f"{peak:.2f}" + (f", and {of_workers:.2f} a worker" if "workers" in settings else "")
    everyone = "yes" if counted == set(people.items()) else f"NO: {counted}"
    cells = [name, f"{sum(people.values()):,}", f"{taken:.3g}", memory, status, everyone]
    print(*cells, sep="\t", flush=True)
    return cells


def counts_rows():
    for each in (5 * MILLION, 5000 * MILLION):
        table = pd.DataFrame({"sex": list("FFMM"), "hired": [0, 1, 0, 1], "people": each})
        settings = {"score": "hired", "groups": "sex", "count": "people", "favourable": "high"}
        yield row("Four rows of counts", table, settings, {"F": 2 * each, "M": 2 * each})


def folder_rows(millions, ways):
    with tempfile.TemporaryDirectory() as folder:
        people = write_folder(Path(folder), millions)
        for name in ways:
            yield row(name, folder, SETTINGS | WAYS[name], people)


WAYS = {
    "measured": {"correct": False},
    "on two workers": {"correct": False, "workers": 2},
    "corrected": {},
    "all labelled": {"correct": False, "fair": "everyones_fair"},
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--millions", type=int, nargs="+", default=[10, 30, 100])
    parser.add_argument("--only", nargs="+", choices=list(WAYS), default=list(WAYS))
    options = parser.parse_args()
    print(f"{os.cpu_count()} cores")
    rows = [
        *counts_rows(),
        *(r for size in options.millions for r in folder_rows(size, options.only)),
    ]
    harness.print_table(["Work", "People", "Seconds", "Peak GB", "Status", "All counted"], rows)
