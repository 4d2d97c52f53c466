"""Laws that the judge and the publisher keep for any rows, limits and doubts."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from hypothesis import example, given, settings
from hypothesis import strategies as st

from fairaudit.contract import Case, Categorical, Doubt, Metric, by_value
from fairaudit.contract.design import Design
from fairaudit.contract.judging import declared_columns, judge, published
from fairaudit.contract.metric import all_rounded, by_interval, by_significance
from fairaudit.contract.privacy import blurred_quantile, extents, roundest
from fairaudit.contract.splits import Split
from fairaudit.stats.estimate import Estimate

NAMES = ("a", "b", "c")
# Names as census forms have them, which hold the word that also joins the names in a pool.
CENSUS = ("Hispanic or Latino", "Latino", "Black or African American", "White")
RANK = {"fail": 0, "inconclusive": 1, "pass": 2}
more = settings(max_examples=80)

seeds = st.integers(0, 2**32 - 1)
census_names = st.permutations(CENSUS).map(lambda names: tuple(names[:3]))
sizes = st.tuples(*[st.sampled_from([40, 30, 200, 7, 5, 4, 1])] * 3)
doubts = st.builds(
    Doubt,
    st.sampled_from(["first-doubt", "second-doubt"]),
    st.just("it may be false"),
    bars=st.sampled_from([("pass",), ("fail",), ("pass", "fail"), ("recommendation",), ()]),
    along=st.sampled_from(["", "group", "age"]),
)


@dataclass(frozen=True)
class Trial:
    """An analysis's rows for one group and one attribute, in any unit and under any names."""

    seed: int
    sizes: tuple[int, ...]
    unknown: int = 0
    omitted: int | None = None
    names: tuple[str, ...] = NAMES
    factor: float = 1
    shift: float = 0

    @cached_property
    def case(self):
        codes = np.repeat([0, 1, 2, -1], [*self.sizes, self.unknown])
        groups = {"group": Categorical(codes, self.names)}
        return Case.of({"age": np.arange(len(codes))}, np.zeros(len(codes)), groups=groups)

    @cached_property
    def rows(self):
        rng, case = np.random.default_rng(self.seed), self.case
        spread = rng.choice([0.1, 0.5, 1.5])
        least, neutral, most = self.shift + self.factor * np.array([-1, 0, 1])

        def row(along, where, people, **fields):
            value = self.shift + self.factor * rng.normal(0, spread)
            estimate = Estimate(value, self.factor * spread * rng.uniform(0.05, 0.6), 20)
            fields |= {"least": least, "most": most, "neutral": neutral, "rows": int(people)}
            return Metric.of("gap", estimate, along, where, **fields)

        group = case.groups["group"].with_unknown().pooled()
        rows = [
            row("group", name, people, counted=True)
            for code, (name, people) in enumerate(zip(group.names, group.counts, strict=True))
            if code != self.omitted
        ]
        rows += [row("age", f"half {n}", len(case) / 2, cells=(4 * n, 4 * n + 4)) for n in (0, 1)]
        searched = {"listed": False, "required": False, "overlapping": True}
        rows += [
            row("age", f"quarter {n}", len(case) / 4, cells=(n, n + 2), **searched)
            for n in range(7)
        ]
        return rows

    def judged(self, doubts=(), claimed=None):
        return judge(self.rows, doubts, declared_columns(self.case), claimed)


trials = st.builds(
    Trial, seeds, sizes, st.sampled_from([0, 2, 9]), st.sampled_from([None, None, 0, 1])
)


def statuses(judgement):
    return judgement.status, [row.status for row in judgement.metrics]


# The judge


@given(trials, st.lists(doubts, max_size=3), st.randoms(use_true_random=True))
def test_the_order_of_rows_and_doubts_changes_no_status(trial, raised, random):
    rows, declared = trial.rows, declared_columns(trial.case)
    first = judge(rows, raised, declared)
    second = judge(random.sample(rows, len(rows)), raised[::-1], declared)
    assert first.status == second.status
    assert {(r.who, r.status, r.interval) for r in first.metrics} == {
        (r.who, r.status, r.interval) for r in second.metrics
    }


