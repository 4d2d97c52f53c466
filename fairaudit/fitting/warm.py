"""Warm starts: fitting on from an earlier period's correction."""

from dataclasses import dataclass, replace

import numpy as np

from fairaudit.contract import Layout, State
from fairaudit.contract.protocols import Widens
from fairaudit.correction.correction import Correction, described
from fairaudit.correction.feed import Feed
from fairaudit.correction.model import under
from fairaudit.correction.scaling import Scaling
from fairaudit.correction.schema import Schema
from fairaudit.fitting.recipe import Recipe


@dataclass(frozen=True)
class Warm:
    """The earlier refiner's state, with the standardisation that it rests on."""

    state: State
    feed: Feed


def _columns(columns: Schema, feed: Feed) -> list[tuple[str, ...]]:
    """Return the column, and for a dummy the category, behind each of a refiner's features."""
    groups = zip(columns.groups.items(), feed.dummies, strict=True)
    categories = [
        (name, (*names, "")[code]) for (name, names), dummies in groups for code in dummies.codes
    ]
    return [*((name,) for name in columns.feature_columns), *categories]


def _numeric_inputs(columns: Schema) -> set[str]:
    return set(columns.numeric[1:]) - set(columns.instruments)


def warm_start(
    earlier: Correction, recipe: Recipe, columns: Schema, feed: Feed, layout: Layout
) -> Warm | str:
    """Return the state to start from, or else the reason why there is none."""
    stored, core = described(earlier), under("core.", earlier._state)
    method, earlier_method = (
        [(part.name, part.distribution, part.options) for part in parts]
        for parts in (recipe.described()[:2], stored.components)
    )
    if method != earlier_method:
        return "it was made by another method"
    if type(stored.scale.restored()) is not type(feed.scale):
        return "it is on another scale"
    if tuple(core["grid"].tolist()) != (layout.grid or ()):
        return "it is for another grid"
    earlier_feed = Feed.restored(core, feed.scale)
    before, now = _columns(stored.columns, earlier_feed), _columns(columns, feed)
    sources = [before.index(column) if column in before else -1 for column in now]
    state, refiner = under("refiner.", earlier._state), recipe.refiner.create()
    if _numeric_inputs(stored.columns) != _numeric_inputs(columns):
        return "it reads other columns"
    if before != now:
        if not isinstance(refiner, Widens):
            return (
                f"the categories have changed, which the refiner {recipe.refiner.spec.name!r} "
                "cannot follow"
            )
        with recipe.refiner.blamed():
            state = refiner.widened(state, Layout(layout.attributes, len(before)), sources)
    # Each column keeps its earlier standardisation, and a new one, at −1, gets today's.
    fixed = 1 + layout.attributes
    positions = np.array(
        [
            *range(fixed),
            *(fixed + s if s >= 0 else -1 for s in sources[: len(columns.feature_columns)]),
        ]
    )
    centre, spread = (
        np.where(positions >= 0, earlier_values[positions], new_values)
        for earlier_values, new_values in (
            (earlier_feed.scaling.centre, feed.scaling.centre),
            (earlier_feed.scaling.spread, feed.scaling.spread),
        )
    )
    return Warm(state, replace(feed, scaling=Scaling(centre, spread)))
