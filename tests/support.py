"""Simulated tables with a known bias, and small helpers that many tests share."""

import json
import subprocess
import sys
import tarfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import fairaudit
from fairaudit.registry import discover

ROOT = Path(__file__).parents[1]
STARTUP = ROOT / "tests" / "interpreter" / "sitecustomize.py"
COLUMNS = {"score": "risk", "attributes": ["age", "income"], "fair": "fair"}
FLAGS = "--score risk --attribute age --attribute income --fair fair"
SLOPE = 0.3  # points of bias per year of age


class Clock:
    """Stands in for `datetime` where reviews ask for the day."""

    moment = None

    @classmethod
    def now(cls, zone):
        return cls.moment


class Finished(NamedTuple):
    code: int
    out: str
    err: str


def people(rows=600, labels=200, slope=SLOPE, noise=2.0, seed=0):
    """`truth` is everyone's fair score, and `fair` that of the first rows, which are random."""
    rng = np.random.default_rng(seed)
    age, truth = rng.uniform(20, 70, rows).round(1), rng.normal(50, 10, rows).round(2)
    return pd.DataFrame(
        {
            "id": [f"{number:05}" for number in range(rows)],
            "risk": (truth + slope * (age - 45) + noise * rng.normal(size=rows)).round(2),
            "age": age,
            "income": rng.lognormal(10.5, 0.5, rows).round(2),
            "sex": rng.choice(["F", "M"], rows),
            "region": rng.choice(["north", "south", "west"], rows),
            "fair": np.where(np.arange(rows) < labels, truth, np.nan),
            "truth": truth,
        }
    )


def measured(table, **settings):
    """An audit that only measures, which is quick."""
    return fairaudit.audit(table, **(COLUMNS | {"correct": False} | settings))


def corrected(table, **settings):
    return fairaudit.audit(table, **(COLUMNS | {"baselines": []} | settings))


def metric(result, name, along="", stage="before"):
    rows = result.metrics().query("metric == @name and along == @along and stage == @stage")
    return rows.set_index("where")


def codes(result):
    return {finding["code"] for finding in result.summary["findings"]}


def read_json(path):
    return json.loads(Path(path).read_text())


def contents(folder):
    files = filter(Path.is_file, Path(folder).rglob("*"))
    return {file.relative_to(folder): file.read_bytes() for file in files}


def unpacked(name):
    """What an earlier release stored, unpacked into the test's own folder."""
    with tarfile.open(ROOT / "tests" / "fixtures" / f"{name}.tar.xz") as archive:
        archive.extractall(filter="data")
    return Path(name)


def python(*arguments, **options):
    """Run a new interpreter."""
    done = subprocess.run(
        [sys.executable, *map(str, arguments)], capture_output=True, text=True, **options
    )
    return Finished(done.returncode, done.stdout, done.stderr)


def component(kind, name, **options):
    return discover().choose(kind, name, {name: options}).create()


def scenario(name, seed=0, **options):
    """A generator's periods."""
    return component("generator", name, **options).generate(np.random.default_rng(seed))


def mse(estimate, truth):
    return float(np.mean((np.asarray(estimate) - np.asarray(truth)) ** 2))


def folder_of(table, parts=3, name="parts"):
    """Write the table as a folder of Parquet files."""
    Path(name).mkdir()
    for number, rows in enumerate(np.array_split(np.arange(len(table)), parts)):
        table.iloc[rows].to_parquet(f"{name}/part-{number}.parquet", index=False)
    return name