@given(trials, st.sampled_from([1e-9, 0.3, 1e9]), st.sampled_from([-100, 0, 1]))
def test_the_unit_changes_no_status(trial, factor, shift):
    rescaled = replace(trial, factor=factor, shift=shift * factor)
    assert statuses(rescaled.judged()) == statuses(trial.judged())


@more
@given(trials, census_names)
@example(Trial(11, (7, 30, 40), unknown=2), CENSUS[:3])
@example(Trial(11, (40, 30, 40), omitted=1), CENSUS[:3])
def test_the_names_of_the_categories_change_no_status(trial, names):
    assert statuses(replace(trial, names=names).judged()) == statuses(trial.judged())


@given(sizes, st.sampled_from([0, 2]), census_names, st.integers(0, 2))
def test_the_named_comparator_is_the_window_that_holds_its_people(sizes, unknown, names, code):
    case = Trial(0, sizes, unknown, names=names).case
    case = replace(case, design=Design(comparators={"group": names[code]}))
    pooled = case.groups["group"].with_unknown().pooled()
    window = pooled.codes[case.groups["group"].codes == code][0]
    if "small categories" not in pooled.names[window]:
        assert Split.of(case, "group", pooled).named_comparator == window


@more
@given(trials, st.lists(doubts, max_size=2), doubts)
def test_a_doubt_can_only_turn_a_status_inconclusive(trial, raised, doubt):
    before, after = trial.judged(raised), trial.judged([*raised, doubt])
    assert after.status in (before.status, "inconclusive")
    for old, new in zip(before.metrics, after.metrics, strict=True):
        assert new.status in (old.status, "inconclusive")
        assert not (new.status in doubt.bars and doubt.touches(new))
    assert not (after.status == "pass" and "pass" in doubt.bars)


@given(trials, st.sampled_from(list(RANK)))
def test_a_claimed_status_never_improves_the_result(trial, claimed):
    assert RANK[trial.judged(claimed=claimed).status] <= min(
        RANK[claimed], RANK[trial.judged().status]
    )


@given(seeds, sizes, st.integers(0, 2))
def test_there_is_no_pass_without_a_row_for_every_category(seed, sizes, omitted):
    assert Trial(seed, sizes, omitted=omitted).judged().status != "pass"


# The publisher


@more
@given(trials, st.booleans(), st.sampled_from([1e-4, 0.05, 1, 700]))
def test_a_published_row_agrees_with_its_status_and_rests_on_five_people(trial, coarse, factor):
    trial = replace(trial, factor=factor)
    judgement = trial.judged()
    rows = published(judgement, trial.case, coarse).metrics
    assert (judgement.status == "fail") == any(row.status == "fail" for row in rows)
    for row in rows:
        if row.rows is not None and row.rows < 5:
            assert (row.value, row.lower, row.upper) == (None, None, None)
        elif not row.doubt:
            assert row.rule(row) == row.status


@more
@given(trials, st.booleans())
def test_publishing_twice_changes_nothing(trial, coarse):
    once = published(trial.judged(), trial.case, coarse)
    assert published(once, trial.case, coarse) == once


@given(census_names, st.lists(st.integers(2, 4), max_size=4))
@example(CENSUS[:3], [])
@example(NAMES, [2, 2, 2, 2])
def test_intersections_are_rounded_more_just_when_some_are_pooled(names, tiny):
    cells = [(sex, race) for race in names for sex in "FM"]
    sex, race = np.repeat(cells, [*tiny, *[40] * (len(cells) - len(tiny))], axis=0).T
    case = Case.of({}, np.zeros(len(sex)), groups={"sex": sex, "race": race})
    crossed = Categorical.of([" × ".join(pair) for pair in zip(sex, race, strict=True)]).pooled()
    split = Split.of(case, "sex × race", crossed)
    rows = split.metrics("rate", [Estimate(0.4321, 0.01)] * len(split), counted=True)
    values = {row.value for row in published(judge(rows, (), {}), case).metrics}
    assert values == ({0.4} if tiny else {0.432})


