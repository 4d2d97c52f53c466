"""A sample of too many labels gives what all of them would, or says that it cannot."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fairaudit
from fairaudit.errors import InputError, QuestionError
from fairaudit.inputs import label_sample, limits
from support import folder_of, measured, people

pytestmark = pytest.mark.leaves_out("accuracy", "dependence")


@pytest.fixture(autouse=True)
def _few_labels_are_many(monkeypatch):
    monkeypatch.setattr(limits, "LABELS", 2000)
    monkeypatch.setattr(label_sample, "FEWEST_KEPT", 0.01)


def in_every_form(table, **settings):
    """Return the frame's result, once a folder has given the same with its labels in a table."""
    table = table.assign(id=table.index)
    settings |= {"score": "score", "id": "id", "correct": False, "sample_rows": 100}
    frame = fairaudit.audit(table, fair="fair", **settings)
    parts = folder_of(table.drop(columns="fair"), name=f"parts-{len(list(Path().iterdir()))}")
    folder = fairaudit.audit(parts, labels=table[["id", "fair"]], **settings)
    pd.testing.assert_frame_equal(folder.comparisons, frame.comparisons)
    return frame


def rated(rng, rows=24_000):
    table = pd.DataFrame({"sex": ["F", "M"] * (rows // 2), "fair": rng.integers(40, 60, rows)})
    return table.assign(score=table["fair"] + rng.choice([-2, -1, 1, 2], rows))


RATED = {"groups": "sex", "tolerance": 1, "label_kind": "fair-score"}


def test_everyone_is_kept_with_the_chance_of_their_step_however_the_table_is_divided():
    steps, counts = np.array([3, 0, 7, 1, 40, 3]), np.array([5, 4, 9, 2, 1, 2])
    kept = [label_sample.kept_people(steps, counts, 0, seed) for seed in range(3000)]
    chances = np.repeat(np.where(steps, 1 / steps.clip(1), 0), counts)
    assert np.bincount(np.concatenate(kept)) / 3000 == pytest.approx(chances, abs=0.03)
    later = label_sample.kept_people(np.repeat(steps, counts)[7:], np.ones(16, int), 7, 0)
    assert (later + 7).tolist() == kept[0][kept[0] >= 7].tolist()


def test_every_figure_of_a_sample_says_so_and_sample_rows_uses_all(rng):
    table = rated(rng).assign(years=rng.random(24_000))
    result = in_every_form(table, controls="years", analyses="adjusted-gap", **RATED)
    used = result.summary["rows"]["labelled"]
    assert 2000 <= used < 2300 and result.summary["rows"]["had_label"] == 24_000
    assert f"random sample of {used:,} of the 24,000 labels was used." in result.report.headline
    assert f"24,000 labelled, a sample of {used:,} used" in repr(result)
    assert set(result.comparisons["doubt"]) == {"labels-sampled"}
    whole = fairaudit.audit(
        table, score="score", fair="fair", correct=False, sample_rows=24_000, **RATED
    )
    assert (whole.summary["rows"]["labelled"], set(whole.comparisons["doubt"])) == (24_000, {""})


def test_labels_in_a_folders_own_column_are_sampled_as_a_frames_are():
    table = people(rows=5000, labels=5000)
    frame, folder = (measured(data, sample_rows=100) for data in (table, folder_of(table)))
    pd.testing.assert_frame_equal(folder.comparisons, frame.comparisons)
    assert (frame.status, frame.summary["rows"]["had_label"]) == ("fail", 5000)
    assert set(frame.comparisons["doubt"]) - {"windows-unjudged"} == {"labels-sampled"}


def test_counts_give_what_their_people_do(rng):
    counted = rated(rng).value_counts().sort_index().reset_index()
    table = counted.loc[counted.index.repeat(counted["count"])].reset_index(drop=True)
    settings = RATED | {"score": "score", "fair": "fair", "correct": False, "sample_rows": 100}
    result = fairaudit.audit(counted, count="count", **settings)
    pd.testing.assert_frame_equal(result.comparisons, in_every_form(table, **RATED).comparisons)


@pytest.mark.parametrize(
    ("columns", "settings"),
    [
        ({"sex": "X"}, {}),
        ({"sex": "F", "job": "b"}, {"groups": ["sex", "job"]}),
        ({"age": 44.5}, {"attributes": "age", "cuts": {"age": [44.2, 44.8]}}),
        ({"age": np.nan}, {"attributes": "age"}),
        ({"age": 70.0}, {"attributes": "age"}),
    ],
    ids=["category", "intersection", "cut", "unknown", "end"],
)
def test_twelve_people_keep_their_labels_and_count_for_twelve(columns, settings, rng):
    """Their gaps are no extremes, and the usual step would leave them one label."""
    table = rated(rng).assign(age=rng.integers(20, 60, 24_000) * 1.0)
    table["job"] = np.where(table["sex"] == "F", "a", rng.choice(["a", "b"], 24_000))
    table.loc[1::40, "score"] += rng.choice([-12, 12], 600)
    table.loc[::2000, list(columns)] = list(columns.values())
    table.loc[::2000, "score"] -= 9
    result, gaps = in_every_form(table, **RATED | settings), table["score"] - table["fair"]
    twelve = result.windows.query("rows == 12 and stage == 'before'")
    assert (set(twelve["labels"]), set(twelve["verdict"])) == ({12}, {"fail"})
    assert result.summary["offset"]["value"] == pytest.approx(gaps.mean(), abs=0.12)


@pytest.mark.parametrize("losses", [2, 21, 45])
def test_rare_large_losses_are_seen_even_if_they_tie(losses, rng):
    """Without them, the premiums would pass."""
    table = pd.DataFrame({"sex": ["F", "M"] * 100_000, "score": rng.uniform(80, 120, 200_000)})
    table["fair"] = table["score"] * rng.gamma(50, 1 / 50, 200_000)
    table.loc[2 * np.arange(losses), "fair"] = loss = 3_000_000 // losses
    settings = {"score": "score", "fair": "fair", "groups": "sex", "correct": False}
    settings |= {"scale": "ratio", "label_kind": "outcome", "tolerance": 0.05, "real": str(loss)}
    result = fairaudit.audit(table, sample_rows=100, **settings)
    offset = table["score"].sum() / table["fair"].sum() - 1
    assert result.status != "pass"
    assert result.summary["offset"]["value"] == pytest.approx(offset, abs=0.03)


def test_an_unknown_id_is_refused():
    table = people(rows=5000, labels=5000)
    parts = folder_of(table.drop(columns="fair", index=7))
    with pytest.raises(InputError, match=f"not in the data: '{table['id'][7]}'\\."):
        measured(parts, labels=table[["id", "fair"]], id="id", sample_rows=100)


def test_strata_that_a_sample_would_thin_need_every_label(rng):
    """Half of the people are in pairs, where alone there is a bias. A sample keeps few whole."""
    table = rated(rng).assign(site=np.minimum(np.arange(24_000) // 2, 6000))
    table["score"] += 5 * ((table["sex"] == "M") & (table["site"] < 6000))
    settings = {"score": "score", "fair": "fair", "strata": "site", "correct": False}
    for data in (table, folder_of(table)):
        with pytest.raises(QuestionError, match=r"too few of each 'site'.*--sample-rows 24000"):
            fairaudit.audit(data, sample_rows=100, **RATED | settings)
    assert fairaudit.audit(table, sample_rows=24_000, **RATED | settings).status == "fail"


def sales(rng, rows=24_000):
    price, district = rng.lognormal(12, 0.3, rows), rng.choice(["North", "South"], rows)
    estimate = rng.lognormal(np.log(price), 0.1)
    return pd.DataFrame({"district": district, "fair": price, "score": estimate})


def test_a_small_district_fails_and_districts_that_lose_their_sales_bar_a_pass(rng, monkeypatch):
    table, settings = sales(rng), {"strata": "district", "analyses": "ratio-study"}
    result = in_every_form(table, **settings)
    sold = result.comparisons.query("metric == 'sales' and along == ''")["value"].item()
    assert (result.status, sold) == ("pass", pytest.approx(24_000, rel=0.01))
    table.loc[::2000, "district"] = "Hill"
    table.loc[::2000, "score"] *= 0.7
    assert in_every_form(table, **settings).status == "fail"
    monkeypatch.setattr(label_sample, "MOST_ADDED", 0.001)
    result = in_every_form(table, **settings)
    assert result.status == "inconclusive"
    assert "too small to judge 1 of the strata" in result.report.headline


def test_a_sale_that_the_sample_left_out_is_still_a_sale(rng):
    table, unsold = sales(rng), rng.random(24_000) < 0.1
    table["before"] = table["score"] * rng.lognormal(0, 0.02, 24_000)
    table.loc[unsold, ["fair", "score"]] = table.assign(fair=np.nan, score=table["score"] / 1.08)
    options = {"ratio-study": {"previous": "before"}}
    result = in_every_form(table, analyses="ratio-study", options=options)
    difference = result.comparisons.query("metric == 'sold_difference'")["value"].item()
    assert (result.status, difference) == ("inconclusive", pytest.approx(0.08, abs=0.002))


def test_labels_that_were_chosen_and_then_sampled_count_by_both_chances(rng):
    table = people(rows=12_000, labels=12_000, seed=1)
    table["fair"] += 6 * (table["sex"] == "F")
    offset = (table["risk"] - table["fair"]).mean()
    table["fair"] = table["fair"].mask((table["sex"] == "F") & (rng.random(12_000) < 0.7))
    result = measured(table, groups="sex", chosen_by="sex", sample_rows=100)
    assert result.summary["rows"]["labelled"] < 3000
    assert result.summary["offset"]["value"] == pytest.approx(offset, abs=0.4)


def test_a_period_is_reviewed_again_when_more_labels_make_its_sample_smaller(rng):
    table = rated(rng, 4400).rename_axis("id").reset_index()
    table.drop(columns="fair").to_csv("2026-01.csv", index=False)
    Path("review.toml").write_text(
        'data = "{period}.csv"\nlabels = "labels.csv"\nid = "id"\nscore = "score"\ngroups = "sex"\n'
        'label_kind = "fair-score"\ncorrect = false\nsample_rows = 2000'
    )
    for labels in (3900, 4400):
        table[["id", "fair"]].head(labels).to_csv("labels.csv", index=False)
        fairaudit.review("review.toml", "2026-01")
    assert len(list(Path("history/model/records").iterdir())) == 2
