"""The rules for distances. Each docstring is the rule as a failure states it."""

from collections.abc import Callable

import numpy as np
import torch

from fairaudit.contract import WeightedSample
from fairaudit.correction.runtime import seeded
from fairaudit.registry import Component
from fairaudit.testing.samples import require, require_close

STEP = 1e-5
GRADIENT_TOLERANCE = 0.05  # loose enough for iterative solvers


def _values(count: int, seed: int, shift: float = 0) -> torch.Tensor:
    return torch.from_numpy(np.random.default_rng(seed).normal(shift, 1, count))


def _prepared(
    component: Component, reference: WeightedSample | None = None
) -> Callable[[torch.Tensor], torch.Tensor]:
    reference = reference or WeightedSample.of(_values(50, 0), np.linspace(1, 3, 50))
    with seeded(1) as rng:
        distance: Callable[[torch.Tensor], torch.Tensor] = component.create().prepare(
            reference, rng
        )
    return distance


def valid_output(component: Component) -> None:
    """The distance is a finite scalar tensor, and positive between samples that differ."""
    value = _prepared(component)(_values(37, 1, shift=1))
    require(isinstance(value, torch.Tensor) and value.shape == (), f"it returned {value!r:.80}.")
    require(value.isfinite() and value > 0, f"it is {float(value):.3g}.")


def deterministic(component: Component) -> None:
    """All randomness comes from `rng`, so the same seed gives the same distance."""
    first, second = (_prepared(component)(_values(37, 1)) for _ in range(2))
    require_close(first, second, "two runs with one seed")


def inputs_unchanged(component: Component) -> None:
    """The distance leaves its sample as it was."""
    sample = _values(37, 1)
    _prepared(component)(sample)
    require(torch.equal(sample, _values(37, 1)), "the sample was changed.")


def zero_on_equal_samples(component: Component) -> None:
    """A sample that has the reference's values, with their weights, is at distance zero."""
    values, copies = _values(20, 0), torch.arange(20) % 3 + 1
    distance = _prepared(component, WeightedSample.of(values, copies))
    sample = values.repeat_interleave(copies)
    equal, shifted = float(distance(sample)), float(distance(sample + 1))
    require(
        abs(equal) <= 1e-3 * abs(shifted),
        f"it is {equal:.3g}, and {shifted:.3g} after a shift by 1.",
    )


def ignores_order(component: Component) -> None:
    """The order of the sample does not matter."""
    sample = _values(50, 1, shift=0.5)
    require_close(
        _prepared(component)(sample), _prepared(component)(sample.flip(0)), "two orders", 1e-7
    )


def right_gradients(component: Component) -> None:
    """The gradient agrees with finite differences."""
    sample = _values(12, 1, shift=0.5).requires_grad_()
    (gradient,) = torch.autograd.grad(_prepared(component)(sample), sample)
    steps = STEP * torch.eye(len(sample), dtype=sample.dtype)
    ends = [
        [float(_prepared(component)(sample.detach() + s * step)) for s in (1, -1)] for step in steps
    ]
    numeric = np.array(ends) @ [1, -1] / (2 * STEP)
    error = np.linalg.norm(gradient.numpy() - numeric) / max(float(np.linalg.norm(numeric)), 1e-12)
    require(error <= GRADIENT_TOLERANCE, f"they differ by {error:.0%}.")


RULES = (
    valid_output,
    deterministic,
    inputs_unchanged,
    zero_on_equal_samples,
    ignores_order,
    right_gradients,
)
