"""A frame, a folder in any pieces and a table of counts give one table of comparisons."""

from itertools import count, product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fairaudit
from fairaudit.contract import ordered
from fairaudit.inputs import large
from fairaudit.registry import discover
from fairaudit.testing.planted import DESIGNS, NAMINGS, gathered

ROWS = 1200
EVERYONE = {
    entry.spec.name for entry in discover().entries if getattr(entry.spec, "counts_everyone", False)
}
FOLDERS = (f"parts-{number}" for number in count())


def verdict(rng, marked):
    fair = rng.normal(50, 10, ROWS)
    score = fair + 0.1 * (fair - 50) + rng.normal(0, 3, ROWS) - 4 * marked
    return {"score": score, "fair": fair}, {"fair": "fair", "tolerance": 2}


TESTS = [verdict]


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    """So that these tables are merged and summed as a huge one is."""
    monkeypatch.setattr(ordered, "BLOCK", 500)
    monkeypatch.setattr(large, "PIECE_ROWS", 900)


def folder_of(table, rng):
    """Write the rows in one to four files of any size."""
    folder, cuts = Path(next(FOLDERS)), np.sort(rng.integers(len(table), size=rng.integers(4)))
    folder.mkdir()
    for number, rows in enumerate(np.split(np.arange(len(table)), cuts)):
        table.iloc[rows].to_parquet(folder / f"part-{number}.parquet", index=False)
    return folder


def assert_same(result, expected):
    counted = ["bias", *(name for name in expected.summary["analyses"] if name in EVERYONE)]
    tables = (
        r.comparisons.query("analysis in @counted", local_dict={"counted": counted})
        for r in (result, expected)
    )
    pd.testing.assert_frame_equal(*(t.reset_index(drop=True) for t in tables), rtol=1e-6, atol=1e-9)


def tables(test, naming, design, rng):
    """People in runs of up to three who are alike, a fifth of them labelled, and their counts."""
    marked = rng.random(ROWS) < 0.2
    columns, settings = gathered(naming, design, marked, rng)
    more_columns, more_settings = test(rng, marked)
    people = pd.DataFrame(columns | more_columns).loc[
        np.repeat(range(ROWS), rng.integers(4, size=ROWS))
    ]
    people = people.reset_index(drop=True)
    if "fair" in more_settings:
        people.loc[rng.random(len(people)) > 0.2, more_settings["fair"]] = np.nan
        settings["label_kind"] = "fair-score"
    hashes = pd.util.hash_pandas_object(people, index=False)
    starts = np.flatnonzero(hashes != hashes.shift(fill_value=0))
    counted = people.iloc[starts].assign(people=np.diff(starts, append=len(people)))
    return people.assign(id=people.index), counted, settings | more_settings


@pytest.mark.parametrize(("test", "naming", "design"), list(product(TESTS, NAMINGS, DESIGNS)))
def test_every_form_of_a_table_gives_the_same_comparisons(test, naming, design, rng):
    people, counted, settings = tables(test, naming, design, rng)
    frame = fairaudit.audit(people, id="id", **settings)
    folder = fairaudit.audit(folder_of(people, rng), id="id", sample_rows=100, **settings)
    assert folder.summary["rows"]["sampled"] == 100
    assert_same(folder, frame)
    assert_same(fairaudit.audit(counted, count="people", sample_rows=150, **settings), frame)
