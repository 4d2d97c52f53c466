import numpy as np
import pytest

from support import scenario

FAIR_SCORES = {
    "paper-norm": [lambda a, b: np.sqrt(a**2 + b**2)],
    "paper-oscillating": [lambda a, b: np.sin(a**2) + np.cos(b**2)],
    "paper-drift-weights": [
        lambda a, b, u=u, v=v: u * np.sin(a**2) + v * np.cos(b**2)
        for u, v in [(0.25, 1.75), (0.5, 1.5), (1, 1.5), (1, 1)]
    ],
    "paper-drift-frequency": [
        lambda a, b, k=k: np.sin(k * a**2) + np.cos(k * b**2) for k in (1, 2, 3, 4)
    ],
}


@pytest.mark.parametrize("name", FAIR_SCORES)
def test_two_attribute_scenarios_follow_the_paper(name):
    for period, fair in zip(scenario(name), FAIR_SCORES[name], strict=True):
        for case, truth in ((period.case, period.truth), (period.test_case, period.test_truth)):
            a, b = case.attributes.T
            np.testing.assert_allclose(truth, fair(a, b), atol=1e-12)
            variance = 0.5 * abs(a) + 0.5 * abs(b) + 0.2 * abs(a * b)
            noise = (case.score - truth - 0.2 * a - 0.2 * b - a * b) / np.sqrt(variance)
            assert (noise.mean(), noise.std()) == pytest.approx((0, 1), abs=0.04)
        shift = period.test_case.attributes - period.case.attributes
        assert len(shift) == 100 * 100
        assert np.ptp(shift) < 1e-9 < abs(shift[0, 0]) <= 0.5


def test_the_line_follows_the_paper_and_its_reference_is_sorted():
    (period,) = scenario("paper-1d")
    x = period.case.attributes[:, 0]
    np.testing.assert_allclose(period.truth, np.linspace(-3, 3, 1000) ** 2)
    assert (period.case.score - x**2 - 2 * x).std() == pytest.approx(1, abs=0.07)
    assert (np.diff(period.case.reference.values) > 0).all()


@pytest.mark.parametrize(("design", "moves"), [("valid", True), ("paper", False)])
def test_only_valid_instruments_move_the_attribute(design, moves):
    (period,) = scenario("endogenous", design=design, instruments=3, rows=20_000)
    index, bias = period.case.instruments.sum(axis=1), period.case.score - period.truth
    assert (np.corrcoef(index, period.case.attributes[:, 0])[0, 1] > 0.1) == moves
    assert abs(np.corrcoef(index, bias)[0, 1]) < 0.03


@pytest.mark.parametrize("bias", ["none", "smooth", "step", "dip", "interaction"])
def test_a_population_has_the_bias_asked_for(bias):
    (period,) = scenario("population", bias=bias, score_noise=0, correlation=0)
    gap = period.case.score - period.truth
    by_age = gap[np.argsort(period.case.attributes[:, 0])].reshape(10, -1).mean(axis=1)
    assert (gap.std() > 1) == (bias != "none")
    assert (np.ptp(by_age) > 3) == (bias in ("smooth", "step", "dip"))
    assert (period.labels - period.truth).std() == pytest.approx(2, abs=0.1)
