"""The recipes that start from an export give the figures of a plain recomputation."""

import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fairaudit
from documented.pages import examples_in
from support import ROOT, metric


@pytest.fixture
def recipe(cli):
    """Writes the export as the manual does, and runs the manual's command on it."""
    blocks = list(examples_in(ROOT / "docs" / "recipes.md"))

    def follow(export):
        rng = np.random.default_rng(0)
        names = {"np": np, "pd": pd, "rng": rng, "woman": rng.random(4000) < 0.5}
        writing, command = (block.code for block in blocks if export in block.code)
        exec(writing, names)
        words = shlex.split(command.replace("\\\n", ""))[1:]
        assert cli(*map(Path, words)).code == 0  # which keeps the spaces in a word
        return fairaudit.load(words[-1])

    return follow


def test_hiring(recipe):
    result, table = recipe("applicants.csv"), pd.read_csv("applicants.csv")
    stages = ["Applied", "Screened", "Interviewed", "Hired"]
    reached = table["Furthest stage"].map(stages.index)
    for name, step, among in (("selection", 1, 0), ("selection", 3, 0), ("advance", 3, 2)):
        rates = (reached >= step)[reached >= among].groupby(table["Gender"]).mean()
        rates = rates[["Female", "Male"]]
        found = metric(result, f"{name}_ratio", "Gender")["value"]
        found = [found[f"{gender} × {stages[step]}"] for gender in rates.index]
        assert found == pytest.approx((rates / rates.max()).tolist(), abs=0.01)
    assert result.status == "fail"


def test_pay(recipe):
    result, table = recipe("payroll.csv"), pd.read_csv("payroll.csv", sep=";", decimal=",")
    total = table[["Base salary", "Bonus", "Overtime"]].sum(axis=1)
    for prefix, pay in (("", total), ("hourly_", total / table["Paid hours"])):
        for where, rows in (
            ("F", table),
            ("F × Engineers", table.query("Category == 'Engineers'")),
        ):
            for average in ("mean", "median"):
                women, men = pay[rows.index].groupby(table["Sex"]).agg(average)
                found = metric(result, f"{prefix}{average}_gap", "Sex")["value"][where]
                assert found == pytest.approx(1 - women / men, abs=0.001)
    assert result.comparisons.query("status == 'fail'")["where"].tolist() == ["F × Engineers"]


def test_scoring(recipe):
    result, table = recipe("essays.csv"), pd.read_csv("essays.csv")
    score, first = table["Engine score"], table["Rater 1"]
    by_chance = score.var(ddof=0) + first.var(ddof=0) + (score.mean() - first.mean()) ** 2
    kappa = 2 * np.cov(score, first, ddof=0)[0, 1] / by_chance
    assert metric(result, "qwk_with_rater")["value"]["Rater 1"] == pytest.approx(kappa, abs=0.002)
    apart = (score - score.mean()) / score.std() - (first - first.mean()) / first.std()
    expected = apart.groupby(table["First language"]).mean().to_dict()
    found = metric(result, "dsm", "First language")["value"].to_dict()
    assert (result.status, found) == ("fail", pytest.approx(expected, abs=0.015))
