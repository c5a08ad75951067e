"""Finding the keys that a column may point at, by its name or its values, without trying every table in turn."""

import functools
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from tabtwin.dataset.naming import is_of_staff, named_nouns, squashed, table_noun
from tabtwin.schema.profiles import Profile
from tabtwin.tables.table import Table

LEAST_FOUND_UNNAMED = 0.99  # of the filled cells, for a link that only the values suggest
FEWEST_VALUES = 3  # for values alone to suggest a link
SPARSE = 0.1  # the share of their range that whole numbers may fill, and still not be met by chance
PROBE_ROWS = 200


@dataclass(frozen=True, order=True)
class Key:
    """Columns that could be a table's primary key."""

    place: int  # among the keys of all tables
    table: str
    columns: list[str]


class KeyIndex:
    def __init__(self, tables: Mapping[str, Table], keys: Mapping[str, list[list[str]]]) -> None:
        pairs = [(name, columns) for name, own in keys.items() for columns in own]
        self._tables = tables
        self._by_first_column: dict[str, list[Key]] = defaultdict(list)
        self._by_noun: dict[str, list[Key]] = defaultdict(list)
        self._by_table: dict[str, list[Key]] = defaultdict(list)
        self._singles: list[Key] = []  # of one column, in a table with rows
        for place, (name, columns) in enumerate(pairs):
            key = Key(place, name, columns)
            self._by_first_column[squashed(columns[0])].append(key)
            if len(columns) == 1 and not tables[name].frame.is_empty():
                self._by_noun[table_noun(name)].append(key)
                self._by_table[name].append(key)
                self._singles.append(key)

    def starting_with(self, column: str) -> list[Key]:
        return self._by_first_column[squashed(column)]

    def named_by(self, column: str) -> list[Key]:
        """The one-column keys of the tables that a column names."""
        return [key for noun in named_nouns(column) for key in self._by_noun[noun]]

    def of_table(self, name: str) -> list[Key]:
        """Its one-column keys."""
        return self._by_table[name]

    @functools.cached_property
    def of_staff(self) -> list[Key]:
        """The one-column keys of the tables of staff."""
        return [key for key in self._singles if is_of_staff(key.table)]

    def holding(self, columns: Sequence[pl.Series]) -> list[list[Key]]:
        """For each column, the keys that hold most of its first values, where that cannot be chance."""
        keys = {number: self._tables[key.table].frame[key.columns[0]] for number, key in enumerate(self._singles)}
        telling = {number: values for number, values in keys.items() if _is_telling(values)}
        probes = {number: _probe(values) for number, values in enumerate(columns)}
        found: list[list[Key]] = [[] for _ in columns]
        for dtype in (pl.String(), pl.Float64()):
            matches = _stacked(probes.items(), dtype).join(_stacked(telling.items(), dtype).unique(), on="value")
            for column, key, count in matches.group_by("number", "number_right").len().iter_rows():
                if count > len(probes[column]) / 2 and columns[column].drop_nulls().n_unique() >= FEWEST_VALUES:
                    found[column].append(self._singles[key])
        return found


def _is_telling(keys: pl.Series) -> bool:
    """Whether a value could not be among these keys by chance. Small whole numbers are keys of almost any table."""
    if not keys.dtype.is_integer():
        return keys.dtype == pl.String
    numbers = keys.to_numpy()
    is_far_out = numbers.min() > 1_000 + 5 * np.ptp(numbers) and Profile(keys).is_long_number
    return bool(len(numbers) < SPARSE * np.ptp(numbers) or is_far_out)


def _probe(values: pl.Series) -> pl.Series:
    """The first filled cells: so many that a link's orphans cannot be half of them."""
    filled = values.drop_nulls()
    return filled.head(PROBE_ROWS + int(2 * (1 - LEAST_FOUND_UNNAMED) * len(filled)))


def _stacked(columns: Iterable[tuple[int, pl.Series]], dtype: pl.DataType) -> pl.DataFrame:
    """The values of the columns of text, or else of those of numbers, each beside its column's number."""
    parts = [
        values.cast(dtype).to_frame("value").with_columns(number=pl.lit(number, pl.UInt32))
        for number, values in columns
        if values.dtype == dtype or (values.dtype.is_numeric() and dtype.is_numeric())
    ]
    return pl.concat([pl.DataFrame(schema={"value": dtype, "number": pl.UInt32()}), *parts])
