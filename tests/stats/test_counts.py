"""Fisher's test against scipy's, at any number of people."""

import numpy as np
import pytest
from scipy.stats import chi2_contingency, fisher_exact

from fairaudit.stats.counts import fisher


def test_fishers_test_is_scipys_for_even_and_for_skewed_tables(rng):
    tables = [(0, 4000, 10_000, 96_000), (0, 5, 0, 9), (7, 7, 9, 9), (1, 1, 0, 1)]
    for _ in range(60):
        sizes = (10 ** rng.uniform(0, 4, 2)).astype(int)
        hits = rng.binomial(sizes, rng.random() ** 3 * rng.uniform(0.5, 1, 2))
        tables.append(np.column_stack([hits, sizes]).ravel().tolist())
    for hits, size, other_hits, other_size in tables:
        expected = fisher_exact([[hits, size - hits], [other_hits, other_size - other_hits]]).pvalue
        p_value = fisher(hits, size, other_hits, other_size)
        assert p_value == pytest.approx(expected, rel=1e-6, abs=1e-300)


@pytest.mark.parametrize("size", [10**6, 10**12])
def test_fishers_test_of_very_many_people_is_pearsons(size):
    hits, more = size // 2, size // 2 + int(2 * size**0.5)
    table = np.array([[hits, size - hits], [more, size - more]], dtype=float)
    assert fisher(hits, size, more, size) == pytest.approx(chi2_contingency(table).pvalue, rel=1e-3)


def test_three_people_among_a_trillion_have_the_binomial_chance():
    assert fisher(0, 3, 9 * 10**11, 10**12) == pytest.approx(0.1**3)
