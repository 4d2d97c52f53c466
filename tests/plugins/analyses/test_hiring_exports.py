"""Decisions in words, several cut-offs and funnels, against plain counts."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fairaudit
from support import metric

STAGES = ["Applied", "Screened", "Interviewed", "Hired"]
FUNNEL = {"impact": {"funnel": True}}


def hiring(table, **settings):
    given = {"score": "stage", "groups": "sex", "favourable": "high", "analyses": "impact"}
    return fairaudit.audit(table, **given | settings)


def applicants(**stopped):
    """From how many of each sex got no further than each stage."""
    rows = [
        (sex, stage)
        for sex, counts in stopped.items()
        for stage, count in zip(STAGES, counts, strict=True)
        for _ in range(count)
    ]
    return pd.DataFrame(rows, columns=["sex", "stage"])


def headline(result):
    return result.summary["analyses"]["impact"]["headline"]


def test_a_decision_in_words_is_asked_about_and_read_in_any_spelling(cli):
    table = applicants(F=(300, 0, 0, 100), M=(200, 0, 0, 200)).replace("Applied", "Rejected")
    table.loc[::3, "stage"] = table["stage"].str.upper() + " "
    table.to_csv("export.csv", index=False)
    with pytest.raises(fairaudit.InputError, match="--levels"):
        hiring("export.csv")
    with pytest.raises(fairaudit.InputError, match="none of the levels"):
        hiring("export.csv", levels=["Withdrew", "Hired"])
    for levels, favourable in ((["Rejected", "Hired"], "high"), ("Hired,Rejected", "low")):
        result = hiring("export.csv", levels=levels, favourable=favourable)
        assert metric(result, "selection_ratio", "sex")["value"]["F"] == pytest.approx(0.5)
    command = "audit export.csv --score stage --group sex --analysis impact --favourable high"
    assert cli(command, "--levels Rejected --levels Hired --fail-on fail").code == 3
    assert "whose outcome is Hired" in Path("audit/impact-summary.html").read_text()


def test_every_step_is_judged_though_the_last_is_even():
    result = hiring(applicants(F=(650, 100, 50, 200), M=(400, 250, 150, 200)), levels=STAGES)
    ratios = metric(result, "selection_ratio", "sex")["value"]
    expected = {"F × Screened": 350 / 600, "F × Interviewed": 250 / 350, "F × Hired": 1}
    assert ratios[list(expected)].to_dict() == pytest.approx(expected, abs=0.01)
    assert result.status == "fail"
    assert "sex F at the step to Screened" in headline(result)


def test_a_funnel_finds_a_stage_that_the_running_totals_hide():
    table = applicants(F=(1000, 0, 3600, 5400), M=(2200, 0, 1350, 6450))
    assert hiring(table, levels=STAGES).status == "pass"
    result = hiring(table, levels=STAGES, options=FUNNEL)
    found = metric(result, "advance_ratio", "sex")["value"]["F × Hired"]
    assert found == pytest.approx((5400 / 9000) / (6450 / 7800), abs=0.005)
    assert result.status == "fail"
    with pytest.raises(fairaudit.InputError, match="--levels"):
        hiring(table.assign(stage=table["stage"].map(STAGES.index)), options=FUNNEL)


def test_several_thresholds_share_one_allowance():
    table = applicants(F=(60, 10, 10, 20), M=(44, 16, 20, 20))
    table["stage"] = table["stage"].map(STAGES.index) * 10
    alone, together = (hiring(table, threshold=at) for at in (10, [30, 10, 20]))
    assert (alone.status, together.status) == ("fail", "inconclusive")
    found = metric(together, "selection_ratio", "sex")["value"]["F × 10"]
    assert found == pytest.approx(40 / 56, abs=0.02)
    counts = metric(together, "above_before")["value"].to_dict()
    assert counts == {"10": 96, "20": 70, "30": 40}


def test_the_page_states_its_result_and_names_the_strata(rng):
    opening = rng.integers(10, size=3000)
    woman = rng.random(3000) < np.where(opening < 5, 0.8, 0.2)
    hired = rng.random(3000) < np.where(opening < 5, 0.6, 0.15) * np.where(woman, 0.65, 1)
    table = pd.DataFrame({"opening": opening, "sex": np.where(woman, "F", "M"), "stage": hired})
    result = hiring(table, strata="opening")
    result.save("audit")
    page = Path("audit/impact-summary.html").read_text()
    assert hired[woman].mean() > hired[~woman].mean()
    assert "highest" not in page
    assert "Result: fail." in page
    assert "too low for sex F" in page
    assert all("within the same opening" in text for text in (page, headline(result)))


def test_the_headline_blames_the_step_at_which_a_category_fell_behind():
    result = hiring(applicants(F=(650, 160, 0, 190), M=(400, 250, 0, 350)), levels=STAGES)
    assert "sex F at the step to Screened" in headline(result)
    assert "Hired" not in headline(result)


def test_a_review_reads_levels_and_does_not_review_them_twice(cli):
    applicants(F=(60, 10, 10, 20), M=(20, 20, 20, 40)).to_csv("export.csv", index=False)
    settings = 'data = "export.csv"\nscore = "stage"\ngroups = "sex"\nanalyses = "impact"\n'
    Path("review.toml").write_text(f'{settings}favourable = "high"\nlevels = {STAGES}')
    runs = [cli("review review.toml --period 2026-01 --fail-on fail").code for _ in range(2)]
    assert (runs, len(list(Path("history/model/records").iterdir()))) == ([3, 3], 1)
