"""A part of a table that is there twice is asked about, in a table of any size."""

import numpy as np
import pandas as pd
import pytest

import fairaudit
from fairaudit.errors import QuestionError
from fairaudit.inputs import repeats
from support import folder_of

PAY = {"score": "pay", "groups": "sex", "analyses": "pay-gap", "sample_rows": 200}


def payroll(rng, rows, step=0.01):
    pay = np.round(rng.lognormal(10.5, 0.2, rows) / step) * step
    return pd.DataFrame({"sex": rng.choice(["F", "M"], rows), "pay": pay})


@pytest.mark.parametrize("form", [pd.DataFrame, folder_of])
@pytest.mark.parametrize(("most", "words"), [(10**5, "^2,0.. rows"), (1500, "About [12],.00 rows")])
def test_a_late_part_that_is_there_twice_is_asked_about(form, most, words, rng, monkeypatch):
    monkeypatch.setattr(repeats, "MOST_COMPARED", most)
    first, second = payroll(rng, 5000), payroll(rng, 2000)
    with pytest.raises(QuestionError, match=f"{words} of .* repeat an earlier one"):
        fairaudit.audit(form(pd.concat([first, second, second])), **PAY)


def test_a_shuffled_table_that_is_there_twice_is_asked_about(rng, monkeypatch):
    monkeypatch.setattr(repeats, "MOST_COMPARED", 500)
    table = pd.concat([payroll(rng, 3000)] * 2).sample(frac=1, random_state=0)
    with pytest.raises(QuestionError, match="repeat an earlier one"):
        fairaudit.audit(folder_of(table), **PAY)


@pytest.mark.parametrize("step", [50, 1000])
@pytest.mark.parametrize("most", [100, 2000])
def test_people_who_are_alike_by_chance_are_not(step, most, rng, monkeypatch):
    monkeypatch.setattr(repeats, "MOST_COMPARED", most)
    assert fairaudit.audit(folder_of(payroll(rng, 9000, step)), **PAY).status == "pass"
