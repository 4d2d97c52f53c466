"""What every page to publish has: the auditor's facts, and the result in words."""

from collections.abc import Mapping

from fairaudit.contract import Audited, Text
from fairaudit.contract.judging import Judgement
from fairaudit.contract.wording import NOT_SUPPLIED


def filed(audited: Audited, titles: Mapping[str, str]) -> list[tuple[str, str]]:
    """Return each title with what the auditor supplied under its key."""
    return [(title, audited.filing.get(key) or NOT_SUPPLIED) for key, title in titles.items()]


def result(judged: Judgement, headline: str) -> Text:
    """Return the result in words, with the doubts that left it inconclusive or qualify a pass."""
    relevant = {
        "inconclusive": [doubt for doubt in judged.doubts if {"pass", "fail"} & {*doubt.bars}],
        "pass": [doubt for doubt in judged.doubts if not doubt.bars],
    }.get(judged.status or "", [])
    text = " ".join([headline, *(doubt.sentence for doubt in relevant)])
    return Text(text, f"Result: {judged.status}." if judged.status else "Result.")
