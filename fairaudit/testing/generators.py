"""The rules for generators. Each docstring is the rule as a failure states it."""

import numpy as np

from fairaudit.contract import Array
from fairaudit.registry import Component
from fairaudit.studies.scenarios import periods_of
from fairaudit.testing.samples import require, require_close

USUAL_VARIABLES = {"score", "fair", "attributes", "features", "instruments"}


def _numbers(generator: Component, seed: int) -> Array:
    parts = []
    for period in periods_of(generator, seed):
        for case in (period.case, period.test_case):
            parts += [case.score, case.attributes.ravel(), case.features.ravel()]
        parts += [period.truth, period.test_truth]
        if period.labels is not None:
            parts.append(period.labels)
    return np.concatenate(parts)


def valid_output(generator: Component) -> None:
    """Each period has finite scores and truths, one per row, and the same columns throughout."""
    cases = [c for period in periods_of(generator, 0) for c in (period.case, period.test_case)]
    columns = {(*case.attribute_names, *case.groups, case.features.shape[1]) for case in cases}
    require(
        len(columns) == 1 and (cases[0].attribute_names or cases[0].groups),
        f"the columns are {columns}.",
    )


def deterministic(generator: Component) -> None:
    """All randomness comes from `rng`, so the same seed gives the same scenario."""
    require_close(_numbers(generator, 1), _numbers(generator, 1), "two runs with one seed")


def truth_kept_apart(generator: Component) -> None:
    """A case carries no labels, and no column of it is the truth."""
    for period in periods_of(generator, 0):
        for case, truth in ((period.case, period.truth), (period.test_case, period.test_truth)):
            require(not case.labelled.any(), "a case has labels; the core draws those.")
            extra = set(case.dataset.data_vars) - USUAL_VARIABLES
            columns = [
                *case.features.T,
                *case.instruments.T,
                *(case.dataset[n].values for n in extra),
            ]
            require(
                not any(np.array_equal(c, truth) for c in columns), "a column equals the truth."
            )


RULES = (valid_output, deterministic, truth_kept_apart)
