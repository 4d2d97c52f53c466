"""Raters and sales as their exports have them, against scikit-learn and pandas."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import cohen_kappa_score

import fairaudit
from support import codes, metric


def essays(rng, rows=3000, noise=(0.55, 0.55), machine=0.7):
    skill = rng.normal(3.5, 1, rows)
    first, second = (rng.normal(skill, sd).round().clip(1, 6) for sd in noise)
    score = rng.normal(3.5 + 0.85 * (skill - 3.5), machine)
    return pd.DataFrame({"score": score, "first": first, "second": second})


def agreement(table, **settings):
    given = {"score": "score", "fair": ["first", "second"], "analyses": "agreement"}
    return fairaudit.audit(table, **given | settings, correct=False)


def ratio_study(table, options=None, **settings):
    given = {"score": "estimate", "fair": "price", "analyses": "ratio-study", "correct": False}
    return fairaudit.audit(table, **given | settings, options={"ratio-study": options or {}})


def test_kappa_is_against_single_ratings(rng):
    table = essays(rng).round().clip(1, 6)
    stacked = table.melt("score")
    expected = cohen_kappa_score(stacked["score"], stacked["value"], weights="quadratic")
    assert metric(agreement(table), "qwk")["value"].item() == pytest.approx(expected, abs=0.003)


def test_a_steadier_second_rater_does_not_undo_a_fail(rng):
    table = essays(rng, noise=(0.95, 0.05), machine=0.36)
    both = agreement(table)
    assert metric(both, "qwk")["lower"].item() > 0.7
    assert (agreement(table, fair="first").status, both.status) == ("fail", "fail")


def test_each_mean_is_standardised_by_its_own_deviation(rng):
    table = essays(rng).assign(group=lambda t: np.where(rng.normal(t["first"]) > 4, "a", "b"))
    table["score"] = 3 + table["score"] / 4
    standard = table[["score", "first"]].transform(lambda one: (one - one.mean()) / one.std())
    expected = (standard["score"] - standard["first"]).groupby(table["group"]).mean()
    result = agreement(table, fair="first", groups="group", calibrate=False)
    found = metric(result, "dsm", "group")["value"]
    assert found.to_dict() == pytest.approx(expected.to_dict(), abs=0.01)


@pytest.mark.parametrize("share", [0.02, 0.8])
def test_a_zero_on_a_scale_from_one_is_asked_about_and_one_from_zero_is_not(rng, share):
    table = essays(rng, 800)
    unrated = table.assign(second=table["second"].mask(rng.random(800) < share, 0))
    with pytest.raises(fairaudit.InputError, match="--missing 0"):
        agreement(unrated)
    blank = agreement(unrated.replace(0, np.nan))
    pd.testing.assert_frame_equal(agreement(unrated, missing=0).metrics(), blank.metrics())
    assert agreement(table - 1).status == agreement(table).status


@pytest.mark.parametrize(("sales", "groups"), [(25, 2), (54, 4), (503, 10)])
def test_the_vei_has_groups_cut_at_interpolated_percentiles(rng, sales, groups):
    price = rng.lognormal(12, 0.4, sales)
    ratio = pd.Series((price / 160_000) ** 0.3 * rng.lognormal(0, 0.1, sales))
    proxy = (price + price * ratio / ratio.median()) / 2
    medians = ratio.groupby(pd.qcut(proxy, groups)).median()
    result = ratio_study(pd.DataFrame({"estimate": price * ratio, "price": price}), {"trim": False})
    expected = 100 * (medians.iloc[-1] - medians.iloc[0]) / ratio.median()
    assert metric(result, "vei")["value"].item() == pytest.approx(expected, abs=0.01)


def roll(rng, rows=4000):
    """A fifth of the homes have sold, and every estimate comes from the same formula."""
    size = rng.lognormal(5, 0.4, rows)
    estimate = 1500 * size * rng.lognormal(0, 0.05, rows)
    price = np.where(rng.random(rows) < 0.2, estimate * rng.lognormal(0, 0.09, rows), np.nan)
    earlier = estimate / rng.lognormal(0.04, 0.02, rows)
    return pd.DataFrame({"size": size, "estimate": estimate, "price": price, "earlier": earlier})


CHASED = {
    "heaped_share": ({}, {}, lambda t, rng: t["price"].where(rng.random(len(t)) < 0.3) * 0.99),
    "sold_scatter": (
        {"previous": "earlier"},
        {},
        lambda t, rng: rng.normal(1, 0.07, len(t)) * t["price"],
    ),
    "sold_difference": (
        {},
        {"features": "size"},
        lambda t, rng: 1.08 * t["estimate"] + 0 * t["price"],
    ),
}


@pytest.mark.parametrize("sign", CHASED)
def test_sales_chasing_bars_a_pass_and_an_even_roll_keeps_it(rng, sign):
    table, (options, settings, chased) = roll(rng), CHASED[sign]
    honest = ratio_study(table, options, **settings)
    table["estimate"] = chased(table, rng).fillna(table["estimate"])
    result = ratio_study(table, options, **settings)
    assert (honest.status, "sales-chasing" in codes(honest)) == ("pass", False)
    assert (result.status, "sales-chasing" in codes(result)) == ("inconclusive", True)
    assert metric(result, sign)["lower"].item() > 0.05
