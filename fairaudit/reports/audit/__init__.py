"""The audit report: a pure function of the stored result, with a module for each part."""

from fairaudit.reports.audit import bias, correction, description, filing, verdict
from fairaudit.reports.charts import report_blocks
from fairaudit.reports.model import Report, Section, Text
from fairaudit.reports.wording import count
from fairaudit.results.record import Record


def audit_report(record: Record) -> Report:
    summary, provenance = record.stored_summary, record.stored_provenance
    sections = [
        verdict.section(summary),
        verdict.findings_section(summary),
        bias.section(record),
        description.groups_section(record),
        correction.section(record),
        description.decisions_section(record),
        description.dependence_section(record),
        *(
            Section(
                name,
                one.title,
                [Text(one.headline), *report_blocks(record.context.sections[name].blocks)],
            )
            for name, one in record.summary.analyses.items()
            if name not in ("impact", "decisions", "dependence")
        ),
        correction.training_section(record),
        *filing.sections(record),
    ]
    rows = summary["rows"]
    return Report(
        title=f"Bias audit: {provenance['config']['filing']['system'] or summary['score']}",
        subtitle=(
            f"{count(rows['used'])} of {count(rows['read'])} rows used · "
            f"{count(rows['labelled'])} labelled · {provenance['created'][:10]}"
        ),
        verdict=summary["verdict"],
        headline=verdict.headline(summary),
        sections=[section for section in sections if section is not None],
        summary=summary,
    )
