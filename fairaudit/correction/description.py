"""All that a correction is, apart from its arrays. It is stored as JSON beside them."""

from typing import Literal

import numpy as np

from fairaudit.contract import Scale
from fairaudit.contract.scale import SCALES
from fairaudit.correction.schema import Schema
from fairaudit.frozen import FiniteOrNone, Frozen
from fairaudit.registry import ComponentDescription
from fairaudit.version import FORMAT_VERSION, METHOD_VERSION


class StoredScale(Frozen):
    """A scale as JSON, with None for an infinite bound."""

    name: Literal["difference", "ratio", "probability"] = "difference"
    bounds: tuple[FiniteOrNone, FiniteOrNone] = (None, None)
    unit: str | None = None
    favourable: Literal["high", "low"] | None = None

    @classmethod
    def of(cls, scale: Scale) -> "StoredScale":
        return cls.model_validate({"name": scale.name, **vars(scale)})

    def restored(self) -> Scale:
        low, high = self.bounds
        bounds = (-np.inf if low is None else low, np.inf if high is None else high)
        return SCALES[self.name](bounds, self.unit, self.favourable)


class Description(Frozen):
    """A correction's settings, columns and standing.

    `half_width` is the interval's, on the link's axis. `digest` is that of its audit.
    """

    format_version: int = FORMAT_VERSION
    method_version: int = METHOD_VERSION
    kind: Literal["two-step", "baseline", "blind", "adjustment"]
    components: tuple[ComponentDescription, ...]
    columns: Schema
    scale: StoredScale = StoredScale()
    seed: int
    half_width: FiniteOrNone = None
    coverage: float | None = None
    recommended: bool | None = None
    reason: str | None = None  # why it is recommended or not
    unrecommended: bool = False  # whether the user asked for it all the same
    digest: str | None = None


WHY_NOT = {
    "unverified": "it is unverified, since its bias could not be checked on unseen labels",
    "no-bias-shown": "no bias or average gap was shown for it to correct",
    "offset-only": "only an average gap was shown, and that calls for a shift and no more",
    "widens-gap": "it widens a group's gap, on average or at an equal label",
    "slight-gain": "what it gains is too slight for the columns that it would adjust by",
    "no-gain-shown": "on labels that it had not seen, it was not clearly better than the score",
    "bias-left": "it leaves a bias beyond the tolerance",
    "opens-bias": "it opens a bias that the score did not have",
    "label-from-input": "the labels follow from a column that it reads",
    "labels-in-doubt": "the labels are in doubt, as the findings explain",
    "breaks-rule": "the labels and a rule disagree, and following the labels breaks the rule",
    "stale": "a later period's labels show that it is stale",
}
