"""No test passes a planted harm, however people are named or gathered, and none gives up."""

from itertools import product

import pytest

from benchmarks.planted import TESTS, audited, status_of
from fairaudit.testing.planted import DESIGNS, NAMINGS

pytestmark = pytest.mark.leaves_out("accuracy", "dependence")


ROWS = 3000


def can_be_compared(naming, design):
    """Strata that nearly tell who is who leave no pass along an attribute or by chances."""
    blurred = design == "segregated strata" and naming in ("an attribute", "chances")
    return design != "separate strata" and not blurred


@pytest.mark.parametrize("test", TESTS)
def test_a_mild_harm_never_passes(test):
    runs = product(NAMINGS, DESIGNS)
    assert not [r for r in runs if status_of(audited(test, *r, "mild", rows=ROWS), test) == "pass"]


@pytest.mark.parametrize("test", TESTS)
def test_a_gross_harm_fails_and_none_passes(test):
    """Each test takes every naming and every design once, in pairs that rotate between tests."""
    turn = list(TESTS).index(test)
    for at, design in enumerate(DESIGNS):
        naming = list(NAMINGS)[(at + turn) % len(NAMINGS)]
        gross, none = (audited(test, naming, design, harm) for harm in ("gross", "none"))
        if can_be_compared(naming, design) or test == "paired":  # It compares nobody else.
            assert (status_of(gross, test), status_of(none, test)) == ("fail", "pass"), naming
        else:
            assert status_of(gross, test) != "pass"
            assert status_of(none, test) == "inconclusive"
            assert "strata-do-not-overlap" in set(none.comparisons["doubt"])
