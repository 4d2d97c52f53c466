"""The groups of result.nc that hold people's rows: writing them, and reading the case back."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass

import numpy as np
import pandas as pd
import xarray as xr
from pydantic import TypeAdapter

from fairaudit.contract import Array, Case, Scale, WeightedSample
from fairaudit.contract.breakdown import Partition
from fairaudit.contract.case import Breakdown
from fairaudit.contract.design import Codebook, Design
from fairaudit.evidence.published import published_windows
from fairaudit.inputs.breakdown import breakdown_of_people
from fairaudit.inputs.people import People
from fairaudit.migration.step import UNROUNDED

GROUPS = ("case", "estimates", "heldout", "reference", "scores")
TABLES = ("attribute", "feature", "instrument")  # a case always has these, even if they are empty


def _case_node(people: People) -> xr.Dataset:
    dataset = people.case.dataset.drop_vars("record")
    dataset = dataset.drop_dims([table for table in TABLES if not dataset.sizes[table]])
    if people.ids is not None:
        dataset["id"] = "record", people.ids.to_numpy(dtype=object)
    index = people.index
    storable = index.inferred_type in ("integer", "string") and not index.hasnans
    if storable and not index.equals(pd.RangeIndex(len(index))):
        kind = np.int64 if index.inferred_type == "integer" else object
        dataset["index"] = "record", index.to_numpy(kind)
    return dataset


@dataclass(frozen=True)
class Estimated:
    """Every method's estimates, in input order.

    `values` has the shape (method, record), with NaN in the rows that were left out.
    """

    methods: list[str]
    values: Array
    out_of_range: Array


def row_nodes(
    people: People, estimated: Estimated, order: Array, heldout: Mapping[str, Array]
) -> dict[str, xr.Dataset]:
    """Return the datasets that hold rows, by their path in result.nc.

    `order` lists the rows that were used, in the order that `heldout` has their labels.
    """
    case, methods = people.case, np.array(estimated.methods, dtype=object)
    variables = {
        "estimate": (("method", "record"), estimated.values),
        "out_of_range": ("record", estimated.out_of_range.astype(np.int8)),
    }
    coordinates = {"method": methods, "record": np.arange(len(case))}
    nodes = {"case": _case_node(people), "estimates": xr.Dataset(variables, coordinates)}
    if heldout:
        nodes["heldout"] = xr.Dataset(
            {"estimate": (("method", "record"), list(heldout.values()))},
            coords={
                "method": np.array(list(heldout), dtype=object),
                "record": order[case.labelled[order]],
            },
        ).sortby("record")
    if (reference := case.reference) is not None:
        arrays = {"value": ("point", reference.values), "weight": ("point", reference.weights)}
        nodes["reference"] = xr.Dataset({**arrays, "size": ((), reference.size)})
    if case.breakdown and (reference_people := case.breakdown.people):
        dataset = reference_people.dataset.drop_vars(["record", "fair"]).drop_dims(
            [table for table in TABLES if not reference_people.dataset.sizes[table]]
        )
        nodes["reference/people"] = dataset.assign_attrs(
            codebook=json.dumps(asdict(reference_people.codebook))
        )
    return nodes


def scores_node(scores: Mapping[str, Array], order: Array, rows: int) -> xr.Dataset:
    """Return the scores that analyses gave, in input order."""
    values = np.full((len(scores), rows), np.nan)
    values[:, order] = list(scores.values())
    names = np.array(list(scores), dtype=object)
    return xr.Dataset({"score": (("name", "record"), values)}, {"name": names})


def _score_spread(tree: xr.DataTree) -> float:
    """Roughly the score's standard deviation, from the span of its histogram."""
    return float(np.ptp(np.asarray(tree["distributions/edges"])) / 4)


def shown_windows(windows: xr.Dataset, tree: xr.DataTree, tolerance: float) -> xr.Dataset:
    """Round the windows as a report may show them. Those of a forgotten audit already are."""
    if "case" not in tree.children:
        return windows
    windows = windows.copy()
    round_bands = bool(windows.attrs.pop(UNROUNDED, False))
    return published_windows(windows, tolerance, _score_spread(tree), round_bands)


def without_rows(tree: xr.DataTree, tolerance: float) -> xr.DataTree:
    """Drop the rows, and round the windows so that none can be solved for a person."""
    nodes = {}
    for node in tree.subtree:
        if (group := node.path.split("/")[1]) in GROUPS:
            continue
        dataset = nodes[node.path] = node.to_dataset(inherit=False)
        if group in ("bias", "windows") and "rows" in dataset:
            nodes[node.path] = shown_windows(dataset, tree, tolerance)
        elif "rows" in dataset:
            del nodes[node.path]  # an analysis's own arrays by window, which its section repeats
    return xr.DataTree.from_dict(nodes)


def _restored(node: xr.Dataset) -> xr.Dataset:
    """Add back the empty tables, which are not stored."""
    empty = Case.of({}, node["score"].values).dataset
    return node.merge(
        empty.drop_vars([name for name in empty.variables if name in node])
    ).drop_attrs()


def stored_case(
    tree: xr.DataTree,
    design: Design,
    codebook: Codebook,
    scale: Scale,
    bands: tuple[Partition, ...] | None,
) -> Case:
    """Rebuild the case. `bands` are those of a reference that was given as a table."""
    reference, breakdown = None, None if bands is None else Breakdown(bands)
    if "reference" in tree.children:
        stored = tree.children["reference"]
        arrays = stored.to_dataset()
        size = float(arrays["size"].values)
        reference = WeightedSample(arrays["value"].values, arrays["weight"].values, size)
        if "people" in stored.children:
            node = stored.children["people"].to_dataset(inherit=False)
            names = TypeAdapter(Codebook).validate_json(node.attrs["codebook"])
            breakdown = breakdown_of_people(Case(_restored(node), codebook=names))
    node = tree.children["case"].to_dataset().drop_vars(["id", "index"], errors="ignore")
    return Case(_restored(node), reference, scale, breakdown, design, codebook)
