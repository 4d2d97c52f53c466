"""Labels in aimed rounds."""

import numpy as np
import pandas as pd

import fairaudit
from support import measured, people

FLAGS = "--score risk --attribute age --id id --tolerance 1"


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
    assert fairaudit.load("audit").summary["rounds"] == {"done": number - 1, "most": 5}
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
