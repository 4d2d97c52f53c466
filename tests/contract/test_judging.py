"""A pass is earned: by every declared column and category, and against every doubt."""

import re

import numpy as np
import pandas as pd
import pytest

import fairaudit
from benchmarks.planted import TESTS, audited
from fairaudit.contract import Analysed, AnalysisSpec, Doubt, Metric, status_within
from fairaudit.contract.presenting import Format
from support import codes, measured, people

pytestmark = pytest.mark.leaves_out("dependence")


EVERYONE = {"attributes": "age", "groups": "sex", "tolerance": 3}


def hiring(counts, **settings):
    """From each category's (people, hired)."""
    rows = [(name, 1 * (at < k)) for name, (n, k) in counts.items() for at in range(n)]
    table = pd.DataFrame(rows, columns=["race", "hired"])
    given = {"score": "hired", "groups": "race", "favourable": "high", "analyses": "impact"}
    return fairaudit.audit(table, **given | settings)


def with_plugin(analyse, table, **settings):
    made = type("Trial", (), {"analyse": staticmethod(analyse)})
    fairaudit.register(AnalysisSpec(name="trial", summary="", factory=lambda options: made()))
    result = measured(table, **EVERYONE | {"analyses": "trial"} | settings)
    return result, result.summary["analyses"]["trial"]


def bare_pass(audited, rng):
    return Analysed(title="Trial", headline="All is well.", status="pass")


@pytest.mark.parametrize("test", TESTS)
def test_every_status_follows_from_its_rows_interval_and_limits(test):
    table = audited(test, "two of four categories", "weights", "mild", rows=900).comparisons
    rows = table.query("status != '' and doubt == '' and metric != 'largest_bias'")
    rows = rows[
        rows["lower"].notna() & ((rows["analysis"] != "impact") | (rows["status"] == "pass"))
    ]
    ends = rows[["lower", "upper", "least", "most"]]
    ends = ends.fillna({"upper": np.inf, "least": -np.inf, "most": np.inf})
    assert list(rows["status"]) == [status_within(*row) for row in ends.to_numpy()]
    assert set(table.query("analysis == @test and status != ''")["along"]) >= {"race", "sex"}


@pytest.mark.leaves_out()
def test_the_windows_and_the_metrics_are_views_of_the_table():
    result = measured(people(), groups="sex", tolerance=1, threshold=50)
    table, keys = result.comparisons, ["stage", "along", "where"]
    windows = result.windows.drop_duplicates(keys).merge(table.query("metric == 'bias'"), on=keys)
    assert len(windows) == len(table.query("metric == 'bias'")) > 100
    assert windows["bias"].equals(windows["value"]) and windows["verdict"].equals(windows["status"])
    shared = ["analysis", "metric", *keys, "value", "lower", "upper"]
    assert len(result.metrics().merge(table[shared].drop_duplicates())) == len(result.metrics())
    assert "contrast" in set(table["metric"])
    result.save("audit")
    pd.testing.assert_frame_equal(fairaudit.load("audit").comparisons, table)


def test_a_doubt_reaches_the_windows_and_a_bare_status():
    table = people(2000, 2000, slope=0)
    assert with_plugin(bare_pass, table)[0].status == "pass"
    result = measured(table.assign(fair=table["risk"]), **EVERYONE, analyses="trial")
    trial = result.summary["analyses"]["trial"]
    assert (trial["status"], "no pass" in trial["headline"]) == ("inconclusive", True)
    assert "pass" not in {*result.windows["verdict"], *result.comparisons["status"]}
    assert "labels-copy-scores" in set(result.comparisons["doubt"]) & codes(result)


def test_a_status_that_compares_nobody_cannot_pass_a_run_alone():
    result, trial = with_plugin(bare_pass, people(), fair=None, tolerance=None)
    assert (result.status, "age and sex" in trial["headline"]) == ("inconclusive", True)


def test_a_plugin_of_an_earlier_release_passes_only_for_what_it_compared():
    def analyse(audited, rng, along=None):
        found = audited.compare(audited.case.score, rng, along=along).dropna()
        rows = [
            Metric("level", w.value, w.lower, w.upper, w.along, w.where) for w in found.itertuples()
        ]
        return Analysed(title="Trial", headline="", status="pass", metrics=rows)

    table = people(slope=0)
    assert with_plugin(analyse, table)[1]["status"] == "pass"
    fairaudit.registry._registered.clear()
    trial = with_plugin(lambda audited, rng: analyse(audited, rng, ["sex"]), table)[1]
    assert (trial["status"], "age could not be judged" in trial["headline"]) == (
        "inconclusive",
        True,
    )


