"""The parts that a filed report needs. It invents nothing that the auditor did not supply."""

from collections.abc import Sequence

from fairaudit.contract.blocks import (
    Link,
    Section,
    Table,
    Text,
    bullets,
    facts,
    heading,
)
from fairaudit.contract.wording import number
from fairaudit.registry import Described
from fairaudit.reports.wording import NOT_SUPPLIED, options_text
from fairaudit.results.record import Record

MOST_FILES = 20
SIGNED = ("Name", "Date", "Signature")
FIELDS = {
    "system": "System",
    "system_version": "Version",
    "purpose": "Purpose",
    "auditor": "Auditor",
    "data_source": "Source of the data",
    "labelling_procedure": "How the labels were made",
    "tolerance_rationale": "Why this tolerance",
    "changes": "Changes since the last audit",
    "monitoring": "Monitoring and records",
    "deletion": "Deletion of sensitive data",
}
PUBLISHED = {
    "system": "Tool",
    "system_version": "Version",
    "distribution_date": "Distribution date of the tool",
    "data_source": "Source of the data",
    "auditor": "Auditor",
    "auditor_independence": "The auditor's independence",
    "exclusion_reason": "Why small categories are left out of the ratios",
}
EU = "EU AI Act,"
# Each row is shown only if the report has its section.
CLAUSES = [
    ("filing", "The system, its version and purpose", f"{EU} Annex IV 1"),
    ("filing", "The audit's data and labelling", f"{EU} Annex IV 2(g)"),
    ("filing", "Thresholds fixed before testing", f"{EU} Art. 9(8), Annex IV 4"),
    ("filing", "Changes, monitoring and records", f"{EU} Annex IV 6 and 9, Art. 72, Art. 18"),
    ("filing", "Deletion of special-category data", f"{EU} Art. 4a(1)(d–e), formerly Art. 10(5)"),
    ("bias", "Examination for bias", f"{EU} Art. 10(2)(f), Annex IV 2(g)"),
    ("bias", "Accuracy by group", f"{EU} Annex IV 3, Art. 15"),
    ("bias", "Outcomes analysis", "US bank guidance on model risk, SR 26-2"),
    ("correction", "Mitigation", f"{EU} Art. 10(2)(g)"),
    ("impact", "Rates and impact ratios", "New York City Local Law 144; 29 CFR 1607.4(D)"),
    ("groups", "Scoring rates and impact ratios", "New York City Local Law 144"),
    ("adjusted-gap", "Gaps with controls, and their drivers", "New York DFS Circular Letter 7"),
    ("ratio-study", "Level, uniformity and vertical equity", "IAAO Standard on Ratio Studies"),
    ("limitations", "Limitations", f"{EU} Annex IV 3"),
    ("signature", "A dated and signed report", f"{EU} Annex IV 2(g)"),
]
CAUTION = "This map is an aid to the reader. It is no claim of compliance and no legal advice."
CHECKING = (
    "The command fairaudit verify checks the audit folder against its manifest, and with --rerun "
    "recomputes the numbers. Only a digest that is kept elsewhere shows that it was not resealed."
)
LIMITATIONS = [
    "The audit takes the labels as fair. A bias that they share with the score cannot be seen.",
    "Bands and intervals assume labels drawn at random or with known chances, and independent "
    "except within declared clusters. Their error rates are approximate, and were checked by "
    "simulation.",
    "Only the named attributes, their pairs and the named groups were examined, and only for "
    "differences in the mean gap. A bias in a region much smaller than a tenth of the rows can "
    "average away.",
    "A pass assumes that no unlabelled row has a gap far beyond every gap that was seen.",
    "The audit shows association, not cause. Correlated attributes share a bias.",
    "An interval's coverage is an average over all rows, not a promise for each person or group.",
    "The results hold for this population at this time, and the correction only within the "
    "range of the data that it was fitted on.",
]


def _supplied(record: Record, fields: dict[str, str]) -> list[tuple[str, str]]:
    given = dict(record.settings.filing)
    return [(title, given[key] or NOT_SUPPLIED) for key, title in fields.items()]


def _audit_date(record: Record) -> tuple[str, str]:
    return "Date of the audit", record.settings.filing.audit_date or record.provenance.created[:10]


def published_facts(record: Record) -> Table:
    return facts([_audit_date(record), *_supplied(record, PUBLISHED)])


def sections(record: Record, earlier: Sequence[Section]) -> list[Section]:
    tolerance, pairs = record.summary.tolerance, [_audit_date(record), *_supplied(record, FIELDS)]
    origin = "declared in the audit's settings" if tolerance.declared else "a default, not declared"
    amount = record.summary.scale.restored().amount(tolerance.value, digits=6)
    pairs.insert(-4, ("Tolerance", f"{amount}, {origin}"))
    later = [
        Section("limitations", "Limitations", bullets(LIMITATIONS)),
        Section("signature", "Signature", [Text(line, style="signature") for line in SIGNED]),
    ]
    titles = {"filing": "Filing"} | {section.name: section.title for section in (*earlier, *later)}
    rows = [[content, titles[name], clause] for name, content, clause in CLAUSES if name in titles]
    links = [Link(title, f"#{name}") for name, title in titles.items()]
    clauses = Table(["Content", "Section", "Asked for by"], rows, links=links)
    blocks = (facts(pairs), heading("Sections and clauses"), Text(CAUTION), clauses)
    return [Section("filing", "Filing", blocks), *later]


def components_table(components: Sequence[Described]) -> Table:
    rows = [
        [part.kind, part.name, f"{part.distribution} {part.version}", options_text(part.options)]
        for part in components
    ]
    return Table(["Kind", "Component", "Provided by", "Options"], rows, "Components")


def provenance_section(record: Record) -> Section:
    provenance, files = record.provenance, record.provenance.inputs
    config = {
        k: v for k, v in provenance.config.items() if k != "filing" and v not in (None, [], {})
    }
    pairs = [
        ("Made", provenance.created),
        ("Method version", number(provenance.method_version)),
        ("Versions", ", ".join(map(" ".join, provenance.versions.items()))),
        ("Settings", options_text(config)),
        *((f"{f.role.capitalize()}: {f.name}", f"SHA-256 {f.sha256}") for f in files[-MOST_FILES:]),
    ]
    if len(files) > MOST_FILES:
        pairs.append(("Other input files", f"{len(files) - MOST_FILES:,}, listed in manifest.json"))
    blocks = (facts(pairs), components_table(provenance.components), Text(CHECKING))
    return Section("provenance", "Technical appendix: provenance", blocks)
