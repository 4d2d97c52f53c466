"""The time of whole audits, beside that of other checkouts and of equipy in the same run.

    python -m benchmarks.workloads ../release-0.2.0 ../release-0.3.0

It calls only the public functions, so that every release can run it.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import fairaudit

MILLION = 1_000_000
COLUMNS = {"score": "score", "attributes": ["age", "income"], "fair": "fair"}
ONE_ROW = {"score": 50.0, "age": 40.0, "income": 42.0}


def people(rows, labels, seed=0):
    """A table with a bias along age, and a reference from 100,000 other people."""
    rng = np.random.default_rng(seed)
    age, fair = rng.uniform(18, 80, rows), rng.normal(50, 10, rows)
    score = fair + 4 * np.sin(age / 15) + rng.normal(0, 4, rows)
    fair[labels:] = np.nan
    columns = {"age": age, "income": rng.lognormal(3.7, 0.6, rows), "score": score, "fair": fair}
    return pd.DataFrame(columns, copy=False), rng.normal(50, 10, 100_000)


def seconds(work, repeats):
    """The least processor time and wall time, which are those least disturbed by other work."""
    times = []
    for _ in range(repeats):
        started = time.process_time(), time.perf_counter()
        work()
        times.append(np.subtract((time.process_time(), time.perf_counter()), started))
    return np.min(times, axis=0)


def equipy_run():
    from equipy.fairness import FairWasserstein

    table, _ = people(MILLION, 0)
    score, bins = table["score"].to_numpy(), pd.qcut(table["age"], 5, labels=False).to_frame()

    def repair():
        model = FairWasserstein()
        model.fit(score, bins)
        model.transform(score, bins)

    return repair


def million(repeats):
    table, reference = people(MILLION, 1000)
    return seconds(lambda: fairaudit.audit(table, **COLUMNS, reference=reference), repeats)


def wide(repeats):
    """100,000 rows with five attributes and eight groups, one of which has a bias too."""
    (table, _), rng = people(100_000, 2000), np.random.default_rng(1)
    attributes, groups = ["age", "income", *"abc"], list("stuvwxyz")
    table[attributes[2:]] = rng.random((len(table), 3))
    table[groups] = rng.integers(6, size=(len(table), len(groups)))
    table["score"] += np.where(table["s"] == 0, 3, 0)
    columns = COLUMNS | {"attributes": attributes, "groups": groups}
    return seconds(lambda: fairaudit.audit(table, **columns), repeats)


def saved(repeats):
    """5,000 rows, corrected and saved."""
    table, reference = people(5000, 300)

    def work():
        with tempfile.TemporaryDirectory() as folder:
            fairaudit.audit(table, **COLUMNS, reference=reference[:5000]).save(Path(folder) / "a")

    return seconds(work, repeats + 1)  # the first time also imports the drawing code


def one_row(repeats):
    table, reference = people(20_000, 1000)
    correction, calls = fairaudit.fit(table, **COLUMNS, reference=reference), 100

    def work():
        for _ in range(calls):
            correction.predict(ONE_ROW)

    return seconds(work, 10 * repeats) / calls


WORKLOADS = {work.__name__: work for work in (million, wide, saved, one_row)}


def spelt(times):
    return "{:.3g} ({:.3g})".format(*times)


def times_in(checkout, names, repeats):
    """Run the workloads in a new process that imports fairaudit from this checkout."""
    path = os.pathsep.join(str(checkout.resolve() / part) for part in ("", "plugins", "templates"))
    command = [sys.executable, __file__, "--here", "--repeats", str(repeats), "--only", *names]
    environment = os.environ | {"PYTHONPATH": path}
    return subprocess.check_output(command, env=environment, text=True).splitlines()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkouts", nargs="*", type=Path, help="the folders of other versions")
    parser.add_argument("--only", nargs="+", choices=list(WORKLOADS), default=list(WORKLOADS))
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--here", action="store_true", help="print this process's times alone")
    options = parser.parse_args()
    if options.here:
        table, reference = people(200, 200)
        fairaudit.audit(table, **COLUMNS, reference=reference[:200])  # which loads the libraries
        print(*(spelt(WORKLOADS[name](options.repeats)) for name in options.only), sep="\n")
    else:
        print("Processor (wall) seconds", *options.only, sep="\t")
        for checkout in [*options.checkouts, Path(__file__).parents[1]]:
            times = times_in(checkout, options.only, options.repeats)
            print(checkout.resolve().name, *times, sep="\t", flush=True)
        print("equipy, a million", spelt(seconds(equipy_run(), options.repeats)), sep="\t")
