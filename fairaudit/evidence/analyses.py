"""Choosing the analyses of an audit, running them, and checking what they return."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from typing import Annotated, get_args

import numpy as np
import xarray as xr
from pydantic import Field, TypeAdapter

from fairaudit.contract import (
    Alternative,
    Analysed,
    AnalysisSpec,
    Array,
    Audited,
    Block,
    Chart,
    Clause,
    Doubt,
    Finding,
    Table,
    Text,
)
from fairaudit.contract.judging import Judgement, declared_columns
from fairaudit.contract.wording import joined, percent
from fairaudit.errors import (
    InputError,
    PluginError,
    QuestionError,
    RowError,
    raise_all,
    tell_privately,
)
from fairaudit.evidence.cohort import Cohort
from fairaudit.evidence.copies import possible_copies, without
from fairaudit.evidence.doubts import OF_SAMPLES, OF_STRATA, sample_doubt
from fairaudit.evidence.readings import COPIES
from fairaudit.evidence.stages import on_sample
from fairaudit.evidence.summary import AnalysisSummary, Row
from fairaudit.frozen import Frozen, plain
from fairaudit.inputs.settings import Settings
from fairaudit.registry import BUILT_IN, Component, ComponentDescription, Registry, supplies
from fairaudit.stats.basics import Status


class StoredSection(Frozen):
    """What the report shows of an analysis, and the `page` that it publishes on its own."""

    blocks: tuple[Annotated[Block, Field(discriminator="kind")], ...] = ()
    page: tuple[Annotated[Text | Table, Field(discriminator="kind")], ...] = ()
    clauses: tuple[Clause, ...] = ()
    limitations: tuple[str, ...] = ()
    limits: tuple[tuple[str, str], ...] = ()


@dataclass(frozen=True)
class ChosenAnalysis:
    """An installed analysis, and whether the user `named` it."""

    name: str
    component: Component
    named: bool

    @property
    def spec(self) -> AnalysisSpec:
        assert isinstance(self.component.spec, AnalysisSpec)
        return self.component.spec

    def runs_on(self, audited: Audited, as_last_resort: bool = False) -> bool:
        """Whether it is to run. A named analysis raises an error if it lacks an input."""
        cut, prompts = audited.stages[0].threshold, self.spec.prompted_by
        threshold = None if np.isnan(cut) else cut
        if self.named:
            self.component.require(audited.case, threshold)
            return True
        prompted = not prompts or any(supplies(audited.case, need, threshold) for need in prompts)
        wanted = self.spec.unnamed == "last-resort" if as_last_resort else prompted
        return (
            wanted
            and self.spec.unnamed != "never"
            and not self.component.lacks(audited.case, threshold)
        )

    def columns(self) -> list[str]:
        """Return every text among its options, since any of them may name a column of the data."""
        values = [
            value if isinstance(value, list | tuple) else [value]
            for _, value in self.component.options
        ]
        return [text for option in values for text in option if isinstance(text, str) and text]


@dataclass
class Analyses:
    """The results of the analyses that have run so far."""

    summaries: dict[str, AnalysisSummary] = field(default_factory=dict)
    sections: dict[str, StoredSection] = field(default_factory=dict)
    nodes: dict[str, xr.Dataset] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    components: list[ComponentDescription] = field(default_factory=list)
    objections: list[str] = field(default_factory=list)
    scores: dict[str, Array] = field(default_factory=dict)
    alternative: tuple[str, Alternative] | None = None  # the first, with its analysis

    @property
    def judged(self) -> bool:
        """Whether some analysis counts toward the audit's status."""
        return any(summary.counts for summary in self.summaries.values())


def choose_analyses(
    names: Sequence[str], settings: Settings, registry: Registry
) -> list[ChosenAnalysis]:
    """Return the named analyses, then all other installed ones. A built-in keeps its bare name."""
    entries = [entry for entry in registry.entries if entry.spec.kind == "analysis"]
    chosen: dict[str, ChosenAnalysis] = {}
    problems: list[str] = []
    installed = [f"{entry.distribution}:{entry.spec.name}" for entry in entries]
    for name in (*names, *installed):
        try:
            component = registry.choose("analysis", name, settings.options)
        except InputError as error:
            problems += error.problems
            continue
        key, provider = component.spec.name, component.entry.distribution
        if provider != BUILT_IN and sum(entry.spec.name == key for entry in entries) > 1:
            key = f"{provider}.{key}"
        chosen.setdefault(key, ChosenAnalysis(key, component, name in names))
    raise_all(list(dict.fromkeys(problems)))
    return list(chosen.values())


