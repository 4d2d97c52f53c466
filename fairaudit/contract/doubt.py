"""A reason why a result may be false. The core applies it, so it is never only a warning."""

from dataclasses import KW_ONLY, dataclass
from typing import Literal

from fairaudit.contract.metric import Metric
from fairaudit.contract.protocols import Finding

Barred = Literal["pass", "fail", "recommendation"]


@dataclass(frozen=True)
class Doubt:
    """`reason` is a clause, such as "half of the labels are copies", and `advice` is a sentence.

    It touches every row, or only those `along` one column. One that `bars` nothing only qualifies
    a pass.
    """

    code: str
    reason: str
    advice: str = ""
    _: KW_ONLY
    bars: tuple[Barred, ...] = ("pass",)
    along: str = ""

    def touches(self, metric: Metric) -> bool:
        return not self.along or self.along in metric.along.split(" × ")

    @property
    def sentence(self) -> str:
        barred = " and no ".join(status for status in self.bars if status != "recommendation")
        if barred:  # a reason may begin with a column's name, whose letters must stay as they are
            return f"Since {self.reason}, there is no {barred}."
        return f"{self.reason[:1].upper()}{self.reason[1:]}."

    @property
    def finding(self) -> Finding:
        message = f"{self.sentence} {self.advice}".strip()
        return Finding(self.code, message, "warning" if self.bars else "note")
