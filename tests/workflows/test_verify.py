"""What `verify` must find, what it must let be, and what release 0.1.0 stored."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fairaudit
from fairaudit import registry
from fairaudit.contract import Analysed, AnalysisSpec
from fairaudit.inputs.files import sha256
from fairaudit.results.manifest import write_manifest
from support import ROOT, contents, corrected, measured, people, python, read_json, unpacked

KILLED_IN_A_SWAP = """
import os, pathlib, signal, fairaudit
result, rename = fairaudit.load("audit"), pathlib.Path.rename

def and_die(path, target):
    rename(path, target)
    os.kill(os.getpid(), signal.SIGKILL)

pathlib.Path.rename = and_die
result.save("audit", force=True)
"""


@pytest.fixture
def audit(saved):
    return Path(shutil.copytree(saved, "audit"))


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    """A corrected audit that is quick to recompute."""
    folder = tmp_path_factory.mktemp("small") / "audit"
    corrected(people(200, 100), attributes="age", id="id", tolerance=1).save(folder)
    return folder


@pytest.fixture
def release():
    return unpacked("release-0.1.0")


def resealed(folder, name, old, new):
    (folder / name).write_text((folder / name).read_text().replace(old, new, 1))
    manifest = read_json(folder / "manifest.json")
    (folder / "manifest.json").unlink()
    write_manifest(folder, manifest)


def test_a_users_own_records_folder_hides_nothing(audit, cli):
    (audit / "notes/records/0001-x").mkdir(parents=True)
    (audit / "report.html").write_text("pass")
    assert cli("verify audit").code == 3
    Path("empty/model/records").mkdir(parents=True)
    assert cli("verify empty").code == 2


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("report.html", "The score is biased", "The score is not biased"),
        ("corrected.csv", "00001", "99999"),
        ("summary.json", '"fail"', '"pass"'),
        ("metrics.csv", "fail", "pass"),
    ],
)
def test_a_resealed_file_shows_in_the_digest_and_in_a_rerun(small, cli, name, old, new):
    audit = Path(shutil.copytree(small, "audit"))
    digest = read_json(audit / "manifest.json")["digest"]
    assert cli("verify audit --digest", digest).code == 0
    resealed(audit, name, old, new)
    assert cli("verify audit --digest", digest).code == 3
    done = cli("verify audit --rerun")
    assert (done.code, name in done.out) == (3, True)


def test_inputs_are_checked_when_given(cli):
    people().to_csv("people.csv")
    done = cli("audit people.csv --score risk --group sex --fair fair --no-correct")
    assert read_json("audit/manifest.json")["digest"] in done.out
    assert cli("verify audit --input people.csv").code == 0
    people(seed=1).to_csv("people.csv")
    assert cli("verify audit --input people.csv").code == 3


def test_a_notebook_that_was_run_is_told_from_one_that_was_edited(audit, cli):
    notebook = read_json(audit / "report.ipynb")
    notebook["cells"][1]["execution_count"] = 1
    (audit / "report.ipynb").write_text(json.dumps(notebook))
    done = cli("verify audit")
    assert (done.code, "was run and saved" in done.out) == (0, True)
    (audit / "report.ipynb").write_text(json.dumps(notebook).replace("fail", "pass"))
    assert cli("verify audit").code == 3


def test_a_kill_between_the_two_renames_loses_nothing(audit):
    (audit / "mine.txt").write_text("my notes")
    result = fairaudit.load("audit")
    assert python("-c", KILLED_IN_A_SWAP).code == -9
    assert not audit.exists()
    result.save("audit", force=True)
    assert (audit / "mine.txt").read_text() == "my notes"
    assert [path.name for path in Path().iterdir()] == ["audit"]


def test_a_forgotten_audit_keeps_its_report_and_correction(audit, audited, cli):
    assert cli("forget audit").code == 0
    assert not (audit / "result.nc").exists()
    assert cli("verify audit --rerun").code == 0
    assert cli("report audit -o again").code == 0
    pd.testing.assert_frame_equal(fairaudit.load("audit").apply(people()), audited.apply(people()))


def test_a_forgotten_audit_opens_though_its_small_windows_are_gone(cli):
    measured(people(60, 60)).save("small")
    assert [cli(command).code for command in ("forget small", "report small -o again")] == [0, 0]
    windows = fairaudit.load("small").windows
    assert (windows["x_from"].isna() == (windows["rows"] < 10)).all()
    assert windows["x_from"].isna().any()


@pytest.mark.parametrize("name", ["clustered", "unlabelled", "history"])
def test_what_the_first_release_stored_recomputes(release, cli, name):
    done = cli("verify --rerun", release / name)
    assert (done.code, "method version 1" in done.out) == (0, True), done.out


def test_what_the_first_release_stored_renders_and_applies(release, cli):
    for at, folder in enumerate([release / "clustered", *release.glob("history/*/records/*1-*")]):
        assert cli("report", folder, f"-o again-{at}").code == 0
    assert "Scoring rate" in Path("again-1/report.html").read_text()
    old = fairaudit.load(release / "clustered")
    np.testing.assert_allclose(
        old.apply(release / "clustered.csv")["corrected"], old.corrected["corrected"]
    )
    assert fairaudit.load_study(release / "study").cube["test_mse"].notnull().any()


def test_a_history_of_the_first_release_goes_on(release, cli):
    config, before = release / "review.toml", contents(release / "history")
    assert "already reviewed" in cli("review", config, "--period 2025-Q2").out
    pd.read_csv(release / "2025-Q2.csv", dtype=str).iloc[20:].to_csv(
        release / "2025-Q3.csv", index=False
    )
    assert "Since 2025-Q1" in cli("review", config, "--period 2025-Q3").out
    now = contents(release / "history")
    assert all(now[path] == content for path, content in before.items() if "records" in path.parts)
    assert cli("forget", release / "history", "--before 2025-Q3").code == 0
    assert cli("verify --rerun", release / "history").code == 0


def test_an_earlier_methods_verdict_is_set_beside_todays(cli):
    done = cli("verify --rerun", ROOT / "tests" / "fixtures" / "format-1" / "history")
    assert (done.code, "today's method concludes fail" in done.out) == (0, True)


def test_what_the_second_release_stored_opens_whole(cli):
    stored = unpacked("release-0.2.0")
    for name in ("audit", "forgotten", "history"):
        assert cli("verify --rerun", stored / name).code == 0
    for name in ("audit", "forgotten"):
        assert cli("report", stored / name, f"-o again-{name}").code == 0
        assert fairaudit.load(stored / name).apply(stored / "people.csv")["corrected"].notna().all()
    exported = fairaudit.Correction.load(stored / "correction.safetensors")
    np.testing.assert_allclose(
        exported.predict(stored / "people.csv")["corrected"],
        fairaudit.load(stored / "audit").corrected["corrected"],
    )
    assert fairaudit.load_study(stored / "study").figure("scenario-0-test")


def test_a_dated_history_of_the_second_release_goes_on(cli):
    stored = unpacked("release-0.2.0")
    shutil.copy(stored / "people.csv", stored / "months.csv")
    assert "Since 2026-02" in cli("review", stored / "review.toml", "--all").out
    audits = sorted(path.name[5:] for path in stored.glob("history/model/records/*-2026-*"))
    assert audits == ["2026-01", "2026-02", "2026-03"]
    assert cli("verify", stored / "history").code == 0


def test_what_format_2_stored_opens_whole(cli):
    stored = unpacked("format-2")
    for name in ("audit", "history"):
        assert cli("verify", stored / name).code == 0
    old, rows = fairaudit.load(stored / "audit"), stored / "made" / "data.csv"
    for correction in (
        old.correction,
        fairaudit.Correction.load(stored / "correction.safetensors"),
    ):
        np.testing.assert_allclose(
            correction.predict(rows)["corrected"], old.corrected["corrected"]
        )
    assert cli("report", stored / "history/model/records/0002-2025", "-o again").code == 0
    assert "Since 2025" in cli("review", stored / "review.toml", "--period 2027").out


def test_what_was_forgotten_cannot_come_back_or_be_edited(audit, cli):
    rows, old = (audit / "result.nc").read_bytes(), read_json(audit / "manifest.json")["digest"]
    new = re.search("[0-9a-f]{64}", cli("forget audit").out)[0]
    assert [cli("verify audit --digest", digest).code for digest in (new, old)] == [0, 3]
    (audit / "result.nc").write_bytes(rows)
    assert cli("verify audit").code == 3
    (audit / "result.nc").unlink()
    was = sha256(audit / "kept.nc")
    (audit / "kept.nc").write_bytes((audit / "kept.nc").read_bytes() + b" ")
    receipt = (audit / "forgotten.json").read_text().replace(was, sha256(audit / "kept.nc"))
    (audit / "forgotten.json").write_text(receipt)
    assert cli("verify audit --digest", new).code == 3


def test_an_added_file_is_listed_and_outlives_force_unless_its_name_is_ours(audit, audited, cli):
    (audit / "board-summary.html").write_text("mine")
    done = cli("verify audit")
    assert (done.code, "board-summary.html" in done.out) == (0, True)
    audited.save(audit, force=True)
    assert (audit / "board-summary.html").read_text() == "mine"
    (audit / "impact-summary.html").write_text("pass")
    assert cli("verify audit").code == 3


class ReadsSex:
    def __init__(self, options):
        pass

    def analyse(self, audited, rng):
        status = "fail" if "sex" in audited.model.inputs else None
        return Analysed(title="Inputs", headline="The model reads sex.", status=status)


def test_a_rerun_keeps_the_status_of_an_analysis_that_needs_the_model(cli):
    spec = AnalysisSpec(name="reads-sex", summary="Inputs.", factory=ReadsSex, needs=("model",))
    registry.register(spec)
    result = fairaudit.audit(
        people(), model=lambda rows: rows["age"], groups="sex", analyses="reads-sex"
    )
    result.save("audit")
    checked = cli("verify audit --rerun")
    assert (result.status, checked.code) == ("fail", 0), checked.out
    assert "'reads-sex'" in checked.out and "could not be recomputed" in checked.out
