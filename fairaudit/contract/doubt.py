"""A reason why a result may be false. The core applies it, so it is never only a warning."""

from dataclasses import KW_ONLY, dataclass
from typing import Literal

from fairaudit.contract.metric import Metric
from fairaudit.contract.protocols import Finding

Barred = Literal["pass", "fail", "recommendation"]


@dataclass(frozen=True)
class Doubt:
    """A reason why a result may be false. It turns the statuses that it bars inconclusive.

    Attributes:
        code: The code of the finding that reports it.
        reason: A clause, such as "half of the labels are copies".
        advice: A sentence that says what to do.
        bars: What it rules out. A doubt that bars nothing only qualifies a pass.
        along: The one column whose rows it touches. By default it touches every row.

    Examples:
        >>> from fairaudit.contract import Doubt
        >>> Doubt("copied-labels", "half of the labels are copies").sentence
        'Since half of the labels are copies, there is no pass.'
    """

    code: str
    reason: str
    advice: str = ""
    _: KW_ONLY
    bars: tuple[Barred, ...] = ("pass",)
    along: str = ""

    def touches(self, metric: Metric) -> bool:
        """Return whether the doubt applies to a row.

        Args:
            metric: The row.
        """
        return not self.along or self.along in metric.along.split(" × ")

    @property
    def sentence(self) -> str:
        """The reason as a sentence, with the statuses that it bars."""
        barred = " and no ".join(status for status in self.bars if status != "recommendation")
        if barred:  # a reason may begin with a column's name, whose letters must stay as they are
            return f"Since {self.reason}, there is no {barred}."
        return f"{self.reason[:1].upper()}{self.reason[1:]}."

    @property
    def finding(self) -> Finding:
        """The finding that reports the doubt: a warning if it bars anything, or else a note."""
        message = f"{self.sentence} {self.advice}".strip()
        return Finding(self.code, message, "warning" if self.bars else "note")
