"""Laws that the kernel keeps on any table: what must change nothing, and what must follow."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from fairaudit.contract import Case, Categorical
from fairaudit.contract.design import Design
from fairaudit.contract.rates import rate_ratios
from fairaudit.contract.splits import Split
from fairaudit.stats.bands import Band, critical_values
from fairaudit.stats.basics import weighted_quantiles
from fairaudit.stats.estimate import auc

NAMES = ("a", "b", "c", "d")
few = settings(max_examples=10)
seeds = st.integers(0, 2**32 - 1)


@dataclass(frozen=True)
class Table:
    values: np.ndarray
    control: np.ndarray
    group: np.ndarray
    weight: np.ndarray
    cluster: np.ndarray | None
    stratum: np.ndarray | None
    names: tuple = NAMES

    def take(self, rows):
        columns = {k: v[rows] for k, v in vars(self).items() if isinstance(v, np.ndarray)}
        return replace(self, **columns)

    @property
    def split(self):
        group = Categorical.of(np.array(self.names)[self.group])
        case = Case.of(
            {},
            self.control,
            groups={"group": group},
            weight=self.weight,
            cluster=self.cluster,
            strata=self.stratum,
            design=Design(comparators={"group": self.names[0]}),
        )
        return Split.of(case, "group", group)


@st.composite
def tables(draw):
    """Skewed values with gaps, in two to four categories, under any mix of designs."""
    rng, categories = np.random.default_rng(draw(seeds)), draw(st.integers(2, 4))
    group = np.repeat(np.arange(categories), rng.integers(15, 40, categories))
    rows = len(group)
    control = rng.normal(group)
    values = 5 + rng.lognormal(size=rows) + 0.5 * control
    values[rng.random(rows) < 0.1] = np.nan
    weight = rng.integers(1, 4, rows) if draw(st.booleans()) else np.ones(rows, dtype=int)
    cluster = rng.integers(rows // 2, size=rows) if draw(st.booleans()) else None
    stratum = rng.integers(3, size=rows) if draw(st.booleans()) else None
    return Table(values, control, group, weight, cluster, stratum)


def mean(split, table):
    return split.estimate(table.values, "mean")


def excess(split, table):
    return split.estimate(table.values, against="everyone")


def difference(split, table):
    return split.estimate(table.values, against="others")


def ratio(split, table):
    return split.estimate(table.values, "ratio", "comparator")


def median(split, table):
    return split.medians(table.values)


def adjusted(split, table):
    return split.gaps(table.values, {"control": table.control}, "comparator").adjusted


def explained(split, table):
    parts = split.gaps(table.values, {"control": table.control}).explained
    return [part["control"] for part in parts]


MEASURES = (mean, excess, difference, ratio, median, adjusted, explained)
every_measure = pytest.mark.parametrize("measure", MEASURES)


def measured(measure, table):
    """Shape (category, 5): the value, its interval, and the interval that a pass would need."""
    split = table.split
    by_name = dict(zip(split.names, measure(split, table), strict=True))
    estimates = [by_name[name] for name in table.names if name in by_name]
    numbers = np.array(
        [[e.value, *e.interval(), *e.guarded(unseen=True).interval()] for e in estimates]
    )
    assert np.isfinite(numbers).any()
    return numbers


def assert_same(first, second):
    assert_allclose(first, second, rtol=1e-6, atol=1e-8)


@every_measure
@few
@given(tables(), seeds, st.permutations(NAMES))
def test_the_order_of_the_rows_and_the_names_of_things_change_nothing(measure, table, seed, names):
    rng = np.random.default_rng(seed)
    other = replace(table.take(rng.permutation(len(table.values))), names=tuple(names))
    if table.cluster is not None:
        other = replace(other, cluster=1000 - 3 * other.cluster)
    if table.stratum is not None:
        other = replace(other, stratum=2 - other.stratum)
    assert_same(measured(measure, other), measured(measure, table))


@every_measure
@few
@given(tables(), st.sampled_from([1e-9, -1, 3.7, 1e9]), st.sampled_from([-40, 0, 1e4]))
def test_an_estimate_follows_the_unit_of_its_values(measure, table, factor, shift):
    if measure is ratio:
        factor, shift = abs(factor), 0
    numbers = measured(measure, replace(table, values=factor * (table.values + shift)))
    if measure is not ratio:
        numbers /= factor
    if measure in (mean, median):
        numbers -= shift
    if factor < 0:
        numbers = numbers[:, [0, 2, 1, 4, 3]]
    assert_same(numbers, measured(measure, table))


@every_measure
@few
@given(tables(), st.sampled_from([1e-9, 0.3, 1e9]))
def test_the_units_of_the_weights_and_of_a_control_change_nothing(measure, table, factor):
    other = replace(table, weight=factor * table.weight, control=(table.control + 2000) / factor)
    assert_same(measured(measure, other), measured(measure, table))


@every_measure
@few
@given(tables())
def test_a_count_gives_the_value_of_so_many_repeated_rows(measure, table):
    repeated = table.take(np.repeat(np.arange(len(table.values)), table.weight))
    repeated = replace(repeated, weight=np.ones(len(repeated.values)))
    assert_same(measured(measure, repeated)[:, 0], measured(measure, table)[:, 0])


@pytest.mark.parametrize("measure", [mean, excess, difference, adjusted])
@few
@given(tables(), st.integers(2, 4))
def test_copies_of_a_row_within_its_cluster_add_no_precision(measure, table, copies):
    table = replace(table, cluster=np.arange(len(table.values)))
    copied = table.take(np.repeat(np.arange(len(table.values)), copies))
    first, second = (
        [(estimate.value, estimate.error) for estimate in measure(t.split, t)]
        for t in (table, copied)
    )
    assert_same(first, second)


@pytest.mark.parametrize("measure", [mean, excess, difference, ratio, median, adjusted])
@few
@given(tables(), st.integers(0, 4))
def test_a_category_with_under_five_values_gets_no_estimate(measure, table, remaining):
    values = table.values.copy()
    values[np.flatnonzero((table.group == 1) & np.isfinite(values))[remaining:]] = np.nan
    table = replace(table, values=values)
    assert np.isnan(measure(table.split, table)[1].value)


@few
@given(tables())
def test_what_the_controls_explain_is_the_raw_gap_less_the_adjusted_one(table):
    controls = {"control": table.control, "grade": Categorical.of(table.control.round())}
    gaps = table.split.gaps(table.values, controls)
    parts = [sum(part.value for part in window.values()) for window in gaps.explained]
    assert_same(parts, [r.value - a.value for r, a in zip(gaps.raw, gaps.adjusted, strict=True)])


@few
@given(tables())
def test_a_band_holds_its_one_sided_limits_and_widens_as_alpha_falls(table):
    estimates = table.split.joint(table.values, "difference", "everyone")
    tiers = np.zeros(len(estimates.value), dtype=int)

    def band(alpha):
        critical = critical_values(estimates, tiers, np.ones(1), np.random.default_rng(0), alpha)
        return Band.of(estimates, critical, alpha)

    usual, strict = band(0.05), band(0.01)
    nested = [strict.lower, usual.lower, usual.least, usual.value]
    nested += [usual.most, usual.upper, strict.upper]
    assert (np.diff(nested, axis=0) >= 0).all()


@few
@given(tables(), seeds, st.permutations(NAMES))
def test_a_ratio_of_rates_ignores_order_names_and_the_unit_of_the_weights(table, seed, names):
    def ratios(table):
        split = table.split
        rates = rate_ratios(split, table.control > table.group / 2, np.arange(len(split)), 6)
        numbers = np.array(
            [*rates.rate, rates.ratios.lower, rates.ratios.value, rates.ratios.upper]
        )
        return numbers[:, np.argsort([table.names.index(name) for name in split.names])]

    order = np.random.default_rng(seed).permutation(len(table.values))
    other = replace(table.take(order), names=tuple(names), weight=table.weight[order] / 8)
    numbers = ratios(table)
    assert_same(ratios(other), numbers)
    assert (numbers[1] <= numbers[0]).all() and (numbers[0] <= numbers[2]).all()


counted_values = st.lists(st.tuples(st.integers(-5, 5), st.integers(1, 4)), min_size=1, max_size=12)


@given(counted_values, st.sampled_from([0.1, 0.25, 0.5, 0.75]))
def test_a_weighted_quantile_is_numpys_on_the_repeated_values(pairs, level):
    values, counts = np.array(pairs).T
    expected = np.quantile(np.repeat(values, counts), level, method="averaged_inverted_cdf")
    assert weighted_quantiles(values, counts / 7, level) == pytest.approx(expected)


@given(counted_values, counted_values)
def test_the_auc_is_the_share_of_rightly_ranked_pairs_of_repeated_rows(events, others):
    score, counts = np.array(events + others).T
    outcome = np.arange(len(score)) < len(events)
    high, low = (np.repeat(*np.array(side).T) for side in (events, others))
    expected = (1 + np.sign(high[:, None] - low).mean()) / 2
    assert auc(np.exp(score), outcome, counts)[0] == pytest.approx(expected)
