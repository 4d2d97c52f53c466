"""How many people lack an attribute, a feature or their chances, in a table or a part of one."""

from collections import Counter

import numpy as np

from fairaudit.contract import Array, Case, Finding
from fairaudit.contract.wording import counted
from fairaudit.errors import listed

Blanks = Counter[tuple[str, ...]]  # by the kind of column, and then the columns' names


def counted_in(case: Case, people: Array, had_gap: Array) -> Blanks:
    """Count the blanks. `people` is how many are audited in each row."""
    lacking: dict[tuple[str, ...], Array] = {
        ("attribute", name): np.isnan(case.attribute(name)) for name in case.attribute_names
    }
    lacking[("feature",)] = had_gap & ~np.any([*lacking.values()], axis=0)
    for chances in case.chances.values():
        lacking["chances", *chances] = np.isnan(next(iter(chances.values())))
    return Counter({key: int((people * rows).sum()) for key, rows in lacking.items()})


def findings(blanks: Blanks) -> list[Finding]:
    """Return a note on each kind of blank that anybody has."""
    notes = []
    for (kind, *names), people in (+blanks).items():
        rows = counted(people, "row")
        if kind == "attribute":
            message = (
                f"{counted(people, 'row has', 'rows have')} no {names[0]!r}. They are judged on "
                "all else that they have, and a correction gives them no score."
            )
            notes.append(Finding("attribute-unknown", message, "note"))
        elif kind == "feature":
            message = f"A feature is blank in {rows}, and its median or no category stands in."
            notes.append(Finding("features-filled", message, "note"))
        else:
            message = (
                f"The chances in {listed(names)} are blank or all zero in {rows}. Those people "
                "count as of unknown category."
            )
            notes.append(Finding("categories-unknown", message, "note"))
    return notes
