"""A report says only what its run did, in every format."""

import re
from pathlib import Path

import pytest
from pypdf import PdfReader

import fairaudit
from support import people, read_json

TABLE = people().eval("hired = 1 * (risk > 50 + 6 * (sex == 'F'))")
WITHOUT_LABELS = [
    {"score": "hired", "groups": ["sex", "region"], "analyses": "impact", "favourable": "high"},
    {"score": "risk", "attributes": "age", "threshold": 50},
    {"score": "income", "groups": "sex", "analyses": "pay-gap", "comparator": {"sex": "M"}},
]


def words_of(folder):
    pages = "".join(path.read_text() for path in Path(folder).glob("*.html"))
    return re.sub(r"(?s)<style.*?</style>|<[^>]*>", " ", pages).lower()


@pytest.mark.parametrize("settings", WITHOUT_LABELS)
def test_no_report_mentions_what_its_run_did_not_have(settings):
    fairaudit.audit(TABLE, **settings).save("audit")
    assert not re.findall(r".{40}(?:label|tolerance|correct|fair score).{20}", words_of("audit"))


def test_a_report_without_a_correction_mentions_none():
    fairaudit.audit(TABLE, score="risk", groups="sex", fair="fair", correct=False).save("audit")
    assert not re.findall(r".{40}correct.{20}", words_of("audit"))


def test_the_pdf_is_repeatable_numbered_and_keeps_users_text(cli):
    text = '#read("x") $a_b$ *Ελλάδα* <b>'
    fairaudit.audit(TABLE, **WITHOUT_LABELS[0], filing={"purpose": text}).save("audit")
    assert [cli("report audit --pdf -o", folder).code for folder in "ab"] == [0, 0]
    assert Path("a/report.pdf").read_bytes() == Path("b/report.pdf").read_bytes()
    assert b"pdfaid:part" in Path("a/report.pdf").read_bytes()
    pages = [page.extract_text() for page in PdfReader("a/report.pdf").pages]
    for number, page in enumerate(pages, 1):
        assert read_json("audit/manifest.json")["digest"] in page
        assert f"{number} of {len(pages)}" in page
    assert text in "".join(pages)


def test_a_first_run_is_given_a_command_that_works(cli):
    TABLE.drop(columns=["truth", "hired"]).rename(columns={"risk": "score"}).to_csv(
        "a.csv", index=False
    )
    done = cli("audit a.csv")
    assert (done.code, "age (numbers)" in done.err) == (2, True)
    assert cli(done.err.splitlines()[-1].replace("fairaudit", ""), "--no-correct").code == 0
    assert "Required" in cli("audit --help").out
