"""Slips and oddities of real exports get a question or the right figure."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fairaudit
from support import codes, metric


def essays(rng, noise=0.85, mean=3.5):
    skill = rng.normal(mean, 1, 2000)
    marks = {"engine": noise, "first": 0.45, "second": 0.45}
    table = pd.DataFrame({n: rng.normal(skill, sd).round().clip(1, 6) for n, sd in marks.items()})
    return table.assign(skill=skill, language=rng.choice(["English", "Korean", "Spanish"], 2000))


def agreement(table, **settings):
    given = {"score": "engine", "fair": ["first", "second"], "analyses": "agreement"}
    return fairaudit.audit(table, **given | settings, correct=False, independent_labels=True)


@pytest.mark.parametrize("columns", [["engine", "first", "second"], ["engine"]])
def test_zeros_for_unscored_responses_are_asked_about(rng, columns):
    table = essays(rng)
    table.loc[:199, columns] = 0
    with pytest.raises(fairaudit.InputError, match=r"0 in 200 rows.*--missing 0"):
        agreement(table)
    found, expected = (
        metric(r, "qwk") for r in (agreement(table, missing=0), agreement(table[200:]))
    )
    assert found["value"].item() == expected["value"].item()
    assert agreement(table, real=0).status


@pytest.mark.parametrize(("noise", "mean"), [(0.85, 3.5), (0.2, 3.5), (0.4, 1)])
def test_a_scale_from_zero_raises_no_question(rng, noise, mean):
    assert agreement(essays(rng, noise, mean)[["engine", "first", "second"]] - 1).status


def hiring(hired, **settings):
    rows = [(race, 1 - at, n) for race, pair in hired.items() for at, n in enumerate(pair)]
    table = pd.DataFrame(rows, columns=["race", "hired", "n"])
    given = {"score": "hired", "groups": "race", "favourable": "high", "analyses": "impact"}
    return fairaudit.audit(table, **given | settings, count="n")


@pytest.mark.parametrize(
    ("white", "margins"),
    [
        ((300, 300), {"Total minority": (100, 200), "Total": (400, 500)}),
        ((300, 300), {"Minority": (100, 200), "Total": (400, 500)}),
        ((300, 300), {"All minorities": (100, 200)}),
        ((100, 200), {"Total": (200, 400)}),
        ((100, 200), {"Total minority": (100, 200), "Total": (200, 400)}),
    ],
)
def test_totals_and_subtotals_are_named_and_no_race_goes_with_them(white, margins):
    hired = {"White": white, "Black": (40, 160), "Asian": (60, 40), **margins}
    with pytest.raises(fairaudit.InputError, match="--totals drop") as asked:
        hiring(hired)
    assert all(repr(name) in str(asked.value) for name in margins)
    rows = metric(hiring(hired, totals="drop"), "rows", "race")["value"]
    assert rows.to_dict() == {"White": sum(white), "Black": 200, "Asian": 100}
