"""The rows with no noise, for the audit that only the owner sees. Nothing from here may be released."""

from collections import Counter
from dataclasses import dataclass
from typing import Literal

import polars as pl

from tabtwin.columns.codecs import UNSEEN, LabelCodec
from tabtwin.columns.column import Column
from tabtwin.dp.source import RowSource
from tabtwin.tables.spelling import MISSING_WORDS
from tabtwin.tables.table import Table

Cause = Literal["unreadable", "unlisted", "out of bounds"]


@dataclass(frozen=True)
class Miss:
    """Real cells that a public domain does not cover."""

    column: str
    cause: Cause
    cells: int
    filled: int  # all of the column's cells that are not empty


class OwnersView:
    def __init__(self, source: RowSource, whole: Table, is_held: pl.Series) -> None:
        self._source = source
        self._whole = whole
        self._is_held = is_held

    def train(self) -> Table:
        return self._whole.with_rows(self._whole.frame.filter(~self._is_held))

    def holdout(self) -> Table:
        return self._whole.with_rows(self._whole.frame.filter(self._is_held))

    def whole(self) -> Table:
        return self._whole

    def misses(self, columns: dict[str, Column], na: list[str]) -> list[Miss]:
        return _count_misses(self._source, columns, na)


def _count_misses(source: RowSource, columns: dict[str, Column], na: list[str]) -> list[Miss]:
    def count(part: Table) -> Counter[tuple[str, str]]:
        typed = source.typed(part)
        counts: Counter[tuple[str, str]] = Counter()
        for name, column in columns.items():
            codes = [*na, *map(str, source.schema.columns[name].missing)]
            unreadable = int((_is_filled(part.frame[name], codes) & typed[name].is_null()).sum())
            counts[name, "unreadable"] = unreadable
            counts[name, "filled"] = typed[name].count() + unreadable
            values = column.quantities(column.codec.encode(typed[name]))
            if isinstance(column.codec, LabelCodec):
                counts[name, "unlisted"] = int((_is_filled(typed[name], codes).to_numpy() & (values == UNSEEN)).sum())
            elif column.bounds:
                low, high = column.bounds
                counts[name, "out of bounds"] = int(((values < low) | (values > high)).sum())
        return counts

    totals = sum(source.parts.map(count), Counter[tuple[str, str]]())
    causes: tuple[Cause, ...] = ("unreadable", "unlisted", "out of bounds")
    return [
        Miss(name, cause, int(totals[name, cause]), totals[name, "filled"])
        for name in columns
        for cause in causes
        if totals[name, cause]
    ]


def _is_filled(cells: pl.Series, codes: list[str]) -> pl.Series:
    if cells.dtype != pl.String:
        return cells.is_not_null()
    texts = cells.str.strip_chars()
    return ~(texts.str.to_lowercase().is_in(MISSING_WORDS) | texts.is_in(codes)).fill_null(True)
