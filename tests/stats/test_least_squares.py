"""Least squares over the pieces of a table, against statsmodels and the jackknife."""

from dataclasses import astuple

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

from fairaudit.stats import least_squares
from fairaudit.stats.design_matrix import FixedEffect, RegressionRows
from fairaudit.stats.least_squares import Regression


def staff(rng, rows=120):
    woman, job = rng.integers(2, size=rows), rng.integers(5, size=rows)
    hired = rng.normal(2000 + 2 * woman, 5)
    pay = rng.normal(3 * job - hired - 8 * woman, 1 + woman)
    table = pd.DataFrame({"woman": woman, "job": job, "hired": hired, "pay": pay})
    return table.assign(w=rng.uniform(1, 3, rows), site=-1, people=1)


def regression_of(*pieces):
    def rows_of(table):
        column = {name: values.to_numpy() for name, values in table.items()}
        controls = {"hired": column["hired"], "job": FixedEffect(column["job"], 9)}
        sampling = column["w"], column["site"], column["people"]
        return RegressionRows(column["pay"], [FixedEffect(column["woman"], 2)], controls, *sampling)

    clusters = pd.concat(pieces)["site"].max() + 1
    return Regression(lambda function: (function(rows_of(piece)) for piece in pieces), clusters)


def gaps(*pieces):
    return regression_of(*pieces).gaps(np.array([[-1.0, 1.0]]))


def numbers(gaps):
    return np.array(list(map(astuple, [*gaps.raw, *gaps.adjusted, *gaps.explained[0].values()])))


def expanded(table):
    return table.loc[table.index.repeat(table["people"])].assign(people=1).reset_index(drop=True)


def test_counts_in_pieces_give_the_coefficient_and_the_hc3_of_their_people(rng):
    table = staff(rng).assign(people=rng.integers(1, 4, 120))
    table.loc[:9, "hired"] = np.nan  # so the first piece has no complete row
    people = expanded(table.dropna())
    pieces = table[:10], table[10:11], table[11:]
    fit = smf.wls("pay ~ woman + hired + C(job)", people, weights=people["w"]).fit(cov_type="HC3")
    (gap,) = gaps(*pieces).adjusted
    assert (gap.value, gap.error) == pytest.approx((fit.params["woman"], fit.bse["woman"]))
    assert regression_of(*pieces).people == fit.nobs


def test_clusters_across_pieces_beside_people_who_stand_alone(rng):
    table = staff(rng).assign(
        site=rng.integers(-8, 8, 120).clip(-1), people=rng.integers(1, 4, 120)
    )
    people = expanded(table)
    people["site"] = people["site"].mask(people["site"] < 0, 8 + people.index.to_numpy())
    np.testing.assert_allclose(numbers(gaps(table[:50], table[50:])), numbers(gaps(people)))


def test_bundled_clusters_keep_the_error(rng, monkeypatch):
    table = staff(rng, 6000).assign(site=np.arange(6000) // 3)
    table["pay"] += rng.normal(0, 5, 2000)[table["site"]] * table["woman"]
    (exact,) = gaps(table).adjusted
    monkeypatch.setattr(least_squares, "MOST_PRODUCTS", 0)
    (bundled,) = gaps(table).adjusted
    assert bundled.df < 600 < exact.df
    assert (bundled.value, bundled.error) == (exact.value, pytest.approx(exact.error, rel=0.1))


def test_a_dozen_people_among_a_trillion_get_their_own_error():
    table = pd.DataFrame({"woman": [0, 0, 1, 1], "pay": [49.0, 51, 38, 42], "hired": 2000.0})
    table = table.assign(job=0, w=1.0, site=-1, people=[5e11, 5e11, 6, 6])
    (gap,) = gaps(table).adjusted
    assert (gap.value, gap.error, gap.df) == pytest.approx((-10, 2 * np.sqrt(12) / 11, 11))


def test_people_alone_in_their_job_leave_the_explained_part_the_jackknifes_error(rng):
    table = staff(rng, 60)
    table.loc[:3, "job"] = [5, 6, 7, 8]
    part = gaps(table).explained[0]["job"]
    without = [gaps(table.drop(row)).explained[0]["job"].value for row in table.index]
    assert part.error == pytest.approx(np.linalg.norm(np.subtract(without, part.value)), rel=0.15)
