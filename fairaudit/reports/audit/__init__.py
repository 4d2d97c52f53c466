"""The audit report: a pure function of the stored result, with a module for each part."""

from dataclasses import replace

from fairaudit.contract.blocks import Block, Link, Report, Section, Text, filled
from fairaudit.contract.wording import count
from fairaudit.reports.audit import bias, correction, filing, first_screen, format_1, training
from fairaudit.reports.audit.sentences import headline, leading
from fairaudit.results.record import Record

HISTORY = Link("All periods", "../../../index.html")  # seen from a record's folder


def page_name(analysis: str) -> str:
    return f"{analysis}-summary.html"


def _analyses(record: Record) -> list[Section]:
    """The named ones first, then those with a status, then those that only describe."""
    sections, analyses = [], record.summary.analyses
    for name in sorted(analyses, key=lambda n: (not analyses[n].named, not analyses[n].status)):
        one, stored = analyses[name], record.context.sections[name]
        lead = f"{one.status.capitalize()}." if one.status else ""
        blocks: list[Block] = [Text(one.headline, lead), *stored.blocks]
        if stored.page:
            blocks.append(Text(f"A summary to publish is in the audit folder: {page_name(name)}."))
        sections.append(Section(name, one.title, blocks))
    return sections


def _title(record: Record) -> str:
    return record.settings.filing.system or record.summary.score


def audit_report(record: Record) -> Report:
    summary, rows = record.summary, record.summary.rows
    evidence = [*filter(None, [bias.section(record)]), *_analyses(record)]
    evidence += format_1.sections(record) if summary.format_version == 1 else []
    scores = Section("scores", "The scores", correction.distribution_figures(record))
    body = filled([*evidence, correction.section(record) or scores])
    body = [
        first_screen.section(summary, Report("", "", body).charts()),
        first_screen.findings_section(summary),
        *body,
    ]
    sections = [*body, *filing.sections(record, body), training.section(record)]
    sections.append(filing.provenance_section(record))
    report = Report(
        title=f"Bias audit: {_title(record)}",
        subtitle=(
            f"{count(rows['used'])} of {count(rows['read'])} rows used · "
            f"{count(rows['labelled'])} labelled · {record.provenance.created[:10]}"
        ),
        status=summary.verdict,
        headline=headline(summary),
        sections=filled(sections),
        summary=record.stored_summary,
    )
    if first := leading(summary):
        report = replace(report, status=first.status, headline=first.headline, judged=first.title)
    if review := record.context.review:
        return replace(report, title=f"Bias audit: {review.model}, {review.period}", back=HISTORY)
    return report


def published_pages(record: Record) -> dict[str, Report]:
    """By file name, the pages that analyses publish on their own."""
    pages = {}
    for name, stored in record.context.sections.items():
        if stored.page:
            title = record.summary.analyses[name].title
            sections = [
                Section("about", "About this audit", [filing.published_facts(record)]),
                Section(name, title, stored.page),
            ]
            pages[page_name(name)] = Report(f"Bias audit: {_title(record)}", title, sections)
    return pages
