from pathlib import Path

import nbformat
from nbclient import NotebookClient


def redrawn_figures(folder):
    notebook = nbformat.read(Path(folder) / "report.ipynb", as_version=4)
    nbformat.validate(notebook)
    figures = [cell for cell in notebook.cells if cell.source.startswith("result.figure")]
    assert all("image/svg+xml" in cell.outputs[0].data for cell in figures)
    NotebookClient(notebook, resources={"metadata": {"path": str(folder)}}).execute()
    assert all("image/png" in cell.outputs[0].data for cell in figures)
    return len(figures)


def test_an_audits_notebook_redraws_every_figure_of_the_page(saved):
    assert redrawn_figures(saved) == (saved / "report.html").read_text().count("<figure ")


def test_a_studys_notebook_runs(cli):
    Path("own.toml").write_text(
        'seeds = 1\nlabel_shares = [0.01, 0.1]\nscenarios = ["population"]\nmethods = ["linear"]'
    )
    cli("study own.toml -o study")
    assert redrawn_figures("study") == 2
