"""Going on from an earlier period's correction."""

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
    """What each of a refiner's features stands for."""
    groups = zip(columns.groups.items(), feed.dummies, strict=True)
    marks = [(name, (*names, "")[code]) for (name, names), own in groups for code in own.codes]
    return [*((name,) for name in columns.feature_columns), *marks]


def warm_start(
    earlier: Correction, recipe: Recipe, columns: Schema, feed: Feed, layout: Layout
) -> Warm | str:
    """Where to go on from, or else why that is not possible."""
    stored, core = described(earlier), under("core.", earlier._state)
    ours, theirs = (
        [(part.name, part.distribution, part.options) for part in parts]
        for parts in (recipe.described()[:2], stored.components)
    )
    if ours != theirs:
        return "it was made by another method"
    if type(stored.scale.restored()) is not type(feed.scale):
        return "it is on another scale"
    if tuple(core["grid"].tolist()) != (layout.grid or ()):
        return "it is for another grid"
    old = Feed.restored(core, feed.scale)
    before, now = _columns(stored.columns, old), _columns(columns, feed)
    sources = [before.index(column) if column in before else -1 for column in now]
    state, refiner = under("refiner.", earlier._state), recipe.refiner.create()
    if set(stored.columns.numeric[1:]) - set(stored.columns.instruments) != set(
        columns.numeric[1:]
    ) - set(columns.instruments):
        return "it reads other columns"
    if before != now:
        if not isinstance(refiner, Widens):
            return (
                f"the categories have changed, which the refiner {recipe.refiner.spec.name!r} "
                "cannot follow"
            )
        with recipe.refiner.blamed():
            state = refiner.widened(state, Layout(layout.attributes, len(before)), sources)
    fixed = 1 + layout.attributes
    at = np.array(
        [
            *range(fixed),
            *(fixed + s if s >= 0 else -1 for s in sources[: len(columns.feature_columns)]),
        ]
    )
    centre, spread = (
        np.where(at >= 0, kept[at], new)
        for kept, new in (
            (old.scaling.centre, feed.scaling.centre),
            (old.scaling.spread, feed.scaling.spread),
        )
    )
    return Warm(state, replace(feed, scaling=Scaling(centre, spread)))
