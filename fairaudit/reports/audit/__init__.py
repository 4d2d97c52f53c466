"""The audit report: a pure function of the stored result, with a module for each part."""

from dataclasses import replace

from fairaudit.contract.blocks import Block, Link, Report, Section, Table, Text, filled
from fairaudit.contract.wording import count
from fairaudit.reports.audit import bias, correction, filing, first_screen, training
from fairaudit.reports.audit.advice import is_detailed
from fairaudit.reports.audit.families import ShownFamily
from fairaudit.reports.audit.sentences import headline, leading
from fairaudit.results.record import Record, Stamp

HISTORY = Link("All periods", "../../../index.html")  # seen from a record's folder


def page_name(analysis: str) -> str:
    """Return the file name of the page that an analysis publishes."""
    return f"{analysis}-summary.html"


def _analyses(record: Record) -> list[Section]:
    """Return a section for each analysis: the named ones, those that count, and then the rest."""
    sections, analyses = [], record.summary.analyses
    order = sorted(analyses, key=lambda n: (not analyses[n].named, not analyses[n].counts))
    for name in order:
        analysis, stored = analyses[name], record.context.sections[name]
        lead = f"{analysis.status.capitalize()}." if analysis.status and analysis.counts else ""
        blocks: list[Block] = [Text(analysis.headline, lead)]
        blocks += [
            block
            for block in stored.blocks
            if is_detailed(record) or not (isinstance(block, Table) and block.corrected)
        ]
        if stored.page:
            blocks.append(Text(f"A summary to publish is in the audit folder: {page_name(name)}."))
        sections.append(Section(name, analysis.title, blocks))
    return sections


def _title(record: Record) -> str:
    return record.settings.filing.system or record.summary.score


def _subtitle(record: Record) -> str:
    rows, noun = record.summary.rows, "people" if record.settings.count else "rows"
    labelled = [record.summary.labels_in_words] if rows["labelled"] else []
    used = f"{count(rows['used'])} of {count(rows['read'])} {noun} used"
    return " · ".join([used, *labelled, record.provenance.created[:10]])


def _of_period(report: Report, stamp: Stamp) -> Report:
    """Return the report as a review shows it: titled by its period, with the alarms first."""
    first, *later = report.sections
    alarms = [Text(words, "Alarm.", "warning") for words in stamp.alarms]
    sections = [replace(first, blocks=[*alarms, *first.blocks]), *later]
    title = f"Bias audit: {stamp.model}, {stamp.period}"
    return replace(report, title=title, sections=sections, back=HISTORY)


def audit_report(record: Record) -> Report:
    """Return the audit's report, in which the evidence of the leading test comes first."""
    summary, leading_test = record.summary, leading(record.summary)
    families = [ShownFamily(record, stored) for stored in record.numbered("bias")]
    evidence = [*filter(None, [bias.section(record, families)]), *_analyses(record)]
    evidence.sort(
        key=lambda section: (
            not leading_test or summary.analyses.get(section.name) is not leading_test
        )
    )
    scores = Section("scores", "The scores", correction.distribution_figures(record))
    on_correction = correction.section(record, families)
    body = filled([*evidence, None if is_detailed(record) else scores, on_correction])
    body = [first_screen.section(summary, body), first_screen.findings_section(summary), *body]
    sections = [*body, *filing.sections(record, body), training.section(record)]
    report = Report(
        title=f"Bias audit: {_title(record)}",
        subtitle=_subtitle(record),
        status=summary.status,
        headline=headline(summary),
        judged=leading_test.title if leading_test else "",
        sections=filled([*sections, filing.provenance_section(record)]),
        summary=record.stored_summary,
    )
    if review := record.context.review:
        return _of_period(report, review)
    return report


def published_pages(record: Record) -> dict[str, Report]:
    """Return the pages that analyses publish apart from the report, by file name."""
    pages = {}
    for name, stored in record.context.sections.items():
        if stored.page:
            titles = [record.summary.analyses[name].title, record.settings.filing.system]
            section = Section(name, "Summary for publication", stored.page)
            pages[page_name(name)] = Report(": ".join(filter(None, titles)), "", [section])
    return pages
