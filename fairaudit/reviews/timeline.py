"""A model's history as its pages show it: the periods in order, each as it stands today."""

from __future__ import annotations

from dataclasses import dataclass, field

from fairaudit.errors import InputError
from fairaudit.evidence.summary import Summary
from fairaudit.reviews.history import History
from fairaudit.reviews.seal import Seal, model_differences
from fairaudit.reviews.standing import Review, Standing


@dataclass(frozen=True)
class Recorded:
    period: str
    record: str
    summary: Summary
    review: Review
    standing: Standing
    version: str | None  # of the audited system


@dataclass(frozen=True)
class Timeline:
    """`notices` say why a period was not reviewed, and `damage` why none can be shown."""

    model: str
    periods: list[Recorded] = field(default_factory=list)
    notices: dict[str, str] = field(default_factory=dict)
    damage: str | None = None

    @classmethod
    def of(cls, history: History, seal: Seal | None = None) -> Timeline:
        model = history.folder.name
        notices = seal.notices.get(model, {}) if seal else {}
        try:
            problems = model_differences(seal, history)
        except InputError as error:
            problems = [str(error)]
        if problems:
            damage = " ".join(problems).replace(str(history.folder), model)
            return cls(model, notices=notices, damage=damage)
        redrawn = history.redrawn()
        periods = [
            Recorded(
                *(period, entry.name, entry.summary, entry.review),
                standing=redrawn.get(entry.name, entry.review),
                version=entry.manifest.config["filing"]["system_version"],
            )
            for period, entry in history.current().items()
        ]
        return cls(model, periods, notices)
