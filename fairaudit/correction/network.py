"""A refiner's torch module: building it, feeding it and running it."""

from typing import Any

import numpy as np
import torch

from fairaudit.contract import Array, Batch, Layout, Rows, State
from fairaudit.correction.runtime import seeded
from fairaudit.registry import Component


def build_network(refiner: Component, layout: Layout, seed: int, state: State | None = None) -> Any:
    """Return the refiner's network in double precision, with this `state` if given."""
    with refiner.blamed(), seeded(seed) as rng:
        network = refiner.create().build(layout, rng).double()
        if state is not None:
            network.load_state_dict({name: torch.tensor(value) for name, value in state.items()})
    return network


def network_state(refiner: Component, network: Any) -> State:
    with refiner.blamed():
        tensors = network.state_dict()
        return {name: np.array(value.cpu().numpy(), order="C") for name, value in tensors.items()}


def batch_of(
    rows: Rows, estimate: Array, start: Array, device: str, weight: Array | None = None
) -> Batch:
    """Return standardised columns as a batch of tensors on the device."""
    no_columns = np.empty((len(start), 0))
    attributes, features = (
        np.column_stack([no_columns, *c]) for c in (rows.attributes, rows.features)
    )
    arrays = (
        attributes,
        features,
        rows.score,
        estimate,
        start,
        np.ones(len(start)) if weight is None else weight,
    )
    return Batch(*(torch.tensor(array, device=device) for array in arrays))


def output_of(refiner: Component, network: Any, batch: Batch) -> Array:
    with refiner.blamed(), torch.no_grad():
        return np.asarray(network(batch).cpu().numpy())
