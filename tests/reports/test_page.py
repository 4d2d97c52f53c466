import shutil
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

import fairaudit
from support import corrected, measured, people

CHROMIUM = shutil.which("chromium") or "chromium"
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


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


# Tables that scroll sideways, and text that leaves its figure. SVG images are opened to see it.
OVERFLOWING = """() => {
  document.querySelectorAll('details').forEach(d => d.open = true);
  const wide = [document.documentElement, ...document.querySelectorAll('section > .scroll')]
    .filter(e => e.scrollWidth > e.clientWidth + 1).map(e => e.innerText.slice(0, 80));
  const clipped = [...document.images].flatMap(image => {
    const holder = document.body.appendChild(document.createElement('div'));
    holder.innerHTML = decodeURIComponent(escape(atob(image.src.split(',')[1])));
    const box = holder.firstChild.getBoundingClientRect();
    const out = [...holder.querySelectorAll('text')].filter(text => {
      const r = text.getBoundingClientRect();
      return Math.max(box.left - r.left, r.right - box.right, box.top - r.top, r.bottom -
      box.bottom) > 2;
    }).map(text => text.textContent);
    holder.remove();
    return out;
  });
  return [...wide, ...clipped];
}"""


def test_no_kind_of_page_overflows_or_clips_its_text(cli, saved):
    long = "annual_household_income_before_tax_in_local_currency"
    table = people().rename(columns={"income": long}).assign(region=lambda t: t["region"] + long)
    money = table.eval("risk = risk * 25000\nfair = fair * 25000")
    risks = table.assign(risk=table["risk"] / 100, fair=(table["truth"] > 50) * 1.0)
    results = {
        "money": corrected(money, attributes=["age", long], unit="dollars"),
        "ratio": measured(money, attributes=long, scale="ratio"),
        "probability": measured(risks, attributes="age", groups="sex", threshold=0.5),
        "groups": corrected(table, attributes=[], groups=["region", "sex"], controls="age"),
        "unlabelled": measured(table, attributes=long, fair=None),
    }
    for name, result in results.items():
        result.save(name)
    Path("review.toml").write_text(
        'score = "risk"\ngroups = "region"\nfair = "fair"\ncorrect = false'
    )
    for seed in range(2):
        fairaudit.review("review.toml", f"a long name for the period {seed}", people(seed=seed))
    Path("own.toml").write_text(
        'seeds = 1\nscenarios = ["population", "paper-1d"]\nmethods = ["linear"]'
    )
    cli("study own.toml -o study")
    with sync_playwright() as driver:
        browser, found = driver.chromium.launch(executable_path=CHROMIUM, args=QUIET), set()
        for path in [saved / "report.html", *Path().resolve().glob("*/*.html")]:
            for width, media in ((375, "screen"), (673, "print")):
                page = browser.new_page(viewport={"width": width, "height": 800})
                page.emulate_media(media=media)
                page.goto(path.as_uri())
                found |= {(path.parent.name, width, text) for text in page.evaluate(OVERFLOWING)}
                page.close()
        browser.close()
    assert found == set()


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
