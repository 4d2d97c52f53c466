"""The reasons why a small paired change may not mean that people are treated alike."""

from collections.abc import Iterator, Sequence

import numpy as np

from fairaudit.contract import Audited, Doubt, Metric
from fairaudit.contract.wording import joined, percent
from fairaudit_plugins.analyses.paired.stand_ins import Search, StandIn
from fairaudit_plugins.analyses.paired.swaps import Swap
from fairaudit_plugins.analyses.paired.trials import NOISE, Trial

LEAST_MENTIONED = 0.9


def stand_ins(audited: Audited, swaps: Sequence[Swap]) -> dict[str, list[StandIn]]:
    """Return, by declared column, the inputs that carry it and that its fullest swap leaves."""
    case, model = audited.case, audited.model
    assert model is not None
    fullest = {swap.column: swap for swap in swaps if swap.column not in case.chances}
    # What restates another declared column is tested with that column.
    spared = [name for swap in swaps if not swap.signals for name in swap.moved]
    return {
        column: list(Search(case, column).stand_ins(model.inputs, swap, spared))
        for column, swap in fullest.items()
    }


def is_read(audited: Audited, name: str, count: int, rng: np.random.Generator) -> bool:
    """Tell whether other people's values of an input change a score, for `count` people.

    It scores twice as many rows.
    """
    model = audited.model
    assert model is not None
    people = rng.permutation(len(audited.case))[:count]
    donors = rng.integers(len(audited.case), size=count)
    scores = [model(Swap(name, [name], []).rows(model.inputs, people, d)) for d in (people, donors)]
    return bool(np.abs(scores[1] - scores[0]).max() > NOISE * np.ptp(audited.case.score))


def stand_in_doubts(column: str, inputs: Sequence[StandIn]) -> Iterator[Doubt]:
    if mixing := [stand_in.name for stand_in in inputs if stand_in.mixes]:
        yield Doubt(
            "input-mixes-column",
            f"the model reads {joined(mixing)}, which is worked out from {column} and something "
            "else, and could not be changed with it",
            "Give the model as a function that works such inputs out from the plain columns.",
            bars=("pass", "fail"),
            along=column,
        )
    if places := [
        f"the word {stand_in.word!r} in {stand_in.name}" if stand_in.word else stand_in.name
        for stand_in in inputs
        if not stand_in.mixes
    ]:
        yield Doubt(
            "stand-in-not-changed",
            f"the model can tell {column} from {joined(places)}, which stayed as it was",
            f"Name a column with such words in paired.signals for {column}, or give the model as a "
            "function that writes them from the plain columns.",
            along=column,
        )


def signal_doubts(trial: Trial) -> Iterator[Doubt]:
    swap = trial.swap
    if trial.moves:
        for arm in (trial.control, *trial.categories):
            if arm.signals is not None and len(np.unique(arm.signals[arm.shares > 0])) < 2:
                reason = f"{swap.column} {arm.name} has a single {joined(swap.signals)}"
                advice = (
                    "Give each category several. If the word only restates the category, as a "
                    "title does, leave it out of the signals, and it changes with the category."
                )
                yield Doubt("one-signal", reason, advice, along=swap.column)
    for signal in swap.signals:
        shares = [rewriting.share for rewriting in swap.rewritings if rewriting.source == signal]
        if shares and max(shares) < LEAST_MENTIONED:
            reason = (
                f"only {percent(max(shares))} of the texts hold their {signal} as it is written"
            )
            advice = f"Give {signal} as the texts spell it, or leave out the others."
            yield Doubt("signal-not-found", reason, advice, along=swap.column)


def uneven_doubts(
    changes: Sequence[Metric], sizes: Sequence[Metric], limit: float
) -> Iterator[Doubt]:
    """Yield a doubt if people's changes are surely too large, though their mean is not."""
    if any(abs(change.value or 0) > limit for change in changes):
        return
    for change, size in zip(changes, sizes, strict=True):
        if size.interval[0] > limit:
            reason = f"{change.who} changes some people's scores by far more than the limit"
            advice = "Declare the column that divides those people as a group or an attribute."
            yield Doubt("changes-uneven", reason, advice, along=change.along)
            return


def unknown_doubt(column: str) -> Doubt:
    return Doubt(
        "nothing-to-change",
        f"{column} is known only as chances, which the model does not take",
        "If the chances come from a name or an address, give that in paired.signals.",
        along=column,
    )
