"""From format 2, which release 0.2.0 wrote, to format 3."""

from fairaudit.contract import State
from fairaudit.contract.wording import NOT_SUPPLIED
from fairaudit.migration.step import Json, Step, StoredAudit

PUBLISHED = {
    "system": "Tool",
    "system_version": "Version",
    "distribution_date": "Distribution date of the tool",
    "data_source": "Source of the data",
    "auditor": "Auditor",
    "auditor_independence": "The auditor's independence",
    "exclusion_reason": "Why small categories are left out of the ratios",
}
CLAUSES = {
    "impact": ("Rates and impact ratios", "New York City Local Law 144; 29 CFR 1607.4(D)"),
    "adjusted-gap": ("Gaps with controls, and their drivers", "New York DFS Circular Letter 7"),
    "ratio-study": ("Level, uniformity and vertical equity", "IAAO Standard on Ratio Studies"),
}
ROLES = ("categories", "control_categories", "rater_names")
STATISTICS = {"excess": "value", "labels": "count", "floor": "pooled", "freedom": "df"}
BEST_TO_WORST = ("pass", "not-assessed", "inconclusive", "fail")


def _published_facts(provenance: Json) -> Json:
    """Return the table of facts that heads a published page."""
    filing = provenance["config"]["filing"]
    rows = [("Date of the audit", filing.get("audit_date") or provenance["created"][:10])]
    rows += [(title, filing.get(key) or NOT_SUPPLIED) for key, title in PUBLISHED.items()]
    return {"kind": "table", "columns": [], "rows": rows}


class ToFormat3(Step):
    version = 3

    def summary(self, summary: Json) -> None:
        """Format 3 gave an audit one status, and said which analyses count toward it."""
        if summary["correction"].get("uses") is None:  # it read every attribute
            summary["correction"]["uses"] = list(summary["attributes"])
        analyses = summary["analyses"].values()
        awaiting = any(finding["code"] == "labels-awaited" for finding in summary["findings"])
        has_verdict = summary["verdict"] != "not-assessed" or awaiting
        judged = has_verdict or any(
            analysis.get("named") and analysis.get("status") for analysis in analyses
        )
        # An unnamed analysis had a status too, which counted only in place of a verdict.
        for analysis in analyses:
            analysis["counts"] = analysis.get("named") or not judged
        statuses = [
            analysis["status"]
            for analysis in analyses
            if analysis["counts"] and analysis.get("status")
        ]
        if has_verdict or not statuses:
            statuses.append(summary["verdict"])
        summary.update(awaiting=awaiting, status=max(statuses, key=BEST_TO_WORST.index))

    def audit(self, audit: StoredAudit, state: State) -> None:
        context = audit.context
        context["roles"] = {key: context.pop(key) for key in ROLES if context.get(key)}
        if context.get("correction"):
            context["correction"]["reason"] = audit.summary["correction"]["reason"]
        for name, section in context["sections"].items():
            section["clauses"] = [CLAUSES[name]] if name in CLAUSES else []
            if section.get("page"):  # its facts used to be added when it was rendered
                section["page"].insert(0, _published_facts(audit.provenance))

    def correction(self, description: Json) -> None:
        """An unrecommended correction was exported without asking, and it may be in service."""
        description.setdefault("unrecommended", description.get("recommended") is False)

    def manifest(self, manifest: Json) -> None:
        manifest.update(clusters_comparable=False, keeps_comparisons=True)

    def receipt(self, receipt: Json) -> None:
        if statistics := receipt["kept"]["statistics"]:
            renamed = {STATISTICS.get(name, name): values for name, values in statistics.items()}
            receipt["kept"]["statistics"] = renamed