@pytest.mark.usefixtures("unrounded")
def test_a_plugins_doubt_can_bar_a_fail_along_one_column():
    def analyse(audited, rng):
        rows = [
            r
            for s in audited.windows()
            for r in s.metrics("median", s.medians(audited.case.score), most=52)
        ]
        doubt = Doubt("ages-guessed", "the ages are guesses", bars=("fail",), along="age")
        return Analysed(title="Trial", headline="", metrics=rows, doubts=[doubt])

    table = people(4000)
    result, trial = with_plugin(analyse, table)
    rows = result.comparisons.query("analysis == 'trial'").set_index("where")
    assert rows["value"][["F", "M"]].tolist() == pytest.approx(
        list(table.groupby("sex")["risk"].median())
    )
    assert (trial["status"], set(rows["doubt"])) == ("inconclusive", {"", "ages-guessed"})
    assert "ages-guessed" in codes(result)


def test_a_small_category_is_judged_or_named():
    counts = {"a": (8000, 6000), "b": (1000, 720)}
    assert hiring(counts).status == "pass"
    for small in ((80, 52), (3, 3)):
        impact = hiring(counts | {"few": small}).summary["analyses"]["impact"]
        assert (impact["status"], "race few" in impact["headline"]) == ("inconclusive", True)


def test_a_small_comparator_hides_no_disparity_and_a_small_category_can_be_it():
    result = hiring({"a": (1500, 420), "b": (600, 108), "c": (70, 21)})
    assert (result.status, "0.643 of the rate for race a" in result.report.headline) == (
        "fail",
        True,
    )
    counts = {"a": (5000, 2500), "b": (4000, 2000), "c": (140, 115)}
    assert hiring(counts).status == "fail"
    assert hiring(counts, filing={"exclusion_reason": "Referrals."}).status == "pass"


def test_a_named_comparator_can_itself_be_behind():
    result = hiring({"a": (1500, 750), "b": (600, 180)}, comparator={"race": "b"})
    assert (result.status, "for race b" in result.report.headline) == ("fail", True)


def test_neighbouring_ranges_that_fail_are_named_as_one():
    table = people(6000, 0, slope=0).eval("risk = risk - 12 * (age < 40)")
    result = measured(table, fair=None, attributes="age", threshold=50, analyses="impact")
    [end] = re.findall(r"too low for age 20 to ([\d.]+) \(", result.report.headline)
    assert float(end) == pytest.approx(40, abs=4)
    assert result.report.headline.count("(") == 1


def test_a_ratio_at_the_limit_is_not_under_it():
    result = hiring({"a": (1000, 750), "b": (1000, 600)})
    assert (result.status, "under 0.8" in result.report.headline) == ("inconclusive", False)


def test_a_number_is_written_on_its_own_side_of_the_limit():
    limits = {"least": -0.05, "most": 0.05, "decimals": 3}
    gaps = (Metric("gap", value, **limits) for value in (0.0496, 0.0504, 0.0321))
    assert list(map(Format(percent=True), gaps)) == ["4.96%", "5.04%", "3.2%"]


@pytest.mark.parametrize(
    ("settings", "flag"),
    [
        ({"cuts": {"age": [40, 480]}}, "--cut age=480"),
        ({"threshold": 0.5}, "--threshold 0.5"),
        ({"tolerance": 1}, "--tolerance"),
        ({"comparator": {"sex": "M"}, "analyses": "trial"}, "--comparator"),
    ],
)
def test_a_setting_that_nothing_uses_or_that_divides_nobody_is_asked_about(settings, flag):
    made = type("Trial", (), {"analyse": staticmethod(bare_pass)})
    spec = AnalysisSpec(
        name="trial", summary="", factory=lambda _: made(), ignores=("comparator",), unnamed="never"
    )
    fairaudit.register(spec)
    with pytest.raises(fairaudit.InputError, match=flag):
        measured(people(), fair=None, groups="sex", **settings)


def test_a_tolerance_whose_labels_are_absent_bars_a_pass():
    table = people(6000, 0)
    assert measured(table, attributes=[], groups="sex").status == "pass"
    result = measured(table, attributes=[], groups="sex", tolerance=1)
    assert (result.status, "tolerance-unused" in codes(result)) == ("inconclusive", True)


def test_a_group_of_one_category_gives_no_pass():
    result = measured(people(3000, 3000, slope=0).assign(sex="F"), **EVERYONE)
    assert (result.verdict, "one-category" in codes(result)) == ("inconclusive", True)


