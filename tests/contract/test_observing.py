"""Sums by cell give what the people's own rows do."""

from dataclasses import astuple
from itertools import product

import numpy as np
import pytest

from fairaudit.contract import Audited, Case

ROWS = 400  # so few that each row is a unit of its own


def designs(rng):
    cluster = np.where(rng.random(ROWS) < 0.2, -1, rng.integers(30, size=ROWS))
    weight, strata = rng.lognormal(0, 0.7, ROWS), rng.integers(5, size=ROWS)
    return {
        "plain": {},
        "weights": {"weight": weight},
        "strata": {"strata": strata},
        "clusters": {"cluster": cluster, "weight": weight},
        "clusters in strata": {"cluster": cluster.clip(0), "weight": weight, "strata": strata},
    }


@pytest.mark.parametrize("design", designs(np.random.default_rng(0)))
def test_estimates_from_sums_are_those_from_rows(design, rng):
    chance, age = rng.beta(0.5, 0.5, ROWS), rng.uniform(20, 70, ROWS)
    case = Case.of(
        {"age": age},
        1e4 + age + rng.gamma(2, 5, ROWS),
        groups={"race": rng.choice(list("ABC"), ROWS)},
        chances={"sex": {"F": chance, "M": 1 - chance}},
        **designs(rng)[design],
    )

    def values(rows):
        return np.where(rows.score % 1 < 0.1, np.nan, rows.score)

    ways = product(("mean", "difference", "ratio"), ("everyone", "others", "comparator"))
    for split, way in product(Audited(case, (), 1).windows([4]), ways):
        from_sums, from_rows = (split.estimate(given, *way) for given in (values, values(case)))
        for ours, theirs in zip(from_sums, from_rows, strict=True):
            if split.kind.estimated:  # where everyone's mean has a leverage, as the categories do
                assert ours.value == pytest.approx(theirs.value)
                assert ours.error == pytest.approx(theirs.error, rel=0.02)
            else:
                assert astuple(ours) == pytest.approx(
                    astuple(theirs), rel=1e-6, abs=1e-10, nan_ok=True
                )


def test_errors_from_very_many_strata_are_those_of_the_closed_form(rng):
    pairs = 20_000
    score = np.repeat(rng.normal(0, 10, pairs), 2) + rng.normal(size=2 * pairs)
    case = Case.of({}, score, groups={"sex": ["F", "M"] * pairs}, strata=np.arange(2 * pairs) // 2)
    (split,) = Audited(case, (), 1).windows()
    women, _ = split.estimate(lambda rows: rows.score)
    differences = score[::2] - score[1::2]
    assert women.value == pytest.approx(differences.mean())
    assert women.error == pytest.approx(differences.std() / pairs**0.5, rel=0.05)
