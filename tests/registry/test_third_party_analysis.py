"""An analysis as a third party would add it."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fairaudit
from fairaudit import registry
from fairaudit.contract import (
    Analysed,
    AnalysisSpec,
    Case,
    Categorical,
    Chart,
    DistanceSpec,
    Finding,
    Labels,
    Metric,
    Series,
    Table,
)
from fairaudit_plugins.distances.exact import ExactW1
from support import FLAGS, codes, corrected, measured, people

TABLE = people(200, 200, slope=0)


def register(analyse, **record):
    made = type("Own", (), {"analyse": staticmethod(analyse)})
    fairaudit.register(
        AnalysisSpec(name="own", summary="", factory=lambda options: made(), **record)
    )


def failing(audited, rng):
    return Analysed(
        title="Our <own> rule",
        headline=f"It saw {len(audited.case)} rows.",
        status="fail",
        metrics=[Metric("rows", np.int64(len(audited.case)), status="fail")],
        blocks=[Chart("own", "Two bars.", "side", "count", [Series("n", ["a", "b"], np.ones(2))])],
    )


def test_only_a_named_analysis_trips_the_gate_and_its_audit_outlives_it(cli, monkeypatch):
    register(failing)
    TABLE.assign(age=TABLE["age"][1:]).to_csv("people.csv", index=False)
    command = f"audit people.csv {FLAGS} --tolerance 9 --no-correct --fail-on fail --force"
    assert [cli(command).code, cli(command, "--analysis own").code] == [0, 3]
    monkeypatch.setattr(registry, "_registered", {})
    summary = fairaudit.load("audit").summary
    assert (summary["verdict"], summary["analyses"]["own"]["status"]) == ("pass", "fail")
    assert pd.read_csv("audit/metrics.csv").query("analysis == 'own'")["value"].tolist() == [200]
    assert cli("report audit -o again").code == 0
    page = Path("again/report.html").read_text()
    assert all(text in page for text in ("Our &lt;own&gt; rule", "It saw 200 rows.", "Two bars."))


def test_an_analysis_runs_when_its_inputs_are_given_and_insists_when_named():
    register(failing, needs=("groups",))
    assert "own" not in measured(TABLE).summary["analyses"]
    assert "own" in measured(TABLE, groups="sex").summary["analyses"]
    with pytest.raises(fairaudit.InputError, match=r"'own'.*needs a group"):
        measured(TABLE, analyses=["own"])


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: {"status": "pass"}, "must return an Analysed"),
        (lambda: Analysed(title="", headline="", scores={"own": [1.0]}), "for each row"),
        (
            lambda: Analysed(title="", headline="", findings=[Finding("a", "b", "error")]),
            "severity",
        ),
        (lambda: Analysed(title="", headline="", blocks=[Table(["a"], [["1", "2"]])]), "length"),
    ],
)
def test_a_faulty_analysis_stops_only_the_run_that_names_it(make, cause):
    register(lambda audited, rng: make())
    assert "analysis-not-run" in codes(measured(TABLE))
    with pytest.raises(fairaudit.PluginError, match=f"(?s)'own' from script.*{cause}"):
        measured(TABLE, analyses="own")


def test_any_component_may_give_findings():
    class Talkative(ExactW1):
        def findings(self):
            yield Finding("said", "Something.", "note")

    fairaudit.register(DistanceSpec(name="own", summary="", factory=Talkative))
    assert "said" in codes(corrected(TABLE.head(60), reference=TABLE["truth"], distance="own"))


def test_a_case_keeps_every_role_when_rows_are_taken():
    labels = Labels(np.array([2, 0, 2]), np.array([4.0, 1, 6]), Categorical.of(["b", "a", "a"]))
    case = Case.of(
        {"x": [1, 2, 3]},
        [7, 8, 9],
        labels=labels,
        groups={"band": ["10", None, "9"]},
        controls={"rank": ["high", "low", "low"], "years": [3, 4, 5]},
        weight=[1, 2, 3],
    ).take(np.array([2, 1]))
    np.testing.assert_array_equal(case.fair, [5, np.nan])
    assert (case.labels.value.tolist(), case.labels.rater.codes.tolist()) == ([6, 4], [0, 1])
    assert (case.groups["band"].names, case.groups["band"].codes.tolist()) == (("9", "10"), [0, -1])
    assert (case.controls["years"].tolist(), case.weight.tolist()) == ([5, 4], [3, 2])
    assert not len(case.unsupervised().labels.value)
