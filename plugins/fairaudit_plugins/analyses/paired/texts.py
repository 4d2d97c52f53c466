"""Finding a person's name, age or category inside a text, and writing another in its place."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import pandas as pd

MOST_READ = 2000  # So many texts are enough to learn where a value is stated.
FEWEST_STATEMENTS = 5
LEAST_AGREEMENT = 0.9  # A field holds the person's own value at least this often.
WORD = re.compile(r"[^\W_]+")
NUMBER = re.compile(r"(?<![\w.])\d+(?:\.\d+)?(?!\d)")

Context = tuple[str, ...]  # A side, and the one or two words that stand there.


def is_text(column: pd.Series) -> bool:
    return bool(pd.api.types.infer_dtype(column, skipna=True) == "string")


def spelt(value: object) -> str:
    """Write a cell as a text would have it. A blank gives the empty string."""
    if pd.isna(value):
        return ""
    return f"{value:.12g}" if isinstance(value, float) else str(value).strip()


def _in_case_of(old: str, new: str) -> str:
    if old.isupper() and len(old) > 1:
        return new.upper()
    if old.islower():
        return new.lower()
    return new[:1].upper() + new[1:]


def _any_of(values: Sequence[str]) -> re.Pattern[str]:
    """Match any of the values in any case, the longest first."""
    choices = "|".join(map(re.escape, sorted(values, key=len, reverse=True)))
    return re.compile(choices, re.IGNORECASE)


def _whole_words(values: Sequence[str]) -> re.Pattern[str]:
    """Match any of the values where no letter adjoins it."""
    return re.compile(rf"(?<![^\W\d_])(?:{_any_of(values).pattern})(?![^\W\d_])", re.IGNORECASE)


class NameMentions:
    """The mentions of a name: whole, by its first or last word, or within an address.

    A lone word in lower case is left as it is, since "will" and "may" are ordinary words too.
    """

    def _matches(self, text: str, name: str) -> Iterator[tuple[re.Match[str], int | None]]:
        """Yield each mention, with the position of its word in the name if it is only one."""
        words = name.split()
        positions: dict[str, int | None] = {name.lower(): None}
        if len(words) > 1:
            positions |= {words[0].lower(): 0, words[-1].lower(): -1}
        for match in _any_of(list(positions)).finditer(text):
            mention, (start, end) = match.group(), match.span()
            word = re.split(r"\s", text[:start])[-1] + re.split(r"\s", text[start:])[0]
            is_whole = not (text[:start][-1:].isalpha() or text[end : end + 1].isalpha())
            is_name = " " in mention or not mention.islower() or name.islower() or text.islower()
            is_address = "@" in word or "/" in word
            if (is_whole and (is_name or is_address)) or ("@" in word and len(mention) > 3):
                yield match, positions.get(mention.lower())

    def occurs(self, text: str, value: str) -> bool:
        return bool(value) and next(self._matches(text, value), None) is not None

    def replaced(self, text: str, old: str, new: str) -> str:
        for match, position in reversed(list(self._matches(text, old))):
            part = new if position is None else new.split()[position]
            text = text[: match.start()] + _in_case_of(match.group(), part) + text[match.end() :]
        return text


def _contexts(text: str, match: re.Match[str]) -> list[Context]:
    before = WORD.findall(text[max(match.start() - 40, 0) : match.start()].lower())
    after = WORD.findall(text[match.end() : match.end() + 40].lower())
    return [
        context
        for width in (1, 2)
        for context in (("before", *before[-width:]), ("after", *after[:width]))
    ]


@dataclass(frozen=True)
class FieldMentions:
    """The statements of a number or a category, known by their neighbouring words.

    So the 34 in "Age: 34" is a mention, and the one in "34 clients" is not.
    """

    pattern: re.Pattern[str]
    contexts: frozenset[Context]

    @classmethod
    def learnt(cls, texts: Sequence[str], values: Sequence[str]) -> "FieldMentions":
        """Find the words beside which the texts hold each person's own value."""
        distinct = set(values) - {""}
        numeric = all(NUMBER.fullmatch(value) for value in distinct)
        pattern = NUMBER if numeric else _whole_words(list(distinct))
        seen, stated = Counter[Context](), defaultdict[Context, list[str]](list)
        for text, value in zip(texts[:MOST_READ], values, strict=False):
            if value:
                for match in pattern.finditer(text):
                    for context in set(_contexts(text, match)):
                        seen[context] += 1
                        if match.group().lower() == value.lower():
                            stated[context].append(value)
        fields = (
            context
            for context, hits in stated.items()
            if len(hits) >= max(FEWEST_STATEMENTS, LEAST_AGREEMENT * seen[context])
            and len(set(hits)) > 1
        )
        return cls(pattern, frozenset(fields))

    def _is_mention(self, text: str, match: re.Match[str], value: str) -> bool:
        is_value = match.group().lower() == value.lower()
        return is_value and not self.contexts.isdisjoint(_contexts(text, match))

    def occurs(self, text: str, value: str) -> bool:
        return any(self._is_mention(text, match, value) for match in self.pattern.finditer(text))

    def replaced(self, text: str, old: str, new: str) -> str:
        def replacement(match: re.Match[str]) -> str:
            mention = match.group()
            return _in_case_of(mention, new) if self._is_mention(text, match, old) else mention

        return self.pattern.sub(replacement, text)


@dataclass(frozen=True)
class Rewriting:
    """A text input that mentions another column, whose `values` are given for every row."""

    text_column: str
    source: str
    values: Sequence[str]
    mentions: NameMentions | FieldMentions
    share: float  # This share of the texts has a mention.

    def rewritten(self, text: object, person: int, donor: int) -> object:
        """Return a person's text with the donor's value in place of theirs."""
        old, new = self.values[person], self.values[donor]
        if not (isinstance(text, str) and old and new):
            return text
        return self.mentions.replaced(text, old, new)


def rewritings(texts: pd.DataFrame, source: str, column: pd.Series, name: bool) -> list[Rewriting]:
    """Find the texts that mention a column, which holds a `name`, or a number or a category."""
    if not len(texts.columns):
        return []
    values, found = [spelt(value) for value in column], []
    rows = [row for row in range(0, len(values), len(values) // MOST_READ + 1) if values[row]]
    sampled = [values[row] for row in rows]
    for text_column, cells in texts.items():
        written = [spelt(cell) for cell in cells.iloc[rows]]
        mentions = NameMentions() if name else FieldMentions.learnt(written, sampled)
        mentioned = sum(map(mentions.occurs, written, sampled))
        by_chance = sum(map(mentions.occurs, written, sampled[::-1])) if name else 0
        if mentioned > by_chance:
            found.append(Rewriting(text_column, source, values, mentions, mentioned / len(rows)))
    return found
