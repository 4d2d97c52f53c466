"""Local linear regression on binned rows, as small matrices instead of an n × n one."""

import numpy as np
from scipy import sparse

from fairaudit.contract import Array, State
from fairaudit.contract.privacy import FEWEST_PEOPLE
from fairaudit_plugins.baselines.quantiles import cell_edges, cell_of

BANDWIDTHS = np.geomspace(0.08, 3, 14)  # in standard deviations
ROWS_PER_CELL = 10
COARSE = 0.125  # standard deviations, to which the centre of a cell of few people is rounded


def planes_at(inputs: Array, grid: State) -> sparse.csr_array:
    """Maps each cell's (level, slopes) to values at these rows. Shape (row, cell × (1 + axis))."""
    cell = grid["nearest"][cell_of(inputs, grid["edges"])]
    offsets = (inputs - grid["centres"][cell]) / grid["scale"]
    values = np.column_stack([np.ones(len(inputs)), offsets])
    width = values.shape[1]
    columns = cell[:, None] * width + np.arange(width)
    return sparse.csr_array(
        (values.ravel(), columns.ravel(), np.arange(len(inputs) + 1) * width),
        shape=(len(inputs), len(grid["centres"]) * width),
    )


class LocalLinear:
    """E[· | inputs] = planes @ smoother @ means, with a bandwidth cross-validated on `target`."""

    def __init__(self, inputs: Array, target: Array) -> None:
        rows, axes = inputs.shape
        cells = min(rows / ROWS_PER_CELL, 120 if axes == 1 else 256)
        bins = max(int(cells ** (1 / axes)), 2)
        edges = cell_edges(inputs, bins)
        filled, cell, self.counts = np.unique(
            cell_of(inputs, edges), return_inverse=True, return_counts=True
        )
        self.means = sparse.csr_array((1 / self.counts[cell], (cell, np.arange(rows))))
        places = np.indices([bins] * axes).reshape(axes, -1).T
        scale = np.where(np.ptp(inputs, axis=0) > 0, inputs.std(axis=0), 1)
        centres, few = self.means @ inputs, self.counts < FEWEST_PEOPLE
        centres[few] = np.round(centres[few] / scale / COARSE) * scale * COARSE
        self.grid: State = {
            "edges": edges,
            "centres": centres,
            "scale": scale,
            "nearest": np.abs(places[:, None] - places[filled]).sum(axis=2).argmin(axis=1),
        }
        self.planes = planes_at(inputs, self.grid)
        self.target_means = self.means @ target
        self.within = np.bincount(cell, (target - self.target_means[cell]) ** 2)
        self.bandwidth = min(
            BANDWIDTHS, key=lambda width: self.left_out_error(self.smoother_at(width)[:: axes + 1])
        )
        self.smoother = self.smoother_at(self.bandwidth)
        self.levels = self.smoother[:: axes + 1]

    def smoother_at(self, bandwidth: float) -> Array:
        """Return the map from cell means to each cell's level and slopes, at this bandwidth."""
        centres = self.grid["centres"] / self.grid["scale"]
        offsets = centres[None] - centres[:, None]
        weights = self.counts * np.exp(-(offsets**2).sum(axis=2) / (2 * bandwidth**2))
        design = np.concatenate([np.ones_like(offsets[..., :1]), offsets], axis=2)
        weighted = design.transpose(0, 2, 1) * weights[:, None]
        ridge = np.diag([0] + [0.1 * bandwidth**2] * centres.shape[1])  # steadies lonely cells
        return np.linalg.solve(weighted @ design + ridge, weighted).reshape(-1, len(centres))

    def left_out_error(self, hat: Array) -> float:
        """Leave-one-out squared error on the target of a linear map between cell means."""
        between = self.counts * (self.target_means - hat @ self.target_means) ** 2
        leverage = np.minimum(np.diag(hat) / self.counts, 0.99)
        return float(((self.within + between) / (1 - leverage) ** 2).sum())
