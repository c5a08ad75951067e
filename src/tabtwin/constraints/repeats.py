"""A unique index as a condition that spans the batches of a sample, at 8 bytes a row."""

import string
from collections.abc import Iterator

import numpy as np
import polars as pl

from tabtwin.arrays import Rng
from tabtwin.constraints.conditions import Change, Condition, with_inputs
from tabtwin.constraints.index_keys import key_hashes
from tabtwin.tables.definitions import ColumnDefinition, Index, TableDefinition

ENDING_LENGTHS = (1, 2, 3, 4, 6)


class UniqueIndex:
    def __init__(self, index: Index, definition: TableDefinition) -> None:
        self._index = index
        self._definition = definition
        self._columns = with_inputs(index.columns, definition)
        self._seen: list[np.ndarray] = []  # sorted runs, each under half the size of the one before

    @property
    def condition(self) -> Condition:
        where = f" where {self._index.where}" if self._index.where else ""
        text = f"unique({', '.join(self._index.expressions or self._index.columns)}){where}"
        return Condition(text=text, columns=self._columns, holds=self._is_new, replacements=self._replacements)

    def _is_new(self, frame: pl.DataFrame) -> pl.Series:
        hashes = key_hashes(frame, self._index, self._definition)
        numbers = hashes.fill_null(0).to_numpy()
        is_new = hashes.is_first_distinct().to_numpy().copy()
        order = np.argsort(numbers) if self._seen else np.arange(0)
        for run in self._seen:
            is_new[order] &= run[np.minimum(np.searchsorted(run, numbers[order]), len(run) - 1)] != numbers[order]
        return pl.Series(is_new) | hashes.is_null()

    def remember(self, frame: pl.DataFrame) -> None:
        run = key_hashes(frame, self._index, self._definition).drop_nulls().to_numpy()
        while self._seen and len(self._seen[-1]) < 2 * len(run):
            run = np.concatenate([self._seen.pop(), run])
        if len(run):
            self._seen.append(np.sort(run))

    def _labels(self, column: ColumnDefinition) -> list[str]:
        """All that it may hold, if they are listed."""
        from tabtwin.constraints.terms import listed_values  # sqlglot takes time to import

        return column.type.labels or listed_values(self._definition, column)

    def _replacements(self, rows: pl.DataFrame, rng: Rng) -> Iterator[Change]:
        """A text gets a random ending, before the @ of an address. A number or a time moves a little."""
        for name in reversed(self._columns):
            column = self._definition.column(name)
            values = rows[name]
            if column is None or column.generated:
                continue
            yield from ([pl.lit(label).alias(name)] for label in self._labels(column))
            for size in ENDING_LENGTHS:
                steps = pl.Series(rng.integers(1, 10**size, rows.height))
                if values.dtype == pl.String and column.type.family == "text":
                    yield from ([one] for one in _with_endings(values, size, column.type.length, rng))
                elif values.dtype.is_numeric() or values.dtype == pl.Date:
                    yield [(values.to_physical() + steps).cast(values.dtype, strict=False)]
                elif values.dtype == pl.Datetime:
                    yield [values + (steps * 1_000).cast(pl.Duration("ms"))]
            yield from ([pl.lit(value).alias(name)] for value in [False] * (values.dtype == pl.Boolean) + [None])


def _with_endings(texts: pl.Series, size: int, most: int | None, rng: Rng) -> Iterator[pl.Series]:
    start = texts.str.replace("@.*", "")
    domain = texts.str.extract("(@.*)").fill_null("")
    room = (most or 2**31) - size - domain.str.len_chars().cast(pl.Int64)
    for alphabet in (string.digits, string.ascii_uppercase):
        endings = pl.Series(rng.choice(list(alphabet), (len(texts), size)).view(f"U{size}").ravel())
        yield start.str.head(room.clip(0)) + endings + domain
        yield start.str.head(-size) + endings + domain
    yield endings + texts.str.slice(size)  # for an index that reads only the first characters
