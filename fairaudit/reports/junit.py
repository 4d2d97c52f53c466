"""Statuses as JUnit XML, which most CI systems show as test results."""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import Literal, NamedTuple
from xml.etree import ElementTree

from fairaudit.evidence.summary import Summary
from fairaudit.reports.audit import sentences

NOT_IN_XML = r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]"
COUNTS = {"failure": "failures", "error": "errors", "skipped": "skipped"}


class JUnitCase(NamedTuple):
    """One test case. Its `kind` is empty if it passed."""

    name: str
    kind: Literal["failure", "error", "skipped", ""]
    reason: str


def outcomes(summary: Summary, gate: Collection[str]) -> list[JUnitCase]:
    """Return a case for each test that counts. A status in `gate` is a failure."""
    cases = []
    for name, status in summary.counting().items():
        headline = sentences.verdict(summary) if name == "bias" else summary.analyses[name].headline
        reason = f"{status}: {headline}"
        if status in gate:
            cases.append(JUnitCase(name, "failure", reason))
        else:
            cases.append(JUnitCase(name, "" if status == "pass" else "skipped", reason))
    return cases


def junit(suites: Mapping[str, Sequence[JUnitCase]]) -> bytes:
    """Return the XML document, with a test suite for each title."""
    root = ElementTree.Element("testsuites", name="fairaudit")
    for title, cases in suites.items():
        kinds: list[str] = [case.kind for case in cases]
        title = re.sub(NOT_IN_XML, " ", title)
        counts = {plural: str(kinds.count(kind)) for kind, plural in COUNTS.items()}
        suite = ElementTree.SubElement(root, "testsuite", counts, name=title, tests=str(len(cases)))
        for name, kind, reason in cases:
            case = ElementTree.SubElement(suite, "testcase", classname=title, name=name)
            if kind:  # GitLab shows only the text, and other systems only the message
                text = re.sub(NOT_IN_XML, " ", reason)
                ElementTree.SubElement(case, kind, message=text).text = text
    ElementTree.indent(root)
    return bytes(ElementTree.tostring(root, "utf-8", xml_declaration=True))