def _flaws(section: StoredSection) -> Iterator[str]:
    """Yield what is malformed in the tables and charts of a section."""
    charts = [block for block in section.blocks if isinstance(block, Chart)]
    for table in (*section.blocks, *section.page, *(chart.table for chart in charts)):
        if isinstance(table, Table) and any(
            len(row) != (len(table.columns) or 2) for row in table.rows
        ):
            yield f"a row of the table with the columns {list(table.columns)} has another length"
    for chart in charts:
        if not re.fullmatch(r"[\w.-]+", chart.name) or not chart.series:
            yield f"the chart {chart.name!r} needs a series, and a name of letters and hyphens"
        for series in chart.series:
            band_lengths = {len(series.lower), len(series.upper)}
            if len(series.y) != len(series.x) or band_lengths - {0, len(series.x)}:
                yield f"the series {series.name!r} has columns of unequal length"


def _headline(analysed: Analysed, judgement: Judgement) -> str:
    """Return the headline, with the doubts that changed or qualify a status other than fail.

    It always says if its figures are those of a sample.
    """
    doubts = [doubt for doubt in judgement.doubts if doubt.bars != ("recommendation",)]
    if judgement.status != "inconclusive":
        said = [
            d for d in doubts if d.code in OF_SAMPLES or (judgement.status == "pass" and not d.bars)
        ]
        doubts = [replace(doubt, bars=()) for doubt in said]
    return " ".join([analysed.headline, *(doubt.sentence for doubt in doubts)]).strip()


def analyse(chosen: ChosenAnalysis, audited: Audited, seed: int, into: Analyses) -> None:
    """Run one analysis, judge its rows, and add its results to `into`.

    Everything goes through JSON, as it will when it is stored.
    """
    component, analysis = chosen.component, chosen.component.create()
    with component.blamed():
        analysed = analysis.analyse(audited, np.random.default_rng(seed))
        if not isinstance(analysed, Analysed):
            raise TypeError(f"`analyse` must return an Analysed, not {type(analysed).__name__}")
        if analysed.status not in (None, *get_args(Status)):
            raise ValueError(f"a status is one of {get_args(Status)}, not {analysed.status!r}")
        judgement = audited.judge(analysed.metrics, analysed.doubts, analysed.status)
        rows = [{key: getattr(row, key) for key in Row.model_fields} for row in judgement.metrics]
        page = list(analysed.page)
        for doubt in (doubt for doubt in judgement.doubts if doubt.code in OF_SAMPLES):
            rows = [row | {"doubt": row["doubt"] or doubt.code} for row in rows]
            page += [Text(replace(doubt, bars=()).sentence)] if page else []
        summary = AnalysisSummary(
            status=judgement.status,
            named=chosen.named,
            counts=judgement.status is not None,
            title=analysed.title,
            headline=_headline(analysed, judgement),
            metrics=plain(rows),
            details=plain(analysed.details),
        )
        clauses = [
            (analysed.title, clause) if isinstance(clause, str) else clause
            for clause in analysed.clauses
        ]
        for_report = replace(analysed, metrics=(), arrays=(), scores={}, clauses=clauses, page=page)
        section = StoredSection.model_validate(plain(asdict(for_report)))
        if flaw := next(_flaws(section), None):
            raise ValueError(flaw)
        findings = [Finding(str(f.code), str(f.message), f.severity) for f in analysed.findings]
        nodes = {
            f"{chosen.name}/{index}": xr.Dataset(dict(dataset), dataset.coords)
            for index, dataset in enumerate(analysed.arrays)
        }
        scores = {str(name): np.asarray(v, dtype=float) for name, v in analysed.scores.items()}
        if any(values.shape != (len(audited.case),) for values in scores.values()):
            raise ValueError("`scores` must have one value for each row")
        if analysed.alternative is not None and into.alternative is None:
            as_json = plain(asdict(analysed.alternative))
            into.alternative = chosen.name, TypeAdapter(Alternative).validate_python(as_json)
    shared = {doubt.reason for doubt in audited.doubts}
    doubts = [doubt for doubt in judgement.doubts if doubt.reason not in shared]
    findings += [
        replace(d.finding, message=f"{analysed.title}: {d.finding.message}") for d in doubts
    ]
    into.scores |= scores
    into.findings += findings + component.findings(analysis)
    into.summaries[chosen.name], into.sections[chosen.name] = summary, section
    into.nodes |= nodes
    objections = [replace(d, bars=()).sentence for d in doubts if "recommendation" in d.bars]
    into.objections += objections
    if analysed.objection:
        into.objections.append(str(analysed.objection))
    into.components.append(component.describe())


def _copy_doubts(chosen: ChosenAnalysis, audited: Audited, seed: int) -> Iterator[Doubt]:
    """Yield a doubt unless a pass also holds without the labels that equal their score.

    Copies flatter any test. Several raters are taken to have worked independently.
    """
    case = audited.case
    copies = possible_copies(case, rounded=False)
    if case.labels.rater or not copies.any():
        return
    trial = Analyses()
    with suppress(InputError):
        analyse(chosen, replace(audited, case=without(case, copies)), seed, trial)
    if not trial.summaries or trial.summaries[chosen.name].status not in ("pass", None):
        share = percent(copies.sum() / case.labelled.sum())
        reason = f"{share} of the labels equal their row's score, and the others give no pass"
        yield Doubt("labels-partly-copied", reason, COPIES)


