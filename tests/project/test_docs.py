"""The docs keep up with the code."""

import re
import runpy
from collections import Counter

import pytest

from documented.pages import PAGES
from fairaudit.evidence.doubts import OF_SAMPLES
from support import ROOT

DOCS = ROOT / "docs"


def text_of(path):
    return path.read_text(encoding="utf-8")


def test_the_reference_is_current():
    reference = runpy.run_path(str(DOCS / "write_reference.py"))["reference"]
    assert text_of(DOCS / "reference.md") == reference()


def test_the_findings_table_has_every_code_and_no_other():
    sources = [*ROOT.glob("fairaudit/**/*.py"), *ROOT.glob("plugins/fairaudit_plugins/**/*.py")]
    code = re.sub(r"(?m)^ *(>>>|\.\.\.) .*", "", "".join(map(text_of, sources)))  # without examples
    raised = re.findall(r'(?:Finding\(|Doubt\(|\.lacking\(\s*.*?,)\s*"([a-z-]+)"', code)
    table = text_of(DOCS / "auditing.md").partition("## Findings")[2]
    first_cells = "".join(re.findall(r"^\|(.*?)\|", table, re.M))
    assert set(re.findall("`(.*?)`", first_cells)) == {*raised, *OF_SAMPLES}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, section in re.findall(r"\]\((?!http)([^)#]+)#?([^)]*)\)", text_of(page)):
        assert (page.parent / target).exists(), target
        if section:
            headings = re.findall(r"^#+ (.*)", text_of(page.parent / target), re.M)
            assert section in [heading.lower().replace(" ", "-") for heading in headings]


def test_no_two_classes_share_a_name():
    sources = [*ROOT.glob("fairaudit/**/*.py"), *ROOT.glob("plugins/fairaudit_plugins/**/*.py")]
    names = Counter(re.findall(r"^class (\w+)", "\n".join(map(text_of, sources)), re.M))
    assert [name for name, count in names.items() if count > 1] == []
