"""Folders of Parquet files, in this process and on a real Dask cluster on loopback."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import dask
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import fairaudit
from fairaudit.contract import BaselineSpec
from fairaudit.inputs.settings import Computing
from fairaudit.workflows.workers import mapper
from support import FLAGS, measured, people, read_json

DASK = Path(sys.executable).with_name("dask")
STUDY = """
seeds = 4
label_shares = [0.1]
scenarios = [{ name = "population", options = { rows = 300 } }]
methods = ["linear", "fatal"]
"""
REVIEW = """
data = "people.csv"
score = "risk"
attributes = ["age"]
fair = "fair"
correct = false
models = [{ name = "loans" }, { name = "cards", attributes = ["income"] }]
"""


@pytest.fixture
def cluster(tmp_path):
    """The scheduler's address, and the two workers."""
    quiet = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    contact = tmp_path / "scheduler.json"
    roles = [["scheduler", "--port", "0"], *[["worker", "--nthreads", "1", "--no-nanny"]] * 2]
    processes = [
        subprocess.Popen([DASK, *role, *quiet, "--scheduler-file", contact]) for role in roles
    ]
    try:
        deadline = time.monotonic() + 120
        while not (contact.exists() and contact.read_text().endswith("}")):
            assert time.monotonic() < deadline
            time.sleep(0.1)
        yield json.loads(contact.read_text())["address"], processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def write_parts(table):
    Path("parts").mkdir()
    for number, rows in enumerate(np.array_split(table.index, 11)):
        table.loc[rows].to_parquet(f"parts/part-{number}.parquet")


def fatal_baseline(marker):
    """Leaves scores as they are, but kills the first process that fits it while `marker` exists."""

    class Fatal:
        def __init__(self, options):
            pass

        def fit(self, case, rng):
            import os

            try:
                marker.unlink()
            except FileNotFoundError:
                return
            os.kill(os.getpid(), 9)

        def estimate(self, case):
            return case.score

    return BaselineSpec(name="fatal", summary="Kills a worker.", factory=Fatal)


def test_a_folder_is_audited_on_a_sample_and_every_row_is_corrected(cli):
    table = people(rows=3000, labels=150)
    table.loc[2999, "age"] = np.nan
    write_parts(table)
    assert cli("audit parts", FLAGS, "--id id --sample-rows 500 --baseline linear").code == 0
    result = fairaudit.load("audit")
    rows = result.summary["rows"]
    assert (rows["read"], rows["used"], rows["labelled"]) == (3000, 3000, 150)
    assert rows["sampled"] == 500
    assert "a random sample of" in Path("audit/report.html").read_text()
    pd.testing.assert_frame_equal(result.corrected, result.apply(table))
    assert cli("verify audit --rerun").code == 0


def test_a_small_category_without_labels_bars_the_pass_of_a_folder_as_of_a_frame():
    table = people(rows=20_000, labels=3000, slope=0)
    table.loc[19_988:, "region"] = "island"
    write_parts(table)
    settings = {"score": "risk", "fair": "fair", "groups": "region", "tolerance": 1}
    for data in (table, "parts"):
        result = fairaudit.audit(data, **settings, sample_rows=200, correct=False)
        assert result.verdict == "inconclusive"
        assert "region island could not be judged" in str(result.summary["findings"])


def test_a_cluster_gives_the_local_numbers_and_survives_a_killed_worker(
    cli, cluster, saved, tmp_path
):
    address, workers = cluster
    write_parts(people())
    people().to_csv("people.csv")
    Path("study.toml").write_text(STUDY)
    fairaudit.register(fatal_baseline(tmp_path / "kill"))
    for place, where in {"local": "", "remote": f"--scheduler {address}"}.items():
        Path("review.toml").write_text(f'history = "{place}/history"' + REVIEW)
        assert cli("apply", saved, f"parts -o {place}/corrected", where).code == 0
        assert (
            cli(
                "audit parts", FLAGS, f"--sample-rows 300 --no-correct -o {place}/audit", where
            ).code
            == 0
        )
        assert cli("review review.toml --period q1", where).code == 3
        if where:
            Path("kill").touch()
        assert cli(f"study study.toml -o {place}/study", where).code == 0
    assert sorted(str(worker.poll()) for worker in workers) == ["-9", "None"]
    pd.testing.assert_frame_equal(*(pd.read_parquet(f"{p}/corrected") for p in ("local", "remote")))
    for folder in ("audit", "history/loans/records/0001-q1", "history/cards/records/0001-q1"):
        assert read_json(f"local/{folder}/summary.json") == read_json(
            f"remote/{folder}/summary.json"
        )
    xr.testing.assert_allclose(
        *(fairaudit.load_study(f"{p}/study").cube["test_mse"] for p in ("local", "remote"))
    )


def test_workers_starts_a_local_cluster(cli, saved, audited):
    write_parts(people())
    assert cli("apply", saved, "parts -o new.parquet --workers 1").code == 0
    np.testing.assert_allclose(
        pd.read_parquet("new.parquet")["corrected"], audited.corrected["corrected"]
    )


def test_a_piece_that_keeps_killing_workers_fails_alone():
    def work(number):
        return os._exit(1) if number == 2 else number

    with (
        dask.config.set({"distributed.scheduler.allowed-failures": 0}),
        mapper(Computing(workers=1)) as run,
    ):
        done = list(run(work, [1, 2], lambda number, why: why))
    assert done[0] == 1
    assert "kept killing" in done[1]


def test_the_sample_does_not_follow_a_column_that_was_simulated_from_the_same_seed():
    Path("parts").mkdir()
    people(4000, 0, seed=0).to_parquet("parts/all.parquet")
    ages = measured("parts", sample_rows=1000, seed=0).tree["case/attributes"].sel(attribute="age")
    assert float(ages.mean()) == pytest.approx(45, abs=1.5)
