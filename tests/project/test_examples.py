"""Every example of the manual runs, against a wheel that is installed outside the checkout."""

import subprocess
from pathlib import Path

import nbformat
import pandas as pd
import pytest

import fairaudit
from documented.installation import follow, install_wheel
from documented.pages import PAGES
from documented.published import unpublished
from documented.steps import UnrunnableError, steps_of
from fairaudit.studies.config import built_in_studies
from support import ROOT, read_json

STUDIES = {
    "paper-1d": "Paper, test",
    "paper-2d": "Paper, test",
    "paper-table1": "0.009 ± 0.005",
    "paper-drift": "the loss, trained on",
}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    installed = install_wheel(tmp_path_factory.mktemp("wheel"))
    assert not installed.is_relative_to(ROOT)
    return installed


def the_demo_finds_the_bias_along_age():
    summary = read_json("demo-audit/summary.json")
    assert (summary["rows"]["labelled"], summary["tolerance"]["value"]) == (200, 1)
    assert summary["attributes"]["age"]["verdict"] == "fail"
    assert summary["attributes"]["income_ratio"]["verdict"] != "fail"
    assert {one["direction"] for one in summary["affected"]} == {"low", "high"}
    assert {tuple(one["where"]) for one in summary["affected"]} == {("age",)}
    assert not unpublished(fairaudit.load("demo-audit"))


def each_study_writes_its_page_and_notebook():
    assert set(STUDIES) == set(built_in_studies())
    for name, words in STUDIES.items():
        folder = Path("quick", name)
        ran = fairaudit.load_study(folder).cube["test_mse"].notnull()
        assert ran.any(["scenario", "label_share", "seed", "period"]).all()
        assert ran.any(["method", "label_share", "seed", "period"]).all()
        page = (folder / "report.html").read_text()
        assert words in page
        cells = nbformat.read(folder / "report.ipynb", as_version=4).cells
        figures = [cell for cell in cells if cell.source.startswith("result.figure")]
        assert len(figures) == page.count("<figure ") > 0


def the_services_get_the_reviews():
    (logged,) = Path("mlruns").glob("*/*/metrics/bias_at_least")
    steps = pd.read_csv(logged, sep=" ", names=["time", "value", "step"])
    assert len(steps) >= 2
    assert steps["value"].max() > 2  # which is the tolerance that the page's model fails
    listing = ["git", "-C", "origin.git", "log", "--all", "--name-only", "--format="]
    pushed = subprocess.check_output(listing, text=True)
    assert "history/summary.md" in pushed
    assert "corrected.csv" not in pushed
    assert "loans" in Path("step-summary.md").read_text()


def every_number_is_in_the_table_of_comparisons():
    audits = [path.parent for path in Path().glob("*/summary.json")]
    assert {"hiring", "pay-report", "lending", "insurance", "scoring"} <= set(map(str, audits))
    for folder in audits:
        assert not unpublished(fairaudit.load(folder)), folder


# Every page is run. These must also leave behind what they promise.
PROMISES = {
    "README.md": the_demo_finds_the_bias_along_age,
    "docs/paper.md": each_study_writes_its_page_and_notebook,
    "docs/recipes.md": every_number_is_in_the_table_of_comparisons,
    "docs/reviews.md": the_services_get_the_reviews,
}


@pytest.mark.parametrize("name", sorted({str(p.relative_to(ROOT)) for p in PAGES} | set(PROMISES)))
def test_a_pages_examples_run(site, tmp_path, name):
    done = follow(ROOT / name, site, tmp_path)
    assert done.code == 0, done.out[-3000:] + done.err[-3000:]
    if name in PROMISES:
        PROMISES[name]()


def page_with(text):
    page = Path("page.md").resolve()
    page.write_text(text)
    return page


def test_shell_and_python_examples_import_the_wheel(site, tmp_path):
    printing = "import fairaudit, fairaudit_plugins; print(fairaudit, fairaudit_plugins)"
    page = page_with(f"```python\n{printing}\n```\n```sh\npython -c '{printing}'\n```")
    done = follow(page, site, tmp_path)
    assert done.code == 0
    for package in ("fairaudit", "fairaudit_plugins"):
        assert done.out.count(str(site / package / "__init__.py")) == 2


def test_a_page_fails_if_the_checkout_is_imported(site, tmp_path):
    done = follow(page_with("`fairaudit audit`"), site, tmp_path, PYTHONPATH=str(ROOT))
    assert (done.code, "not from the wheel" in done.err) == (1, True)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("```sh\nfairaudit simulate population --lables 3 -o a\n```", "line 1: exit code 2"),
        ("```sh\nmkdir a\nfairaudit simulat | cat\n```", "exit code 2 from fairaudit simulat"),
        ("```sh\nfairaudit --version  # exits with 3\n```", "exit code 0"),
        ("```python\nfrom fairaudit import audti\n```", "ImportError"),
        ("`test_a.py`\n```python\n1 / 0\n```\n```sh\npython test_a.py\n```", "ZeroDivision"),
        ("Add `fairaudit report --pfd`.", "exit code 2"),
        ("```crontab\n0 6 2 * * cd /srv && fairaudit --version\n```", "exit code 127"),
    ],
    ids=["command", "shell", "stated exit code", "python", "test file", "sentence", "cron"],
)
def test_a_broken_example_fails_its_page(site, tmp_path, text, complaint):
    done = follow(page_with(text), site, tmp_path)
    assert (done.code, complaint in done.err) == (1, True), done.err


@pytest.mark.parametrize(
    "text",
    [
        "```bash\nfairaudit demo\n```",
        "```\nfairaudit demo\n```",
        "Run:\n\n    fairaudit demo\n",
        "A config:\n\n```toml\nseeds = 1\n```",
        "Save `unused.toml`:\n\n```toml\nseeds = 1\n```",
        "Save `test_unused.py`:\n\n```python\nassert False\n```",
        'Run `pip install ".[missing]"`.',
    ],
)
def test_an_example_that_would_not_be_run_is_refused(text):
    with pytest.raises(UnrunnableError, match=r"page\.md, line"):
        list(steps_of(page_with(text)))
