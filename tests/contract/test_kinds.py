"""A new kind of window is one file, and reaches every analysis, page and history."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fairaudit
from benchmarks.planted import TESTS
from fairaudit.contract import kinds
from support import ROOT

pytestmark = pytest.mark.leaves_out("dependence")


GROUPS = ["group_a", "group_b", "group_c"]
ALONG = " × ".join(GROUPS)


@pytest.fixture
def add_triples(tmp_path, monkeypatch):
    """Puts the manual's example, every triple of categories, beside the built-in kinds."""

    def add(example=1):
        page = (ROOT / "docs" / "development.md").read_text()
        (tmp_path / "kinds").mkdir()
        (tmp_path / "kinds" / "triple.py").write_text(
            page.split("```python\n")[example].split("```")[0]
        )
        monkeypatch.setattr(kinds, "__path__", [*kinds.__path__, str(tmp_path / "kinds")])
        kinds.all_kinds.cache_clear()

    yield add
    sys.modules.pop(f"{kinds.__name__}.triple", None)
    kinds.all_kinds.cache_clear()


def planted(test, harm, rows=3200):
    """The harm is to the eighth who have the category 1 in all three groups."""
    rng = np.random.default_rng(0)
    groups = pd.DataFrame(rng.integers(2, size=(rows, 3)), columns=GROUPS)
    columns, settings = TESTS[test](rng, harm * groups.all(axis=1).to_numpy())
    return groups.assign(**columns), {"score": "score", "groups": GROUPS} | settings


@pytest.mark.parametrize("test", [test for test in TESTS if test != "paired"])
@pytest.mark.leaves_out("accuracy", "dependence")
def test_every_test_finds_a_harm_in_the_new_windows(add_triples, test):
    add_triples()
    table, settings = planted(test, 4)
    settings |= {"comparator": dict.fromkeys(GROUPS, "0")} if test == "pay-gap" else {}
    result = fairaudit.audit(table, correct=False, **{"analyses": test} | settings)
    rows = result.comparisons.query("analysis == @test and along == @ALONG and status == 'fail'")
    assert "1 × 1 × 1" in set(rows["where"])


def test_the_paired_test_looks_within_them(add_triples):
    add_triples()
    table, _ = planted("bias", 0)

    def model(rows):
        return rows["merit"] - 3 * rows[GROUPS].prod(axis=1)

    table = table[GROUPS].assign(merit=table["fair"])
    result = fairaudit.audit(table, groups=GROUPS, model=model, tolerance=2, analyses="paired")
    assert result.status == "fail"
    assert f"group_a × {ALONG}" in set(result.comparisons["along"])


def test_a_harm_that_only_they_show_reaches_the_page_and_the_history(add_triples, clock):
    """Its sign alternates between the triples, so every single group and every pair is clean."""
    months = []
    for day, size in (("2026-01-15", 0), ("2026-02-15", 3)):
        table, settings = planted("bias", 0)
        table["score"] -= size * (-1.0) ** table[GROUPS].sum(axis=1)
        months.append(table.assign(day=day))
    assert fairaudit.audit(months[1], correct=False, **settings).verdict == "pass"

    add_triples()
    result = fairaudit.audit(months[1], correct=False, **settings)
    assert result.status == "fail"
    assert ALONG in result.report.headline
    pd.concat(months).to_csv("data.csv", index=False)
    Path("review.toml").write_text(
        f'history = "history"\ndata = "data.csv"\ndate = "day"\nevery = "month"\nscore = "score"\n'
        f'groups = {GROUPS}\nfair = "fair"\ntolerance = 2\ncorrect = false\n'
    )
    fairaudit.review("review.toml")
    summary = Path("history/summary.md").read_text().replace("\\", "")
    assert "Those with group_a 1 and group_b 1 and group_c 0 (scored too low)" in summary.replace(
        "those", "Those"
    )
    assert "Since 2026-01: the bias changed" in summary


def test_small_windows_of_one_attribute_are_set_against_everyone_else_once(add_triples, rng):
    add_triples(example=2)
    age = rng.integers(30, 80, 4000)
    table = pd.DataFrame({"age": age, "score": rng.random(4000) < np.where(age == 79, 0.4, 0.9)})
    result = fairaudit.audit(
        table,
        score="score",
        attributes="age",
        favourable="high",
        tolerance=0.1,
        analyses=["impact", "adjusted-gap"],
    )
    rows = result.comparisons
    assert set(rows.query("where == '79' and status == 'fail'")["analysis"]) == {
        "impact",
        "adjusted-gap",
    }
    assert (
        not rows.query("analysis == 'adjusted-gap'").duplicated(["metric", "along", "where"]).any()
    )
