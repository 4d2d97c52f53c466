"""What a large folder or table of counts holds, checks, and says of its sample."""

import errno
import shutil
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from scipy.stats import wasserstein_distance

import fairaudit
from fairaudit.contract import Analysed, AnalysisSpec, Text
from fairaudit.errors import InputError, PluginError, QuestionError
from fairaudit.fitting import calibration
from fairaudit.inputs import rest
from fairaudit.inputs.draw import spread
from support import FLAGS, folder_of, measured, people

pytestmark = pytest.mark.leaves_out("accuracy", "dependence")
HIRING = {"score": "hired", "groups": "sex", "favourable": "high", "sample_rows": 100}


def hiring(rng, rows=3000):
    return pd.DataFrame(
        {"sex": rng.choice(["F", "M"], rows), "hired": 1 * (rng.random(rows) < 0.5)}
    )


def test_the_sample_gives_everyone_the_same_chance():
    drawn = np.concatenate([spread(20, 5, seed) for seed in range(2000)])
    np.testing.assert_allclose(np.bincount(drawn) / 2000, 0.25, atol=0.04)


def test_a_table_of_counts_may_have_more_people_than_memory():
    counts = [6 * 10**10, 4 * 10**10, 5 * 10**10, 5 * 10**10]
    table = pd.DataFrame({"sex": list("FFMM"), "hired": [0, 1, 0, 1], "people": counts})
    result = fairaudit.audit(table, count="people", **HIRING)
    women = result.comparisons.query("where == 'F'").set_index("metric")
    assert (women.loc["selection_ratio", "value"], women.loc["rows", "value"]) == (0.8, 10**11)
    assert len(result.corrected) == 4


def test_a_code_that_the_sample_misses_is_asked_about():
    table = people(rows=3000, labels=100)
    table.loc[[1500, 1501, 2900], "income"] = 999_999_999
    with pytest.raises(QuestionError, match="has 999999999 in 3 rows"):
        measured(folder_of(table), sample_rows=100, attributes=["income"])


@pytest.mark.parametrize("spell", [int, "worker {}".format])
def test_one_id_that_recurs_in_another_file_is_asked_about(spell, rng):
    pay = pd.DataFrame({"sex": rng.choice(["F", "M"], 3000), "pay": rng.normal(4e4, 3e3, 3000)})
    pay["id"] = [spell(number) for number in [*range(2999), 7]]
    settings = {"score": "pay", "groups": "sex", "id": "id", "analyses": "pay-gap"}
    with pytest.raises(QuestionError, match="has come before"):
        fairaudit.audit(folder_of(pay), sample_rows=100, **settings)


def test_a_slip_in_the_hours_is_found_among_many_without_hours(rng):
    hours = rng.choice([0, 1700, 1800], 3000, p=[0.05, 0.45, 0.5])
    hours[1234] = 18
    pay = {"sex": rng.choice(["F", "M"], 3000), "pay": rng.normal(3e4, 3e3, 3000), "hours": hours}
    settings = {"score": "pay", "groups": "sex", "analyses": "pay-gap", "sample_rows": 100}
    with pytest.raises(QuestionError, match="has 18 in 1 row"):
        fairaudit.audit(
            folder_of(pd.DataFrame(pay)), options={"pay-gap": {"hours": "hours"}}, **settings
        )


@pytest.mark.parametrize("most", [10**6, 80])
def test_ids_that_recur_make_clusters_of_everyone(most, rng, monkeypatch):
    """A hundred people have thirty rows each. Were the rows people, this would pass."""
    monkeypatch.setattr(rest, "MOST_CLUSTERS", most)
    table = pd.DataFrame({"sex": ["F", "M"] * 50, "hired": [0, 0, 1, 1] * 25, "id": range(100)})
    table = pd.concat([table] * 30).assign(age=rng.uniform(20, 60, 3000))
    settings = HIRING | {"cuts": {"age": [40]}}
    assert fairaudit.audit(table, **settings).status == "pass"
    assert fairaudit.audit(folder_of(table), id="id", **settings).status == "inconclusive"


class Means:
    def __init__(self, options):
        pass

    def analyse(self, audited, rng):
        (split,) = audited.windows()
        rows = split.metrics("gap", split.estimate(audited.case.score), least=-1, most=1)
        return Analysed(title="Means", headline="Done.", metrics=rows, page=[Text("Gaps.")])


