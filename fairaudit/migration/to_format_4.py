"""From format 3, which release 0.3.0 wrote, to format 4."""

import json

import numpy as np

from fairaudit.contract import State
from fairaudit.migration.step import Json, Step, StoredAudit

BUILT_IN = "fairaudit-toolkit"
FIRST_FAR = 10.0  # the standard deviations at which format 1's sine bases levelled off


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


class ToFormat4(Step):
    version = 4

    def audit(self, audit: StoredAudit, state: State) -> None:
        """The case's untyped `roles` became a design and a codebook."""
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
