"""One step of the migration, which turns what one format stored into the next format."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from fairaudit.contract import State

if TYPE_CHECKING:
    import xarray as xr

Json = dict[str, Any]

UNROUNDED = "unrounded"  # the attribute of a dataset of windows whose bands were stored exactly


@dataclass(frozen=True)
class StoredAudit:
    """The content of result.nc or kept.nc. `nodes` has its groups by path, such as "/case"."""

    summary: Json
    provenance: Json
    context: Json
    nodes: dict[str, xr.Dataset]


class Step:
    """The migration to one format.

    Each method changes one stored thing in place. A step overrides those that its format changed.
    """

    version: int  # the format that it leads to

    def summary(self, summary: Json) -> None:
        """summary.json, and its copy in result.nc."""

    def audit(self, audit: StoredAudit, state: State) -> None:
        """All of result.nc or kept.nc but its summary, which takes this step afterwards.

        `state` is the audit's model.safetensors as it was stored, and is only to be read.
        """

    def correction(self, description: Json) -> None:
        """The description in a correction's file that is opened on its own."""

    def arrays(self, state: State, description: Json) -> None:
        """The arrays of one correction, whose `description` is already in today's format."""

    def manifest(self, manifest: Json) -> None:
        """manifest.json."""

    def review(self, review: Json) -> None:
        """review.json."""

    def receipt(self, receipt: Json) -> None:
        """forgotten.json."""
