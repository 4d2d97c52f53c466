"""Labels in aimed rounds."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import ks_2samp

import fairaudit
from fairaudit.evidence.cohort import Cohort
from fairaudit.inputs.settings import PlanSettings
from fairaudit.workflows.plan import make_plan
from support import measured, people

pytestmark = pytest.mark.leaves_out("accuracy", "dependence")


FLAGS = "--score risk --attribute age --id id --tolerance 1"


@pytest.mark.leaves_out()
def test_rounds_go_on_until_the_verdict_is_settled_and_the_audit_agrees(cli):
    table, sheets = people(3000, 0, slope=0.15), ""
    table.drop(columns=["fair", "truth"]).to_csv("people.csv", index=False)
    for number in range(1, 7):
        said = cli("plan people.csv", FLAGS, f"--rounds 5 --budget 25 -o {number}.csv", sheets).out
        if "It is settled" in said:
            break
        assert f"round {number} of at most 5" in said
        sheet = pd.read_csv(f"{number}.csv", dtype={"id": str})
        sheet["fair"] = sheet["id"].map(table.set_index("id")["truth"])
        sheet.to_csv(f"{number}.csv", index=False)
        sheets += f" --labels {number}.csv"
    assert "verdict fail" in said
    assert cli("audit people.csv", FLAGS, "--no-correct", sheets).out.startswith("FAIL")
    result = fairaudit.load("audit")
    rounds = result.summary["rounds"]
    assert (rounds["done"], rounds["most"]) == (number - 1, 5)
    assert f"{number - 1} of at most 5 rounds of labels were done" in result._repr_html_()
    assert "Round 2 aimed at age" in result._repr_html_()
    assert cli("verify audit --rerun").code == 0


def test_unequal_chances_leave_the_offset_right():
    table, offsets = people(2000, 0, slope=0), []
    table["risk"] += 0.012 * (table["age"] - 45) ** 2
    data = table.drop(columns="fair")
    given = {"score": "risk", "attributes": "age", "tolerance": 4, "budget": 60, "rounds": 4}
    for seed in range(6):
        sheets = []
        for _ in range(2):
            sheet = fairaudit.plan(data, **given, labels=sheets or None, seed=seed)
            sheets += [sheet.assign(fair=sheet["truth"])] * bool(len(sheet))
        offsets.append(measured(data, attributes="age", labels=sheets).summary["offset"]["value"])
    assert (sheets[0]["age"] - 45).abs().mean() > 13  # against 12.5 for everyone
    assert abs(np.mean(offsets) - (table["risk"] - table["truth"]).mean()) < 0.3


def _rounds_with_half_a_sheet(table, half, seed, tolerance=0):
    """The audit of an even first round, and of three aimed ones of which `half` was filled."""
    data, sheets = table.drop(columns="fair"), []
    given = {"score": "risk", "attributes": "age", "budget": 80, "rounds": 4}
    given |= {"tolerance": tolerance}
    for number in range(4):
        sheet = fairaudit.plan(data, **given, labels=sheets or None, seed=seed)
        if len(sheet):
            sheets.append(sheet.assign(fair=(half(sheet) if number else sheet)["truth"]))
    return measured(data, attributes="age", labels=sheets, tolerance=tolerance).summary


def test_the_top_of_a_sheet_is_a_random_part_of_it():
    table = people(3000, 0).sort_values("age").drop(columns="fair")
    sheet = fairaudit.plan(table, score="risk", attributes="age", budget=400, rounds=3)
    assert ks_2samp(sheet["age"][:200], sheet["age"][200:]).pvalue > 0.01


def test_rounds_that_are_filled_only_for_the_young_show_no_bias_that_is_not_there():
    table = people(2000, 0, slope=0)
    for seed in range(5):
        summary = _rounds_with_half_a_sheet(table, lambda sheet: sheet.nsmallest(40, "age"), seed)
        assert summary["aimed"] is None


def test_rounds_that_are_filled_from_the_top_still_find_a_bias():
    summary = _rounds_with_half_a_sheet(people(2000, 0, slope=0.06), lambda s: s.head(40), 0, 0.5)
    assert summary["verdict"] == "fail"
    assert summary["aimed"]["least_bias"] > 0


def test_half_a_sheet_halves_each_chance_even_where_the_draw_was_certain():
    table = people(200, 0).drop(columns="fair")
    sheet = fairaudit.plan(table, score="risk", attributes="age", budget=160, rounds=3)
    assert sheet["inclusion_probability"].max() == 1
    top = sheet.head(80)
    settings = PlanSettings(
        data=table, score="risk", attributes="age", budget=1, labels=top.assign(fair=top["truth"])
    )
    cohort = Cohort.of(make_plan(settings).people, settings)
    weights = pd.Series(cohort.case.label_weight, cohort.order)[top.index]
    np.testing.assert_allclose(weights, 2 / top["inclusion_probability"])