@pytest.mark.parametrize(("apart", "status"), [(1, "pass"), (3, "inconclusive")])
def test_a_result_within_strata_says_how_many_had_anybody_to_be_compared_with(apart, status):
    table = people(4000, 4000, slope=0)
    alone = (table["sex"] == "F") & (table.index % 4 < apart)
    table["job"] = np.where(alone, "clerk", table["region"])
    table["risk"] += 30 * alone
    result = measured(table, **EVERYONE, strata="job")
    words = f"{1 - alone[table['sex'] == 'F'].mean():.0%} of F share their job"
    assert (result.status, words in result.report.headline) == (status, True)


def test_a_category_that_is_lost_in_a_pool_is_named_by_every_test():
    table = people(3000, 3000, slope=0)
    table.loc[:3, "sex"] = "X"
    result = measured(table, **EVERYONE, analyses="adjusted-gap")
    headlines = result.report.headline, result.summary["analyses"]["adjusted-gap"]["headline"]
    assert result.verdict == "inconclusive" and all("sex X could not" in one for one in headlines)


@pytest.mark.parametrize(
    ("jobs", "noise", "status"), [(4, 1, "pass"), (4, 4, "fail"), (900, 4, "inconclusive")]
)
def test_a_stratums_offset_is_no_inaccuracy_and_hides_none(rng, jobs, noise, status):
    table = people(2700, 2700).assign(job=rng.integers(jobs, size=2700))
    table["sex"] = np.where(rng.random(2700) < 0.2 + 0.6 * (table["job"] % 2), "F", "M")
    table["risk"] = rng.normal(
        table["truth"] + 20 * (table["job"] % 2), np.where(table["sex"] == "F", noise, 1)
    )
    result = measured(
        table, attributes=[], groups="sex", strata="job", analyses="accuracy", tolerance=0.5
    )
    assert result.summary["analyses"]["accuracy"]["status"] == status


def test_rows_for_part_of_a_column_do_not_pass_it():
    def analyse(audited, rng):
        rows = []
        for split in audited.windows():
            part = split.only(np.arange(1))
            rows += part.metrics("median", part.medians(audited.case.score), most=99)
        return Analysed(title="Trial", headline="", metrics=rows)

    trial = with_plugin(analyse, people())[1]
    assert (trial["status"], "age and sex M could not" in trial["headline"]) == (
        "inconclusive",
        True,
    )


def test_the_status_tells_nothing_of_a_category_of_one():
    table = people(400).assign(pay=50_000 + np.arange(400.0), sex=["X", *["F", "M"] * 199, "M"])
    for pay in (50_100, 30_000):
        table.loc[0, "pay"] = pay
        result = fairaudit.audit(table, score="pay", groups="sex", analyses="pay-gap", real=30_000)
        assert (result.status, "sex X could not" in result.report.headline) == (
            "inconclusive",
            True,
        )


def test_a_reference_cannot_judge_within_strata():
    table, others = people(3000, 0, slope=0), people(3000, 3000, seed=1)[["age", "fair"]]
    given = {
        "attributes": "age",
        "fair": None,
        "tolerance": 4,
        "reference": others,
        "reference_by": "age",
    }
    assert measured(table, **given).verdict == "pass"
    assert measured(table, **given, strata="region").verdict == "inconclusive"


def test_a_category_whose_chances_are_all_zero_is_nobodys(rng):
    chance = rng.beta(0.3, 0.3, 3000)
    table = people(3000, 3000, slope=0).assign(a=chance, b=1 - chance, c=0.0)
    for analysis in ("accuracy", "adjusted-gap", "impact"):
        result = measured(
            table, **EVERYONE, group_probabilities={"race": list("abc")}, analyses=analysis
        )
        assert set(result.windows.query("along == 'race'")["where"]) == {"a", "b"}
        assert result.verdict == "pass"


def test_two_views_that_disagree_leave_a_band_with_a_width(rng):
    table = people(20_000, 20_000).eval("fair = truth + 12 * (sex == 'F')")
    table["risk"] = table["fair"] + rng.normal(0, 6, len(table))
    windows = measured(table, **EVERYONE).windows.query("kind == 'level'")
    assert (windows["upper"] - windows["lower"]).min() > 0.1


def test_a_test_that_loses_much_of_a_category_gives_no_pass():
    table = people(6000, 6000, slope=0)
    table["new"] = table["truth"].mask((table["region"] == "west") & (table.index < 1200))
    result = measured(
        table, **EVERYONE | {"groups": "region"}, challenger="new", analyses="challenger"
    )
    assert (result.status, "of region west" in result.report.headline) == ("inconclusive", True)
