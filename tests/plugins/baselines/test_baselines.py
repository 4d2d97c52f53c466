import tracemalloc

import numpy as np
import pytest
from scipy import stats

from fairaudit.contract import Case, WeightedSample
from support import component, mse, scenario


def fitted(name, case):
    baseline = component("baseline", name)
    baseline.fit(case, np.random.default_rng(0))
    return baseline


def test_quantile_mapping_between_normals_is_the_linear_map(rng):
    score = rng.normal(10, 2, 20_000)
    case = Case.of({"x": score * 0}, score, reference=WeightedSample.of(rng.normal(50, 6, 20_000)))
    assert mse(fitted("quantile-mapping", case).estimate(case), 50 + 3 * (score - 10)) < 0.05


def test_linear_recovers_an_exact_plane_from_the_labels_alone(rng):
    x, score = rng.normal(size=(2, 100))
    truth = 1 + 2 * score - 3 * x
    case = Case.of({"x": x}, score, fair=np.where(np.arange(100) < 5, truth, np.nan))
    np.testing.assert_allclose(fitted("linear", case).estimate(case), truth, atol=1e-9)


def test_parity_moves_two_normals_to_their_barycentre(rng):
    side, noise = rng.integers(2, size=20_000), rng.normal(size=20_000)
    case = Case.of({"x": side}, np.where(side, 10 + 3 * noise, noise))
    repaired = fitted("parity", case).estimate(case)
    assert mse(repaired, 5 + 2 * noise) < 0.02
    assert stats.ks_2samp(repaired[side == 0], repaired[side == 1]).statistic < 0.01


@pytest.mark.parametrize("instruments", [1, 2])
def test_landweber_has_a_quarter_of_plain_regressions_error(instruments):
    ours, plain = [], []
    for seed in range(3):
        (period,) = scenario("endogenous", seed, instruments=instruments)
        case, x = period.case, period.case.attributes[:, 0]
        baseline = fitted("iv-landweber", case)
        ours.append(mse(baseline.estimate(case), period.truth))
        plain.append(mse(np.polynomial.Polynomial.fit(x, case.score, 5)(x), period.truth))
        assert not list(baseline.findings())
    assert np.mean(ours) < np.mean(plain) / 4


def test_the_papers_instruments_are_found_weak():
    (period,) = scenario("endogenous", design="paper", instruments=10)
    (finding,) = fitted("iv-landweber", period.case).findings()
    assert finding.code == "weak-instruments"


def test_landweber_builds_no_square_matrix_of_the_rows():
    (period,) = scenario("endogenous", rows=100_000, instruments=25)
    tracemalloc.start()
    estimate = fitted("iv-landweber", period.case).estimate(period.case)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200e6
    assert mse(estimate, period.truth) < 0.1
