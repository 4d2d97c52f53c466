from collections import Counter
from pathlib import Path

import pandas as pd
import pytest

import fairaudit
from fairaudit.studies import cell as study_cell
from fairaudit.studies.config import cells_of, read_study
from support import mse, scenario

STEPS = """
title = "Steps"
seeds = 2
label_shares = [0.1, 0.2]
scenarios = [{ name = "step", generator = "population", options = { bias = "step", rows = 300 } }]
methods = ["uncorrected", "linear"]
"""


def test_a_stopped_study_resumes_and_scores_against_the_truth(cli, monkeypatch):
    Path("steps.toml").write_text(STEPS)
    ran, run_cell = [], study_cell.run_cell

    def stopped_once(cell):
        ran.append(cell)
        if len(ran) == 4:
            raise KeyboardInterrupt
        return run_cell(cell)

    monkeypatch.setattr(study_cell, "run_cell", stopped_once)
    assert cli("study steps.toml -o study").code == 130
    assert cli("study steps.toml -o study").code == 0
    assert len(ran) == 8 + 1
    (period,) = scenario("population", seed=1, bias="step", rows=300)
    errors = fairaudit.load_study("study").cube["train_mse"]
    assert errors.loc["step", "uncorrected", 0.1, 1, 1] == pytest.approx(
        mse(period.case.score, period.truth)
    )
    Path("steps.toml").write_text(STEPS.replace("300", "301"))
    cli("study steps.toml -o study")
    assert len(ran) == 9 + 8  # no stale cell is reused


@pytest.mark.parametrize(
    ("quick", "flags", "seeds"),
    [
        (False, {}, (10, 1)),
        (True, {}, (1, 1)),
        (False, {"seeds": 3}, (3, 3)),
        (True, {"seeds": 3}, (3, 3)),
    ],
)
def test_seeds_that_are_asked_for_hold_for_every_method(quick, flags, seeds):
    cells = cells_of(*read_study("paper-table1", quick, flags))
    ran = Counter(cell.method for cell in cells if cell.label_share == 0)
    assert (ran["default"], ran["paper's network"]) == seeds


def test_the_terminal_warns_of_the_quick_size(cli):
    Path("steps.toml").write_text(STEPS)
    assert "numbers mean little" in cli("study steps.toml --quick -o quick").out
    assert "numbers mean little" not in cli("study steps.toml -o full").out


def test_the_provenance_counts_epochs_in_whole_numbers(cli):
    Path("steps.toml").write_text(STEPS.replace('"linear"', '"default"'))
    assert cli("study steps.toml --quick --epochs 2 -o study").code == 0
    assert "epochs = 2," in Path("study/report.html").read_text()


def test_a_method_that_does_not_apply_is_said_to_be_left_out(cli):
    Path("steps.toml").write_text(STEPS.replace("linear", "iv-landweber"))
    assert cli("study steps.toml --quick -o study").code == 0
    assert "is left out: it needs instruments." in Path("study/report.html").read_text()


def test_a_studys_mistakes_are_reported_together(cli):
    Path("STEPS.TOML").write_text(STEPS.replace("linear", "lineer").replace("bias =", "bais ="))
    done = cli("study STEPS.TOML -o study")
    assert (done.code, "'linear'" in done.err, "'bias'" in done.err) == (2, True, True)
    assert not Path("study").exists()


def test_simulate_keeps_the_truth_out_of_what_audit_reads(cli):
    assert cli("simulate endogenous --labels 30 --set endogenous.rows=300 -o files").code == 0
    data, truth, reference = (pd.read_csv(f"files/{n}.csv") for n in ("data", "truth", "reference"))
    assert data["fair"].count() == 30
    assert reference["fair"].tolist() == sorted(truth["fair"]) != truth["fair"].tolist()
    assert cli("audit --config files/audit.toml").code == 0
    assert "iv-landweber" in fairaudit.load("audit").summary["methods"]
