"""The two specialist bounds of Theorem 1 in arXiv:2402.15477, for J = L + λ·W + Ω.

From J(θ*) ≤ J(θ_s), for the label specialist θ_L and the distribution specialist θ_W:

    L(θ*) ≤ λ·W(θ_L) + [L(θ_L) + Ω(θ_L) − Ω(θ*)]
    W(θ*) ≤ L(θ_W)/λ + [W(θ_W) + (Ω(θ_W) − Ω(θ*))/λ]

The bracket is the slack. The paper's specialists are perfect and unpenalised, so it has none.
"""

from typing import Literal

from fairaudit.evidence.summary import Bound
from fairaudit.fitting.result import LossTerms, TrainingRun, last

ROUNDING = 1e-9  # of J(θ*)


def bounds(run: TrainingRun | None) -> dict[str, Bound]:
    """Check both bounds on a training run. They do not apply without both specialists."""
    if run is None or "distribution" not in run.curves:
        return {"fidelity": Bound(), "distribution": Bound()}
    weight = run.distance_weight
    joint, by_labels, by_distribution = (
        last(run.curves[name]) for name in ("joint", "labels", "distribution")
    )

    def bound(
        specialist: LossTerms, lhs: float, rhs: float, slack: float, by_construction: bool
    ) -> Bound:
        margin = specialist.total(weight) - joint.total(weight)
        violated = margin < -ROUNDING * abs(joint.total(weight))
        holds: Literal["holds", "holds-with-slack"] = "holds" if lhs <= rhs else "holds-with-slack"
        return Bound(
            lhs=lhs,
            rhs=rhs,
            slack=slack,
            margin=margin,
            status="violated" if violated else holds,
            by_construction=by_construction,
        )

    return {
        "fidelity": bound(
            by_labels,
            lhs=joint.label_loss,
            rhs=weight * by_labels.distance,
            slack=by_labels.cost - joint.penalty,
            by_construction=run.started_from_specialist,
        ),
        "distribution": bound(
            by_distribution,
            lhs=joint.distance,
            rhs=by_distribution.label_loss / weight,
            slack=by_distribution.distance + (by_distribution.penalty - joint.penalty) / weight,
            by_construction=False,
        ),
    }
