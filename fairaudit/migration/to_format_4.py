"""From format 3, which release 0.3.0 wrote, to format 4."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING

import numpy as np

from fairaudit.contract import State
from fairaudit.migration.step import UNROUNDED, Json, Step, StoredAudit

if TYPE_CHECKING:
    import xarray as xr

BUILT_IN = "fairaudit-toolkit"
FIRST_FAR = 10.0  # the standard deviations at which format 1's sine bases levelled off
FAMILIES = ("attributes", "pairs", "groups", "levels")
DOUBTS = {
    "labels-copy-scores": {
        "reason": "some labels are copies of the score",
        "advice": "Get labels that are made without sight of the score.",
    },
    "labels-do-not-cover": {
        "reason": "they do not cover everyone",
        "advice": "Get labels for the people who have none.",
    },
    "labels-unrepresentative": {
        "reason": "the labelled people differ from the rest",
        "advice": "Get labels that are drawn at random.",
    },
    "reference-partial": {
        "reason": "it is not broken down by every column",
        "advice": "Get a reference for every column, or labels.",
    },
}


def _design(roles: Json, config: Json) -> Json:
    aims = roles.get("aims", {})
    return {
        **{key: config.get(key) for key in ("weight", "count", "cluster", "strata")},
        "cuts": roles.get("cuts", {}),
        "comparators": roles.get("comparators", {}),
        "labelling": {
            "aims": [aims[number] for number in sorted(aims, key=int)],
            "most_rounds": roles.get("rounds", 0),
            "looks": roles.get("looks", 1),
            "planned_looks": roles.get("planned_looks", 1),
        },
        "has_model": roles.get("model", False),
    }


def _codebook(roles: Json) -> Json:
    return {
        "categories": roles.get("categories", {}),
        "control_categories": roles.get("control_categories", {}),
        "chances": roles.get("chance_groups", {}),
        "strata": roles.get("strata", []),
        "raters": roles.get("rater_names", []),
    }


def _window_nodes(audit: StoredAudit) -> list[xr.Dataset]:
    return [node for path, node in audit.nodes.items() if path.startswith(("/bias/", "/windows"))]


def _judge_windows(audit: StoredAudit) -> None:
    """Derive each window's status, which was not stored, from its band and the verdict's doubts."""
    summary, tolerance = audit.summary, audit.summary["tolerance"]["value"]
    doubts = (summary.get("scope") or {}).get("doubts", [])
    verdicts = {
        name: along["verdict"] for key in FAMILIES for name, along in summary.get(key, {}).items()
    }
    nodes = _window_nodes(audit)
    by_table = summary.get("basis") == "reference" and any(
        n.attrs.get("kind") == "bands" for n in nodes
    )
    for node in nodes:
        lower, upper = node["lower"].values, node["upper"].values
        passes = (lower >= -tolerance) & (upper <= tolerance)
        fails = (lower > tolerance) | (upper < -tolerance)
        status = np.select([fails, passes & (not doubts)], ["fail", "pass"], "inconclusive")
        status = status.astype(object)
        titles = node["along"].values if "along" in node else " × ".join(node["column"].values)
        unassessed = np.vectorize(verdicts.get)(titles, "") == "not-assessed"
        unassessed |= by_table and node.attrs.get("kind") != "bands"
        status[0] = np.where(unassessed, "not-assessed", status[0])
        node["status"] = node["lower"].dims, status
        node["doubt"] = node["lower"].dims, np.where(passes, "".join(doubts[:1]), "").astype(object)


class ToFormat4(Step):
    version = 4

    def summary(self, summary: Json) -> None:
        """A doubt was only a code, which the report put into words."""
        if scope := summary.get("scope"):
            scope["reasons"] = [{"code": code, **DOUBTS[code]} for code in scope.get("doubts", [])]

    def audit(self, audit: StoredAudit, state: State) -> None:
        """The case's untyped `roles` became a design and a codebook."""
        _judge_windows(audit)
        if "/case" in audit.nodes:  # the bands were rounded only when shown or forgotten
            for node in _window_nodes(audit):
                node.attrs[UNROUNDED] = 1
        roles = audit.context.pop("roles")
        audit.context["design"] = _design(roles, audit.provenance["config"])
        audit.context["codebook"] = _codebook(roles)
        if (people := audit.nodes.get("/reference/people")) is not None:
            people.attrs = {"codebook": json.dumps(_codebook(json.loads(people.attrs["names"])))}

    def arrays(self, state: State, description: Json) -> None:
        """Formats 2 and 3 passed on a correction of format 1 with its arrays as they were."""
        if "core.scaling" in state:  # format 1 kept each column's range there too
            state["core.scaling"] = state["core.scaling"][:, :2]
        for component in description["components"]:
            if component["distribution"] == BUILT_IN and f"{component['kind']}.warp" in state:
                state.setdefault(f"{component['kind']}.far", np.array(FIRST_FAR))
