"""W1 on the line: the sorted sample against the reference's quantiles."""

from collections.abc import Callable

import numpy as np
import torch

from fairaudit.contract import Options, WeightedSample


class ExactW1:
    def __init__(self, options: Options) -> None:
        """There are no options."""

    def prepare(
        self, reference: WeightedSample, rng: np.random.Generator
    ) -> Callable[[torch.Tensor], torch.Tensor]:
        """Each sorted value stands against a run of levels, whose integral is looked up."""
        values = reference.values - reference.mean
        levels = np.append(0, np.cumsum(reference.weights))
        area = np.append(0, np.cumsum(reference.weights * values))

        def distance(sample: torch.Tensor) -> torch.Tensor:
            if sample.ndim != 1:
                raise ValueError(f"a sample must be flat, not of shape {tuple(sample.shape)}")
            sample = sample.double()
            own = sample.detach().cpu().numpy() - reference.mean
            order = np.argsort(own)  # several times faster than torch.sort on a CPU
            own, ends = own[order], np.arange(len(own) + 1) / len(own)
            # In a run, the reference is below the value up to `under`, and above it from `over`.
            under, over = (
                levels[np.searchsorted(values, own, side)].clip(ends[:-1], ends[1:])
                for side in ("left", "right")
            )
            at_ends, at_under, at_over = (np.interp(at, levels, area) for at in (ends, under, over))
            signed_mass, slope = under + over - ends[:-1] - ends[1:], np.empty(len(own))
            slope[order] = signed_mass
            each = signed_mass * own + at_ends[:-1] + at_ends[1:] - at_under - at_over
            # Under a fixed plan W1 is linear in the sample, so this has its value and its slope.
            change = (sample - sample.detach()) @ torch.from_numpy(slope).to(sample)
            return change + max(float(each.sum()), 0)

        return distance
