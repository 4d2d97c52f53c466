from pathlib import Path

import pandas as pd
import pytest

import fairaudit
from fairaudit.studies import cell as study_cell
from fairaudit.studies.config import built_in_studies
from fairaudit.studies.cube import Published
from fairaudit.studies.tables import errors_table
from support import mse, scenario

OWN = """
title = "Steps"
seeds = 2
label_shares = [0.1, 0.2]
scenarios = [{ name = "step", generator = "population", options = { bias = "step", rows = 300 } }]
methods = ["uncorrected", "linear"]
"""


@pytest.mark.parametrize("name", built_in_studies())
def test_each_built_in_study_runs_at_its_quick_size(cli, name):
    assert cli("study", name, "--quick -o study").code == 0
    cube = fairaudit.load_study("study").cube
    assert cube["train_mse"].dims[:4] == ("scenario", "method", "label_share", "seed")
    ran = cube["test_mse"].notnull()
    assert ran.any(["scenario", "label_share", "seed", "period"]).all()
    assert ran.any(["method", "label_share", "seed", "period"]).all()
    page = Path("study/report.html").read_text()
    assert ("the loss, trained on" if name == "paper-drift" else "Paper, test") in page


def test_the_papers_figure_stands_beside_corrections_only():
    measured = {"label_share": 0, "period": 1, "seeds": 1, "train_mse": 1, "test_mse": 1, "w1": 1}
    rows = pd.DataFrame({"method": ["uncorrected", "default"], **measured})
    table = errors_table(rows, [Published(scenario="", label_share=0, test=0.005)])
    assert [row[-1] for row in table.rows] == ["–", "0.005"]


def test_a_stopped_study_resumes_and_scores_against_the_truth(cli, monkeypatch):
    Path("own.toml").write_text(OWN)
    ran, run_cell = [], study_cell.run_cell

    def stopped_once(cell):
        ran.append(cell)
        if len(ran) == 4:
            raise KeyboardInterrupt
        return run_cell(cell)

    monkeypatch.setattr(study_cell, "run_cell", stopped_once)
    assert cli("study own.toml -o study").code == 130
    assert cli("study own.toml -o study").code == 0
    assert len(ran) == 8 + 1
    (period,) = scenario("population", seed=1, bias="step", rows=300)
    errors = fairaudit.load_study("study").cube["train_mse"]
    assert errors.loc["step", "uncorrected", 0.1, 1, 1] == pytest.approx(
        mse(period.case.score, period.truth)
    )
    Path("own.toml").write_text(OWN.replace("300", "301"))
    cli("study own.toml -o study")
    assert len(ran) == 9 + 8  # no stale cell is reused


def test_a_studys_mistakes_are_reported_together(cli):
    Path("OWN.TOML").write_text(OWN.replace("linear", "lineer").replace("bias =", "bais ="))
    done = cli("study OWN.TOML -o study")
    assert (done.code, "'linear'" in done.err, "'bias'" in done.err) == (2, True, True)
    assert not Path("study").exists()


def test_simulate_keeps_the_truth_out_of_what_audit_reads(cli):
    assert cli("simulate endogenous --labels 30 --set endogenous.rows=300 -o files").code == 0
    data, truth, reference = (pd.read_csv(f"files/{n}.csv") for n in ("data", "truth", "reference"))
    assert data["fair"].count() == 30
    assert reference["fair"].tolist() == sorted(truth["fair"]) != truth["fair"].tolist()
    assert cli("audit --config files/audit.toml").code == 0
    assert "iv-landweber" in fairaudit.load("audit").summary["methods"]
