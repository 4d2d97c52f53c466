"""A fitted correction: it scores rows, and turns into named arrays and back."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from fairaudit.contract import Array, Case, Layout, State
from fairaudit.errors import InputError
from fairaudit.fitting.runtime import require_device, seeded, single_threaded
from fairaudit.fitting.scaling import Scaling
from fairaudit.registry import Component
from fairaudit.robust import is_wild

CHUNK = 65_536


def fit_estimator(estimator: Component, case: Case, seed: int) -> Any:
    """Fit on attributes and scores alone: no label, no reference, and no absurd score."""
    estimator.require(case)
    if "grid" not in estimator.spec.needs:
        wild = is_wild(case.score)
        case = case.take(~wild) if wild.any() else case
    fitted = estimator.create()
    with estimator.blamed(), single_threaded(), seeded(seed) as rng:
        fitted.fit(Case(case.with_labels(None).dataset), rng)
    return fitted


def build_network(refiner: Component, layout: Layout, seed: int, state: State | None = None) -> Any:
    with refiner.blamed(), seeded(seed) as rng:
        network = refiner.create().build(layout, rng).double()
        if state is not None:
            network.load_state_dict({name: torch.tensor(value) for name, value in state.items()})
    return network


def arrangement(refiner: Component, case: Case) -> tuple[Layout, Array | None]:
    """The refiner's layout on this case, and the grid's row order if it needs one."""
    grid = case.grid() if "grid" in refiner.spec.needs else None
    shape = None if grid is None else tuple(len(axis) for axis in grid[0])
    layout = Layout(case.attributes.shape[1], case.features.shape[1], shape)
    return layout, None if grid is None else grid[1]


def _under(prefix: str, state: State) -> State:
    return {
        key.removeprefix(prefix): value for key, value in state.items() if key.startswith(prefix)
    }


@dataclass(frozen=True)
class Correction:
    """corrected = network(score, attributes, features, local estimate) + shift."""

    estimator: Component
    refiner: Component
    fitted_estimator: Any
    network: Any
    layout: Layout
    scaling: Scaling
    from_estimate: bool
    shift: float
    seed: int
    device: str

    def correct(self, case: Case, reestimate: bool = False) -> Array:
        """Correct new rows, each on its own unless the estimator is fitted afresh on them."""
        if reestimate:
            fitted = fit_estimator(self.estimator, case, self.seed)
            return self.refine(case, self.estimator.estimate(fitted, case))
        for part in (self.refiner, self.estimator):
            if not part.spec.row_by_row:
                raise InputError(
                    f"The {part} works on a whole batch, not row by row. Use --reestimate."
                )
        return self.refine(case, self.estimator.estimate(self.fitted_estimator, case))

    def refine(self, case: Case, estimate: Array) -> Array:
        layout, order = arrangement(self.refiner, case)
        if layout != self.layout:
            raise InputError(f"The {self.refiner} needs a grid of shape {self.layout.grid}.")
        size = CHUNK if self.refiner.spec.row_by_row else len(case)
        chunks = [slice(start, start + size) for start in range(0, len(case), size)]
        corrected = np.empty(len(case))
        for rows in chunks if order is None else [order]:
            part = case.take(rows)
            batch = self.scaling.batch(part, estimate[rows], self.from_estimate, self.device)
            with self.refiner.blamed(), torch.no_grad():
                output = self.network(batch).cpu().numpy()
            corrected[rows] = self.refiner.one_per_record(output, part)
        return self.scaling.restored(corrected + self.shift)

    def network_state(self) -> State:
        with self.refiner.blamed():
            tensors = self.network.state_dict()
            return {
                name: np.array(value.cpu().numpy(), order="C") for name, value in tensors.items()
            }

    def state(self) -> State:
        core = {
            "scaling": self.scaling.table,
            "sizes": np.array([self.layout.attributes, self.layout.features]),
            "grid": np.array(self.layout.grid or (), dtype=np.int64),
            "from_estimate": np.array(self.from_estimate),
            "shift": np.array(self.shift),
        }
        parts = {
            "core": core,
            "estimator": self.estimator.state(self.fitted_estimator),
            "refiner": self.network_state(),
        }
        return {f"{part}.{key}": value for part in parts for key, value in parts[part].items()}

    @classmethod
    def restored(
        cls, state: State, estimator: Component, refiner: Component, seed: int, device: str
    ) -> "Correction":
        require_device(device)
        core = _under("core.", state)
        attributes, features = core["sizes"].tolist()
        layout = Layout(attributes, features, tuple(core["grid"].tolist()) or None)
        fitted = estimator.create()
        with estimator.blamed():
            fitted.restore(_under("estimator.", state))
        return cls(
            estimator=estimator,
            refiner=refiner,
            fitted_estimator=fitted,
            network=build_network(refiner, layout, seed, _under("refiner.", state))
            .to(device)
            .eval(),
            layout=layout,
            scaling=Scaling(core["scaling"]),
            from_estimate=bool(core["from_estimate"]),
            shift=float(core["shift"]),
            seed=seed,
            device=device,
        )
