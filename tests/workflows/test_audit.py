import hashlib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
import xarray as xr

import fairaudit
from support import FLAGS, contents, corrected, measured, people, read_json, scenario

FILES = (
    "corrected.csv manifest.json metrics.csv model.safetensors report.html report.ipynb"
    " result.nc summary.json"
)


def test_the_command_writes_the_folder_and_says_the_verdict(cli):
    people().to_csv("people.csv", index=False)
    done = cli("audit people.csv", FLAGS, "--id id --tolerance 1 --baseline linear -o out")
    assert done.code == 0
    assert done.out.startswith("FAIL: The score is biased along age")
    assert sorted(file.name for file in Path("out").iterdir()) == FILES.split()
    written = pd.read_csv("out/corrected.csv", dtype={"id": str})
    assert list(written) == ["id", "risk", "corrected", "lower", "upper", "out_of_range"]
    assert written["id"].tolist() == people()["id"].tolist()
    (data,) = read_json("out/manifest.json")["inputs"]
    assert data["sha256"] == hashlib.sha256(Path("people.csv").read_bytes()).hexdigest()
    assert read_json("out/summary.json")["methods"].keys() == {
        "uncorrected",
        "corrected",
        "labels-only",
        "linear",
    }


@pytest.mark.parametrize(
    ("tolerance", "gate", "code"), [(1, "fail", 3), (20, "not-assessed", 0), (7, "inconclusive", 3)]
)
@pytest.mark.leaves_out("dependence")
def test_the_gate_trips_on_its_verdict_or_a_worse_one(cli, tolerance, gate, code):
    people().drop(columns="income").to_csv("people.csv", index=False)
    flags = f"--score risk --attribute age --fair fair --tolerance {tolerance} --fail-on {gate}"
    assert cli("audit people.csv --no-correct", flags).code == code
    assert Path("audit/report.html").exists()


def test_a_saved_audit_opens_as_it_was(audited, saved):
    loaded = fairaudit.load(saved)
    assert loaded.summary == audited.summary == read_json(saved / "summary.json")
    pd.testing.assert_frame_equal(loaded.corrected, audited.corrected)
    xr.testing.assert_equal(loaded.tree, audited.tree)


def test_report_renders_the_same_page_and_leaves_the_audit_alone(cli, saved):
    before = contents(saved)
    assert cli("report", saved, "-o again").code == 0
    assert Path("again/report.html").read_bytes() == (saved / "report.html").read_bytes()
    assert cli("report", saved, "--force -o", saved).code == 2
    assert contents(saved) == before


def test_a_shuffled_reference_changes_nothing():
    table = people(rows=200, labels=40)
    first, second = (
        corrected(table, reference=values)
        for values in (table["truth"], table["truth"].sample(frac=1))
    )
    assert first.summary == second.summary
    pd.testing.assert_frame_equal(first.corrected, second.corrected, check_exact=True)


def test_a_grid_gives_the_same_as_a_dataset_a_file_and_a_table():
    (period,) = scenario("paper-norm", points=16)
    table = pd.DataFrame(period.case.attributes, columns=["age", "income"])
    table = table.assign(risk=period.case.score, fair=pd.Series(period.truth)[::3])
    grid = table.set_index(["age", "income"]).to_xarray()
    grid.to_netcdf("grid.nc")
    assert measured(table).summary == measured(grid).summary == measured("grid.nc").summary


@pytest.mark.leaves_out("dependence")
def test_five_attributes_get_five_curves_and_ten_surfaces():
    table = people(rows=400, labels=120)
    table[["a", "b", "c"]] = np.random.default_rng(5).normal(size=(400, 3))
    summary = corrected(table, attributes=["age", "income", "a", "b", "c"], tolerance=1).summary
    assert (len(summary["attributes"]), len(summary["pairs"])) == (5, 10)
    assert summary["correction"]["recommended"]


def test_training_settings_reach_the_fit_from_flags(cli):
    assert cli("simulate paper-1d --set paper-1d.points=60 --labels 4 -o line").code == 0
    done = cli(
        "audit --config line/audit.toml --estimator moving-average --refiner paper-mlp --epochs 7",
        "--learning-rate 1e-3 --distance-weight 2.5 --set paper-mlp.width=9",
    )
    assert done.code == 0
    result = fairaudit.load("audit")
    assert result.tree["training/joint"]["step"][-1] == 7
    assert result.summary["correction"]["distance_weight"] == pytest.approx(2.5)
    assert read_json("audit/manifest.json")["components"][1]["options"] == {"width": 9}
    assert "--reestimate" in cli("apply audit line/test.csv -o new.csv --unrecommended").err
    assert cli("apply audit line/test.csv -o new.csv --reestimate --unrecommended").code == 0


def test_cuda_without_a_gpu_is_a_clear_error(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(fairaudit.InputError, match="needs a GPU"):
        corrected(people(), device="cuda")
