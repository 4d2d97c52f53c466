"""What can be read in two ways is asked about, and what is plain is read."""

import gzip
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fairaudit
from fairaudit import InputError
from fairaudit.inputs import arguments, limits
from fairaudit.inputs.settings import PlanSettings, Settings
from support import measured, metric, people

pytestmark = pytest.mark.leaves_out("accuracy", "dependence")


TABLE = people(400, 400, slope=0).drop(columns="truth")


def from_text(text, **settings):
    Path("people.txt").write_text(text)
    return measured("people.txt", **settings)


def scores_of(result):
    return result.estimates.values[0]


def test_all_questions_come_at_once():
    table = TABLE.assign(age=TABLE["age"].mask(TABLE.index < 9, 999))
    table["fair"] = table["fair"].mask(TABLE.index > 350, 0)
    with pytest.raises(InputError, match=r"(?s)2 questions.*--missing 0.*--missing 999"):
        measured(table)


def test_codes_among_controls_are_asked_about_and_years_are_not(rng):
    job, years = rng.integers(6, size=400), rng.integers(30, size=400)
    table = TABLE.assign(job=100 * job, years=years)
    table["risk"] += np.array([30, 0, 20, 5, 25, 0])[job] + years
    given = {"fair": None, "groups": "sex", "controls": ["job", "years"]}
    with pytest.raises(InputError, match=r"^The control 'job'.*--categorical job.*--numeric job"):
        measured(table, **given)
    settled, as_text = (
        metric(result, "adjusted_gap", "sex")["value"].tolist()
        for result in (
            measured(table, **given, categorical="job"),
            measured(table.assign(job="j" + table["job"].astype(str)), **given),
        )
    )
    assert settled == pytest.approx(as_text)


def test_a_score_unlike_its_labels_is_judged_once_they_are_said_to_share_a_unit():
    table = TABLE.eval("fair = 50 + (fair - 50) / 10\nrisk = fair + age - 30")
    with pytest.raises(InputError, match="--no-calibrate"):
        measured(table)
    assert measured(table, calibrate=False).verdict == "fail"


def test_bands_in_another_unit_are_asked_about():
    bands = pd.DataFrame({"age": ["<45", "45+"], "mean": [600, 610], "sd": 120, "n": 500})
    with pytest.raises(InputError, match="another unit"):
        measured(TABLE, fair=None, reference=bands, reference_by="age")


def test_spellings_count_together_and_the_unanswered_are_no_comparator():
    counts = {"Male": 0.5, "male ": 0.7, "Female": 0.6, "Sex Not Available": 1}
    table = pd.DataFrame(
        [(sex, 1 * (at < 200 * rate)) for sex, rate in counts.items() for at in range(200)],
        columns=["sex", "hired"],
    )
    result = fairaudit.audit(table, score="hired", groups="sex")
    assert metric(result, "selection_ratio", "sex")["value"].tolist() == pytest.approx([1, 1])


@pytest.mark.parametrize("save", ["to_parquet", "to_stata"])
def test_single_precision_reads_as_it_is_written(save):
    table = pd.DataFrame({"risk": np.float32([0.7, 0.2] * 50), "sex": ["F"] * 50 + ["M"] * 50})
    getattr(table, save)(name := {"to_parquet": "a.parquet", "to_stata": "a.dta"}[save])
    result = fairaudit.audit(name, score="risk", groups="sex", threshold=0.7)
    assert metric(result, "selection_rate", "sex")["value"].tolist() == [0.5, 0.5]


@pytest.mark.parametrize("setting", [{"tolerance": 2}, {"threshold": 55}, {"bounds": (0, 100)}])
def test_a_setting_beside_percent_signs_is_asked_about(setting):
    text = TABLE.assign(risk=TABLE["risk"].map("{}%".format), fair=TABLE["fair"].map("{}%".format))
    with pytest.raises(InputError, match="percent"):
        from_text(text.to_csv(index=False), **setting)


@pytest.mark.parametrize("form", ["{:.3f}", "{:.3f} €"])
def test_three_decimals_beside_tabs_are_asked_about(form):
    text = TABLE[["risk", "sex"]].assign(risk=TABLE["risk"].map(form.format)).to_csv(sep="\t")
    given = {"attributes": [], "groups": "sex", "fair": None}
    with pytest.raises(InputError, match="--decimal"):
        from_text(text, **given)
    np.testing.assert_allclose(
        scores_of(from_text(text, decimal=",", **given)), 1000 * TABLE["risk"]
    )


@pytest.mark.parametrize("form", ["{}.000,-", "{}'000.-", "CHF {}000", "{}000 SEK"])
def test_whole_amounts_and_currency_codes(form):
    whole = TABLE["risk"].astype(int)
    text = TABLE[["sex"]].assign(risk=whole.map(form.format)).to_csv(sep=";", index=False)
    found = from_text(text, attributes=[], groups="sex", fair=None)
    np.testing.assert_array_equal(scores_of(found), 1000 * whole)


