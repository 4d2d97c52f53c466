"""The plugin author's road, with packages that are really built and installed."""

from pathlib import Path

import pytest

import fairaudit
from fairaudit.contract.records import SPECS
from support import ROOT, python

STUDY = """
seeds = 1
label_shares = [0.2]
scenarios = [{ name = "redlining", options = { rows = 400 } }]
methods = ["uncorrected", "scorecard", "decile-offsets"]
"""


@pytest.mark.parametrize("kind", SPECS)
@pytest.mark.leaves_out("accuracy", "dependence")
def test_a_new_plugin_installs_conforms_and_runs(cli, install, kind):
    made = cli(f"plugins new first-try --kind {kind}")
    install("./first-try")
    check, simulate, audit = (line.split("fairaudit ")[1] for line in made.out.splitlines()[2:])
    small = "" if kind == "generator" else "--set population.rows=300"
    assert [cli(check).code, cli(simulate, small).code, cli(audit).code] == [0, 0, 0]
    page = Path("trial-audit/report.html").read_text()
    assert ("biased along age" if kind == "generator" else "fairaudit-first-try 0.1.0") in page


def test_a_new_plugins_own_test_passes(cli, install):
    cli("plugins new first-try --kind baseline")
    install("./first-try")
    assert "8 passed" in python("-m", "pytest", "-q", "first-try").out


def test_the_example_plugin_runs_an_audit_and_a_study(cli, install):
    install(ROOT / "plugins" / "example")
    assert cli("plugins check fairaudit-example").code == 0
    assert cli("simulate redlining --set redlining.rows=500 --labels 200 -o files").code == 0
    parts = "--estimator neighbours --refiner scorecard --distance cramer --baseline decile-offsets"
    assert cli("audit --config files/audit.toml", parts).code == 0
    assert fairaudit.load("audit").summary["correction"]["recommended"]
    assert Path("audit/report.html").read_text().count("fairaudit-example 1.0.0") == 5
    Path("study.toml").write_text(STUDY)
    assert cli("study study.toml -o study").code == 0
    assert "fairaudit-example 1.0.0" in Path("study/report.html").read_text()
    raw, *others = fairaudit.load_study("study").cube["test_mse"].values.ravel()
    assert max(others) < raw
