"""The parts that a filed report needs. It invents nothing that the auditor did not supply."""

from collections.abc import Iterator, Sequence

from fairaudit.contract.blocks import Link, Section, Table, Text, bullets, facts, heading
from fairaudit.contract.wording import NOT_SUPPLIED, number
from fairaudit.inputs.settings import Settings
from fairaudit.registry import ComponentDescription
from fairaudit.reports.audit.sentences import scale_of, worth
from fairaudit.reports.wording import options_text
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
    "tolerance_rationale": "Why these limits",
    "changes": "Changes since the last audit",
    "monitoring": "Monitoring and records",
    "deletion": "Deletion of sensitive data",
}
EU = "EU AI Act,"
# Each row is shown only if the report has its section.
CLAUSES = [
    ("filing", "The system, its version and purpose", f"{EU} Annex IV 1"),
    ("filing", "The audit's data", f"{EU} Annex IV 2(g)"),
    ("filing", "Thresholds fixed before testing", f"{EU} Art. 9(8), Annex IV 4"),
    ("filing", "Changes, monitoring and records", f"{EU} Annex IV 6 and 9, Art. 72, Art. 18"),
    ("filing", "Deletion of special-category data", f"{EU} Art. 4a(1)(d–e), formerly Art. 10(5)"),
    ("bias", "Examination for bias", f"{EU} Art. 10(2)(f), Annex IV 2(g)"),
    ("bias", "Outcomes analysis", "US bank guidance on model risk, SR 26-2"),
    ("correction", "Mitigation", f"{EU} Art. 10(2)(g)"),
    ("limitations", "Limitations", f"{EU} Annex IV 3"),
    ("signature", "A dated and signed report", f"{EU} Annex IV 2(g)"),
]
CAUTION = "This map is an aid to the reader. It is no claim of compliance and no legal advice."
CHECKING = (
    "The command fairaudit verify checks the audit folder against its manifest, and with --rerun "
    "recomputes the numbers. Only a digest that is kept elsewhere shows that it was not resealed."
)


def _limitations(record: Record) -> Iterator[str]:
    """Yield the limitations that apply to what this audit did."""
    summary, basis = record.summary, record.summary.basis or ""
    if "labels" in basis:
        yield (
            "The audit takes the labels as fair. A bias that they share with the score cannot be "
            "seen."
        )
        yield (
            "Bands assume labels that were drawn at random or with known chances, and that are "
            "independent except within declared clusters. Their error rates are approximate, and "
            "were checked by simulation."
        )
    if "reference" in basis:
        yield "The audit takes the reference as fair, and as describing people like these."
    if basis:
        yield (
            "The verdict is on mean gaps, along the named columns and their pairs. A bias of a "
            "few people can average away, and so can one that only three columns together would "
            "show."
        )
    else:
        yield "Only the named columns were examined, and only by the tests in this report."
    if summary.verdict == "pass" and summary.scope and summary.scope.unseen:
        yield "A pass assumes that no unlabelled row has a gap far beyond every gap that was seen."
    for section in record.context.sections.values():
        yield from section.limitations
    yield "The audit shows association, not cause. Its results hold for these people at this time."
    if summary.correction.fitted:
        yield "The correction holds only within the range of the data that it was fitted on."
    if summary.correction.half_width is not None:
        yield (
            "An interval's coverage is an average over all rows, not a promise for each person or "
            "group."
        )


def _limits(record: Record) -> list[tuple[str, str]]:
    """Return the name and value of each limit by which a test that counts was judged."""
    summary, counting, limits = record.summary, record.summary.counting(), []
    if summary.verdict != "not-assessed":
        tolerance = summary.tolerance
        amount = scale_of(summary).amount(tolerance.value, digits=6)
        if points := worth(summary, tolerance.value):
            amount += f" ({points})"
        origin = (
            "declared in the audit's settings" if tolerance.declared else "a default, not declared"
        )
        limits.append(("Tolerance", f"{amount}, {origin}"))
    for name, section in record.context.sections.items():
        if name in counting:
            limits += section.limits
    return limits


def _facts(record: Record) -> Table:
    supplied = dict(record.settings.filing)
    pairs = [("Date of the audit", supplied["audit_date"] or record.provenance.created[:10])]
    for key, title in FIELDS.items():
        if key == "tolerance_rationale":
            pairs += _limits(record)
        if supplied[key] or key != "labelling_procedure" or record.summary.rows["labelled"]:
            pairs.append((title, supplied[key] or NOT_SUPPLIED))
    return facts(pairs)


def sections(record: Record, earlier: Sequence[Section]) -> list[Section]:
    """Return the filing, limitations and signature sections.

    The map of legal clauses also refers to the `earlier` sections.
    """
    later = [
        Section("limitations", "Limitations", bullets(_limitations(record))),
        Section("signature", "Signature", [Text(line, style="signature") for line in SIGNED]),
    ]
    titles = {"filing": "Filing"} | {section.name: section.title for section in (*earlier, *later)}
    from_analyses = [
        (name, *clause_row)
        for name, stored in record.context.sections.items()
        for clause_row in stored.clauses
    ]
    in_order = sorted([*CLAUSES, *from_analyses], key=lambda row: [*titles, row[0]].index(row[0]))
    rows = [[content, titles[name], clause] for name, content, clause in in_order if name in titles]
    links = [Link(title, f"#{name}") for name, title in titles.items()]
    clauses = Table(["Content", "Section", "Asked for by"], rows, links=links)
    blocks = (_facts(record), heading("Sections and clauses"), Text(CAUTION), clauses)
    return [Section("filing", "Filing", blocks), *later]


def components_table(components: Sequence[ComponentDescription]) -> Table:
    """Return a table of the components, with their providers and options."""
    rows = [
        [part.kind, part.name, f"{part.distribution} {part.version}", options_text(part.options)]
        for part in components
    ]
    return Table(["Kind", "Component", "Provided by", "Options"], rows, "Components")


def provenance_section(record: Record) -> Section:
    """Return the appendix of versions, settings and input hashes."""
    provenance, files = record.provenance, record.provenance.inputs
    defaults = {name: field.default for name, field in Settings.model_fields.items()}
    config = {
        key: value
        for key, value in provenance.config.items()
        if key != "filing" and value != defaults.get(key)
    }
    pairs = [
        ("Made", provenance.created),
        ("Method version", number(provenance.method_version)),
        ("Versions", ", ".join(map(" ".join, provenance.versions.items()))),
        ("Settings, other than the defaults", options_text(config)),
        *(
            (f"{file.role.capitalize()}: {file.name}", f"SHA-256 {file.sha256}")
            for file in files[-MOST_FILES:]
        ),
    ]
    if len(files) > MOST_FILES:
        pairs.append(("Other input files", f"{len(files) - MOST_FILES:,}, listed in manifest.json"))
    blocks = (facts(pairs), components_table(provenance.components), Text(CHECKING))
    return Section("provenance", "Technical appendix: provenance", blocks)
