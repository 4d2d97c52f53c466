"""Strata, clusters and nested controls, against statsmodels and simulation."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

from fairaudit.stats.chances import by_chances
from fairaudit.stats.counts import Rates
from fairaudit.stats.estimate import Estimate, auc, median
from fairaudit.stats.fixed_effects import summing
from fairaudit.stats.least_squares import gaps_of
from fairaudit.stats.means import Sample, differences, excesses
from fairaudit.stats.overlap import attenuation, cleanest_divide

SIDES = np.eye(2)


def staff(rng, rows=500, mixing=0.1):
    woman = rng.random(rows) < 0.4
    job = rng.integers(4, size=rows) + 4 * (woman ^ (rng.random(rows) < mixing))
    pay = 50 + 3 * job - 8 * woman + rng.normal(0, 1 + woman)
    return pd.DataFrame({"woman": 1 * woman, "job": job, "pay": pay, "w": rng.uniform(1, 3, rows)})


def sample_of(table, rng, unit=None):
    unit = np.arange(len(table)) if unit is None else unit
    weight = table["w"].to_numpy()
    return Sample.of(weight * table["pay"].to_numpy(), weight, unit, rng, table["job"].to_numpy())


def test_a_difference_within_strata_is_the_fixed_effects_coefficient_with_hc2(rng):
    table = staff(rng)
    fit = smf.wls("pay ~ woman + C(job)", table, weights=table["w"]).fit(cov_type="HC2")
    sample, cell = sample_of(table, rng), table["woman"].to_numpy()
    found = differences(sample, cell, SIDES, 1 - SIDES)
    assert found.value[1] == pytest.approx(fit.params["woman"])
    assert found.error[1] == pytest.approx(fit.bse["woman"])
    men = np.average(1 - cell, weights=table["w"])
    assert excesses(sample, cell, SIDES).value[1] == pytest.approx(men * fit.params["woman"])


def test_strata_that_hold_one_side_each_give_no_estimate(rng):
    table = staff(rng, mixing=0)
    assert np.isnan(excesses(sample_of(table, rng), table["woman"].to_numpy(), SIDES).value).all()


def test_categories_that_share_their_strata_do_not_excuse_each_other(rng):
    table = staff(rng, 3000).assign(cell=lambda t: 2 * t["woman"] + rng.integers(2, size=3000))
    effects = smf.wls("pay ~ 0 + C(cell) + C(job)", table, weights=table["w"]).fit().params[:4]
    expected = effects - np.average(effects, weights=table.groupby("cell")["w"].sum())
    found = excesses(sample_of(table, rng), table["cell"].to_numpy(), np.eye(4))
    np.testing.assert_allclose(found.value, expected)


def test_the_divide_is_where_strata_leave_least_of_being_above(rng):
    age = rng.integers(20, 70, 2000)
    job = 1 * ((age >= 62) ^ (rng.random(2000) < 0.02))
    left = 1 - np.corrcoef(age >= 62, job)[0, 1] ** 2
    assert cleanest_divide(age, job, np.ones(len(age))) == pytest.approx((62, left), abs=0.001)


def test_chances_within_strata_give_the_fixed_effects_slope(rng):
    table = staff(rng).assign(chance=lambda t: 0.1 + 0.5 * t["woman"] + 0.3 * rng.random(500))
    fit = smf.wls("pay ~ chance + C(job)", table, weights=table["w"]).fit(cov_type="HC2")
    chances = np.column_stack([table["chance"], 1 - table["chance"], np.zeros(500)])
    means = by_chances(sample_of(table, rng), chances)
    slope = means[[0]].minus(means[[1]], same_units=True)
    assert slope.value[0] == pytest.approx(fit.params["chance"])
    assert slope.error[0] == pytest.approx(fit.bse["chance"], rel=0.03)
    assert np.isnan(means.value[2])


@pytest.mark.parametrize("mixing", [0, 0.05, 0.5])
def test_attenuation_is_what_the_slope_loses_when_strata_tell_the_category(rng, mixing):
    member = rng.random(100_000) < 0.5
    chance = np.where(member ^ (rng.random(len(member)) < 0.1), 0.9, 0.1)
    stratum = 1 * (member ^ (rng.random(len(member)) < mixing))
    table = pd.DataFrame({"member": 1 * member, "chance": chance, "stratum": stratum})
    slope = smf.ols("member ~ chance + stratum", table).fit().params["chance"]
    sums = (np.bincount(stratum, chance**power) for power in (0, 0, 1, 2))
    assert attenuation(*sums) == pytest.approx(slope, abs=0.02)


def test_a_nested_or_repeated_factor_changes_nothing(rng):
    table = staff(rng, 900).assign(job=rng.integers(320, size=900), site=rng.integers(9, size=900))
    table = table[table.groupby("job")["job"].transform("size") > 1]
    job, site, pay, weight = (table[name].to_numpy() for name in ("job", "site", "pay", "w"))
    fit = smf.wls("pay ~ woman + C(job) + C(site)", table, weights=weight).fit(cov_type="HC3")
    for more in ({}, {"family": job // 2, "again": site}):
        controls = more | {"job": job, "site": site}
        (gap,) = gaps_of(pay, table[["woman"]].to_numpy(float), controls, weight, None).adjusted
        assert (gap.value, gap.error) == pytest.approx((fit.params["woman"], fit.bse["woman"]))


def test_clustered_errors_are_the_jackknifes(rng):
    cluster, ones = np.repeat(np.arange(20), 10), np.ones(200)
    inside, values = 1.0 * (cluster < 3), rng.normal(rng.normal(size=20)[cluster])
    (gap,) = gaps_of(values, inside[:, None], {}, ones, cluster).raw
    without = [np.polyfit(inside[cluster != at], values[cluster != at], 1)[0] for at in range(20)]
    assert gap.error == pytest.approx(np.linalg.norm(np.subtract(without, gap.value)))


@pytest.mark.parametrize("members", [1, 0.5])
def test_intervals_hold_for_a_category_in_two_of_twenty_clusters(rng, members):
    cluster, ones, misses = np.repeat(np.arange(20), 30), np.ones(600), []
    for _ in range(250):
        inside = (cluster < 2) & (rng.random(600) < members)
        values = rng.normal(rng.normal(size=20)[cluster])
        gap = gaps_of(values, 1.0 * inside[:, None], {}, ones, cluster).raw[0].interval()
        mean = Estimate.mean(values[inside], ones[inside], cluster[inside]).interval()
        rates = Rates.of(1 * inside, summing(np.arange(2), 2), values > 0, ones, cluster)
        rate = np.array(rates.limits())[:, 1] - 0.5
        misses.append([np.prod(ends) > 0 for ends in (gap, mean, rate)])
    assert np.mean(misses, axis=0).max() <= 0.08


def test_auc_within_strata_counts_only_pairs_of_one_stratum(rng):
    stratum, outcome = rng.integers(3, size=200), rng.random(200) < 0.4
    score = (rng.normal(outcome + 3 * stratum)).round(1)
    pairs = np.outer(outcome, ~outcome) & np.equal.outer(stratum, stratum)
    expected = (1 + np.sign(np.subtract.outer(score, score))[pairs].mean()) / 2
    area, influence = auc(score, outcome, np.ones(200), stratum)
    assert (area, influence.sum()) == pytest.approx((expected, 0))


def test_a_medians_error_is_the_asymptotic_one(rng):
    values = rng.normal(size=40_000)
    value, influence = median(values, np.ones(len(values)))
    assert value == np.median(values)
    assert np.linalg.norm(influence) == pytest.approx(np.sqrt(np.pi / 2 / len(values)), rel=0.15)
