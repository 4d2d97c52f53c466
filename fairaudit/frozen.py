"""Typed records that are stored as JSON, and strict JSON from numpy values."""

import json
import math
from collections.abc import Mapping
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, BeforeValidator, ConfigDict


def _finite(value: Any) -> Any:
    return None if isinstance(value, float | np.floating) and not math.isfinite(value) else value


# JSON has neither NaN nor infinity, so a number that does not exist is None.
FiniteOrNone = Annotated[float | None, BeforeValidator(_finite)]


class Frozen(BaseModel):
    """An immutable record that is stored as JSON. Keys that a later release adds are ignored."""

    model_config = ConfigDict(frozen=True)


def plain(value: Any) -> Any:
    """Return the value in JSON's types, with None for NaN and infinity."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def json_bytes(value: Any) -> bytes:
    """Return the value as strict, indented JSON."""
    return (json.dumps(plain(value), indent=2) + "\n").encode()
