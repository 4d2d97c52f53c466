"""A stored audit's arrays and JSON, passed through the migration to become today's record."""

import json
from typing import Any

import xarray as xr

from fairaudit.contract import State
from fairaudit.correction.model import prefixed, under
from fairaudit.evidence.summary import Summary
from fairaudit.migration import migrated_arrays, migrated_audit, migrated_summary
from fairaudit.migration.step import StoredAudit
from fairaudit.results.record import EARLIER, Record
from fairaudit.version import FORMAT_VERSION

TEXTS = ("summary", "provenance", "context")


def _completed(summary: dict[str, Any]) -> dict[str, Any]:
    """Return the summary with every key of the current format, and no other."""
    return Summary.model_validate(summary).model_dump(mode="json")


def todays_summary(stored: dict[str, Any]) -> dict[str, Any]:
    """Return a stored summary in the current format."""
    is_current = stored["format_version"] == FORMAT_VERSION
    return stored if is_current else _completed(migrated_summary(stored))


def _todays_tree(tree: xr.DataTree, state: State) -> xr.DataTree:
    if (version := tree.attrs["format_version"]) == FORMAT_VERSION:
        return tree
    nodes = {node.path: node.to_dataset(inherit=False) for node in tree.subtree}
    texts = {name: json.loads(tree.attrs[name]) for name in TEXTS}
    audit = migrated_audit(StoredAudit(**texts, nodes=nodes), state, version)
    migrated = _completed(audit.summary), audit.provenance, audit.context
    attrs = dict(zip(TEXTS, map(json.dumps, migrated), strict=True))
    root = xr.Dataset(attrs=attrs | {"format_version": FORMAT_VERSION})
    return xr.DataTree.from_dict(audit.nodes | {"/": root})


def todays_record(tree: xr.DataTree, state: State, state_version: int) -> Record:
    """Return the stored tree and arrays as a record of the current format.

    The `state` may be older than the tree, which `forget` writes in the format of its day.
    """
    tree = _todays_tree(tree, state)
    context = json.loads(tree.attrs["context"])
    latest = {name: array for name, array in state.items() if not name.startswith(EARLIER)}
    earlier = under(EARLIER, state)
    if context.get("correction"):
        latest = migrated_arrays(latest, context["correction"], state_version)
    if context.get("earlier"):
        earlier = migrated_arrays(earlier, context["earlier"], state_version)
    return Record(tree, latest | prefixed(EARLIER, earlier))
