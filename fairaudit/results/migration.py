"""Older formats become today's here, once, after their hashes have been checked.

Nothing else in fairaudit knows an older format. The files themselves are never rewritten.
"""

import json
from dataclasses import asdict
from typing import Any

import xarray as xr

from fairaudit.contract import State
from fairaudit.contract.blocks import Table, facts
from fairaudit.contract.wording import NOT_SUPPLIED
from fairaudit.correction.description import Description
from fairaudit.correction.schema import Schema
from fairaudit.evidence.summary import AnalysisSummary, Summary, counting, worst
from fairaudit.results import first_analyses
from fairaudit.version import FORMAT_VERSION

Json = dict[str, Any]
FAMILIES = ("attributes", "pairs", "groups")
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
ROLES = {
    "categories": "categories",
    "control_categories": "control_categories",
    "rater_names": "raters",
}


def _extremes(summary: Json) -> Json:
    """Format 1 had no largest bias and nobody `affected`. Its extreme windows tell both."""
    every = [along for key in FAMILIES for along in summary[key].values()]
    sides = sorted(
        (
            (sign * window[limit], side, window)
            for along in every
            for key, limit, side, sign in (
                ("highest", "lower", "high", 1),
                ("lowest", "upper", "low", -1),
            )
            if (window := along.get(key)) and window[limit] is not None
        ),
        key=lambda one: -one[0],
    )
    reaches: list[Any] = [
        None if along.get("unjudged_windows") else along.get("reach") for along in every
    ]
    return {
        "basis": "labels",
        "largest_bias": {
            "lower": max([0, *(least for least, _, _ in sides)]),
            "upper": None if None in reaches else max(reaches),
        },
        "affected": [
            {"where": at["where"], "share": at["share"], "direction": side, "clearest": at}
            for least, side, at in sides
            if least > summary["tolerance"]["value"]
        ],
    }


def migrated_summary(stored: Json) -> Json:
    if stored["format_version"] == FORMAT_VERSION:
        return stored
    summary: Json = stored | {"format_version": FORMAT_VERSION}
    if stored["format_version"] == 1:
        summary |= _extremes(stored) if stored["offset"] else {"unassessed": "no-labels"}
        summary["analyses"] = first_analyses.summaries(stored)
    if stored["correction"].get("uses") is None:  # it was not stored, and was every attribute
        summary["correction"] = stored["correction"] | {"uses": list(stored["attributes"])}
    # An unnamed analysis used to have a status too, which counted only in place of a verdict.
    analyses = {name: AnalysisSummary(**one) for name, one in summary["analyses"].items()}
    judged = stored["verdict"] != "not-assessed" or any(
        a.named and a.status for a in analyses.values()
    )
    awaiting = any(finding["code"] == "labels-awaited" for finding in stored["findings"])
    analyses = {
        name: one.model_copy(update={"counts": one.named or not (judged or awaiting)})
        for name, one in analyses.items()
    }
    status = worst(counting(stored["verdict"], awaiting, analyses).values())
    summary |= {"analyses": analyses, "awaiting": awaiting, "status": status}
    return Summary.model_validate(summary).model_dump(mode="json")


def _first_correction(summary: Json, provenance: Json, context: Json, state: State) -> Description:
    """Format 1's correction knew no groups, and kept the columns' ranges in its scaling."""
    config, correction = provenance["config"], summary["correction"]
    columns = Schema(
        score=config["score"],
        id=config["id"],
        attributes=tuple(sorted(config["attributes"])),
        features=context["coding"],
        groups={},
        instruments=tuple(sorted(config["instruments"])),
        ranges={},
    )
    names = [columns.score, *columns.attributes, *columns.feature_columns]
    ranges = dict(zip(names, state["core.scaling"][:, 2:].tolist(), strict=True))
    return Description(
        method_version=1,
        kind="two-step",
        components=provenance["components"][:2],
        columns=columns.changed(ranges={n: ranges[n] for n in ranges if n in columns.numeric}),
        seed=config["seed"],
        **{key: correction[key] for key in ("half_width", "coverage", "recommended")},
    )


def _case(node: xr.Dataset, context: Json) -> xr.Dataset:
    if "weight" in node and "inclusion_probability" not in node:
        node["inclusion_probability"] = 1 / node["weight"]
    if groups := context["codebook"].get("categories"):
        node.coords["group"] = xr.Variable("group", list(groups)).astype(object)
    return node.drop_vars("weight", errors="ignore")


def _published_facts(provenance: Json) -> Table:
    given = provenance["config"]["filing"]
    date = "Date of the audit", given.get("audit_date") or provenance["created"][:10]
    return facts(
        [date, *((title, given.get(key) or NOT_SUPPLIED) for key, title in PUBLISHED.items())]
    )


def migrated(tree: xr.DataTree, state: State) -> xr.DataTree:
    """An audit's result.nc or kept.nc, as today's format has it."""
    if tree.attrs["format_version"] == FORMAT_VERSION:
        return tree
    summary, provenance, context = (
        json.loads(tree.attrs[name]) for name in ("summary", "provenance", "context")
    )
    nodes = {node.path: node.to_dataset(inherit=False) for node in tree.subtree}
    context["codebook"] = {new: context.pop(old) for old, new in ROLES.items() if context.get(old)}
    context["design"] = {key: provenance["config"].get(key) for key in ("weight", "cluster")}
    if (people := nodes.get("/reference/people")) is not None:
        people.attrs = {"codebook": people.attrs["names"]}
    if tree.attrs["format_version"] == 1:
        blocks = first_analyses.sections(summary, nodes)
        context["sections"] = {n: {"blocks": list(map(asdict, own))} for n, own in blocks.items()}
        if summary["correction"]["fitted"]:
            correction = _first_correction(summary, provenance, context, state)
            context["correction"] = correction.model_dump(mode="json")
    if context.get("correction"):
        context["correction"]["reason"] = summary["correction"]["reason"]
    for name, section in context["sections"].items():
        section["clauses"] = [CLAUSES[name]] if name in CLAUSES else []
        if section.get("page"):  # whose facts were added when it was rendered
            section["page"].insert(0, asdict(_published_facts(provenance)))
    if "/case" in nodes:
        nodes["/case"] = _case(nodes["/case"], context)
    texts = {"summary": migrated_summary(summary), "provenance": provenance, "context": context}
    attrs = {name: json.dumps(value) for name, value in texts.items()}
    nodes["/"] = xr.Dataset(attrs=attrs | {"format_version": FORMAT_VERSION})
    return xr.DataTree.from_dict(nodes)


def migrated_review(stored: Json) -> Json:
    """Format 1 said `works` of a correction that was merely not shown to fail."""
    in_use = stored.get("correction_in_use")
    if in_use and in_use["status"] == "works" and in_use.get("verdict") != "pass":
        return stored | {"correction_in_use": in_use | {"status": "unclear"}}
    return stored


def migrated_kept(kept: Json) -> Json:
    """Format 2 had other names for a forgotten period's statistics."""
    names = {"excess": "value", "labels": "count", "floor": "pooled", "freedom": "df"}
    own = kept["statistics"] and {names.get(key, key): v for key, v in kept["statistics"].items()}
    return kept | {"statistics": own}
