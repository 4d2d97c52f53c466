"""The sentences that people act on. The page, the terminal and a history print the same ones."""

from fairaudit.reports.audit.sentences.assumptions import certainty, rounds
from fairaudit.reports.audit.sentences.next_steps import next_step
from fairaudit.reports.audit.sentences.people import affected
from fairaudit.reports.audit.sentences.sizes import average, largest, ruled_out
from fairaudit.reports.audit.sentences.units import BIAS, meaning, scale_of, share_words, worth
from fairaudit.reports.audit.sentences.verdicts import failing, headline, leading, verdict

__all__ = [
    "BIAS",
    "affected",
    "average",
    "certainty",
    "failing",
    "headline",
    "largest",
    "leading",
    "meaning",
    "next_step",
    "rounds",
    "ruled_out",
    "scale_of",
    "share_words",
    "verdict",
    "worth",
]
