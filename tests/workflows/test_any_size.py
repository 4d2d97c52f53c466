"""A frame, a folder in any pieces, a table of counts and Dask give one table of comparisons."""

from itertools import count, cycle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fairaudit
from fairaudit.contract import medians, ordered
from fairaudit.inputs import large
from fairaudit.testing.planted import DESIGNS, NAMINGS, gathered

ROWS = 500
FOLDERS = (f"parts-{number}" for number in count())


def verdict(rng, marked):
    fair = rng.normal(50, 10, ROWS)
    score = fair + 0.1 * (fair - 50) + rng.normal(0, 3, ROWS) - 4 * marked
    settings = {"fair": "fair", "label_kind": "fair-score", "tolerance": 2}
    reference = rng.normal(50, 10, 300)
    analyses = ["accuracy", "agreement", "adjusted-gap"]
    return {"score": score, "fair": fair}, settings | {"analyses": analyses, "reference": reference}


def decisions(rng, marked):
    """The scores tie, and so may rows that differ in nothing but their stratum."""
    score = rng.integers(1, 20, ROWS) / 20
    outcome = 1.0 * (rng.random(ROWS) < np.where(marked, 0.5, score))
    settings = {"fair": "fair", "threshold": [0.3, 0.6], "options": {"impact": {"funnel": True}}}
    return {"score": score, "fair": outcome}, settings | {"analyses": ["impact", "error-rates"]}


def pay(rng, marked):
    years, grade = rng.gamma(3, 3, ROWS), rng.choice(["a", "b", "c", None], ROWS)
    columns = {
        "score": np.round(rng.lognormal(10 + years / 50 - 0.1 * marked, 0.2), -2),
        "years": np.where(rng.random(ROWS) < 0.03, np.nan, years),
        "grade": grade,
        "bonus": np.where(rng.random(ROWS) < 0.4, np.nan, rng.exponential(2000, ROWS).round(-1)),
        "hours": rng.choice([0, 1200, 1500, 1800], ROWS, p=[0.02, 0.18, 0.3, 0.5]),
    }
    options = {"pay-gap": {"variable": "bonus", "hours": "hours"}}
    settings = {
        "controls": ["years", "grade"],
        "tolerance": 500,
        "real": ["0"],
        "missing": ["blank"],
        "options": options,
    }
    return columns, settings | {"analyses": ["pay-gap", "adjusted-gap"]}


def valuations(rng, marked):
    size = rng.lognormal(5, 0.4, ROWS)
    score = 1500 * size * rng.lognormal(0.1 * marked, 0.05)
    columns = {"score": score, "fair": score * rng.lognormal(0, 0.1, ROWS), "size": size}
    settings = {"fair": "fair", "label_kind": "fair-score", "features": "size", "scale": "ratio"}
    return columns, settings | {"analyses": "ratio-study"}


def challenger(rng, marked):
    fair = rng.normal(50, 10, ROWS)
    new = (fair + rng.normal(0, 2, ROWS) - 3 * marked).round()
    new[rng.random(ROWS) < 0.02] = np.nan
    settings = {"fair": "fair", "challenger": "new", "tolerance": 2, "threshold": 52}
    columns = {"score": rng.normal(fair, 3), "new": new, "fair": fair}
    return columns, settings | {"analyses": "challenger", "label_kind": "fair-score"}


TESTS = [verdict, decisions, pay, valuations, challenger]
# Every test meets every design and every naming.
CASES = [
    (test, naming, design)
    for shift, test in enumerate(TESTS)
    for naming, design in zip(cycle(np.roll(list(NAMINGS), shift).tolist()), DESIGNS, strict=False)
]


@pytest.fixture(autouse=True)
def _small_blocks(monkeypatch):
    """These tables are then merged, summed and narrowed as a huge one is."""
    monkeypatch.setattr(ordered, "BLOCK", 300)
    monkeypatch.setattr(large, "PIECE_ROWS", 400)
    monkeypatch.setattr(medians, "MOST_GATHERED", 50)


@pytest.fixture(scope="module")
def scheduler():
    """Its two workers are threads of this process, but all that they get goes through a socket."""
    from distributed import LocalCluster

    quiet = {"host": "127.0.0.1", "dashboard_address": None, "protocol": "tcp"}
    with LocalCluster(n_workers=2, threads_per_worker=1, processes=False, **quiet) as cluster:
        yield cluster.scheduler_address


def folder_of(table, rng):
    """Write the rows in one to four files of any size, and spell the sexes otherwise in a few."""
    folder, cuts = Path(next(FOLDERS)), np.sort(rng.integers(len(table), size=rng.integers(4)))
    folder.mkdir()
    table = table.assign(
        sex=table["sex"].mask(rng.random(len(table)) < 0.3, table["sex"].str.lower())
    )
    for number, rows in enumerate(np.split(np.arange(len(table)), cuts)):
        table.iloc[rows].to_parquet(folder / f"part-{number}.parquet", index=False)
    return folder


def tables(test, naming, design, rng):
    """Return people in runs of up to three who are alike, their counts, and the settings."""
    marked = rng.random(ROWS) < 0.2
    columns, settings = gathered(naming, design, marked, rng)
    more_columns, more_settings = test(rng, marked)
    rows = np.repeat(range(ROWS), rng.integers(4, size=ROWS))
    people = pd.DataFrame(columns | more_columns).loc[rows].reset_index(drop=True)
    people.loc[rng.random(len(people)) < 0.01, "score"] = np.nan
    if "fair" in people:
        people.loc[rng.random(len(people)) > 0.4, "fair"] = np.nan
    hashes = pd.util.hash_pandas_object(people, index=False)
    starts = np.flatnonzero(hashes != hashes.shift(fill_value=0))
    counted = people.iloc[starts].assign(people=np.diff(starts, append=len(people)))
    return people.assign(id=people.index), counted, settings | more_settings


def assert_same(result, expected):
    rows = result.summary["rows"]
    assert 90 < rows.pop("sampled") <= 100 and rows == expected.summary["rows"]
    pd.testing.assert_frame_equal(result.comparisons, expected.comparisons, rtol=1e-6, atol=1e-9)
    assert (result.status, result.report.headline) == (expected.status, expected.report.headline)


@pytest.mark.parametrize(("test", "naming", "design"), CASES)
def test_every_form_of_a_table_gives_the_same_comparisons(test, naming, design, scheduler):
    rng = np.random.default_rng(CASES.index((test, naming, design)))
    people, counted, settings = tables(test, naming, design, rng)
    frame = fairaudit.audit(people, id="id", **settings)
    settings |= {"sample_rows": 100}
    assert_same(fairaudit.audit(counted, count="people", **settings), frame)
    assert_same(fairaudit.audit(folder_of(people, rng), id="id", **settings), frame)
    if test is decisions:
        on_workers = fairaudit.audit(
            folder_of(people, rng), id="id", scheduler=scheduler, **settings
        )
        assert_same(on_workers, frame)
