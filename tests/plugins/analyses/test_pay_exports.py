"""The figures of a pay report, against a plain recomputation."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fairaudit
from support import codes, metric

WOMAN = np.arange(400) % 2 == 0


def payroll(rng, women="F", men="M"):
    salary = np.repeat(rng.normal(40_000, 2000, 200), 2)
    return pd.DataFrame({"sex": np.where(WOMAN, women, men), "salary": salary})


def pay_report(table, options=None, **settings):
    given = {"score": "salary", "groups": "sex", "analyses": "pay-gap"}
    return fairaudit.audit(table, **given | settings, options={"pay-gap": options or {}})


def gap(pay, average=np.mean):
    return pytest.approx(1 - average(pay[WOMAN]) / average(pay[~WOMAN]), abs=0.001)


def figure(result, name, where="F"):
    return metric(result, name, "sex")["value"][where]


def test_the_gaps_and_quartiles_are_on_total_pay_and_the_page_names_its_columns(rng):
    table = payroll(rng).assign(
        bonus=np.where(WOMAN, 1000, 11_000) + rng.normal(0, 50, 400),
        overtime=np.where(rng.random(400) < 0.5, rng.uniform(0, 900, 400), np.nan),
    )
    result = pay_report(table, {"variable": ["bonus", "overtime"]})
    variable = table["bonus"] + table["overtime"].fillna(0)
    total = table["salary"] + variable
    for prefix, pay in {"": total, "basic_": table["salary"], "variable_": variable}.items():
        assert figure(result, f"{prefix}mean_gap") == gap(pay)
        assert figure(result, f"{prefix}median_gap") == gap(pay, np.median)
    top = WOMAN[total > total.quantile(0.75)].mean()
    assert figure(result, "quartile_share", "F × upper quartile") == pytest.approx(top)
    result.save("audit")
    page, shown = Path("audit/pay-gap-summary.html").read_text(), figure(result, "mean_gap")
    assert result.status == "fail"
    assert all(words in page for words in ("Result: fail.", "salary", "bonus", "overtime"))
    assert f"mean total pay is {shown:.1%} lower for sex F than for sex M" in page


def test_more_bonus_makes_up_for_less_salary(rng):
    table = payroll(rng)
    table = table.assign(bonus=0.1 * table["salary"])
    table.loc[WOMAN, ["salary", "bonus"]] *= [0.93, 1.7]
    result = pay_report(table, {"variable": "bonus"})
    assert (result.status, figure(result, "basic_mean_gap")) == ("pass", pytest.approx(0.07))


def test_with_hours_the_test_is_on_hourly_pay_and_workers_without_any_are_counted(rng):
    hours = np.where(WOMAN & (rng.random(400) < 0.45), 1200, 2000)
    table = payroll(rng).assign(hours=hours).eval("salary = salary * hours / 2000")
    result = pay_report(table, {"hours": "hours"})
    assert result.status == "pass"
    assert figure(result, "mean_gap") == gap(table["salary"])
    assert figure(result, "hourly_mean_gap") == gap(table["salary"] / hours)
    lacking = pay_report(table.assign(hours=hours * (hours > 1200)), {"hours": "hours"})
    assert (lacking.status, "hours-lacking" in codes(lacking)) == ("inconclusive", True)


@pytest.mark.parametrize("labels", [("Femme", "Homme"), ("w", "m"), ("MUJER", "HOMBRE")])
def test_the_gap_is_a_share_of_mens_pay_even_where_women_earn_more(rng, labels):
    table = payroll(rng, *labels)
    table.loc[WOMAN, "salary"] *= 1.052
    result = pay_report(table)
    assert (result.status, figure(result, "mean_gap", labels[0])) == ("fail", pytest.approx(-0.052))


@pytest.mark.parametrize("labels", [("M", "H"), ("M", "V"), ("2", "1"), ("N", "M")])
def test_labels_that_can_be_mistaken_are_asked_about(rng, labels):
    table = payroll(rng, *labels)
    with pytest.raises(fairaudit.InputError, match="--comparator"):
        pay_report(table)
    assert pay_report(table, comparator={"sex": labels[1]}).status == "pass"


def test_no_bonus_and_one_scale_in_two_jobs_raise_no_question(rng):
    steps = np.tile(np.repeat(np.linspace(48_000, 52_000, 100), 2), 2)
    table = payroll(rng).assign(salary=steps, job=np.repeat(["a", "b"], 200))
    assert pay_report(table, strata="job").status == "pass"
    bonus = (0.05 * steps).round() * (np.arange(400) % 4 < 2)
    table.assign(bonus=np.where(bonus, bonus, "-")).to_csv("dashes.csv", index=False)
    for source in (table.assign(bonus=bonus), "dashes.csv"):
        result = pay_report(source, {"variable": "bonus"}, strata="job")
        assert (result.status, figure(result, "variable_share")) == ("pass", 0.5)
    assert "within the same job" in result.summary["analyses"]["pay-gap"]["headline"]
    assert "cells-unread" not in codes(result)
    broken = table.assign(bonus=np.where(bonus, bonus, "#REF!"))
    assert "cells-unread" in codes(pay_report(broken, {"variable": "bonus"}, strata="job"))
    with pytest.raises(fairaudit.InputError, match="--missing 99999"):
        pay_report(table.assign(bonus=np.where(bonus, bonus, 99_999)), {"variable": "bonus"})
