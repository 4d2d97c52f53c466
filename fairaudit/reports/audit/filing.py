"""The parts that a filed report needs. It invents nothing that the auditor did not supply."""

from typing import Any

from fairaudit.reports.model import Bullets, Facts, Heading, Section, Signature, Table, Text
from fairaudit.reports.wording import NOT_SUPPLIED, number, options_text
from fairaudit.results.record import Record

MOST_FILES = 20
FIELDS = {
    "system": "System",
    "system_version": "Version",
    "purpose": "Purpose",
    "auditor": "Auditor",
    "data_source": "Source of the data",
    "labelling_procedure": "How the labels were made",
    "tolerance_rationale": "Why this tolerance",
    "monitoring": "Monitoring and records",
}
CLAUSES = [
    (
        "The system, its purpose, assumptions and trade-offs",
        "Filing; Training",
        "EU AI Act, Annex IV 1 and 2(b)",
    ),
    (
        "Data, labelling, and gaps in the data",
        "Filing; Findings; Provenance",
        "EU AI Act, Annex IV 2(d), Art. 10(2)",
    ),
    (
        "Metrics and thresholds fixed before testing",
        "Filing; Where the score is biased",
        "EU AI Act, Art. 9(8), Annex IV 4",
    ),
    (
        "Examination for bias, and mitigation",
        "Where the score is biased; The correction",
        "EU AI Act, Art. 10(2)(f–g)",
    ),
    (
        "Accuracy overall and by group; limitations",
        "The correction; Groups; Limitations",
        "EU AI Act, Annex IV 3, Art. 15",
    ),
    (
        "Dated and signed test report; changes",
        "Signature; a review's history page",
        "EU AI Act, Annex IV 2(g) and 6",
    ),
    (
        "Monitoring after deployment; records",
        "Filing; a review's history page",
        "EU AI Act, Art. 72, Art. 18",
    ),
    ("Scoring rates and impact ratios", "Groups", "New York City Local Law 144"),
    (
        "Soundness, outcomes analysis, monitoring",
        "The whole report",
        "US bank guidance on model risk",
    ),
]
LIMITATIONS = [
    "The audit takes the labels as fair. A bias that they share with the score cannot be seen.",
    "Bands and intervals assume labels drawn at random or with known chances, and independent "
    "except within declared clusters. Their error rates are approximate, and were checked by "
    "simulation.",
    "Only the named attributes, their pairs and the named groups were examined, and only for "
    "differences in the mean gap. A bias in a region much smaller than a tenth of the rows can "
    "average away.",
    "The audit shows association, not cause. Correlated attributes share a bias.",
    "An interval's coverage is an average over all rows, not a promise for each person or group.",
    "The results hold for this population at this time, and the correction only within the "
    "range of the data that it was fitted on.",
]


def _filing(record: Record) -> Section:
    supplied, tolerance = (
        record.stored_provenance["config"]["filing"],
        record.stored_summary["tolerance"],
    )
    origin = (
        "declared in the audit's settings"
        if tolerance["declared"]
        else "not declared: a default was used"
    )
    facts = [(title, supplied[key] or NOT_SUPPLIED) for key, title in FIELDS.items()]
    facts.insert(
        -2, ("Tolerance", f"{number(tolerance['value'], 6)} (in points of the score), {origin}")
    )
    caution = (
        "This map is an aid to the reader. It is no claim of compliance and no legal advice. "
        "A section is present only if the audit was given what it needs."
    )
    clauses = Table(["Content", "Section", "Asked for by"], CLAUSES)
    return Section(
        "filing", "Filing", [Facts(facts), Heading("Sections and clauses"), Text(caution), clauses]
    )


def components_table(components: list[dict[str, Any]]) -> Table:
    rows = [
        [
            part["kind"],
            part["name"],
            f"{part['distribution']} {part['version']}",
            options_text(part["options"]),
        ]
        for part in components
    ]
    return Table(["Kind", "Component", "Provided by", "Options"], rows, "Components")


def _provenance(record: Record) -> Section:
    provenance = record.stored_provenance
    config = {
        k: v for k, v in provenance["config"].items() if k != "filing" and v not in (None, [], {})
    }
    facts = [
        ("Made", provenance["created"]),
        (
            "Versions",
            ", ".join(f"{name} {version}" for name, version in provenance["versions"].items()),
        ),
        ("Settings", options_text(config)),
    ]
    files = provenance["inputs"]
    facts += [
        (f"{f['role'].capitalize()}: {f['name']}", f"SHA-256 {f['sha256']}")
        for f in files[-MOST_FILES:]
    ]
    if len(files) > MOST_FILES:
        facts.append(("Other input files", f"{len(files) - MOST_FILES:,}, listed in manifest.json"))
    checking = Text(
        "The command fairaudit verify checks the audit folder against its manifest, and with "
        "--rerun recomputes the numbers."
    )
    components = [components_table(provenance["components"])] if provenance["components"] else []
    return Section("provenance", "Provenance", [Facts(facts), *components, checking])


def sections(record: Record) -> list[Section]:
    return [
        _filing(record),
        Section("limitations", "Limitations", [Bullets(LIMITATIONS)]),
        _provenance(record),
        Section("signature", "Signature", [Signature()]),
    ]
