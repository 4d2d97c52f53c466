"""A small seeded run of benchmarks/calibration.py. Limits allow for its Monte Carlo error."""

import pytest

from benchmarks import calibration, kinds
from fairaudit.datasets import body_fat


@pytest.mark.parametrize("gaps", ["normal", "skewed and heteroscedastic"])
def test_verdicts_are_seldom_wrong(gaps):
    rates = calibration.error_rates(gaps, labels=100, attributes=1, planned=False, audits=40)
    assert rates.max() <= 0.125


def test_verdicts_are_seldom_wrong_with_planned_labels():
    rates = calibration.error_rates("skewed", labels=100, attributes=3, planned=True, audits=40)
    assert rates.max() <= 0.125


@pytest.mark.parametrize("gaps", ["normal", "heteroscedastic"])
def test_unbiased_scores_pass_given_enough_labels(gaps):
    assert calibration.pass_rate(gaps, labels=2000, planned=False, audits=10) >= 0.8


def test_the_body_fat_formula_fails_on_age():
    assert calibration.fail_rate(body_fat(), ["age", "income_ratio"], 120, 1, audits=20) >= 0.65


def test_a_jump_in_the_calibration_is_no_bias():
    assert kinds.rates("Calibrated, with a jump", audits=12)[0] <= 2 / 12
