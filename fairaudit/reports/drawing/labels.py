"""Users' text, fitted to the room in a chart."""

import re
import textwrap
import unicodedata
from collections.abc import Iterable

LONGEST_NAME = 160  # characters of a name that are shown whole: two races and a sex fit
IDEOGRAPH = 1.7  # characters, as wide as one that is Chinese, Japanese or Korean


def is_ideograph(character: str) -> bool:
    return unicodedata.east_asian_width(character) in "WF"


def width_of(text: str) -> float:
    """Return the text's width, in characters of the Latin alphabet."""
    if text.isascii():
        return len(text)
    return sum(IDEOGRAPH if is_ideograph(character) else 1 for character in text)


def widest_line(texts: Iterable[str]) -> float:
    return max((width_of(line) for text in texts for line in text.split("\n")), default=0)


def shortened(text: str, longest: int = 36) -> str:
    """Return users' text, shortened in the middle, and without the characters that XML forbids."""
    text = re.sub(r"[\x00-\x1f\x7f-\x9f\ufffe\uffff]", " ", text)
    text = "\u200b" + text if text.startswith("_") else text  # a legend hides names like _this
    if width_of(text) <= longest:
        return text
    length = int(longest * len(text) / width_of(text))
    return f"{text[: length - length // 3 - 1]}…{text[-(length // 3) :]}"


def wrapped(name: str, width: int) -> str:
    """Return a name on as many lines as it takes. An equation such as "k = 2" stays on one."""
    text = re.sub(r"\b(\w) = ", "\\1\u00a0=\u00a0", shortened(name, LONGEST_NAME))
    tries = (textwrap.wrap(text, characters) for characters in range(width, 0, -1))
    return "\n".join(next(lines for lines in tries if widest_line(lines) <= width))
