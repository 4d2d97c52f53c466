"""All that a correction is, apart from its arrays. It is stored as JSON beside them."""

from typing import Literal

import numpy as np

from fairaudit.contract import Scale
from fairaudit.contract.scale import SCALES
from fairaudit.correction.schema import Schema
from fairaudit.frozen import Frozen, Maybe
from fairaudit.registry import Described
from fairaudit.version import FORMAT_VERSION, METHOD_VERSION


class StoredScale(Frozen):
    name: Literal["difference", "ratio", "probability"] = "difference"
    bounds: tuple[Maybe, Maybe] = (None, None)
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
    """`half_width` is the interval's, on the link's axis. `digest` is that of its audit."""

    format_version: int = FORMAT_VERSION
    method_version: int = METHOD_VERSION
    kind: Literal["two-step", "baseline", "blind"]
    components: tuple[Described, ...]
    columns: Schema
    scale: StoredScale = StoredScale()
    seed: int
    half_width: Maybe = None
    coverage: float | None = None
    recommended: bool | None = None
    digest: str | None = None
