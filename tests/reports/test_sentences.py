"""No sentence on the first screen may contradict the summary."""

import re
from pathlib import Path

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from fairaudit.reports.audit import sentences
from fairaudit.reports.audit.first_screen import verdict_table
from support import corrected, measured, people


def first_screen(result):
    return re.sub(r"<[^>]*>", " ", result._repr_html_())


def figures(sentence):
    return [float(n.replace(",", "")) for n in re.findall(r"\d[\d,]*\.?\d*", sentence)]


@pytest.mark.leaves_out("dependence")
@settings(max_examples=20)
@given(
    labels=st.sampled_from([4, 30, 200, 600]),
    slope=st.sampled_from([0, 0.05, -0.3]),
    shift=st.sampled_from([0, 5, -5]),
    tolerance=st.sampled_from([0.2, 1, 5]),
    favourable=st.sampled_from([None, "high", "low"]),
    seed=st.integers(0, 50),
)
def test_the_sentences_agree_with_the_summary(labels, slope, shift, tolerance, favourable, seed):
    table = people(labels=labels, slope=slope, seed=seed).eval(
        f"risk = risk + {shift} * (sex == 'F')"
    )
    summary = measured(
        table, groups="sex", tolerance=tolerance, favourable=favourable
    )._record.summary
    assume(summary.status == summary.verdict)
    verdict = summary.verdict
    headline = sentences.headline(summary)
    named = sentences.affected(summary)
    assert ("is biased along" in headline) == bool(named) == (verdict == "fail")
    assert headline.startswith("Along") == (verdict == "pass")
    if size := re.sub(r"\(at .*?\)", "", sentences.largest(summary)):
        least = figures(size)[0] if re.search("between|at least", size) else 0
        most = figures(size)[-1] if re.search("between|at most", size) else np.inf
        assert (least > tolerance, most <= tolerance) == (verdict == "fail", verdict == "pass")
    for one, sentence in zip(summary.affected[:12], named, strict=False):
        direction = "high" if one.clearest.bias > 0 else "low"
        assert f"too {direction}" in sentence
        assert ("harms" in sentence) == (favourable not in (None, direction))
        assert ("favours" in sentence) == (favourable == direction)
    for _, said, _, grounds in verdict_table(summary).rows if labels else ():
        if ends := re.search(r"\((\S+) to (\S+)\)", grounds.replace("−", "-")):
            lower, upper = map(float, ends.groups())  # which are rounded, hence the margin
            assert max(lower, -upper) > 0.99 * tolerance or said != "fail"
            assert max(-lower, upper) > 0.99 * tolerance or said == "pass"
    if average := sentences.average(summary):
        assert ("above" in average) == (summary.offset.lower > 0)
    assert ("would probably settle" in sentences.next_step(summary)) == bool(summary.labels_needed)


def test_everyone_affected_is_named_with_their_actual_gap(rng):
    biases = {"a": -9, "b": -8, "c": 5, "d": 6, "e": 6}
    table = people(1000, 500, slope=0).assign(region=rng.choice(list(biases), 1000))
    table["risk"] += table["region"].map(biases) + 3
    result = measured(table, groups="region", tolerance=2)
    screen = first_screen(result)
    assert all(f"Those with region {name} (" in screen for name in biases)
    assert screen.count("against their own fair scores") == 5
    assert not any(finding["code"] in screen for finding in result.summary["findings"])


def test_a_verdict_is_shown_beside_the_window_that_decides_it():
    table = people(2000, 2000, slope=0).assign(sex=np.resize(["F"] * 24 + ["M"] * 24 + ["X"], 2000))
    table["risk"] += 0.5 * (table["sex"] == "F")
    table.loc[table["sex"] == "X", "risk"] = table["truth"] + np.resize([2, -2], 2000)
    summary = measured(table, attributes=[], groups="sex", tolerance=0.8)._record.summary
    assert summary.groups["sex"].clearest.where != {"sex": "X"}
    assert verdict_table(summary).rows[0][1:3] == ["inconclusive", "sex X"]
    assert sentences.next_step(summary).startswith("Every row has a label")


def test_a_recommendation_says_what_it_leaves_and_needs(audited):
    screen = first_screen(audited)
    assert all(text in screen for text in ("is recommended", "that it leaves", "legal review"))
    assert audited.figure("age").axes[0].get_xlabel() == "age"


def test_a_tiny_audit_prints_nobodys_values():
    table = people(12, 12).assign(age=lambda t: t["age"] + 0.037)
    result = corrected(table)
    result.save("audit")
    page = re.sub(r'src="[^"]*"', "", Path("audit/report.html").read_text())
    assert not [score for score in table["risk"] if f">{score}<" in page]
    assert not re.search(r"</td><td>[1-9]</td><td>\d+</td>", page)


def test_an_audit_without_labels_leads_with_its_impact_ratios():
    table = people().eval("risk = risk - 9 * (sex == 'F')")
    screen = first_screen(measured(table, fair=None, groups="sex"))
    assert "IMPACT RATIOS: FAIL" in screen
    assert "fair scores" not in screen


def test_copied_labels_are_to_be_made_again():
    assert "without sight of the score" in first_screen(measured(people().eval("fair = risk")))


def test_a_probability_shows_observed_over_expected_by_group():
    table = people(labels=600).eval("risk = risk / 100\nfair = (fair > 50) * 1.0")
    measured(table, attributes=[], groups="sex").save("audit")
    expected, observed = table.query("sex == 'F'")[["risk", "fair"]].mean()
    rows = re.findall(r"<td>(0\.\d+)</td>" * 3, Path("audit/report.html").read_text())
    wanted = [expected, observed, observed / expected]
    assert any(np.allclose(np.array(row, dtype=float), wanted, atol=0.01) for row in rows)
