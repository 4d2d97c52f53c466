"""The paper's networks, trained on a reference that has kept its pairing with the people.

GeomLoss reads a tensor of shape (1, T) as one point, and one of shape (100, 100) as a hundred.
Here it is handed both the scores and the true fair scores in that way. This leaks the truth on
purpose, which is why the distance lives here and not in fairaudit.

There are two controls. `shuffled` makes the same call with the reference in a random order, so
only the pairing differs. `flat` is fairaudit's own Sinkhorn distance between two sets of scalars.
"""

import numpy as np
import torch
from geomloss import SamplesLoss

import fairaudit
from benchmarks import harness, studies
from fairaudit.contract import DistanceSpec, Options
from fairaudit.inputs.settings import validated
from fairaudit.registry import discover
from fairaudit.studies.config import StudySettings
from fairaudit.studies.scenarios import periods_of

LINE = {"estimator": "moving-average", "refiner": "paper-mlp"}
IMAGE = {"estimator": "gaussian", "refiner": "paper-cnn"}
# Each scenario's method, points along an attribute, shares of labels, and seeds.
SCENARIOS = {
    "paper-1d": (LINE, 1000, [0], 10),
    "paper-norm": (IMAGE, 100, [0.01], 1),
    "paper-oscillating": (IMAGE, 100, [0.01], 1),
}
METHODS = ("paired", "shuffled", "flat")
QUICK_POINTS, QUICK_EPOCHS = 20, 3


class GridOptions(Options):
    scenario: str
    points: int
    shuffled: bool


class GridSinkhorn:
    """GeomLoss as it comes, on the scores and the reference laid out as the grid."""

    def __init__(self, options):
        self.shuffled = options.shuffled
        size = {options.scenario: {"points": options.points}}
        # The training grid and its truth are the same for every seed.
        (period,) = periods_of(discover().choose("generator", options.scenario, size), seed=0)
        _, grid_order = period.case.grid()
        self.ranks = np.argsort(np.argsort(period.truth[grid_order])).reshape(-1, options.points)

    def prepare(self, reference, rng):
        values = reference.quantile((self.ranks + 0.5) / self.ranks.size)
        target = torch.tensor(rng.permuted(values) if self.shuffled else values)
        solver = SamplesLoss("sinkhorn", p=1, blur=1e-4)

        def distance(sample):
            # GeomLoss switches gradients on as it returns; the context restores the caller's mode.
            with torch.set_grad_enabled(torch.is_grad_enabled()):
                return solver(sample.reshape(target.shape), target)

        return distance


GRID_SINKHORN = DistanceSpec(
    name="grid-sinkhorn",
    summary="Sinkhorn's W1 between the rows of two grids. It leaks the truth.",
    factory=GridSinkhorn,
    options=GridOptions,
)


def study_of(scenario, quick):
    network, points, shares, seeds = SCENARIOS[scenario]
    if quick:
        points, seeds = QUICK_POINTS, 1

    def on_the_grid(shuffled):
        options = {"scenario": scenario, "points": points, "shuffled": shuffled}
        return {"distance": GRID_SINKHORN.name, "options": {GRID_SINKHORN.name: options}}

    settings = {
        "title": f"A paired reference on {scenario}",
        "notes": ['The method "paired" is the exception: it is shown the truth on purpose.'],
        "scenarios": [{"name": scenario, "options": {"points": points}}],
        "methods": [
            {"name": "paired", **network, **on_the_grid(shuffled=False)},
            {"name": "shuffled", **network, **on_the_grid(shuffled=True)},
            {"name": "flat", **network, "distance": "sinkhorn-w1"},
        ],
        "label_shares": shares,
        "seeds": seeds,
    }
    return validated(StudySettings, settings)


if __name__ == "__main__":
    args, rows = studies.parser_of(__doc__).parse_args(), []
    fairaudit.register(GRID_SINKHORN)
    overrides = {"epochs": QUICK_EPOCHS} if args.quick else {}
    for scenario in SCENARIOS:
        study = study_of(scenario, args.quick)
        cube = studies.run(f"pairing/{scenario}", study, overrides, args)
        for share in cube["label_share"].values:
            errors = [studies.train_and_test(cube, scenario, name, share) for name in METHODS]
            rows.append([f"`{scenario}`", f"{100 * share:g}%", *errors])
    harness.print_table(["Scenario", "Labels", *map(str.capitalize, METHODS)], rows)
