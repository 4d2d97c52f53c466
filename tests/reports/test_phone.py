"""Pages at the width of a phone, in a real browser, and the names in their charts."""

import shutil
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

import fairaudit
from fairaudit.contract import Chart, Series
from fairaudit.reports.drawing import svg
from support import measured, people

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
RACES = [
    "American Indian or Alaska Native",
    "Black or African American",
    "Hispanic or Latino",
    "Native Hawaiian or Other Pacific Islander (Not Hispanic or Latino)",
    "White",
]
JAPANESE = ["北海道および東北地方の居住者", "関東地方の居住者で外国籍を有する世帯の構成員", "近畿"]

# Words that lie on two lines, though a line could hold them, and whatever is wider than the screen.
BROKEN = r"""() => {
  document.querySelectorAll('details').forEach(d => d.open = true);
  const found = [], texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  while (texts.nextNode()) for (const word of texts.currentNode.data.matchAll(/\w[\w.,%]*/g)) {
    const range = document.createRange();
    range.setStart(texts.currentNode, word.index);
    range.setEnd(texts.currentNode, word.index + word[0].length);
    const pieces = [...range.getClientRects()].filter(piece => piece.width);
    const width = pieces.reduce((sum, piece) => sum + piece.width, 0);
    if (new Set(pieces.map(piece => piece.top)).size > 1 && width < 320) found.push(word[0]);
  }
  const wide = [document.documentElement, ...document.querySelectorAll('.scroll')]
    .filter(e => e.scrollWidth > e.clientWidth + 1).map(e => e.innerText.slice(0, 80));
  return [...found, ...wide];
}"""
# The texts of a drawing that leave it, or that run into another.
CLIPPED = """() => {
  const box = document.querySelector('svg').getBoundingClientRect();
  const texts = [...document.querySelectorAll('text')].map(t => [t, t.getBoundingClientRect()]);
  const outside = r => Math.max(
    box.left - r.left, r.right - box.right, box.top - r.top, r.bottom - box.bottom) > 2;
  const meet = (a, b) => Math.min(
    a.right - b.left, b.right - a.left, a.bottom - b.top, b.bottom - a.top) > 3;
  const upright = texts.filter(([t]) => !/rotate\\(-?30/.test(t.getAttribute('transform')));
  return [
    ...texts.filter(([t, r]) => outside(r)),
    ...upright.filter(([t, r]) => upright.some(([u, s]) => u != t && meet(r, s))),
  ].map(([t]) => t.textContent);
}"""


@pytest.fixture(scope="module")
def phone():
    with sync_playwright() as driver:
        path = shutil.which("chromium") or "chromium"
        browser = driver.chromium.launch(executable_path=path, args=QUIET)
        yield browser.new_page(viewport={"width": 390, "height": 844})
        browser.close()


def applicants(seed):
    table = people(700, 700, slope=0, seed=seed)
    race = np.random.default_rng(seed).choice(RACES, len(table))
    return table.assign(race=race, risk=table["risk"] - 12 * (race == RACES[3]))


def test_no_word_is_broken_and_nothing_scrolls_sideways(phone):
    settings = {"groups": ["race", "sex"], "threshold": 50, "favourable": "high"}
    measured(applicants(0), attributes="age", analyses="impact", **settings).save("audit")
    Path("review.toml").write_text(
        'score = "risk"\ngroups = "race"\nfair = "fair"\ncorrect = false\ntolerance = 2'
    )
    for seed in range(2):
        fairaudit.review("review.toml", f"2025-Q{seed + 1}", applicants(seed))
    found = {}
    for path in Path().resolve().glob("*/*.html"):
        phone.goto(path.as_uri())
        found[path.name] = phone.evaluate(BROKEN)
    assert found == {"report.html": [], "impact-summary.html": [], "index.html": []}


def charts_of(names):
    values = list(range(len(names)))
    pairs = [f"race {name} and sex Female" for name in names]
    lines = [Series(name, [0, 1], [at, at + 1]) for at, name in enumerate(pairs)]
    cells = [Series(name, names, values, values, values) for name in names]
    return [
        Chart("dots", "", "", "bias", [Series("as scored", pairs, values)]),
        Chart("lines", "", "", "bias", lines, x_names=["2025-Q1", "2025-Q2"]),
        Chart("cells", "", "race", "race", cells, heat_map=True),
    ]


@pytest.mark.parametrize("names", [RACES, JAPANESE], ids=["races", "japanese"])
def test_every_kind_of_chart_shows_each_name_whole(phone, names):
    for chart in charts_of(names):
        drawing = svg(chart)
        written = "".join("".join(ElementTree.fromstring(drawing).itertext()).split())
        assert "…" not in written
        assert all(name.replace(" ", "") in written for name in names)
        phone.set_content(drawing)
        assert (chart.name, phone.evaluate(CLIPPED)) == (chart.name, [])
