"""Simulated people with a planted harm: every way of naming them, under every design.

A naming or a design takes the generator and the mask of those who may be harmed. It returns more
columns, and more settings for `fairaudit.audit`.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from fairaudit.contract import Array

Part = tuple[dict[str, Array], dict[str, Any]]
Maker = Callable[[np.random.Generator, Array], Part]


def _group(rng: np.random.Generator, marked: Array) -> Part:
    return {"race": np.where(marked, "B", "A")}, {"groups": ["sex", "race"]}


def _two_of_four(rng: np.random.Generator, marked: Array) -> Part:
    race = np.array(list("ACBD"))[2 * marked + rng.integers(2, size=len(marked))]
    return {"race": race}, {"groups": ["sex", "race"]}


def _attribute(rng: np.random.Generator, marked: Array) -> Part:
    age = rng.uniform(np.where(marked, 18, 25), np.where(marked, 25, 70))
    return {"age": age}, {"attributes": ["age"]}


def _cut(rng: np.random.Generator, marked: Array) -> Part:
    return _attribute(rng, marked)[0], {"cuts": {"age": [25]}}


def _chances(rng: np.random.Generator, marked: Array) -> Part:
    """The true chances, given a noisy sign of the category."""
    sign = rng.normal(np.where(marked, 2, -2))
    odds = marked.mean() / (1 - marked.mean()) * np.exp(4 * sign)
    chances = {"a": 1 / (1 + odds), "b": odds / (1 + odds)}
    return chances, {"group_probabilities": {"race": ["a", "b"]}}


def _strata(mixing: float) -> Maker:
    """Jobs that hold one side, but for this share of the people."""

    def design(rng: np.random.Generator, marked: Array) -> Part:
        side = marked ^ (rng.random(len(marked)) < mixing)
        return {"job": 4 * side + rng.integers(4, size=len(marked))}, {"strata": "job"}

    return design


NAMINGS: dict[str, Maker] = {
    "a group": _group,
    "two of four categories": _two_of_four,
    "an attribute": _attribute,
    "a cut": _cut,
    "chances": _chances,
}
DESIGNS: dict[str, Maker] = {
    "a plain table": lambda rng, marked: ({}, {}),
    "mixed strata": _strata(0.5),
    "segregated strata": _strata(0.04),
    "separate strata": _strata(0),
    "weights": lambda rng, marked: ({"w": rng.lognormal(0, 0.5, len(marked))}, {"weight": "w"}),
    "clusters": lambda rng, marked: (
        {"site": rng.integers(50, size=len(marked))},
        {"cluster": "site"},
    ),
}


def gathered(naming: str, design: str, marked: Array, rng: np.random.Generator) -> Part:
    """Return the columns and the settings of one naming under one design.

    Sex is always declared too, and never matters.
    """
    named, naming_settings = NAMINGS[naming](rng, marked)
    designed, design_settings = DESIGNS[design](rng, marked)
    columns = {"sex": rng.choice(["F", "M"], len(marked)), **named, **designed}
    settings = {"score": "score", "groups": ["sex"], "correct": False}
    return columns, settings | naming_settings | design_settings
