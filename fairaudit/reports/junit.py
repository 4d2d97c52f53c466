"""Verdicts as JUnit XML, which most CI systems show as test results."""

import re
from collections.abc import Collection, Mapping
from xml.etree import ElementTree

from fairaudit.evidence.summary import Summary
from fairaudit.reports.audit import sentences

NOT_IN_XML = r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]"
COUNTS = {"failure": "failures", "error": "errors", "skipped": "skipped"}


def junit(audits: Mapping[str, Summary | str], gate: Collection[str]) -> bytes:
    """A suite for each audit, or for the error in its place. What trips the `gate` is a failure."""
    root = ElementTree.Element("testsuites", name="fairaudit")
    for title, audit in audits.items():
        cases = {"bias": ("error", audit)} if isinstance(audit, str) else {}
        for name, verdict in {} if isinstance(audit, str) else audit.gated().items():
            assert not isinstance(audit, str)
            kind = "failure" if verdict in gate else "" if verdict == "pass" else "skipped"
            said = sentences.headline(audit) if name == "bias" else audit.analyses[name].headline
            cases[name] = kind, f"{verdict}: {said}"
        kinds, title = [kind for kind, _ in cases.values()], re.sub(NOT_IN_XML, " ", title)
        counts = {plural: str(kinds.count(kind)) for kind, plural in COUNTS.items()}
        suite = ElementTree.SubElement(root, "testsuite", counts, name=title, tests=str(len(cases)))
        for name, (kind, message) in cases.items():
            case = ElementTree.SubElement(suite, "testcase", classname=title, name=name)
            if kind:
                ElementTree.SubElement(case, kind, message=re.sub(NOT_IN_XML, " ", message))
    ElementTree.indent(root)
    return bytes(ElementTree.tostring(root, "utf-8", xml_declaration=True))
