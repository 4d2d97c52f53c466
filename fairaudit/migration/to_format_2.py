"""From format 1, which release 0.1.0 wrote, to format 2."""

from typing import Any

import numpy as np

from fairaudit.contract import State
from fairaudit.migration import first_analyses
from fairaudit.migration.step import Json, Step, StoredAudit

FAMILIES = ("attributes", "pairs", "groups")
EXTREMES = (("highest", "lower", "high", 1), ("lowest", "upper", "low", -1))


def _extremes(summary: Json) -> Json:
    """Derive the largest bias and who is `affected`, which format 1 lacked, from its windows."""
    families = [along for key in FAMILIES for along in summary[key].values()]
    sides = []
    for along in families:
        for key, limit, side, sign in EXTREMES:
            if (window := along.get(key)) and window[limit] is not None:
                sides.append((sign * window[limit], side, window))
    sides.sort(key=lambda extreme: -extreme[0])
    reaches: list[Any] = [
        None if along.get("unjudged_windows") else along.get("reach") for along in families
    ]
    return {
        "basis": "labels",
        "largest_bias": {
            "lower": max([0, *(least for least, _, _ in sides)]),
            "upper": None if None in reaches else max(reaches),
        },
        "affected": [
            {
                "where": window["where"],
                "share": window["share"],
                "direction": side,
                "clearest": window,
            }
            for least, side, window in sides
            if least > summary["tolerance"]["value"]
        ],
    }


def _description(audit: StoredAudit, state: State) -> Json:
    """Build the description of a correction of format 1.

    Format 1's correction knew no groups, and kept the columns' ranges in its scaling.
    """
    config, coding = audit.provenance["config"], audit.context["coding"]
    attributes = sorted(config["attributes"])
    numeric = [name for name, rule in coding.items() if not isinstance(rule, list)]
    dummies = [f"{name} = {c}" for name in coding if name not in numeric for c in coding[name]]
    columns = [config["score"], *attributes, *sorted(numeric + dummies)]
    ranges = zip(columns, state["core.scaling"][:, 2:].tolist(), strict=True)
    correction = audit.summary["correction"]
    return {
        "method_version": 1,
        "kind": "two-step",
        "components": audit.provenance["components"][:2],
        "columns": {
            "score": config["score"],
            "id": config["id"],
            "attributes": attributes,
            "features": coding,
            "groups": {},
            "instruments": sorted(config["instruments"]),
            "ranges": {name: ends for name, ends in ranges if name not in dummies},
        },
        "seed": config["seed"],
        **{key: correction[key] for key in ("half_width", "coverage", "recommended")},
    }


class ToFormat2(Step):
    version = 2

    def summary(self, summary: Json) -> None:
        summary.update(_extremes(summary) if summary["offset"] else {"unassessed": "no-labels"})
        summary["analyses"] = first_analyses.summaries(summary)

    def audit(self, audit: StoredAudit, state: State) -> None:
        sections = first_analyses.sections(audit.summary, audit.nodes)
        audit.context["sections"] = {name: {"blocks": blocks} for name, blocks in sections.items()}
        if audit.summary["correction"]["fitted"]:
            audit.context["correction"] = _description(audit, state)
        if (case := audit.nodes.get("/case")) is None:
            return
        if "weight" in case:
            case["inclusion_probability"] = 1 / case["weight"]
            del case["weight"]
        if groups := audit.context["categories"]:
            case.coords["group"] = "group", np.array(list(groups), dtype=object)

    def manifest(self, manifest: Json) -> None:
        manifest["needs_seal"] = False

    def review(self, review: Json) -> None:
        """Format 1 said `works` of a correction that was merely not shown to fail."""
        in_use = review.get("correction_in_use")
        if in_use and in_use["status"] == "works" and in_use.get("verdict") != "pass":
            in_use["status"] = "unclear"
