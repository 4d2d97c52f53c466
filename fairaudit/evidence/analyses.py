"""Choosing the analyses of an audit, running them, and checking what they return."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from typing import Annotated, get_args

import numpy as np
import xarray as xr
from pydantic import Field

from fairaudit.contract import (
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
from fairaudit.errors import InputError, PluginError, QuestionError, raise_all
from fairaudit.evidence.cohort import Cohort
from fairaudit.evidence.copies import possible_copies, without
from fairaudit.evidence.readings import COPIES
from fairaudit.evidence.summary import AnalysisSummary, Row
from fairaudit.frozen import Frozen, plain
from fairaudit.inputs.settings import Settings
from fairaudit.registry import BUILT_IN, Component, Described, Registry, supplies
from fairaudit.stats.basics import Status


class StoredSection(Frozen):
    """What the report shows of an analysis, and the `page` that it publishes on its own."""

    blocks: tuple[Annotated[Block, Field(discriminator="kind")], ...] = ()
    page: tuple[Annotated[Text | Table, Field(discriminator="kind")], ...] = ()
    clauses: tuple[Clause, ...] = ()
    limitations: tuple[str, ...] = ()
    limits: tuple[tuple[str, str], ...] = ()


@dataclass(frozen=True)
class Chosen:
    name: str
    component: Component
    named: bool

    @property
    def spec(self) -> AnalysisSpec:
        assert isinstance(self.component.spec, AnalysisSpec)
        return self.component.spec

    def runs_on(self, audited: Audited, as_last_resort: bool = False) -> bool:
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
        """Every text among its options, since any of them may name a column of the data."""
        values = [v if isinstance(v, list | tuple) else [v] for _, v in self.component.options]
        return [text for own in values for text in own if isinstance(text, str) and text]


@dataclass
class Analyses:
    summaries: dict[str, AnalysisSummary] = field(default_factory=dict)
    sections: dict[str, StoredSection] = field(default_factory=dict)
    nodes: dict[str, xr.Dataset] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    components: list[Described] = field(default_factory=list)
    objections: list[str] = field(default_factory=list)
    scores: dict[str, Array] = field(default_factory=dict)

    @property
    def judged(self) -> bool:
        return any(one.counts for one in self.summaries.values())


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


def _headline(found: Analysed, judged: Judgement) -> str:
    """With the doubts that changed the status, or that qualify one which is no fail."""
    told = [
        d
        for d in judged.doubts
        if judged.status not in ("fail", None) and d.bars != ("recommendation",)
    ]
    told = [doubt for doubt in told if judged.status == "inconclusive" or not doubt.bars]
    return " ".join([found.headline, *(doubt.sentence for doubt in told)]).strip()


def analyse(chosen: Chosen, audited: Audited, seed: int, into: Analyses) -> None:
    """Run one analysis, and judge its rows. All goes through JSON, as it will when it is stored."""
    part, analysis = chosen.component, chosen.component.create()
    with part.blamed():
        found = analysis.analyse(audited, np.random.default_rng(seed))
        if not isinstance(found, Analysed):
            raise TypeError(f"`analyse` must return an Analysed, not {type(found).__name__}")
        if found.status not in (None, *get_args(Status)):
            raise ValueError(f"a status is one of {get_args(Status)}, not {found.status!r}")
        judged = audited.judge(found.metrics, found.doubts, found.status)
        rows = [{key: getattr(row, key) for key in Row.model_fields} for row in judged.metrics]
        summary = AnalysisSummary(
            status=judged.status,
            named=chosen.named,
            counts=judged.status is not None,
            title=found.title,
            headline=_headline(found, judged),
            metrics=plain(rows),
            details=plain(found.details),
        )
        clauses = [(found.title, one) if isinstance(one, str) else one for one in found.clauses]
        shown = replace(found, metrics=(), arrays=(), scores={}, clauses=clauses)
        section = StoredSection.model_validate(plain(asdict(shown)))
        if flaw := next(_flaws(section), None):
            raise ValueError(flaw)
        findings = [Finding(str(f.code), str(f.message), f.severity) for f in found.findings]
        nodes = {
            f"{chosen.name}/{at}": xr.Dataset(dict(d), d.coords)
            for at, d in enumerate(found.arrays)
        }
        scores = {str(name): np.asarray(v, dtype=float) for name, v in found.scores.items()}
        if any(values.shape != (len(audited.case),) for values in scores.values()):
            raise ValueError("`scores` must have one value for each row")
    shared = {doubt.reason for doubt in audited.doubts}
    doubts = [doubt for doubt in judged.doubts if doubt.reason not in shared]
    findings += [replace(d.finding, message=f"{found.title}: {d.finding.message}") for d in doubts]
    into.scores |= scores
    into.findings += findings + part.findings(analysis)
    into.summaries[chosen.name], into.sections[chosen.name] = summary, section
    into.nodes |= nodes
    objections = [replace(d, bars=()).sentence for d in doubts if "recommendation" in d.bars]
    into.objections += [*objections, *([str(found.objection)] if found.objection else [])]
    into.components.append(part.describe())


def _copy_doubts(chosen: Chosen, audited: Audited, seed: int) -> Iterator[Doubt]:
    """Copies flatter any test, so its pass must also hold without the labels that equal the score.

    Several raters are taken to have worked on their own.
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


