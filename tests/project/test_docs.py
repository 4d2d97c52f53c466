"""The docs keep up with the code."""

import re
import runpy
import shlex
from pathlib import Path

import pytest

from support import ROOT

DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.glob("*.md"))]


def text_of(path):
    return path.read_text(encoding="utf-8")


def test_the_reference_is_current():
    reference = runpy.run_path(str(DOCS / "write_reference.py"))["reference"]
    assert text_of(DOCS / "reference.md") == reference()


def test_the_findings_table_has_every_code_and_no_other():
    sources = [*ROOT.glob("fairaudit/**/*.py"), *ROOT.glob("plugins/fairaudit_plugins/**/*.py")]
    raised = re.findall(r'Finding\(\s*"([a-z-]+)"', "".join(map(text_of, sources)))
    table = text_of(DOCS / "auditing.md").partition("## Findings")[2]
    first_cells = "".join(re.findall(r"^\|(.*?)\|", table, re.M))
    assert set(re.findall("`(.*?)`", first_cells)) == set(raised)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, section in re.findall(r"\]\((?!http)([^)#]+)#?([^)]*)\)", text_of(page)):
        assert (page.parent / target).exists(), target
        if section:
            headings = re.findall(r"^#+ (.*)", text_of(page.parent / target), re.M)
            assert section in [heading.lower().replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("name", ["recipes.md", "deploying.md", "reviews.md"])
def test_the_examples_run(cli, name):
    shared, blocks = {}, r"(?:as `(\S+)`:\n\n)?```(sh|python|toml)\n(.*?)```"
    for file, language, code in re.findall(blocks, text_of(DOCS / name), re.S):
        if language == "toml":
            Path(file).write_text(code)
        elif language == "python":
            exec(code, shared)
        for line in code.replace("\\\n", "").splitlines() if language == "sh" else ():
            done = cli(*shlex.split(line, comments=True)[1:])
            assert done.code == (3 if "# exits with 3" in line else 0), done.err
