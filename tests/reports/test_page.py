import shutil
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

import fairaudit
from support import measured, people

CHROMIUM = shutil.which("chromium")
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


@pytest.mark.skipif(CHROMIUM is None, reason="needs chromium on the PATH")
def test_the_page_loads_alone_and_fits_a_phone(saved):
    address, requests, complaints = (saved / "report.html").as_uri(), [], []
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=CHROMIUM, args=QUIET)
        page = browser.new_page(viewport={"width": 375, "height": 740})
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", complaints.append)
        page.on("pageerror", complaints.append)
        page.goto(address)
        images = page.evaluate("[...document.images].map(i => [i.naturalWidth, i.alt.length])")
        width = page.evaluate("document.documentElement.scrollWidth")
        verdict = page.locator(".verdict").bounding_box()
        browser.close()
    assert [url for url in requests if not url.startswith("data:")] == [address]
    assert complaints == []
    assert len(images) > 10
    assert all(drawn and described for drawn, described in images)
    assert width <= 375
    assert verdict["y"] + verdict["height"] < 740


def test_the_page_can_be_filed_and_shows_no_person(saved):
    page = (saved / "report.html").read_text()
    for text in (
        "Ranks applications.",
        "<dt>Auditor</dt><dd>not supplied</dd>",
        "declared in the audit",
        "Local Law 144",
        "needs legal review",
        "certify the optimisation, not fairness",
        "Signature",
    ):
        assert text in page
    assert not any(f">{person}<" in page for person in people()["id"])
    assert len(page.encode()) < 2_000_000


def test_templates_add_a_letterhead_and_sections(cli, saved):
    Path("firm").mkdir()
    Path("firm/letterhead.html").write_text("<p>Our letterhead</p>")
    Path("firm/sections.html").write_text("<p>Opinion: {{ summary.verdict }}</p>")
    assert cli("report", saved, "--templates firm -o out").code == 0
    page = Path("out/report.html").read_text()
    marks = ["Our letterhead", "<h1>", "Opinion: fail", 'id="signature"']
    assert sorted(marks, key=page.index) == marks


def test_a_broken_template_is_named_and_nothing_is_written():
    Path("firm").mkdir()
    Path("firm/footer.html").write_text("{% if %}")
    with pytest.raises(fairaudit.InputError, match=r"footer\.html, line 1"):
        measured(people()).save("audit", templates="firm")
    assert [path.name for path in Path().iterdir()] == ["firm"]
