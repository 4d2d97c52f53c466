"""A period that is a large folder or table of counts is known by all of its people."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fairaudit
from support import folder_of

pytestmark = pytest.mark.usefixtures("clock")
CONFIG = 'score = "hired"\ngroups = ["race"]\nfavourable = "high"\nsample_rows = 100\n'


def statuses(**options):
    return [one.status for one in fairaudit.review("review.toml", **options)]


def applicants(seed, rows=6000):
    """The last twelve are a category that no sample is likely to hold."""
    rng = np.random.default_rng(seed)
    race = np.where(np.arange(rows) < rows - 12, rng.choice(["a", "b"], rows), "c")
    return pd.DataFrame({"race": race, "hired": np.arange(rows) % 2})


def write(table, period="2026-03", parts=3):
    shutil.rmtree(f"of-{period}", ignore_errors=True)
    folder_of(table, parts, f"of-{period}")


@pytest.fixture
def march():
    Path("review.toml").write_text(f'data = "of-{{period}}"\n{CONFIG}')
    write(table := applicants(0))
    assert statuses() == ["inconclusive"]
    return table


def records():
    return len(list(Path("history").glob("*/records/*")))


def test_a_restatement_outside_the_sample_is_seen(march):
    write(march.assign(hired=march["hired"] * (march["race"] != "c")))
    with pytest.raises(fairaudit.InputError, match="already reviewed with other inputs"):
        statuses()
    assert statuses(force=True) == ["fail"]


def test_other_files_of_the_same_people_are_the_same_and_more_people_are_reviewed_again(march):
    write(march[::-1], parts=5)
    assert (statuses(), records()) == (["inconclusive"], 1)
    write(pd.concat([march, applicants(1).assign(hired=lambda t: 1 * (t["race"] == "a"))]))
    assert (statuses(), records()) == (["fail"], 2)


def test_a_comparison_says_that_it_is_of_a_sample_and_a_rerun_reads_the_files(march, cli):
    write(applicants(1), "2026-04")
    statuses()
    assert (
        "no change found in a random sample of 100 rows" in Path("history/summary.md").read_text()
    )
    verified = cli("verify history --rerun --input of-2026-03 --input of-2026-04")
    assert (verified.code, "--input" in verified.out) == (0, False)
    assert "recompute" in verified.out


def test_months_of_counts_that_have_the_same_sample_are_told_apart():
    dated = 'data = "counts.csv"\ndate = "day"\nevery = "month"\ncount = "people"\n'
    Path("review.toml").write_text(dated + CONFIG)
    cells = pd.DataFrame({"race": list("aacc"), "hired": [0, 1, 0, 1]})
    months = [
        cells.assign(day=day, people=[5 * 10**9, 5 * 10**9, 4000 - hired, hired])
        for day, hired in (("2026-03-01", 2000), ("2026-04-01", 400))
    ]
    pd.concat(months).to_csv("counts.csv", index=False)
    assert statuses() == ["pass", "fail"]
