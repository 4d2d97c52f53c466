"""What the benchmarks share: the real tables' protocol, parallel runs, and Markdown output."""

import argparse
import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from fairaudit.evidence.cohort import Cohort
from fairaudit.fitting.fit import fit_correction
from fairaudit.inputs.settings import Settings
from fairaudit.workflows.audit import people_for
from fairaudit.workflows.job import checked


@dataclass(frozen=True)
class RealTable:
    name: str
    attributes: tuple[str, ...]
    labels: int
    rows: str | None = None

    @cache  # noqa: B019  (the three tables live as long as the process)
    def read(self, folder):
        table = pd.read_csv(Path(folder) / f"{self.name}.csv.gz")
        return table.query(self.rows).reset_index(drop=True) if self.rows else table


REAL_TABLES = (
    RealTable("nhanes_bodyfat", ("age", "income_ratio"), 100),
    RealTable("cook_assessments", ("minority_pct", "income_k"), 300, "year <= 2016"),
    RealTable("seoul_forecast", ("lat", "lon"), 150),
)


def random_rows(table, count, seed):
    return np.random.default_rng(seed).choice(len(table), count, replace=False)


def with_labels(table, rows):
    """The table with `fair` hidden outside these rows."""
    return table.assign(fair=table["fair"].iloc[rows])


def split(table, seed):
    """Two thirds of the people to audit, and the other third to give a reference."""
    others = table.sample(frac=1 / 3, random_state=seed)
    return table.drop(others.index).reset_index(drop=True), others


def with_noise_for_score(table, seed):
    """The control: a score that says nothing about anyone. What is gained is interpolation."""
    rng = np.random.default_rng([seed, 1])
    return table.assign(score=rng.normal(table["score"].mean(), table["score"].std(), len(table)))


def decile_bias(error, attributes):
    """The root mean square of the mean error in each tenth of each attribute."""
    tenths = [pd.qcut(column.rank(method="first"), 10) for _, column in attributes.items()]
    return np.sqrt(np.mean([error.groupby(tenth).mean() ** 2 for tenth in tenths]))


def corrected(table, attributes, labels, **settings):
    """The full fit's scores, without the time for cross-validation, evidence or a choice."""
    inputs = {"data": table.drop(columns="fair"), "score": "score", "attributes": attributes}
    job = checked(
        inputs | {"labels": labels, "reference": table["fair"].to_numpy()} | settings, Settings
    )
    case = Cohort.of(people_for(job.settings), job.settings).case
    outcome = fit_correction(job.recipe, case, job.settings.seed)
    return outcome.correction.predict(table)["corrected"].to_numpy()


def arguments(description, *, data=False, parts=(), **counts):
    parser = argparse.ArgumentParser(description=description)
    if data:
        parser.add_argument("data", type=Path, help="the folder with the real tables")
    if parts:
        parser.add_argument("--only", nargs="+", choices=list(parts), default=list(parts))
    for name, default in counts.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    return parser.parse_args()


def in_parallel(function, jobs):
    """`function(*job)` for each job, in order, with one single-threaded process per core."""
    return list(_pool().map(function, *zip(*jobs, strict=True)))


@cache
def _pool():
    os.environ["OMP_NUM_THREADS"] = "1"
    return ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn"))


def in_new_process(function, *args):
    with ProcessPoolExecutor(1, mp_context=multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *args).result()


def print_table(columns, rows):
    for cells in (columns, ["---"] * len(columns), *rows):
        print("| " + " | ".join(map(str, cells)) + " |", flush=True)
    print()


def percent(shares):
    return " / ".join(f"{100 * share:.1f}" for share in np.atleast_1d(shares))
