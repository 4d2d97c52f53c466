"""Choosing the analyses of an audit, running them, and checking what they return."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Annotated

import numpy as np
import xarray as xr
from pydantic import Field

from fairaudit.contract import Analysed, AnalysisSpec, Audited, Block, Chart, Finding, Table, Text
from fairaudit.errors import InputError, PluginError, raise_all
from fairaudit.evidence.summary import AnalysisSummary
from fairaudit.frozen import Frozen, plain
from fairaudit.inputs.settings import Settings
from fairaudit.registry import BUILT_IN, Component, Described, Registry, supplies


class StoredSection(Frozen):
    """What the report shows of an analysis, and the `page` that it publishes on its own."""

    blocks: tuple[Annotated[Block, Field(discriminator="kind")], ...] = ()
    page: tuple[Annotated[Text | Table, Field(discriminator="kind")], ...] = ()


@dataclass(frozen=True)
class Chosen:
    name: str
    component: Component
    named: bool

    def runs_on(self, audited: Audited) -> bool:
        spec, cut = self.component.spec, audited.stages[0].threshold
        threshold = None if np.isnan(cut) else cut
        if self.named:
            self.component.require(audited.case, threshold)
            return True
        prompts = spec.prompted_by if isinstance(spec, AnalysisSpec) else ()
        prompted = not prompts or any(supplies(audited.case, need, threshold) for need in prompts)
        return prompted and not self.component.lacks(audited.case, threshold)


@dataclass
class Analyses:
    summaries: dict[str, AnalysisSummary] = field(default_factory=dict)
    sections: dict[str, StoredSection] = field(default_factory=dict)
    nodes: dict[str, xr.Dataset] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    components: list[Described] = field(default_factory=list)


def choose_analyses(names: Sequence[str], settings: Settings, registry: Registry) -> list[Chosen]:
    """The named ones, then every other that is installed. A built-in keeps its bare name."""
    entries = [entry for entry in registry.entries if entry.spec.kind == "analysis"]
    chosen: dict[str, Chosen] = {}
    problems: list[str] = []
    installed = [f"{entry.distribution}:{entry.spec.name}" for entry in entries]
    for name in (*names, *installed):
        try:
            part = registry.choose("analysis", name, settings.options)
        except InputError as error:
            problems += error.problems
            continue
        key, provider = part.spec.name, part.entry.distribution
        if provider != BUILT_IN and sum(entry.spec.name == key for entry in entries) > 1:
            key = f"{provider}.{key}"
        chosen.setdefault(key, Chosen(key, part, name in names))
    raise_all(list(dict.fromkeys(problems)))
    return list(chosen.values())


def _flaws(section: StoredSection) -> Iterator[str]:
    charts = [block for block in section.blocks if isinstance(block, Chart)]
    for table in (*section.blocks, *section.page, *(chart.table for chart in charts)):
        if isinstance(table, Table) and any(
            len(r) != (len(table.columns) or 2) for r in table.rows
        ):
            yield f"a row of the table with the columns {list(table.columns)} has another length"
    for chart in charts:
        if not re.fullmatch(r"[\w.-]+", chart.name) or not chart.series:
            yield f"the chart {chart.name!r} needs a series, and a name of letters and hyphens"
        for one in chart.series:
            if len(one.y) != len(one.x) or {len(one.lower), len(one.upper)} - {0, len(one.x)}:
                yield f"the series {one.name!r} has columns of unequal length"


def analyse(chosen: Chosen, audited: Audited, seed: int, into: Analyses) -> None:
    """Run one analysis. What it returns goes through JSON, as it will when it is stored."""
    part, analysis = chosen.component, chosen.component.create()
    with part.blamed():
        found = analysis.analyse(audited, np.random.default_rng(seed))
        if not isinstance(found, Analysed):
            raise TypeError(f"`analyse` must return an Analysed, not {type(found).__name__}")
        stored = plain(asdict(replace(found, arrays=(), findings=())))
        summary = AnalysisSummary.model_validate(stored | {"named": chosen.named})
        section = StoredSection.model_validate(stored)
        if flaw := next(_flaws(section), None):
            raise ValueError(flaw)
        findings = [Finding(str(f.code), str(f.message), f.severity) for f in found.findings]
        nodes = {
            f"{chosen.name}/{at}": xr.Dataset(dict(d), d.coords)
            for at, d in enumerate(found.arrays)
        }
    into.findings += findings + part.findings(analysis)
    into.summaries[chosen.name], into.sections[chosen.name] = summary, section
    into.nodes |= nodes
    into.components.append(part.describe())


def run_analyses(chosen: Sequence[Chosen], audited: Audited, seed: int) -> Analyses:
    """One that nobody named cannot stop the audit, but its absence is reported."""
    done = Analyses()
    for one in chosen:
        if not one.runs_on(audited):
            continue
        try:
            analyse(one, audited, seed, done)
        except (InputError, PluginError) as error:
            if one.named:
                raise
            done.findings.append(Finding("analysis-not-run", f"An analysis was left out. {error}"))
    return done