def _withhold_passes(results: Analyses, doubt: Doubt, names: Iterable[str]) -> None:
    """Turn these passes into inconclusive, for a doubt that shows only once the tests have run."""
    for name in names:
        if (summary := results.summaries[name]).status == "pass":
            withheld = {"status": "inconclusive", "doubt": doubt.code}
            rows = [
                row.model_copy(update=withheld) if row.status == "pass" else row
                for row in summary.metrics
            ]
            headline = f"{summary.headline} {doubt.sentence}"
            results.summaries[name] = summary.model_copy(
                update={"status": "inconclusive", "headline": headline, "metrics": tuple(rows)}
            )
    results.findings.append(doubt.finding)


def _doubts_without_verdict(
    results: Analyses, chosen: Sequence[ChosenAnalysis], audited: Audited
) -> Iterator[Doubt]:
    """Yield a doubt if no test stands in for the bias along the columns or at the tolerance."""
    counting = {name: summary for name, summary in results.summaries.items() if summary.counts}
    columns = list(declared_columns(audited.case))
    if counting and columns and not any(row.along for s in counting.values() for row in s.metrics):
        yield Doubt("windows-unjudged", f"no test compared people along {joined(columns)}")
    tolerance_used = any(
        "tolerance" not in analysis.spec.ignores for analysis in chosen if analysis.name in counting
    )
    if counting and audited.tolerance_declared and not tolerance_used:
        advice = "It is for the bias, which needs labels, or for the analysis adjusted-gap."
        yield Doubt("tolerance-unused", "no test could use the declared tolerance", advice)


def run_analyses(
    chosen: Sequence[ChosenAnalysis],
    audited: Audited,
    cohort: Cohort,
    seed: int,
    judged: bool,
    stored: Mapping[str, AnalysisSummary] | None = None,
) -> Analyses:
    """Run the named analyses, then the unnamed ones that apply, then any of last resort.

    `judged` says that the bias has a verdict, or will have one once its labels come. The `stored`
    summaries stand in for analyses that a rerun cannot recompute.

    An analysis that nobody named cannot stop the audit, but its absence is reported.
    """
    results, tried = Analyses(), set[str]()

    def run(
        analyses: Iterable[ChosenAnalysis], judging: bool, as_last_resort: bool = False
    ) -> None:
        for analysis in analyses:
            if analysis.name in tried or not analysis.runs_on(audited, as_last_resort):
                continue
            tried.add(analysis.name)
            if stored and analysis.name in stored:
                results.summaries[analysis.name] = stored[analysis.name]
                continue
            reads_labels = "labels" not in analysis.spec.ignores
            doubts = (*cohort.doubts(), *audited.doubts) if reads_labels else cohort.doubts(False)
            given = audited
            if not (analysis.spec.counts_everyone and audited.case.rest):
                given = on_sample(audited)
            if given.sampled_from:
                doubts += (sample_doubt(given.case, given.sampled_from),)
            if "strata" in analysis.spec.ignores:
                doubts = tuple(doubt for doubt in doubts if doubt.code not in OF_STRATA)
            its_input = replace(
                given,
                named=analysis.named,
                judging=judging,
                fail_counts=analysis.spec.unnamed == "fail-counts",
                doubts=doubts,
            )
            try:
                analyse(analysis, its_input, seed, results)
                if (
                    results.summaries[analysis.name].status == "pass"
                    and reads_labels
                    and cohort.copies.any()
                ):
                    for doubt in _copy_doubts(analysis, its_input, seed):
                        _withhold_passes(results, doubt, [analysis.name])
            except (InputError, PluginError) as error:
                if analysis.named or isinstance(error, QuestionError):
                    raise
                reason = str(error)
                if isinstance(error, RowError):
                    tell_privately(reason)
                    reason = error.shareable
                message = f"An analysis was left out. {reason}"
                results.findings.append(Finding("analysis-not-run", message))

    run((analysis for analysis in chosen if analysis.named), judging=True)
    if any(analysis.named and "model" in analysis.spec.needs for analysis in chosen):
        # A model may be slow or dear to call, so only the named analyses then call it.
        tried |= {analysis.name for analysis in chosen if "model" in analysis.spec.needs}
    run(chosen, judging=not (judged or results.judged))
    if not (judged or results.judged) and declared_columns(audited.case):
        run(chosen, judging=True, as_last_resort=True)
    if not judged:
        for doubt in list(_doubts_without_verdict(results, chosen, audited)):
            _withhold_passes(results, doubt, results.summaries)
    return results
