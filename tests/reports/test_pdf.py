"""The PDF with the auditor's own parts, and with any character in users' text."""

import base64
import io
import unicodedata
from pathlib import Path

import numpy as np
import pytest
from matplotlib.image import imsave
from pypdf import PdfReader

import fairaudit
from fairaudit.contract.blocks import Chart, Report, Section, Series, Table, Text
from fairaudit.reports.auditors_parts import parts_of
from fairaudit.reports.pdf import pdf_bytes
from support import measured, people

SECTIONS = """
<style>.opinion { color: red }</style>
<h2>Our opinion</h2>
<p class="opinion">The verdict is <b>{{ summary.verdict }}</b> &amp; #read("x") stays text.
<ol><li>Interviews<li>Sampling</ol>
<table><tr><th>Check<th>Result<tr><td>Access<td>Granted</table>
<svg viewBox="0 0 10 10"><circle cx="5" cy="5" r="4"/></svg>
"""


def pdf_of(*blocks, templates=None):
    report = Report("Title", "", [Section("one", "One", blocks)])
    return PdfReader(io.BytesIO(pdf_bytes(report, "0" * 64, "2026-01-01T00:00:00Z", templates)))


def test_the_pdf_has_the_letterhead_the_auditors_sections_and_the_footer(cli):
    measured(people(100, 100), attributes=[], groups="sex").save("audit")
    imsave(logo := io.BytesIO(), np.eye(4), format="png")
    image = f'<img src="data:image/png;base64,{base64.b64encode(logo.getvalue()).decode()}">'
    Path("firm").mkdir()
    Path("firm/letterhead.html").write_text(f"{image}<p>Our letterhead<br>Second line</p>")
    Path("firm/sections.html").write_text(SECTIONS)
    Path("firm/footer.html").write_text("Our footer")
    assert cli("report audit --pdf --templates firm -o out").code == 0
    pages = PdfReader("out/report.pdf").pages
    text = " ".join(" ".join(page.extract_text() for page in pages).split())
    verdict = fairaudit.load("audit").verdict
    marks = [
        *("Our letterhead Second line", "Bias audit", "Our opinion"),
        f'The verdict is {verdict} & #read("x") stays text.',
        *("1. Interviews", "2. Sampling", "Access Granted", "Our footer"),
    ]
    assert sorted(marks, key=text.index) == marks
    assert "color: red" not in text
    assert len(pages[0].images) == 1


def test_a_table_that_lays_out_a_letterhead_keeps_its_text():
    html = "<table><tr><td><p>Firm</p><p>Street</p></td><td>Phone</td></tr><tr><td>Mail</table>"
    assert parts_of(html) == [Table(["", ""], [["Firm\nStreet", "Phone"], ["Mail", ""]])]


@pytest.mark.parametrize("source", ["logo.png", "data:image/png;base64,AAAA", "data:;base64,A"])
def test_an_image_that_cannot_be_set_is_refused(source):
    Path("letterhead.html").write_text(f'<img src="{source}">')
    with pytest.raises(fairaudit.InputError, match="image"):
        pdf_of(Text("Text"), templates=Path())


def test_no_character_stops_the_pdf():
    marks = [chr(point) for point in range(0xE0080) if unicodedata.category(chr(point)) == "Cf"]
    text = " ".join(f"a{mark}1" for mark in marks)
    # A ligature, a letter made of parts, a mark and a joined emoji, each beside another font.
    names = ["لا \u0600 北 x", "น้ำ F", "e\u1ab0x", "\U0001f468\u200d\u2764", "北海道"]
    chart = Chart("chart", "", "", "y", [Series("name", names, range(5))])
    page = pdf_of(Text(text), Table(["Who"], [["\u060012"]]), chart).pages[0]
    assert "北海道" in page.extract_text()
