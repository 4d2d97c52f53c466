"""An audit's whole result: a DataTree, and the correction's named arrays."""

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from fairaudit.contract import Array, Case, Finding, State, WeightedSample
from fairaudit.evidence.assessment import Evidence
from fairaudit.evidence.windows import Family
from fairaudit.fitting.outcome import CORRECTED, UNCORRECTED, Outcome
from fairaudit.inputs.people import People
from fairaudit.results.plain import plain

FORMAT_VERSION = 1
TABLES = ("attribute", "feature", "instrument")
EXTRAS = ("weight", "cluster", "groups", "representative")


def corrected_frame(
    corrected: Array, half_width: float | None, out_of_range: Array, index: pd.Index
) -> pd.DataFrame:
    width = np.nan if half_width is None else half_width
    columns = {"corrected": corrected, "lower": corrected - width, "upper": corrected + width}
    return pd.DataFrame({**columns, "out_of_range": out_of_range.astype(bool)}, index=index)


@dataclass(frozen=True, eq=False)
class Record:
    tree: xr.DataTree
    state: State

    @cached_property
    def summary(self) -> dict[str, Any]:
        return dict(json.loads(self.tree.attrs["summary"]))

    @cached_property
    def provenance(self) -> dict[str, Any]:
        return dict(json.loads(self.tree.attrs["provenance"]))

    @cached_property
    def context(self) -> dict[str, Any]:
        """What applying, rerunning and comparing need beside the arrays."""
        return dict(json.loads(self.tree.attrs["context"]))

    def node(self, path: str) -> xr.Dataset:
        return self.tree.children[path].to_dataset()

    def numbered(self, path: str) -> Iterator[xr.Dataset]:
        """The datasets at path/0, path/1 and so on."""
        children = self.tree.children[path].children if path in self.tree.children else {}
        return (children[str(number)].to_dataset() for number in range(len(children)))

    def windows(self) -> list[Family]:
        return [Family.from_json(stored) for stored in self.context["windows"]]

    def index(self) -> pd.Index:
        case = self.node("case")
        if "index" not in case:
            return pd.RangeIndex(case.sizes["record"])
        return pd.Index(case["index"].values, name=self.context["index_name"])

    def corrected(self, index: pd.Index) -> pd.DataFrame:
        node = self.node("estimates")
        values = np.full(len(index), np.nan)
        if self.summary["correction"]["fitted"]:
            values = node["estimate"].loc[CORRECTED].values
        half_width = self.summary["correction"].get("half_width")
        return corrected_frame(values, half_width, node["out_of_range"].values, index)

    def people(self) -> People:
        """The audit's input, as it was read."""
        node, reference = self.node("case"), None
        if "reference" in self.tree.children:
            stored = self.node("reference")
            reference = WeightedSample(
                stored["value"].values, stored["weight"].values, float(stored["size"])
            )
        attributes, features, instruments = (
            dict(zip(node[table].values.tolist(), node[f"{table}s"].values.T, strict=True))
            if table in node
            else {}
            for table in TABLES
        )
        case = Case.of(
            attributes, node["score"], fair=node["fair"], features=features, instruments=instruments
        )
        case.dataset.update({name: node[name].variable for name in EXTRAS if name in node})
        return People(
            case=replace(case, reference=reference),
            index=self.index(),
            ids=pd.Series(node["id"].values, dtype="str") if "id" in node else None,
            categories=self.context["categories"],
            coding=self.context["coding"],
            findings=[Finding(**finding) for finding in self.context["input_findings"]],
            reference_description=self.context["reference_description"],
            totals=self.context["totals"],
        )


def _case_node(people: People) -> xr.Dataset:
    dataset = people.case.dataset.drop_vars("record")
    dataset = dataset.drop_dims([table for table in TABLES if not dataset.sizes[table]])
    if people.ids is not None:
        dataset["id"] = "record", people.ids.to_numpy(dtype=object)
    index = people.index
    storable = index.inferred_type in ("integer", "string") and not index.hasnans
    if storable and not index.equals(pd.RangeIndex(len(index))):
        dataset["index"] = (
            "record",
            index.to_numpy(np.int64 if index.inferred_type == "integer" else object),
        )
    return dataset


def _estimate_nodes(people: People, order: Array, outcome: Outcome | None) -> dict[str, xr.Dataset]:
    """Every method's estimates, back in input order with NaN in the rows that were left out."""
    rows = len(people.case)
    fitted = {} if outcome is None else outcome.estimates
    methods = np.array(list(fitted) or [UNCORRECTED], dtype=object)
    estimates, out_of_range = np.full((len(methods), rows), np.nan), np.zeros(rows, dtype=np.int8)
    for values, name in zip(estimates, methods, strict=True):
        values[order] = people.case.score[order] if name == UNCORRECTED else fitted[name]
    nodes = {}
    if outcome is not None:
        out_of_range[order] = outcome.out_of_range
        if outcome.heldout:
            nodes["heldout"] = xr.Dataset(
                {"estimate": (("method", "record"), list(outcome.heldout.values()))},
                coords={
                    "method": np.array(list(outcome.heldout), dtype=object),
                    "record": order[people.case.labelled[order]],
                },
            ).sortby("record")
    nodes["estimates"] = xr.Dataset(
        {"estimate": (("method", "record"), estimates), "out_of_range": ("record", out_of_range)},
        coords={"method": methods, "record": np.arange(rows)},
    )
    return nodes


def build_tree(
    people: People,
    order: Array,
    outcome: Outcome | None,
    evidence: Evidence,
    provenance: dict[str, Any],
    context: dict[str, Any],
) -> xr.DataTree:
    """`order` lists the input rows in the order that `outcome` has them."""
    nodes = {
        "case": _case_node(people),
        **_estimate_nodes(people, order, outcome),
        **evidence.nodes,
    }
    if (reference := people.case.reference) is not None:
        arrays = {"value": ("point", reference.values), "weight": ("point", reference.weights)}
        nodes["reference"] = xr.Dataset({**arrays, "size": ((), reference.size)})
    context = context | {
        "categories": people.categories,
        "coding": people.coding,
        "input_findings": [asdict(finding) for finding in people.findings],
        "reference_description": people.reference_description,
        "totals": people.totals,
        "index_name": None if people.index.name is None else str(people.index.name),
    }
    summary = {"format_version": FORMAT_VERSION, **evidence.summary}
    texts = {"summary": summary, "provenance": provenance, "context": context}
    root = xr.Dataset(attrs={name: json.dumps(plain(value)) for name, value in texts.items()})
    return xr.DataTree.from_dict({"/": root.assign_attrs(format_version=FORMAT_VERSION), **nodes})