def _hold_back(done: Analyses, doubt: Doubt, names: Iterable[str]) -> None:
    """Apply a doubt that only shows once the tests have run."""
    for name in names:
        if (summary := done.summaries[name]).status == "pass":
            held = {"status": "inconclusive", "doubt": doubt.code}
            rows = [r.model_copy(update=held) if r.status == "pass" else r for r in summary.metrics]
            headline = f"{summary.headline} {doubt.sentence}"
            done.summaries[name] = summary.model_copy(
                update={"status": "inconclusive", "headline": headline, "metrics": tuple(rows)}
            )
    done.findings.append(doubt.finding)


def _doubts_without_verdict(
    done: Analyses, chosen: Sequence[Chosen], audited: Audited
) -> Iterator[Doubt]:
    """What the verdict would have spoken for: the declared columns, and the tolerance."""
    counting = {name: summary for name, summary in done.summaries.items() if summary.counts}
    columns = list(declared_columns(audited.case))
    if counting and columns and not any(row.along for s in counting.values() for row in s.metrics):
        yield Doubt("windows-unjudged", f"no test compared people along {joined(columns)}")
    used = any("tolerance" not in one.spec.ignores for one in chosen if one.name in counting)
    if counting and audited.tolerance_declared and not used:
        advice = "It is for the bias, which needs labels, or for the analysis adjusted-gap."
        yield Doubt("tolerance-unused", "no test could use the declared tolerance", advice)


def run_analyses(
    chosen: Sequence[Chosen], audited: Audited, cohort: Cohort, seed: int, judged: bool
) -> Analyses:
    """`judged` says that the bias has a verdict, or will have one once its labels come.

    An analysis that nobody named cannot stop the audit, but its absence is reported.
    """
    done, tried = Analyses(), set[str]()

    def run(analyses: Iterable[Chosen], judging: bool, as_last_resort: bool = False) -> None:
        for one in analyses:
            if one.name in tried or not one.runs_on(audited, as_last_resort):
                continue
            tried.add(one.name)
            reads_labels = "labels" not in one.spec.ignores
            given = replace(
                audited,
                named=one.named,
                judging=judging,
                fail_counts=one.spec.unnamed == "fail-counts",
                doubts=(*cohort.doubts(), *audited.doubts)
                if reads_labels
                else cohort.doubts(False),
            )
            try:
                analyse(one, given, seed, done)
                if (
                    done.summaries[one.name].status == "pass"
                    and reads_labels
                    and cohort.copies.any()
                ):
                    for doubt in _copy_doubts(one, given, seed):
                        _hold_back(done, doubt, [one.name])
            except (InputError, PluginError) as error:
                if one.named or isinstance(error, QuestionError):
                    raise
                done.findings.append(
                    Finding("analysis-not-run", f"An analysis was left out. {error}")
                )

    run((one for one in chosen if one.named), judging=True)
    run(chosen, judging=not (judged or done.judged))
    if not (judged or done.judged) and declared_columns(audited.case):
        run(chosen, judging=True, as_last_resort=True)
    for doubt in () if judged else list(_doubts_without_verdict(done, chosen, audited)):
        _hold_back(done, doubt, done.summaries)
    return done