def test_a_dash_among_bonuses_is_asked_about():
    text = TABLE.assign(risk=TABLE["risk"].astype(str).mask(TABLE.index < 100, "-")).to_csv()
    with pytest.raises(InputError, match="--real=-"):
        from_text(text, fair=None)
    assert (scores_of(from_text(text, fair=None, real=["-", 0]))[:100] == 0).all()


def test_a_partition_of_a_delta_table_is_refused_and_a_linked_folder_is_read():
    for name, part in (("table/year=1", TABLE[:200]), ("elsewhere", TABLE[200:])):
        Path(name).mkdir(parents=True)
        part.to_parquet(f"{name}/0.parquet")
    Path("table/year=2").symlink_to(Path("elsewhere").resolve())
    assert measured("table").summary["rows"]["used"] == 400
    Path("table/_delta_log").mkdir()
    with pytest.raises(InputError, match="Delta table"):
        measured("table/year=1")


@pytest.mark.parametrize("spelt", [{0: -1, 1: 1}, {0: "No", 1: "Yes"}])
def test_outcomes_may_be_spelt_otherwise(spelt):
    table = TABLE.eval("risk = risk / 100\nfair = (fair > 50) * 1")
    assert (
        measured(table.assign(fair=table["fair"].map(spelt))).summary["offset"]
        == (measured(table).summary["offset"])
    )


def test_counts_by_value_are_a_frequency_table():
    sample = TABLE[["fair"]].round()
    found = measured(TABLE, reference=sample.groupby("fair").size()).tree["reference"]
    assert float((found["value"] * found["weight"]).sum()) == pytest.approx(sample["fair"].mean())


def test_cumulative_shares_by_group_are_not_taken_for_a_sample():
    table = pd.DataFrame({"score": [30, 40, 50, 60, 70, 80], "F": [2, 16, 50, 84, 98, 100]})
    with pytest.raises(InputError, match="'F'"):
        measured(TABLE, reference=table.assign(M=[1, 12, 45, 80, 97, 100]))


def test_a_growth_chart_is_a_reference():
    chart = pd.DataFrame({"age": range(20, 71, 5)})
    for name, z in {"P3": -1.881, "P25": -0.674, "P50": 0, "P75": 0.674, "P97": 1.881}.items():
        chart[name] = 50 + 10 * z
    given = {"attributes": "age", "reference": chart, "reference_by": "age", "tolerance": 2}
    verdicts = [measured(people(3000, 0, slope), **given).verdict for slope in (0, 0.4)]
    assert [verdict == "fail" for verdict in verdicts] == [False, True]


@pytest.mark.parametrize(
    "text",
    [
        TABLE.rename(columns={"risk": "risk\n"}).to_csv(index=False),
        TABLE.to_csv(sep="\t", index_label=False),
        TABLE[[*TABLE, "age"]].to_csv(index=False),
    ],
    ids=["line break", "row names", "a column twice"],
)
def test_ordinary_headers(text):
    np.testing.assert_array_equal(scores_of(from_text(text)), TABLE["risk"])


def test_a_counter_that_ends_at_the_number_of_rows_is_no_total():
    people()[["id", "fair"]].to_csv("labels.csv", index=False)
    result = measured(people().drop(columns="fair"), id="id", labels="labels.csv")
    assert result.summary["rows"]["labelled"] == 200


def test_too_many_rows_are_refused_before_the_file_is_read_whole(monkeypatch):
    monkeypatch.setattr(limits, "ROWS", 1000)
    rows = b"risk,age,income,fair\n" + b"1,2,3,4\n" * 500_000
    Path("a.csv.gz").write_bytes(gzip.compress(rows + b"\xff"))  # an end that cannot be decoded
    with pytest.raises(InputError, match="more rows than the limit of 1,000"):
        measured("a.csv.gz")


@pytest.mark.parametrize(
    ("typed", "model"),
    [(arguments.AuditArguments, Settings), (arguments.PlanArguments, PlanSettings)],
)
def test_an_editor_knows_every_setting(typed, model):
    assert {*typed.__annotations__, "data", "score"} == set(model.model_fields)


def test_rare_amounts_with_a_top_value_are_an_ordinary_control(rng):
    gain = (rng.lognormal(8, 1, 400) * (rng.random(400) < 0.3)).round()
    gain[:6] = 99_999
    result = measured(TABLE.assign(gain=gain), groups="sex", controls="gain")
    assert len(metric(result, "adjusted_gap", "sex")) == 1


def test_birth_dates_may_have_the_month_first_and_are_no_serial_numbers():
    given = {"attributes": "age", "as_of": "2026-06-30"}
    born = TABLE.assign(age=[f"1/{13 + at % 15}/{1950 + at % 50}" for at in range(400)])
    ages = measured(born, **given).tree["case/attributes"][:, 0]
    np.testing.assert_array_equal(ages, 76 - np.arange(400) % 50)
    with pytest.raises(InputError, match="plain numbers"):
        measured(TABLE.assign(age=20_000 + 40 * TABLE.index), **given)
