"""What release 0.3.0 stored opens whole, and so does what passed through several releases."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy

import fairaudit
from fairaudit.contract.design import Codebook, Design
from fairaudit.contract.privacy import digits_in
from fairaudit.correction.correction import described
from fairaudit.migration import STEPS
from fairaudit.results.rows import shown_windows
from fairaudit.results.store import read_record
from fairaudit.version import FORMAT_VERSION
from support import contents, read_json, unpacked


@pytest.fixture
def release():
    return unpacked("release-0.3.0")


def test_a_step_leads_to_every_format():
    assert [step.version for step in STEPS] == list(range(2, FORMAT_VERSION + 1))


@pytest.mark.parametrize(
    "name", ["audit", "forgotten", "rounds", "history/model/records/0002-2025-Q2"]
)
def test_an_audit_keeps_its_numbers_and_renders(release, cli, name):
    stored, old = read_json(release / name / "summary.json"), fairaudit.load(release / name)
    for key in ("status", "verdict", "method_version", "offset"):
        assert old.summary[key] == stored[key]
    assert (old.summary["rounds"] or {}).items() >= (stored["rounds"] or {}).items()
    written = pd.read_csv(release / name / "metrics.csv")
    had_value = written["metric"] != "largest_bias"  # That release wrote only its limits.
    np.testing.assert_allclose(old.metrics()["value"][had_value], written["value"][had_value])
    assert "fail" in set(old.windows["verdict"]) or stored["verdict"] != "fail"
    assert cli("report", release / name, "-o again").code == 0
    page = Path("again/report.html").read_text()
    assert all(analysis["title"] in page for analysis in stored["analyses"].values())


@pytest.mark.parametrize("name", ["audit", "forgotten", "rounds", "history"])
def test_a_folder_verifies(release, cli, name):
    done = cli("verify --rerun", release / name)
    assert done.code == 0, done.out
    assert ("forgotten" if name == "forgotten" else "method version 3") in done.out


def test_the_design_and_the_names_come_back(release):
    case = read_record(release / "audit").people().case
    assert case.design == Design(
        weight="hours", strata="job", cuts={"age": (40,)}, comparators={"sex": "M"}
    )
    assert case.codebook == Codebook(
        categories={"sex": ("F", "M")},
        control_categories={"grade": ("junior", "senior")},
        chances={"origin": ("native", "migrant")},
        strata=("clerk", "driver"),
    )


def test_rounds_and_a_reference_of_people_come_back(release):
    case = read_record(release / "rounds").people().case
    sheets = [pd.read_csv(release / f"round-{number}.csv") for number in (1, 2)]
    assert case.design.labelling.aims == tuple(sheet["aim"][0] for sheet in sheets)
    assert case.design.labelling.most_rounds == 4
    assert case.breakdown.people.groups["sex"].names == ("F", "M")


def test_a_plan_in_rounds_goes_on(release):
    sheet = fairaudit.plan(
        release / "people.csv",
        score="score",
        attributes="age",
        groups="sex",
        id="id",
        tolerance=7,
        budget=20,
        labels=[release / "round-1.csv", release / "round-2.csv"],
    )
    assert set(sheet["round"]) == {"3 of 4"}


def test_a_correction_applies_and_a_study_opens(release):
    old, rows = fairaudit.load(release / "rounds"), release / "people.csv"
    exported = fairaudit.Correction.load(release / "correction.safetensors")
    for found in (old.apply(rows), exported.predict(rows)):
        np.testing.assert_allclose(found["corrected"], old.corrected["corrected"])
    errors = fairaudit.load_study(release / "study").cube["test_mse"]
    np.testing.assert_allclose(errors.values.ravel(), [30.968182, 19.533652])


def test_a_history_goes_on(release, cli):
    config, before = release / "review.toml", contents(release / "history")
    rows = pd.read_csv(release / "2025-Q2.csv")
    assert "already reviewed" in cli("review", config, "--period 2025-Q2").out
    rows[::-1].to_csv(release / "2025-Q2.csv", index=False)
    assert "already reviewed" in cli("review", config, "--period 2025-Q2").out
    now = contents(release / "history")
    assert all(now[path] == content for path, content in before.items() if "records" in path.parts)
    rows[10:].to_csv(release / "2025-Q3.csv", index=False)
    said = cli("review", config, "--period 2025-Q3").out
    assert all(words in said for words in ("2025-Q1", "Since 2025-Q2", "correction of 2025-Q2"))
    assert cli("verify", release / "history").code == 0


def test_other_labels_in_clusters_are_not_taken_for_the_same(release, cli):
    rows = pd.read_csv(release / "2025-Q2.csv")
    rows.assign(fair=rows["fair"] + 1).to_csv(release / "2025-Q2.csv", index=False)
    done = cli("review", release / "review.toml", "--period 2025-Q2")
    assert done.code == 2
    assert "with other inputs" in done.out + done.err


def test_a_history_cannot_lose_its_seal(release, cli):
    (release / "history" / "history.json").unlink()
    assert "history.json is missing" in cli("verify", release / "history").out


def test_a_correction_of_format_1_applies_wherever_it_was_passed_on(cli):
    release = unpacked("release-0.1.0")
    audit, rows = release / "history/model/records/0001-2025-Q1", release / "2025-Q1.csv"
    old = fairaudit.load(audit)
    # Release 0.3.0 exported it under its own format, but with the arrays as they were.
    description = described(old.correction).model_dump(mode="json") | {"format_version": 3}
    arrays = safetensors.numpy.load_file(audit / "model.safetensors")
    safetensors.numpy.save_file(arrays, "old.safetensors", {"fairaudit": json.dumps(description)})
    old.correction.save("new.safetensors")
    shutil.copytree(audit, "forgotten")
    assert cli("forget forgotten").code == 0
    files = map(fairaudit.Correction.load, ("old.safetensors", "new.safetensors"))
    for correction in (*files, fairaudit.load("forgotten").correction):
        np.testing.assert_allclose(
            correction.predict(rows)["corrected"], old.corrected["corrected"]
        )


def test_bands_that_were_stored_exactly_are_shown_rounded(release):
    record = read_record(release / "audit")
    stored = next(record.numbered("bias"))
    shown = shown_windows(stored, record.tree, record.summary.tolerance.value)
    banded = np.isfinite(shown["lower"].values)
    exact, rounded = stored["lower"].values[banded], shown["lower"].values[banded]
    assert not any(map(digits_in, exact))
    assert banded.any() and all(map(digits_in, rounded))
    assert (rounded <= exact).all()
