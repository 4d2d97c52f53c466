"""Each notebook runs, draws its figures, and shows what its prose says."""

import runpy

import nbformat
import pytest

from support import ROOT

NOTEBOOKS = ROOT / "docs" / "notebooks"
CLAIMS = {
    "first-audit": """
statuses = deciding.set_index("along")["status"]
assert (result.status, statuses["age"], statuses["sex"]) == ("fail", "fail", "pass")
assert deciding.set_index("along").loc["age", "upper"] < -1
assert result.summary["correction"]["recommended"]
trends = gaps.corrwith(hidden["age"]).abs()
assert trends["Corrected"] < trends["Formula"] / 4
assert gaps["Formula"].std() / 2 < gaps["Corrected"].std() < gaps["Formula"].std()
""",
    "scikit-learn": """
bias, error = comparison["Largest bias"], comparison["Typical error"]
assert round(bias["Blind"]) == 3
assert bias["Searched"] < bias["Blind"] / 2 and bias["Formula, corrected"] < bias["Formula"] / 2
assert error["Searched"] < error["Formula, corrected"] < error["Formula"]
assert curves["Largest bias"].idxmin() not in (NEIGHBOURS[0], NEIGHBOURS[-1])
assert (debiaser.summary_["status"], debiaser.recommended_) == ("fail", True)
assert "age" in debiaser.summary_["correction"]["uses"]
assert (refused.correction_, refused.summary_["correction"]["reason"]) == (None, "widens-gap")
women = gaps.set_index("where").loc["Female"]
assert round(women["before"]) == -2 and women["after"] > 4
assert (audit("Blind").status, audit("Searched").status) == ("fail", "inconclusive")
""",
    "paper-method": """
assert error(smoothed) > 0.9 * error(score)
assert distance(torch.tensor(mapped)) == 0 and error(mapped) > 5
assert 4 * error(joint["estimate"]) < min(error(f["estimate"]) for f in (by_labels, by_distance))
assert (bounds["joint fit"] <= bounds["paper's bound"]).all()
assert result.summary["correction"]["recommended"] and error(result.corrected["corrected"]) < 0.01
""",
}


@pytest.mark.parametrize("name", sorted({p.stem for p in NOTEBOOKS.glob("*.ipynb")} | set(CLAIMS)))
def test_a_notebook_shows_what_it_says(name, executed_notebooks):
    notebook = nbformat.read(NOTEBOOKS / f"{name}.ipynb", as_version=4)
    assert not any(cell.get("outputs") for cell in notebook.cells), "Stored outputs go stale."
    notebook.cells.append(nbformat.v4.new_code_cell(CLAIMS[name]))
    runpy.run_path(str(ROOT / "docs" / "site_hooks.py"))["run_notebook"](notebook)
    executed_notebooks.append(nbformat.v4.new_notebook(cells=notebook.cells[:-1]))
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert sum("image/png" in output.get("data", {}) for output in outputs) >= 2
    assert [output.text for output in outputs if output.get("name") == "stderr"] == []