def test_a_plugin_cannot_pass_off_the_held_rows_as_everyone(rng):
    spec = AnalysisSpec(name="means", summary="Means.", factory=Means, counts_everyone=True)
    fairaudit.register(spec)
    with pytest.raises(PluginError, match="give a function of rows"):
        fairaudit.audit(folder_of(hiring(rng)), analyses="means", **HIRING)


def test_a_plugin_that_needs_rows_gets_the_sample_and_no_pass(rng):
    fairaudit.register(AnalysisSpec(name="means", summary="Means.", factory=Means))
    table, settings = hiring(rng), HIRING | {"analyses": "means"}
    assert fairaudit.audit(table, **settings).status == "pass"
    result = fairaudit.audit(folder_of(table), **settings)
    rows = result.comparisons.query("analysis == 'means'")
    assert (result.status, rows["rows"].sum(), set(rows["doubt"])) == (
        "inconclusive",
        100,
        {"rows-sampled"},
    )
    result.save("audit")
    assert (
        "a random sample of 100 of the 3,000 rows" in Path("audit/means-summary.html").read_text()
    )


def test_the_bands_of_a_published_table_count_everyone(rng):
    table = people(rows=3000, labels=0).drop(columns="fair")
    bands = pd.DataFrame({"age": ["18-39", "40-54", "55 and over"], "mean": 50, "sd": 10, "n": 500})
    settings = {"score": "risk", "attributes": "age", "tolerance": 1, "correct": False}
    settings |= {"reference": bands, "reference_by": "age"}
    frame = fairaudit.audit(table, **settings)
    folder = fairaudit.audit(folder_of(table), sample_rows=100, **settings)
    assert frame.summary["basis"] == "reference"
    pd.testing.assert_frame_equal(folder.comparisons, frame.comparisons)


@pytest.mark.parametrize(("sign", "spaced"), [(1, 10**5), (-1, 500)])
def test_a_calibration_ranks_everyone(sign, spaced, monkeypatch):
    monkeypatch.setattr(calibration, "SPACED", spaced)
    table = people(rows=3000, labels=300)
    table["risk"] = sign * np.exp(table["risk"] / 10)
    settings = {"calibrate": True, "tolerance": 1, "sample_rows": 100, "analyses": "accuracy"}
    frame, folder = (measured(data, **settings) for data in (table, folder_of(table)))
    pd.testing.assert_frame_equal(folder.comparisons, frame.comparisons)


def test_a_verdict_that_rests_on_the_sample_says_so_in_every_row():
    table, others = people(rows=3000, labels=3000), people(rows=1000, labels=1000)
    selected = table.assign(fair=table["fair"].where((table["risk"] > 50) | (table.index % 4 == 0)))
    by_reference = {"fair": None, "reference": others[["age", "fair"]], "reference_by": "age"}
    for name, data, settings in (("a", selected, {}), ("b", table, by_reference)):
        result = measured(folder_of(data, name=name), sample_rows=200, **settings)
        assert "sample of" in result.report.headline
        assert "" not in set(result.comparisons.query("analysis == 'bias'")["doubt"])
        assert "sample of" not in measured(data, **settings).report.headline


def test_the_notes_on_blanks_count_everyone(rng):
    table = people(rows=3000, labels=0).drop(columns="fair")
    chance, is_zero = rng.random(3000), np.arange(3000) % 6 == 0
    table = table.assign(a=chance * ~is_zero, b=(1 - chance) * ~is_zero, size=rng.random(3000))
    table.loc[[7], "age"] = table.loc[[8, 2999], "size"] = table.loc[1000:1039, "sex"] = np.nan
    settings = {"score": "risk", "attributes": "age", "groups": "sex", "features": "size"}
    settings |= {"group_probabilities": {"race": ["a", "b"]}, "sample_rows": 300}
    frame, folder = (
        sorted(f["message"] for f in fairaudit.audit(data, **settings).summary["findings"])
        for data in (table, folder_of(table, parts=40))
    )
    assert folder == frame
    for words in ("1 row has no 'age'", "blank in 2 rows", "in 40 rows", "zero in 500 rows"):
        assert words in str(folder)