@st.composite
def rows_near_a_limit(draw):
    """Rows whose numbers are on a limit, a rounding error from it, near it, or far from it."""
    limit = draw(st.sampled_from([0.3, 0.8, 0.05, 1234.5, 2e-6]))
    distances = st.sampled_from([0, 2e-16, 1e-10, 1e-6, 1e-3]) | st.floats(1e-3, 3)
    ends = [limit * (1 + draw(st.sampled_from([-1, 1])) * draw(distances)) for _ in range(3)]
    lower, value, upper = sorted(ends)
    return Metric(
        "gap",
        value,
        lower,
        upper,
        rule=draw(st.sampled_from([by_interval, by_value, by_significance])),
        significant=draw(st.booleans()),
        decimals=draw(st.sampled_from([None, None, 0, 2])),
        **{draw(st.sampled_from(["least", "most"])): limit},
    )


@more
@given(rows_near_a_limit(), st.booleans())
@example(Metric("gap", 0.1 + 0.2, 0.1 + 0.2, 0.1 + 0.2, most=0.3), False)
@example(Metric("gap", 0.2, 0.1, 0.1 + 0.2, most=0.3), False)
@example(Metric("gap", 0.3, 0.29999999997, 0.3, least=0.3), False)
@example(Metric("gap", 1.9999999998e-6, most=2e-6, rule=by_value, decimals=2), False)
def test_rounding_changes_no_status(row, coarse):
    rounded = row.rounded(coarse)
    assert rounded.rule(rounded) == row.rule(row)


@more
@given(rows_near_a_limit(), st.booleans())
@example(Metric("gap", 1234.501, 1000, 4938, least=1234.5), False)
@example(Metric("gap", -487218.156, -487218.1565, -487218.1, decimals=3), False)
def test_rounding_twice_changes_nothing(row, coarse):
    rounded = row.rounded(coarse)
    assert rounded.rounded(coarse) == rounded


@given(st.integers(-999, 999), st.sampled_from([-1e-14, 0, 1e-14]))
def test_a_half_is_rounded_away_from_zero_however_it_was_summed(whole, error):
    half = whole + 0.5
    assert Metric("gap", half * (1 + error), decimals=0).rounded().value == half + np.sign(half) / 2


@given(st.lists(rows_near_a_limit(), max_size=5), st.booleans())
def test_a_row_is_rounded_among_others_as_it_is_alone(rows, coarse):
    assert all_rounded(rows, coarse) == [row.rounded(coarse) for row in rows]


@more
@given(rows_near_a_limit(), st.booleans())
def test_an_interval_is_rounded_outward_and_keeps_its_side_of_zero(row, coarse):
    rounded, slack = row.rounded(coarse), 1e-8 * max(map(abs, row.interval))
    if row.upper - row.lower > slack:
        assert rounded.lower <= row.lower + slack and row.upper - slack <= rounded.upper
        assert rounded.lower > 0 or row.lower <= slack


@given(st.lists(st.integers(0, 12), min_size=1, max_size=8).filter(lambda n: sum(n) >= 5))
def test_every_pooled_category_holds_five_people_and_nobody_is_lost(counts):
    pooled = Categorical.of(np.repeat(list("abcdefgh")[: len(counts)], counts)).pooled()
    assert pooled.counts.min() >= 5 and pooled.counts.sum() == sum(counts)


@given(st.floats(-1e6, 1e6), st.floats(1e-4, 1e4))
def test_the_roundest_number_lies_between_its_bounds(low, width):
    assert low < roundest(np.array([low]), np.array([low + width]))[0] <= low + width


@given(seeds, st.sampled_from([1e-4, 1, 1e6]), st.integers(0, 19), st.integers(20, 40))
def test_a_range_encloses_its_people_and_shows_nobodys_value(seed, unit, first, past):
    ordered = np.sort(np.random.default_rng(seed).normal(unit, unit, 40))
    (low,), (high,) = extents(ordered, np.array([first]), np.array([past]))
    inside = np.flatnonzero((low <= ordered) & (ordered <= high))
    assert list(inside) == list(range(first, past))
    assert not np.isin([low, high, blurred_quantile(ordered, ordered[first])], ordered).any()
