"""Whose pay a gap is a share of. The law says men's."""

from collections.abc import Sequence

import numpy as np

from fairaudit.contract import Array, Case, Categorical, QuestionError
from fairaudit.contract.privacy import FEWEST_PEOPLE
from fairaudit.contract.roles import is_answer
from fairaudit.contract.splits import Split
from fairaudit.contract.wording import several
from fairaudit_plugins.analyses.common.comparators import require_an_answer

MEN = {
    *("male", "males", "man", "men", "homme", "hommes", "masculin", "mann", "männer", "männlich"),
    *("hombre", "hombres", "varón", "masculino", "homem", "homens", "uomo", "uomini", "maschio"),
    *("mannen", "mand", "män", "mies", "mężczyzna", "muž"),
}
WOMEN = {
    *("female", "females", "woman", "women", "femme", "femmes", "féminin", "frau", "frauen"),
    *("weiblich", "mujer", "mujeres", "femenino", "feminino", "mulher", "mulheres", "donna"),
    *("donne", "femmina", "vrouw", "vrouwen", "kvinde", "kvinna", "kvinne", "kvinnor", "nainen"),
    *("kobieta", "žena", "f", "w"),
}
# Beside H or V, an M is a woman in Spanish and Portuguese. Beside S, it may be "married".
NOT_BESIDE_M = {"h", "v", "s"}
MOSTLY = 0.9  # of the workers, whom two categories hold in a column of sex
LARGE = 0.02  # of the workers


def men_among(names: Sequence[str]) -> str | None:
    """Return the category of men, if the labels cannot be mistaken."""
    labels = {name.casefold().rstrip("."): name for name in names}
    men = [name for label, name in labels.items() if label in MEN or label == "m"]
    mistakable = "m" in labels and bool(labels.keys() & NOT_BESIDE_M)
    return men[0] if len(men) == 1 and labels.keys() & WOMEN and not mistakable else None


def _may_be_sex(group: Categorical) -> bool:
    """Return whether two categories hold nearly everyone who answered."""
    counts = np.sort(group.answered().counts)
    return bool(counts[-2:].sum() >= MOSTLY * counts.sum())


def is_named_sex(case: Case, column: str) -> bool:
    """Return whether the column may be sex, and has a named comparator."""
    groups = case.census.groups
    return column in case.comparators and column in groups and _may_be_sex(groups[column])


def with_men_as_comparator(case: Case) -> Case:
    """Return the case with men as the comparator, unless the user named another.

    If the labels do not tell which group is sex, each that may be needs a named comparator.
    """
    groups = case.census.groups
    labels = {column: list(filter(is_answer, group.names)) for column, group in groups.items()}
    all_labels = labels | {column: list(chances) for column, chances in case.chances.items()}
    men = {
        column: category for column, names in all_labels.items() if (category := men_among(names))
    }
    several_answers = [column for column, names in labels.items() if len(names) > 1]
    likely = [column for column in several_answers if _may_be_sex(groups[column])]
    in_doubt = [] if men else likely or several_answers
    for column in in_doubt:
        if column not in case.comparators:
            raise QuestionError(
                f"A pay gap is a share of men's pay, and the labels of {column!r} do not tell who "
                f"they are: {several(list(map(repr, labels[column])))}. Name the men, or the "
                f'category to set the others against: --comparator "{column}=CATEGORY".'
            )
    return case.with_comparators(men | case.comparators)


def comparator_of(split: Split, mean_pay: Array) -> int:
    """Return the position of the named comparator, or else of the best-paid large category."""
    if split.named_comparator is not None:
        return split.named_comparator
    large = split.rows >= max(LARGE * len(split.case.census), FEWEST_PEOPLE)
    best_paid = int(np.lexsort((mean_pay, large))[-1])
    require_an_answer(split, best_paid)
    return best_paid
