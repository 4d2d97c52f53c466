"""The kernel against statsmodels, published tables and simulation."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy.special import expit, ndtri

from fairaudit.contract.scale import Probability
from fairaudit.stats.bands import critical_values, gaffke_margin
from fairaudit.stats.glm import left_out_ridge, penalised_glm, ridge
from fairaudit.stats.means import Estimates, Sample, excesses, means
from fairaudit.stats.sequential import pocock, unplanned
from fairaudit.stats.shrinkage import shrunk


def test_a_mean_has_the_cluster_robust_error_of_a_regression(rng):
    cluster = np.repeat(np.arange(80), 5)
    values, cell = rng.normal(rng.normal(size=80)[cluster]), cluster % 2
    sample = Sample.of(values, np.ones(400), cluster, rng)
    fit = sm.OLS(values, np.eye(2)[cell]).fit(cov_type="cluster", cov_kwds={"groups": cluster})
    level, excess = (find(sample, cell, np.eye(2)) for find in (means, excesses))
    np.testing.assert_allclose(level.value, fit.params)
    np.testing.assert_allclose(level.error, fit.bse, rtol=0.01)
    np.testing.assert_allclose(excess.value, fit.params - values.mean())
    np.testing.assert_allclose(excess.error, np.hypot(*fit.bse) / 2, rtol=0.01)


@pytest.mark.parametrize(("influence", "tests"), [(np.eye(20), 20), (np.ones((20, 20)), 1)])
def test_the_critical_value_is_sidaks_for_the_windows_that_differ(rng, influence, tests):
    estimates = Estimates.of_influence(np.zeros(20), influence, np.full(20, 100))
    found = critical_values(estimates, np.zeros(20, dtype=int), np.ones(1), rng, 0.05)
    np.testing.assert_allclose(found, -ndtri((1 - 0.95 ** (1 / tests)) / 2), atol=0.08)


def test_no_event_seen_gives_the_rule_of_three():
    assert gaffke_margin(np.zeros(1), np.ones(1)) == pytest.approx(-np.log(0.05), rel=0.02)


def test_the_glm_is_statsmodels_and_its_penalty_shrinks(rng):
    design = sm.add_constant(rng.normal(size=(500, 2)))
    outcome, ones = 1.0 * (rng.random(500) < expit(design @ [-1, 1, 0.5])), np.ones(500)
    free, held = (penalised_glm(design, outcome, ones, p, Probability()) for p in (0, 50))
    np.testing.assert_allclose(free, sm.Logit(outcome, design).fit(disp=0).params, atol=1e-5)
    np.testing.assert_allclose(design.T @ (outcome - expit(design @ held)), 50 * held, atol=1e-3)


def test_a_left_out_ridge_is_the_ridge_of_the_other_rows(rng):
    design, outcome, weight = rng.normal(size=(60, 3)), rng.normal(size=60), rng.random(60)
    kept = np.arange(60) % 3 != 1
    np.testing.assert_allclose(
        left_out_ridge(design, outcome, weight, 2, np.arange(60) % 3)[1],
        ridge(design[kept], outcome[kept], weight[kept], 2),
    )


def test_shrinkage_weights_by_precision():
    assert shrunk(10, 1, 0, 3) == pytest.approx(np.average([10, 0], weights=[1, 1 / 3]))
    assert shrunk(10, np.inf, 4, 3) == 4


@pytest.mark.parametrize(("looks", "boundary"), [(2, 2.178), (5, 2.413), (10, 2.555)])
def test_the_boundary_is_that_of_pococks_table(looks, boundary):
    assert -ndtri(pocock(0.025, looks)) == pytest.approx(boundary, abs=0.003)


def test_unplanned_looks_after_the_first_share_one_error_rate():
    assert sum(unplanned(0.05, look) for look in range(2, 10_000)) == pytest.approx(0.05, rel=1e-3)
