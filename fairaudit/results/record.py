"""An audit's whole result: a DataTree, and the correction's named arrays."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd
import xarray as xr
from pydantic import Field

from fairaudit.contract import Alternative, Finding, State
from fairaudit.contract.breakdown import Stratum
from fairaudit.contract.design import Codebook, Design
from fairaudit.contract.windows import Family
from fairaudit.correction.correction import Correction, with_interval
from fairaudit.correction.description import Description
from fairaudit.correction.model import under
from fairaudit.errors import InputError
from fairaudit.evidence.analyses import StoredSection
from fairaudit.evidence.cohort import Cohort
from fairaudit.evidence.stored_windows import StoredFamily
from fairaudit.evidence.summary import Summary
from fairaudit.fitting.result import CORRECTED
from fairaudit.frozen import Frozen
from fairaudit.inputs.features import Coding
from fairaudit.inputs.files import InputFile
from fairaudit.inputs.model.signature import Signature
from fairaudit.inputs.people import People
from fairaudit.inputs.settings import Settings, Verdict
from fairaudit.registry import ComponentDescription
from fairaudit.results import rows

EARLIER = "earlier."  # in a record's state, marks the correction that this one was refitted from


class Provenance(Frozen):
    """When an audit was made, and from which versions, settings, components and files."""

    created: str
    method_version: int = 1
    versions: dict[str, str]
    seed: int
    config: dict[str, Any]
    components: tuple[ComponentDescription, ...]
    inputs: tuple[InputFile, ...]


class Stamp(Frozen):
    """The model and the period of a review that an audit belongs to."""

    model: str
    period: str
    awaiting: bool = False
    alarms: tuple[str, ...] = ()  # in sentences, as they stood when the period was recorded


class StoredAlternative(Frozen):
    """An alternative with its cut-offs and verdict, and the signature of its model."""

    alternative: Alternative
    thresholds: tuple[float, ...]
    selects_low: bool  # whether those below a cut-off are selected
    verdict: Verdict  # on its bias
    signature: Signature


class Context(Frozen):
    """What applying, rerunning, comparing and rendering need beside the arrays."""

    windows: tuple[StoredFamily, ...]
    inherited: bool
    design: Design
    codebook: Codebook
    coding: Coding
    input_findings: tuple[Finding, ...]
    reference_description: str | None
    totals: dict[Literal["read", "used"], int] | None
    index_name: str | None
    correction: Description | None = None
    earlier: Description | None = None
    warm: bool = False
    review: Stamp | None = None
    breakdown: tuple[tuple[Stratum, ...], ...] | None = None  # a reference's table of bands
    sections: dict[str, StoredSection] = Field({})
    alternative: StoredAlternative | None = None


@dataclass(frozen=True, eq=False)
class Record:
    """A stored audit: the `tree` of result.nc, and the correction's arrays as its `state`."""

    tree: xr.DataTree
    state: State

    @classmethod
    def of(
        cls,
        summary: Summary,
        provenance: Provenance,
        context: Context,
        nodes: dict[str, xr.Dataset],
        state: State,
    ) -> "Record":
        texts = {"summary": summary, "provenance": provenance, "context": context}
        attrs = {name: json.dumps(value.model_dump(mode="json")) for name, value in texts.items()}
        root = xr.Dataset(attrs=attrs | {"format_version": summary.format_version})
        return cls(xr.DataTree.from_dict({"/": root, **nodes}), state)

    def stamped(self, stamp: Stamp) -> "Record":
        """Return a copy that is marked as one period of a review."""
        context = self.context.model_copy(update={"review": stamp})
        tree = self.tree.copy(deep=False)
        tree.attrs = self.tree.attrs | {"context": json.dumps(context.model_dump(mode="json"))}
        return Record(tree, self.state)

    @property
    def stored_summary(self) -> dict[str, Any]:
        """A new copy of summary.json's content."""
        return dict(json.loads(self.tree.attrs["summary"]))

    @property
    def stored_provenance(self) -> dict[str, Any]:
        return dict(json.loads(self.tree.attrs["provenance"]))

    @cached_property
    def summary(self) -> Summary:
        return Summary.model_validate_json(self.tree.attrs["summary"])

    @cached_property
    def provenance(self) -> Provenance:
        return Provenance.model_validate_json(self.tree.attrs["provenance"])

    @cached_property
    def context(self) -> Context:
        return Context.model_validate_json(self.tree.attrs["context"])

    @cached_property
    def settings(self) -> Settings:
        """The settings as they were given, but with files known by name only."""
        config = self.provenance.config
        return Settings.model_validate({k: config[k] for k in config if k in Settings.model_fields})

    @cached_property
    def correction(self) -> Correction | None:
        if self.context.correction is None:
            return None
        state = {key: value for key, value in self.state.items() if not key.startswith(EARLIER)}
        return Correction(self.context.correction, state)

    @property
    def earlier(self) -> Correction | None:
        """The correction that this one was refitted from."""
        stored = self.context.earlier
        return None if stored is None else Correction(stored, under(EARLIER, self.state))

    def node(self, path: str) -> xr.Dataset:
        """Return a top-level dataset, with a clear error if it held rows that were forgotten."""
        if path in rows.GROUPS and "case" not in self.tree.children:
            raise InputError("This audit's rows were forgotten. Its report and correction remain.")
        return self.tree.children[path].to_dataset()

    def numbered(self, path: str) -> Iterator[xr.Dataset]:
        """Iterate over the datasets at path/0, path/1 and so on."""
        children = self.tree.children[path].children if path in self.tree.children else {}
        return (children[str(number)].to_dataset() for number in range(len(children)))

    def further_windows(self) -> list[xr.Dataset]:
        """Return the dataset of the windows that lie on no curve or surface, if there is one."""
        return [self.node("windows")] if "windows" in self.tree.children else []

    def windows(self, names: Mapping[str, str] | None = None) -> list[Family]:
        """Rebuild the families of windows. `names` maps any renamed column to its new name."""
        return [stored.restored(names) for stored in self.context.windows]

    def index(self) -> pd.Index:
        """Return the index of the input rows."""
        case = self.node("case")
        if "index" not in case:
            return pd.RangeIndex(case.sizes["record"])
        return pd.Index(case["index"].values, name=self.context.index_name)

    def corrected(self, index: pd.Index) -> pd.DataFrame:
        """Return each row's corrected score with its interval, in input order."""
        node, correction = self.node("estimates"), self.summary.correction
        values = np.full(len(index), np.nan)
        if correction.fitted:
            values = node["estimate"].loc[CORRECTED].values
        outside, scale = node["out_of_range"].values.astype(bool), self.summary.scale.restored()
        return pd.DataFrame(with_interval(values, outside, scale, correction.half_width), index)

    def scores(self, index: pd.Index) -> pd.DataFrame:
        """Return the scores that analyses gave to each row, in input order."""
        if "scores" not in self.tree.children:
            return pd.DataFrame(index=index)
        scores = self.node("scores")["score"]
        return pd.DataFrame(scores.values.T, index, scores["name"].values)

    @cached_property
    def cohort(self) -> Cohort:
        return self.cohort_as({})

    def cohort_as(self, names: Mapping[str, str]) -> Cohort:
        """Rebuild the cohort, with these new names for its columns."""
        people, windows = self.people(), self.windows(names) if self.context.inherited else None
        return Cohort.of(replace(people, case=people.case.renamed(names)), self.settings, windows)

    def people(self) -> People:
        """Rebuild the audit's input, as it was read."""
        node, context, scale = self.node("case"), self.context, self.summary.scale.restored()
        return People(
            case=rows.stored_case(
                self.tree, context.design, context.codebook, scale, context.breakdown
            ),
            index=self.index(),
            ids=pd.Series(node["id"].values, dtype="str") if "id" in node else None,
            coding=context.coding,
            findings=list(context.input_findings),
            reference_description=context.reference_description,
            totals=context.totals,
        )
