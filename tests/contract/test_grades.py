"""Grades that are counted in cells, against the same people's own rows."""

import numpy as np
import pytest

from fairaudit.contract import Case
from fairaudit.contract.grades import Grading, grades_in
from fairaudit.contract.rates import rate_ratios
from fairaudit.contract.splitting import category_splits


@pytest.mark.parametrize("stratified", [False, True])
def test_a_later_step_is_measured_as_if_only_those_who_reached_it_were_there(rng, stratified):
    case = Case.of(
        {},
        rng.integers(3, size=400),
        groups={"race": rng.choice(list("abc"), 400)},
        weight=rng.lognormal(0, 0.5, 400),
        cluster=rng.integers(-1, 12, size=400),
        strata=rng.integers(4, size=400) if stratified else None,
    )
    grading = Grading(lambda rows: [rows.score.astype(int)], [2])
    (grades,) = grades_in(case, list(category_splits(case)), grading)
    outcome, reached = grades.reaching(0, 2, among=1), case.take(case.score >= 1)
    (split,) = category_splits(reached)
    counted = outcome.ratios(np.arange(3), 3)
    expected = rate_ratios(split, reached.score == 2, np.arange(3), 3)
    assert outcome.split.rows.tolist() == reached.groups["race"].counts.tolist()
    np.testing.assert_allclose(counted.rate, expected.rate)
    for name, numbers in vars(expected.ratios).items():
        np.testing.assert_allclose(getattr(counted.ratios, name), numbers, atol=1e-12)
