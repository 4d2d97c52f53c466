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
