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


def test_unscored_responses_do_not_hide_a_few_unrated_ones(rng):
    table = essays(rng)
    table.loc[:199, ["engine", "first"]] = table.loc[:259, "second"] = 0
    with pytest.raises(fairaudit.InputError, match="--missing 0"):
        agreement(table)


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


MAN = np.arange(400) % 2 == 1


def payroll(rng):
    hours = rng.choice([1040.0, 1820.0], 400, p=[0.2, 0.8])
    base, bonus = 20 * hours * rng.lognormal(0, 0.05, 400), rng.uniform(0, 900, 400)
    columns = {"sex": np.where(MAN, "M", "F"), "base": base, "bonus": bonus, "hours": hours}
    return pd.DataFrame(columns).round(2)


def pay_report(table, variable="bonus", **settings):
    given = {"score": "base", "groups": "sex", "analyses": "pay-gap"}
    options = {"pay-gap": {"variable": variable, "hours": "hours"}}
    return fairaudit.audit(table, **given | settings, options=options)


def page(result):
    result.save("audit")
    return Path("audit/pay-gap-summary.html").read_text()


def assert_true_gap(result, table):
    hourly = table[["base", "bonus"]].sum(axis=1) / table["hours"]
    expected = 1 - hourly[~MAN].mean() / hourly[MAN].mean()
    found = metric(result, "hourly_mean_gap", "sex")["value"]["F"]
    assert found == pytest.approx(expected, abs=0.001)


def test_a_blank_salary_beside_commission_is_asked_about(rng):
    table = payroll(rng)
    table.loc[1:23:2, ["base", "bonus", "hours"]] = np.nan, 90_000, 1820
    with pytest.raises(fairaudit.InputError, match=r"12 workers.*--real blank.*--missing blank"):
        pay_report(table)
    assert_true_gap(pay_report(table, real="blank"), table)
    assert "leave out 12 workers" in page(pay_report(table, missing="blank"))


@pytest.mark.parametrize(
    ("name", "spelt"), [("bonus", "{}%".format), ("bonus", lambda n: n / 100), ("bonus %", int)]
)
def test_a_bonus_in_percent_is_not_added_as_money(rng, name, spelt):
    table = payroll(rng).assign(**{name: list(map(spelt, rng.integers(25, size=400)))})
    with pytest.raises(fairaudit.InputError, match="percentages"):
        pay_report(table, name)
    assert pay_report(table, name, real=name).status


@pytest.mark.parametrize("slip", [18.2, 182, 18_200])
def test_a_slip_in_the_hours_is_asked_about(rng, slip):
    table = payroll(rng)
    table.loc[1, ["base", "hours"]] = 36_400, slip
    with pytest.raises(fairaudit.InputError, match=f"--missing {slip}"):
        pay_report(table)
    assert pay_report(table, missing=slip).status == "pass"
    assert_true_gap(pay_report(table, real=slip), table)


def test_a_short_stay_and_a_high_salary_are_no_slips(rng):
    table = payroll(rng)
    table.loc[:1, ["base", "hours"]] = [[364, 18.2], [412_000, 1820]]
    assert_true_gap(pay_report(table), table)


def test_pay_that_was_taken_back_is_asked_about(rng):
    table = payroll(rng)
    table.loc[3, "bonus"] = -5000
    with pytest.raises(fairaudit.InputError, match=r"row 3, column 'bonus'.*--real negative"):
        pay_report(table)
    assert_true_gap(pay_report(table, real="negative"), table)


def test_no_worker_and_no_column_counts_twice(rng):
    months = pd.concat([payroll(rng).reset_index(names="id") for _ in range(3)])
    with pytest.raises(fairaudit.InputError, match="counts each row as a worker"):
        pay_report(months, id="id")
    with pytest.raises(fairaudit.InputError, match="count twice"):
        pay_report(payroll(rng), ["bonus", "Bonus"])


def test_a_second_rater_who_shares_the_engines_lean_does_not_undo_a_fail(rng):
    table = essays(rng)
    for name, lean in {"engine": 0.25, "second": 0.5}.items():
        skill = table["skill"] - lean * (table["language"] == "Korean")
        table[name] = rng.normal(skill, 0.4).round().clip(1, 6)
    alone, both = (
        agreement(table, groups="language", fair=f) for f in ("first", ["first", "second"])
    )
    assert (alone.status, both.status) == ("fail", "fail")
    assert "fail" not in set(metric(both, "smd", "language")["status"])
    found = metric(both, "smd_with_rater", "language")["value"]["Korean × first"]
    assert found == pytest.approx(metric(alone, "smd", "language")["value"]["Korean"], abs=0.01)


def test_the_page_says_that_its_figures_are_weighted(rng):
    table = payroll(rng).eval("fte = hours / 1820")
    assert "weighted by the column" in page(pay_report(table, weight="fte"))


def test_the_page_has_no_empty_table(rng):
    result = fairaudit.audit(payroll(rng), score="base", groups="sex", analyses="pay-gap")
    assert ">Who<" not in page(result)


def test_a_category_of_workers_too_small_to_judge_is_named(rng):
    table = payroll(rng).assign(job=np.where(np.arange(400) < 8, "Exec", "Ops"))
    assert "job Exec has too few workers" in page(pay_report(table, strata="job"))


def test_nobody_asks_who_the_men_are_among_ethnicities(rng):
    table = payroll(rng).assign(sex=2 - MAN, origin=rng.choice(["Asian", "Black", "White"], 400))
    groups = ["origin", "sex"]
    with pytest.raises(fairaudit.InputError, match="sex=CATEGORY"):
        pay_report(table, groups=groups, comparator={"origin": "White"})
    result = pay_report(table, groups=groups, comparator={"sex": 1})
    assert "for sex 2 than for sex 1" in result.summary["analyses"]["pay-gap"]["headline"]


def roll(rng):
    value, sold = rng.lognormal(12.5, 0.4, 1500), rng.random(1500) < 0.3
    price = np.where(sold, value * rng.lognormal(0, 0.08, 1500), np.nan)
    earlier = 0.76 * value * rng.lognormal(0, 0.01, 1500)
    return pd.DataFrame(
        {"value": value * np.where(sold, 1, 0.8), "price": price, "earlier": earlier}
    )


def ratio_study(table, **settings):
    given = {"score": "value", "fair": "price", "analyses": "ratio-study", "correct": False}
    return fairaudit.audit(
        table, **given | settings, options={"ratio-study": {"previous": "earlier"}}
    )


def test_another_level_among_the_sold_homes_is_no_scatter(rng):
    result = ratio_study(roll(rng))
    assert "sales-chasing" in codes(result)
    assert metric(result, "sold_scatter")["value"].item() == pytest.approx(0, abs=0.1)


def test_unsold_homes_priced_zero_get_a_way_on(rng):
    table = roll(rng).fillna(0)
    with pytest.raises(fairaudit.InputError, match="--missing 0"):
        ratio_study(table, real=0)
    assert "sales-chasing" in codes(ratio_study(table, missing=0))


def test_a_harsh_rater_does_not_make_up_for_a_lenient_one(rng):
    table = essays(rng, 0.4).eval("first = first - 0.3").eval("second = second + 0.3").round(1)
    assert (agreement(table, fair="first").status, agreement(table).status) == ("fail", "fail")
