"""The two halves of the rows, and their scores with some inputs neutralised."""

from dataclasses import dataclass, field

import numpy as np

from fairaudit.contract import (
    Array,
    Case,
)
from fairaudit_plugins.analyses.alternatives.frontier import (
    Axes,
    Neutralisation,
    Units,
)
from fairaudit_plugins.analyses.alternatives.neutralising import (
    Neutraliser,
)


def sampled_rows(
    case: Case, among: Array, most: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Return at most so many of these rows, and their weights. Up to half are kept for labels."""
    if len(among) <= most:
        return among, case.weight[among]
    has_label = case.labelled[among]
    labelled, others = (rng.permutation(np.flatnonzero(mask)) for mask in (has_label, ~has_label))
    with_label = labelled[: max(most // 2, most - len(others))]
    without_label = others[: most - len(with_label)]
    factor = np.where(
        has_label,
        len(labelled) / max(len(with_label), 1),
        len(others) / max(len(without_label), 1),
    )
    places = np.sort(np.append(with_label, without_label))
    return among[places], (case.weight[among] * factor)[places]


@dataclass
class Half:
    """Rows of one half, and their scores under each choice. The model scores each set once."""

    axes: Axes
    model: Neutraliser
    protected: Units
    _scores: dict[Units, Array] = field(default_factory=dict)

    def _neutral(self, units: Units) -> Array:
        if units and units not in self._scores:
            self._scores[units] = self.model.scores(units, self.axes.rows)
        return self._scores[units] if units else self.axes.case.score

    def scores(self, choice: Neutralisation) -> Array:
        """Return a choice's scores. Protected columns are neutralised in full at any share."""
        if choice.share == 1:
            return self._neutral(choice.units)
        start, end = self._neutral(self.protected), self._neutral(choice.units)
        return choice.share * end + (1 - choice.share) * start


@dataclass
class Halves:
    """The half on which alternatives are chosen, and the held-out half that reports them."""

    choosing: Half
    reporting: Half
    held_out_rows: Array  # The reporting half may be only a sample of these.

    @property
    def both(self) -> Axes:
        first, second = self.choosing.axes, self.reporting.axes
        weight = np.append(first.case.weight, second.case.weight)
        return first.on(np.append(first.rows, second.rows), weight)

    def scores(self, choice: Neutralisation) -> Array:
        """Return a choice's scores on the rows of `both`."""
        return np.append(self.choosing.scores(choice), self.reporting.scores(choice))
