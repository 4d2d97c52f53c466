"""The two specialist bounds of Theorem 1 in arXiv:2402.15477, for J = L + λ·W + Ω.

From J(θ*) ≤ J(θ_s), for the label specialist θ_L and the distribution specialist θ_W:

    L(θ*) ≤ λ·W(θ_L) + [L(θ_L) + Ω(θ_L) − Ω(θ*)]
    W(θ*) ≤ L(θ_W)/λ + [W(θ_W) + (Ω(θ_W) − Ω(θ*))/λ]

The bracket is the slack. The paper's specialists are perfect and unpenalised, so it has none.
"""

from typing import Any

from fairaudit.fitting.outcome import Outcome

ROUNDING = 1e-9  # of J(θ*)


def _bound(lhs: float, rhs: float, slack: float, margin: float, loss: float) -> dict[str, Any]:
    if margin < -ROUNDING * abs(loss):
        status = "violated"
    else:
        status = "holds" if lhs <= rhs else "holds-with-slack"
    return {"lhs": lhs, "rhs": rhs, "slack": slack, "margin": margin, "status": status}


def bounds(outcome: Outcome | None) -> dict[str, Any]:
    if outcome is None or "distribution" not in outcome.curves:
        absent = dict.fromkeys(("lhs", "rhs", "slack", "margin"))
        absent |= {"status": "not-applicable", "by_construction": False}
        return {"fidelity": absent, "distribution": absent}
    weight = outcome.distance_weight
    terms = {name: curve[-1, 1:] for name, curve in outcome.curves.items()}
    loss = {name: float(values @ [1, weight, 1]) for name, values in terms.items()}
    label_loss, distance, penalty = terms["joint"]
    by_labels, by_distribution = terms["labels"], terms["distribution"]
    fidelity = _bound(
        lhs=label_loss,
        rhs=weight * by_labels[1],
        slack=by_labels[0] + by_labels[2] - penalty,
        margin=loss["labels"] - loss["joint"],
        loss=loss["joint"],
    )
    distribution = _bound(
        lhs=distance,
        rhs=by_distribution[0] / weight,
        slack=by_distribution[1] + (by_distribution[2] - penalty) / weight,
        margin=loss["distribution"] - loss["joint"],
        loss=loss["joint"],
    )
    return {
        "fidelity": fidelity | {"by_construction": outcome.started_from_specialist},
        "distribution": distribution | {"by_construction": False},
    }
