"""How long `fairaudit review` takes in an early month, in a late one, and with nothing due.

The data grows by a month. Each run is a new process, so start-up is included. Each checkout builds
its own histories, and the checkouts take turns, so that they meet the same load.
"""

import argparse
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import harness

ROOT = Path(__file__).parents[1]
EARLY = 3  # the first month that is compared with two others, as all later ones are
DATED = 'data = "data.csv"\ndate = "day"\nevery = "month"'
LAYOUTS = {
    "dated": DATED,
    "dated-and-labels": f'{DATED}\nlabels = "labels.csv"',
    "files": 'data = "data-{period}.csv"',
    "files-and-labels": 'data = "data-{period}.csv"\nlabels = "labels.csv"',
}
COMMAND = ("-m", "fairaudit", "review", "review.toml")
PYTHON = ("-c", "import fairaudit; print([r.status for r in fairaudit.review('review.toml')])")
CONFIG = """
{layout}
id = "id"
score = "score"
attributes = ["age"]
groups = ["sex"]
fair = "fair"
tolerance = 2
correct = {correct}
"""


def month_of_rows(month, rows):
    """Half of the rows have a label, and the score is biased along age."""
    rng = np.random.default_rng(month.ordinal)
    age, fair = rng.uniform(20, 70, rows), rng.normal(50, 10, rows)
    table = pd.DataFrame(
        {
            "id": month.ordinal * rows + np.arange(rows),
            "day": f"{month}-15",
            "age": age,
            "sex": rng.choice(["F", "M"], rows),
            "score": rng.normal(fair + 0.2 * (age - 45), 2),
            "fair": np.where(np.arange(rows) < rows // 2, fair, np.nan),
        }
    )
    return table.round(2)


def write_data(folder, months, rows, layout="dated"):
    """Write one dated table or a file for each month, with the labels inside or in one table."""
    tables = {month: month_of_rows(month, rows) for month in months}
    if layout.endswith("labels"):
        labels = pd.concat(tables.values())[["id", "fair"]].dropna()
        labels.to_csv(folder / "labels.csv", index=False)
        tables = {month: table.drop(columns="fair") for month, table in tables.items()}
    if layout.startswith("dated"):
        pd.concat(tables.values()).to_csv(folder / "data.csv", index=False)
    else:
        for month, table in tables.items():
            table.to_csv(folder / f"data-{month}.csv", index=False)


def _children_cpu():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def timed_review(checkout, folder, arguments=COMMAND):
    """Return the CPU seconds and the wall seconds of one run."""
    path = os.pathsep.join(str(checkout / part) for part in ("", "plugins", "templates"))
    cpu, wall = _children_cpu(), time.perf_counter()
    run = subprocess.run(
        [sys.executable, *arguments],
        cwd=folder,
        env=os.environ | {"PYTHONPATH": path},
        capture_output=True,
        text=True,
        check=False,
    )
    if run.returncode not in (0, 3):
        raise RuntimeError(run.stderr)
    return _children_cpu() - cpu, time.perf_counter() - wall


def last_month_and_rerun(checkout, store, count, args):
    """Time the review of the last of `count` months, and then two runs with nothing due."""
    months = pd.period_range(end=pd.Timestamp.now().to_period("M") - 1, periods=count)
    built = store / f"{months[-1]}-{count}-{args.rows}-{args.correct}-{args.layout}"
    if not (built / "history/index.html").exists():
        built.mkdir(parents=True, exist_ok=True)
        config = CONFIG.format(layout=LAYOUTS[args.layout], correct=str(args.correct).lower())
        (built / "review.toml").write_text(config)
        write_data(built, months[:-1], args.rows, args.layout)
    timed_review(checkout, built)  # last month's run, by this checkout as it is now
    folder = store / "timed"
    shutil.rmtree(folder, ignore_errors=True)
    shutil.copytree(built, folder)
    write_data(folder, months, args.rows, args.layout)
    return [timed_review(checkout, folder, arguments) for arguments in (COMMAND, COMMAND, PYTHON)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--against", type=Path, help="another checkout, to time beside this one")
    parser.add_argument("--keep", type=Path, help="a folder in which built histories are reused")
    parser.add_argument("--months", type=int, default=36)
    parser.add_argument("--rows", type=int, default=2000, help="in each month")
    parser.add_argument("--layout", choices=LAYOUTS, default="dated", help="of the input files")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--correct", action="store_true", help="also fit a correction each month")
    args = parser.parse_args()
    checkouts = {"this": ROOT} | ({"other": args.against.resolve()} if args.against else {})
    seconds = {name: [] for name in checkouts}
    with tempfile.TemporaryDirectory() as temporary:
        for _ in range(args.repeats):
            for name, checkout in checkouts.items():
                store = (args.keep or Path(temporary)) / name
                early, *_ = last_month_and_rerun(checkout, store, EARLY, args)
                seconds[name].append(
                    [early, *last_month_and_rerun(checkout, store, args.months, args)]
                )
    rows = [
        [name, *(f"{cpu:.2f} ({wall:.2f})" for cpu, wall in np.median(runs, axis=0))]
        for name, runs in seconds.items()
    ]
    print("Median CPU seconds, with wall seconds in brackets.\n")
    runs = [f"Month {EARLY}", f"Month {args.months}", "Nothing due", "Nothing due, from Python"]
    harness.print_table(["Checkout", *runs], rows)


if __name__ == "__main__":
    main()
