"""What fitting hands on: plain arrays in score units, so that no later stage needs torch."""

from dataclasses import dataclass

from fairaudit.contract import Array, Finding, State

UNCORRECTED = "uncorrected"
CORRECTED = "corrected"
LABELS_ONLY = "labels-only"


@dataclass(frozen=True)
class Outcome:
    estimates: dict[str, Array]  # per method, one value per row
    heldout: dict[str, Array]  # per method, one value per label; empty with too few labels
    curves: dict[str, Array]  # (step, L, W, Ω) of the "joint" fit and of each specialist trained
    trade_off: list[dict[str, float]]
    distance_weight: float
    started_from_specialist: bool
    from_estimate: bool
    shift: float
    out_of_range: Array
    state: State
    findings: list[Finding]
