"""The groups of result.nc that hold people's rows: writing them, and reading the case back."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import xarray as xr

from fairaudit.contract import Array, Breakdown, Case, WeightedSample
from fairaudit.contract.wording import FEWEST_SHOWN
from fairaudit.inputs.breakdown import of_people
from fairaudit.inputs.people import People

if TYPE_CHECKING:
    from fairaudit.results.record import Record

GROUPS = ("case", "estimates", "heldout", "reference")
TABLES = ("attribute", "feature", "instrument")  # a case always has these, even if they are empty


def _case_node(people: People) -> xr.Dataset:
    dataset = people.case.dataset.drop_vars("record").drop_attrs(deep=False)
    dataset = dataset.drop_dims([table for table in TABLES if not dataset.sizes[table]])
    if "inclusion_probability" in dataset:
        relative = 1 / dataset["inclusion_probability"]
        dataset["weight"] = relative / relative.mean()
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
    """In input order. `values` has the shape (method, record), with NaN in the rows left out."""

    methods: list[str]
    values: Array
    out_of_range: Array


def row_nodes(
    people: People, estimated: Estimated, order: Array, heldout: Mapping[str, Array]
) -> dict[str, xr.Dataset]:
    """`order` lists the rows that were used, in the order that `heldout` has their labels."""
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
    if case.breakdown and (others := case.breakdown.people):
        dataset = others.dataset.drop_vars(["record", "fair"]).drop_dims(
            [t for t in TABLES if not others.dataset.sizes[t]]
        )
        nodes["reference/people"] = dataset.drop_attrs().assign_attrs(
            names=json.dumps(others.dataset.attrs)
        )
    return nodes


def without_rows(tree: xr.DataTree) -> xr.DataTree:
    """Also without the numbers of small windows, and with quantiles too coarse to be anyone's."""
    nodes = {}
    for node in tree.subtree:
        if node.path.split("/")[1] in GROUPS:
            continue
        dataset = nodes[node.path] = node.to_dataset(inherit=False)
        for name in set(dataset.data_vars) - {"rows", "labels"} if "rows" in dataset else ():
            if dataset[name].dtype.kind == "f":
                dataset[name] = dataset[name].where(dataset["rows"] >= FEWEST_SHOWN)
        if "level" in dataset.dims and "score" in dataset:
            dataset["score"] = dataset["score"].astype(np.float32)
    return xr.DataTree.from_dict(nodes)


def _restored(node: xr.Dataset, names: Mapping[str, object]) -> xr.Dataset:
    empty = Case.of({}, node["score"].values).dataset
    return (
        node.merge(empty.drop_vars([name for name in empty.variables if name in node]))
        .drop_attrs()
        .assign_attrs(names)
    )


def _breakdown(record: Record) -> Breakdown | None:
    if (
        "reference" in record.tree.children
        and "people" in record.tree.children["reference"].children
    ):
        node = record.tree.children["reference"].children["people"].to_dataset(inherit=False)
        return of_people(Case(_restored(node, json.loads(node.attrs["names"]))))
    return None if record.context.breakdown is None else Breakdown(record.context.breakdown)


def stored_case(record: Record) -> Case:
    node, context, reference = record.node("case"), record.context, None
    if "reference" in record.tree.children:
        stored = record.node("reference")
        size = float(stored["size"])
        reference = WeightedSample(stored["value"].values, stored["weight"].values, size)
    if "weight" in node and "inclusion_probability" not in node:  # format 1 kept only the former
        node["inclusion_probability"] = 1 / node["weight"]
    if context.categories:
        node.coords["group"] = np.array(list(context.categories), dtype=object)
    names = context.model_dump(include={"categories", "control_categories", "rater_names"})
    dataset = _restored(node.drop_vars(["weight", "id", "index"], errors="ignore"), names)
    return Case(dataset, reference, record.summary.scale.restored(), _breakdown(record))
