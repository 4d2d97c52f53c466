"""The kinds of window. Callers ask a kind for a trait, and never which kind it is."""

from dataclasses import dataclass

import numpy as np

# The tiers of windows, and each one's share of the error rate. A few wide windows and contrasts
# find most real biases, so the many small windows may not use up what they need.
CONTRAST, WIDE, SINGLE, PAIRED, SMALL, BY_LEVEL = range(6)
TIER_SHARES = np.array([0.28, 0.36, 0.18, 0.08, 0.05, 0.05])


@dataclass(frozen=True)
class Kind:
    """What the windows of a family have in common. Results store the `name`."""

    name: str
    tier: int = SINGLE  # a single window that holds many people moves up to the wide tier
    overlaps: bool = False  # its windows slide, so neighbours share people
    categorical: bool = False  # its windows are named categories, and one may be the comparator
    marginal: bool = False  # it is the plain view of one attribute or group
    always_vouched: bool = False  # a pass covers its windows, however small they are
    drawn: bool = False  # it is stored on a separate grid, and has a figure
    listed: bool = False  # it has no grid, but reports show it even where nothing fails
    aimed_at: bool = False  # a round of labels may be aimed at its windows
    tracked: bool = False  # reviews compare its windows between periods
    by_level: bool = False  # its second axis is the score's level
    estimated: bool = False  # each row has only a chance of being in a window
    from_table: bool = False  # its windows are the bands of a reference that is a published table

    @property
    def curve(self) -> bool:
        """Whether it is drawn as a curve along one attribute."""
        return self.drawn and self.overlaps and self.marginal

    @property
    def surface(self) -> bool:
        """Whether it is drawn as a surface over two attributes."""
        return self.drawn and self.overlaps and not self.marginal


# Sliding tenths and quarters of an attribute.
ATTRIBUTE = Kind("attribute", overlaps=True, marginal=True, drawn=True, aimed_at=True, tracked=True)
# Sliding thirds by thirds of two attributes.
PAIR = Kind("pair", PAIRED, overlaps=True, drawn=True, aimed_at=True, tracked=True)
GROUP = Kind(
    "group",
    always_vouched=True,
    categorical=True,
    marginal=True,
    drawn=True,
    aimed_at=True,
    tracked=True,
)
BANDS = Kind("bands", always_vouched=True, drawn=True, from_table=True)
# A table's own bands, where they were too thin to judge by and were merged.
THIN_BANDS = Kind("thin-bands", SMALL, from_table=True)
# The ranges that a law names.
CUT = Kind("cut", always_vouched=True, categorical=True, listed=True, aimed_at=True, tracked=True)
CHANCES = Kind("chances", always_vouched=True, categorical=True, listed=True, estimated=True)
# The lower, the middle and the upper half of an attribute.
HALF = Kind("half", SMALL, overlaps=True)
# The rows that lack an attribute.
UNKNOWN = Kind("unknown")
# Ranges that hold under a tenth of the people.
NARROW = Kind("narrow", SMALL, overlaps=True, aimed_at=True)
# A group crossed with another group, or with an attribute.
CROSSED = Kind("crossed", PAIRED, aimed_at=True)
# Categories, or an attribute's thirds, crossed with the score's thirds.
LEVEL = Kind("level", BY_LEVEL, by_level=True)
# Ranges that do not overlap.
PARTS = Kind("parts")

KINDS = (
    ATTRIBUTE,
    PAIR,
    GROUP,
    BANDS,
    THIN_BANDS,
    CUT,
    CHANCES,
    HALF,
    UNKNOWN,
    NARROW,
    CROSSED,
    LEVEL,
    PARTS,
)


def kind_named(name: str) -> Kind:
    """Return the kind that results store under this name."""
    for kind in KINDS:
        if kind.name == name:
            return kind
    raise ValueError(f"no kind of window is called {name!r}")
