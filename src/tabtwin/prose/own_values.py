"""A row's own values within its text, such as its name or its order's number. The twin's row fills in its own."""

from dataclasses import dataclass
from typing import Literal

import polars as pl

from tabtwin.prose.beside import Beside
from tabtwin.prose.holders import TextHolders
from tabtwin.prose.tokens import FIRST_OWN_VALUE, UNSPACED, placeholder
from tabtwin.schema.known_names import plain_words
from tabtwin.schema.profiles import MANY_VALUES

Part = Literal["whole", "first", "last"]
SHORTEST = 2  # letters
LONGEST = 100
LEAST_QUOTED = 0.02  # of the texts; a quantity meets fewer by chance
NAME_PARTS = {"first": r"^(?:\p{L}{1,4}\. )?(\p{L}{2,})[ ,]", "last": r"[ ,](\p{L}{2,})$"}


@dataclass(frozen=True)
class OwnValue:
    column: str
    part: Part

    def of(self, beside: Beside) -> pl.Series:
        cells = beside.spelled(self.column).str.strip_chars()
        return cells if self.part == "whole" else cells.str.extract(NAME_PARTS[self.part])


def own_placeholder(number: int) -> str:
    return placeholder(FIRST_OWN_VALUE + number)


def without_own_values(
    texts: pl.Series, beside: Beside, personal: list[str], holders: TextHolders
) -> tuple[pl.Series, list[OwnValue]]:
    """The `personal` columns are sought in any case, and word by word. A label among few is learned as words."""
    others = [
        name
        for name, column in beside.columns.items()
        if name not in personal and column.kind != "prose" and beside.frame[name].n_unique() > MANY_VALUES
    ]
    parts: tuple[Part, ...] = ("first", "last")
    sought = [OwnValue(name, "whole") for name in [*personal, *others]]
    sought += [OwnValue(name, part) for name in personal for part in parts]
    found: list[OwnValue] = []
    for own in sought:
        is_personal = own.column in personal
        replaced = _replaced(texts, own.of(beside), own_placeholder(len(found)), any_case=is_personal)
        if (replaced != texts).sum() >= max(holders.least, 0 if is_personal else LEAST_QUOTED * len(texts)):
            texts = replaced
            found.append(own)
    return texts, found


def _replaced(texts: pl.Series, values: pl.Series, by: str, *, any_case: bool) -> pl.Series:
    is_sought = values.str.len_chars().is_between(SHORTEST, LONGEST)
    pairs = pl.DataFrame({"text": texts, "value": values}).select(pl.all().str.to_lowercase())
    is_held = pairs.select(pl.col("text").str.contains(pl.col("value"), literal=True)).to_series()
    rows = (is_sought & is_held).fill_null(False).arg_true()
    is_unspaced = values.gather(rows).str.contains(f"[{UNSPACED}]")
    changed = [
        text.replace(value, by) if unspaced else _with_words_replaced(text, value, by, any_case=any_case)
        for text, value, unspaced in zip(texts.gather(rows), values.gather(rows), is_unspaced, strict=True)
    ]
    return texts.clone().scatter(rows, changed) if changed else texts


def _with_words_replaced(text: str, value: str, by: str, *, any_case: bool) -> str:
    """Only where it is no part of a longer word or number. Mr Brown's text may speak of a brown coat too."""
    spellings = [value, value.upper(), value.title(), value.lower()] if any_case else [value]
    for spelling in (one for one in dict.fromkeys(spellings) if not (any_case and one in plain_words())):
        first, *pieces = text.split(spelling)
        text = first
        for piece in pieces:
            is_within = _goes_on(text[::-1][:2]) or _goes_on(piece[:2])
            text += (spelling if is_within else by) + piece
    return text


def _goes_on(letters: str) -> bool:
    return (letters[:1].isalnum() and letters[0] < "\u0e00") or (letters[:1] in ".,:/-" and letters[1:].isdigit())
