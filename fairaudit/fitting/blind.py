"""A blind correction: trained with the attributes and groups, and applied without them.

The correction that sees them gives every row an estimate of its fair score. The blind one is a
broken line in the score and in each feature that minimises

    mean squared error against those estimates + μ · mean squared bias over the windows,

so it learns from all rows, and not only from the labelled ones.
"""

from dataclasses import dataclass

import numpy as np

from fairaudit.contract import Array, Case, WeightedSample
from fairaudit.correction.blind import BlindModel
from fairaudit.correction.curve import Curve
from fairaudit.correction.two_step import trainable
from fairaudit.fitting.folds import spread_rows
from fairaudit.fitting.ramps import knots_of, ramps
from fairaudit.fitting.result import SIGHTED, BlindRun, Learner, Learnt, Scores

BIAS_WEIGHTS = (0.0, 1.0, 2.0, 4.0, 16.0)  # μ; the last is shown, but never chosen
AFFORDABLE = 0.35  # of the gain over the raw score in squared error, which less bias may cost
ROWS = 5_000
SMOOTHING = 2.0  # rows' weight on each step of a curve
SLICES = 10
STEPS = 5  # of Gauss and Newton; without a link, the first is exact
FEWEST_ROWS = 20  # of a category whose bias counts


def _windows(sample: Case) -> Array:
    """Return the (window, row) matrix of window means, scaled so that columns count alike."""
    cuts = [
        *(sample.slices(name, SLICES) for name in sample.attribute_names),
        *sample.groups.values(),
    ]
    windows = []
    for cut in cuts:
        counts = np.bincount(cut.codes + 1)
        for code in np.flatnonzero(counts >= min(FEWEST_ROWS, counts.max())):
            windows.append(
                (cut.codes == code - 1) / np.sqrt(counts[code] * len(sample) * len(cuts))
            )
    return np.array(windows).reshape(-1, len(sample))


@dataclass
class BlindLearner:
    """Fits a blind correction to the scores of a `sighted` one."""

    sighted: Learner
    case: Case

    def __post_init__(self) -> None:
        self.rows = spread_rows(self.case, trainable(self.case), ROWS)
        self.sample = self.case.take(self.rows).with_weight(np.ones(len(self.rows)))
        columns = [self.case.scale.link(self.sample.score), *self.sample.features.T]
        self.knots = list(map(knots_of, columns))
        self.design = np.column_stack([np.ones(len(self.rows)), *map(ramps, columns, self.knots)])
        self.windows = _windows(self.sample)

    def _error_and_bias(self, score: Array, fair: Array) -> tuple[float, float]:
        """The mean squared error, and the root mean square of the windows' bias."""
        scale = self.case.scale
        gap = scale.gap(score, fair) / scale.mass(fair)
        bias = np.sum((self.windows @ (gap - gap.mean())) ** 2) ** 0.5
        return float(np.mean(scale.gap(score, fair) ** 2 / scale.variance(fair))), float(bias)

    def _model(self, fair: Array, bias_weight: float) -> BlindModel:
        scale, rows = self.case.scale, len(fair)
        linked, steps = scale.link(self.sample.score), np.zeros(self.design.shape[1])
        noise = np.sqrt(scale.variance(fair))
        # A gap that is alike in all rows of a window costs μ times as much as bias as it does as
        # error.
        as_bias = np.mean(scale.mass(fair) / noise) / scale.mass(fair)
        size = np.mean((scale.slope(fair) / noise) ** 2)
        ridge = SMOOTHING * size / rows * np.diag(np.arange(len(steps)) > 0)
        for _ in range(1 if scale.linear else STEPS):
            score = scale.inverse(linked + self.design @ steps)
            slopes, gap = self.design * scale.slope(score)[:, None], scale.gap(score, fair)
            by_row, by_window = 1 / noise / rows**0.5, bias_weight**0.5 * self.windows * as_bias
            matrix = np.vstack([slopes * by_row[:, None], by_window @ slopes])
            target = np.concatenate([gap * by_row, by_window @ gap])
            step = np.linalg.solve(matrix.T @ matrix + ridge, matrix.T @ target + ridge @ steps)
            # Through a link, no row moves by more than one unit at a time.
            steps = steps - step / (1 if scale.linear else max(np.abs(self.design @ step).max(), 1))
        rises = np.split(steps[1:], np.cumsum([len(knots) - 1 for knots in self.knots])[:-1])
        heights = [np.append(0, rise.cumsum()) for rise in rises]
        heights[0] += steps[0]  # the constant goes with the score's curve
        return BlindModel(
            scale, tuple(Curve(np.array(pair)) for pair in zip(self.knots, heights, strict=True))
        )

    def _scores(self, model: BlindModel) -> Scores:
        return lambda rows: self.case.scale.bounded(model.estimate(self.case.take(rows)))

    def learn(self, label_rows: Array, reference: WeightedSample | None) -> Learnt:
        sighted, scale = self.sighted.learn(label_rows, reference), self.case.scale
        fair = scale.inverse(scale.link(sighted.scores(self.rows)))
        models = {weight: self._model(fair, weight) for weight in BIAS_WEIGHTS}
        losses = {
            weight: self._error_and_bias(model.estimate(self.sample), fair)
            for weight, model in models.items()
        }
        (raw_error, raw_bias), least = self._error_and_bias(self.sample.score, fair), losses[0][0]
        allowed = least + AFFORDABLE * max(raw_error - least, 0)
        chosen = max(weight for weight in BIAS_WEIGHTS[:-1] if losses[weight][0] <= allowed)
        return Learnt(
            model=models[chosen],
            scores=self._scores(models[chosen]),
            findings=sighted.findings,
            rivals=lambda: {SIGHTED: sighted.scores},
            training=sighted.training,
            blind=BlindRun(
                chosen,
                {weight: bias for weight, (_, bias) in losses.items()},
                raw_bias,
                {weight: self._scores(model) for weight, model in models.items()},
            ),
        )
