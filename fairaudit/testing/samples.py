"""The small cases that the checks run on, and their comparisons."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import safetensors.numpy

from fairaudit.contract import Case, State, WeightedSample
from fairaudit.registry import Component

SIDE = 14
LARGER_SIDES = (45, 64)  # about 2,000 and 4,000 rows
MOST_GROWTH = 0.25  # numbers of state for each added row, which leaves room for a finer basis


def sample_case(component: Component, seed: int = 0, side: int = SIDE) -> Case:
    """Return shuffled rows with uneven record numbers, on a grid if the component needs one."""
    rng, rows = np.random.default_rng(seed), side**2
    x, y = rng.uniform(-1, 1, (2, rows))
    if "grid" in component.spec.needs:
        x, y = np.linspace(-1, 1, side)[np.stack(np.divmod(rng.permutation(rows), side))]
    fair = 50 + 5 * y + 8 * rng.normal(size=rows)
    case = Case.of(
        {"age": 45 + 25 * x, "income": 3 + 2 * y},
        fair + 6 * x + rng.normal(size=rows),
        fair=np.where(np.arange(rows) % 4, np.nan, fair),
        features={"tenure": rng.normal(size=rows)},
        instruments={"first": x + rng.normal(0, 0.3, rows), "second": y + rng.normal(0, 0.3, rows)},
        reference=WeightedSample.of(rng.normal(50, 8, 3 * rows // 4)),
    )
    return replace(case, dataset=case.dataset.assign_coords(record=3 * rng.permutation(rows)))


def require(condition: Any, message: str) -> None:
    if not condition:
        raise AssertionError(message)


def require_close(first: Any, second: Any, what: str, tolerance: float = 1e-9) -> None:
    """Require that two arrays agree, within a tolerance that is relative to their size."""
    first, second = np.asarray(first, dtype=float), np.asarray(second, dtype=float)
    require(first.shape == second.shape, f"{what} have shapes {first.shape} and {second.shape}.")
    apart = np.abs(first - second).max(initial=0)
    require(
        apart <= tolerance * max(np.abs(first).max(initial=0), 1), f"{what} differ by {apart:.3g}."
    )


def through_a_file(state: State) -> State:
    """Return a state as it comes back from being saved and loaded."""
    return dict(safetensors.numpy.load(safetensors.numpy.save(state)))


def require_no_rows(component: Component, state_of: Callable[[Case], State]) -> None:
    """Require that a fitted state neither grows with the rows nor holds a score or a label.

    A component that needs a grid is exempt. It keeps a value for each place, which is no person.
    """
    if "grid" in component.spec.needs:
        return
    cases = [sample_case(component, side=side) for side in LARGER_SIDES]
    states = [state_of(case) for case in cases]
    few, many = (sum(np.size(array) for array in state.values()) for state in states)
    require(
        many - few <= MOST_GROWTH * (len(cases[1]) - len(cases[0])),
        f"it holds {few:,} numbers for {len(cases[0]):,} rows, and {many:,} for {len(cases[1]):,}.",
    )
    private = np.append(cases[1].score, cases[1].fair)
    for name, array in states[1].items():
        require(not np.isin(array, private).any(), f"`{name}` holds a person's score or label.")