def test_a_question_says_that_its_count_is_not_everyones(rng):
    table = people(rows=3000, labels=100)
    table.loc[1000:1099, "income"] = 999_999_999
    with pytest.raises(QuestionError, match="The table may have more"):
        measured(folder_of(table), sample_rows=100, attributes=["income"])


@pytest.mark.parametrize("weight", [None, "income"])
def test_a_reference_of_the_tables_own_rows_has_all_of_them(weight):
    table = people(rows=3000, labels=0).drop(columns="fair")
    table.loc[2960:, "region"] = "isles"
    settings = {"score": "risk", "groups": "region", "reference_where": "region=isles"}
    settings |= {"weight": weight, "correct": False, "sample_rows": 100}
    frame, folder = (fairaudit.audit(data, **settings) for data in (table, folder_of(table)))
    pd.testing.assert_frame_equal(folder.comparisons, frame.comparisons)
    isles = table[2960:]
    expected = wasserstein_distance(
        table["risk"], isles["risk"], table.get(weight), isles.get(weight)
    )
    w1 = folder.comparisons.query("metric == 'w1'")["value"].item()
    assert w1 == pytest.approx(expected, rel=0.05)


def test_a_file_that_lacks_a_column_of_the_others_is_named():
    table = people(rows=300, labels=300)
    folder = folder_of(table)
    table[:100].drop(columns="fair").to_parquet(f"{folder}/part-0.parquet")
    with pytest.raises(InputError, match=r"part-0\.parquet has no column 'fair'"):
        measured(folder)


def test_a_first_run_on_a_folder_lists_its_columns(cli):
    assert "age (numbers)" in cli("audit", folder_of(people())).err


def test_a_correction_is_the_same_for_any_pieces_and_is_judged_on_everyone():
    table = people(rows=3000, labels=200)
    table.loc[2990:, "age"] = np.nan
    settings = {"score": "risk", "fair": "fair", "attributes": "age", "threshold": 55}
    one, five = (
        fairaudit.audit(folder_of(table, parts, f"in-{parts}"), sample_rows=300, **settings)
        for parts in (1, 5)
    )
    pd.testing.assert_frame_equal(one.comparisons, five.comparisons)
    above = five.corrected["corrected"].fillna(table["risk"]) >= 55
    assert five.comparisons.query("metric == 'above_after'")["value"].item() == above.sum()
    assert "fitted on the labels and a random sample of 300" in str(five.summary["findings"])


def test_a_rerun_needs_the_files_to_recompute_the_numbers(cli):
    folder_of(people(rows=3000, labels=150))
    assert cli("audit parts", FLAGS, "--sample-rows 200 --no-correct").code == 0
    without, with_files = cli("verify audit --rerun"), cli("verify audit --rerun --input parts")
    assert (without.code, with_files.code) == (0, 0)
    assert "numbers recompute" not in without.out and "--input" in without.out
    assert "the numbers recompute" in with_files.out


@pytest.mark.parametrize("change", ["removed", "renamed", "copied"])
def test_a_folder_with_a_partition_changed_is_not_the_audited_input(cli, change):
    people().to_parquet("parts", partition_cols=["region"])
    assert cli("audit parts", FLAGS, "--group region --no-correct").code == 0
    assert cli("verify audit --input parts").code == 0
    if change != "removed":
        shutil.copytree("parts/region=west", "parts/region=wild")
    if change != "copied":
        shutil.rmtree("parts/region=west")
    done = cli("verify audit --input parts")
    assert (done.code, "is not the table that was audited" in done.out + done.err) == (3, True)


def test_what_needs_every_row_says_how_many_to_hold(rng):
    with pytest.raises(InputError, match="3,000 rows, so raise --sample-rows"):
        fairaudit.audit(folder_of(hiring(rng)), model=lambda rows: rows["hired"], **HIRING)


def test_a_full_disk_is_named(rng, monkeypatch):
    full = mock.Mock(**{"write.side_effect": OSError(errno.ENOSPC, "No space left on device")})
    monkeypatch.setattr("tempfile.TemporaryFile", lambda: full)
    with pytest.raises(InputError, match=r"No space left on device.*TMPDIR"):
        fairaudit.audit(folder_of(hiring(rng)), **HIRING)
