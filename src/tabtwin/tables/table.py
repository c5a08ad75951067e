"""A typed table, with what is needed to give rows back as they came in."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import polars as pl

from tabtwin.errors import TabtwinError, listing, unknown
from tabtwin.notations.composite.blanks import Blanks
from tabtwin.notations.composite.codes import Codes
from tabtwin.notations.composite.nested import Fields, Items
from tabtwin.notations.composite.numbers import Numbers
from tabtwin.notations.composite.options import Options
from tabtwin.notations.composite.protocol import CellStructure
from tabtwin.notations.composite.ranges import RangeCell
from tabtwin.notations.dtypes import MAX_CELL, UNKNOWN, Dtype, is_overlong
from tabtwin.notations.spelling import Notation, Spelling, default_notation
from tabtwin.tables.definitions import TableDefinition
from tabtwin.tables.metadata import Metadata
from tabtwin.tables.names import inner_name, outer_name

MAX_COLUMNS = 5_000
Structure = Codes | Options | Fields | Items | Numbers | RangeCell | Blanks


@dataclass(frozen=True)
class ReadOptions:
    """How to read a file or a database. None means: work it out from the file.

    Args:
        sep: The separator: one character, or "tab".
        encoding: The text encoding.
        sheet: A workbook's sheet, by name or by number from 1.
        header: Whether the first row names the columns.
        na: Further texts that mean missing.
        decimal: The decimal mark, "." or ",".
        header_rows: How many rows the header has.
        table: Which of a database's tables to take. By default, all.
        query: A SELECT statement whose result is taken, in place of `table`.
        exclude: Which of several tables are neither read nor written. A `*` stands for any letters.

    Example:
        >>> tabtwin.example_table(300).write_csv("patients.csv", include_header=False)
        >>> model = tabtwin.fit("patients.csv", "copula", reading=tabtwin.ReadOptions(header=False))
        >>> model.sample().columns[:2]
        ['column_1', 'column_2']
    """

    sep: str | None = None
    encoding: str = "utf-8"
    sheet: str | int | None = None
    header: bool | None = None
    na: Sequence[str] = ()
    decimal: str | None = None
    header_rows: int | None = None
    table: str | Sequence[str] | None = None
    query: str | None = None
    exclude: str | Sequence[str] = ()

    @property
    def tables(self) -> list[str]:
        return [self.table] if isinstance(self.table, str) else list(self.table or ())

    @property
    def excluded(self) -> list[str]:
        return split_names(self.exclude)

    def excluding(self, names: str | Iterable[object]) -> "ReadOptions":
        return replace(self, exclude=(*self.excluded, *split_names(names)))

    def excludes(self, name: str) -> bool:
        return any(_matches(pattern, name) for pattern in self.excluded)

    def without_excluded(self, names: Iterable[str], known: Collection[str]) -> list[str]:
        """A misspelled name would let its table through, so each must be `known`."""
        for pattern in self.excluded:
            if not any(_matches(pattern, name) for name in known):
                raise unknown("table to exclude", pattern, known)
        return [name for name in names if not self.excludes(name)]


def _matches(pattern: str, name: str) -> bool:
    return re.fullmatch(".*".join(map(re.escape, pattern.split("*"))), name) is not None


def split_names(names: str | Iterable[object]) -> list[str]:
    """Of a text, those between its commas."""
    return [name.strip() for name in names.split(",")] if isinstance(names, str) else list(map(str, names))


@dataclass(frozen=True)
class Dialect:
    """The punctuation of a delimited file."""

    separator: str = ","
    padding: str = ""  # the space of "a, b"
    newline: str = "\n"
    encoding: str = "utf-8"
    byte_order_mark: bool = False
    header: bool = True
    quoted_header: bool = False
    empty_last_columns: int = 0


@dataclass(frozen=True)
class PandasColumn:
    label: Any  # as JSON; a tuple is a list
    dtype: str
    ordered: bool = False
    categorical: bool = False  # `dtype` is then that of the categories
    nested: bool = False  # its objects are lists or dicts


@dataclass(frozen=True)
class ColumnLayout:
    name: str
    dtype: Dtype  # of the frame that the library gives back
    spelling: Spelling | None = None  # None for a column that never was text
    quoted: bool = False
    pandas: PandasColumn | None = None
    titles: list[str] = field(default_factory=list)  # the cells above it, unless that is just its name
    metadata: Metadata | None = None
    mostly: Notation | None = None  # of joined text whose cells are mostly numbers or dates

    @property
    def notation(self) -> Notation | None:
        return self.spelling.notation if self.spelling else None

    def without_labels(self) -> "ColumnLayout":
        dtype = Dtype("String") if self.dtype.categories else self.dtype
        return replace(self, dtype=dtype, metadata=self.metadata and self.metadata.labelling(()))

    def without_codes(self, values: pl.Series) -> pl.Series:
        """Outside a file that declares them, codes for missing would pass for values."""
        return self.metadata.without_codes(values) if self.metadata else values

    def spell(self, values: pl.Series) -> pl.Series:
        values = self.without_codes(values)
        return (self.spelling or Spelling(default_notation(values))).spell(values)

    def read(self, text: str) -> object:
        """The value that this column would spell so, or None."""
        return self.notation.parse(pl.Series([text]))[0] if self.notation else None

    def restore(self, values: pl.Series) -> pl.Series:
        """The typed values in the dtype that went in."""
        values = self.without_codes(values)
        if self.spelling and self.dtype.is_integer and values.dtype.is_temporal():  # such as 20190304
            values = replace(self.spelling, missing="").spell(values)
        return self.dtype.cast(self.spell(values) if self.dtype.is_text and self.spelling else values)


@dataclass(frozen=True)
class Composite:
    """A column whose cells have parts."""

    whole: ColumnLayout
    structure: Structure
    is_python: bool = False  # its JSON is written as Python prints it

    @property
    def parts(self) -> dict[str, str]:
        """The name of each key's column."""
        structure: CellStructure = self.structure
        return {key: structure.part_name(self.whole.name, key) for key in structure.keys}

    def keeping(self, names: Collection[str]) -> "Composite | None":
        """A key is a real value, so nothing of one that is left out may stay."""
        keys = [key for key, name in self.parts.items() if name in names]
        structure = replace(self.structure, keys=keys)
        if isinstance(structure, Fields):
            quoted = [key for key in keys if key in structure.quoted]
            structure = replace(structure, quoted=quoted, explicit=[key for key in keys if key in structure.explicit])
        return replace(self, structure=structure) if len(keys) > isinstance(structure, Codes) else None


@dataclass(frozen=True)
class Layout:
    columns: list[ColumnLayout]
    library: Literal["polars", "pandas"] = "polars"
    dialect: Dialect = field(default_factory=Dialect)
    sheet: str = "Sheet1"
    composites: list[Composite] = field(default_factory=list)  # outer ones first; `columns` are their parts
    from_text: bool = False  # it was read from delimited text
    label: str = ""  # that an SPSS or Stata file gives the table
    definition: TableDefinition | None = None  # of a table that came from a database

    def __getitem__(self, name: str) -> ColumnLayout:
        return next(column for column in self.columns if column.name == name)

    def name_of(self, label: object) -> str:
        """The inner name of the column that a user calls `label`."""
        wanted = list(label) if isinstance(label, tuple) else label
        for column in self.columns:
            if column.pandas and column.pandas.label == wanted:
                return column.name
        names = [column.name for column in self.columns]
        if (composite := self.composite_of(label)) and composite.whole.name not in names:
            parts = listing(map(repr, composite.parts.values()), 4)
            raise TabtwinError(
                f"Column {label!r} is modelled as its parts: {parts}. Name one of those or, to keep its cells whole, "
                'give it kind = "category" in a schema.'
            )
        if inner_name(str(label)) not in names:
            raise unknown("column", label, names)
        return inner_name(str(label))

    @property
    def header(self) -> list[list[str]]:
        """The rows above the records, in a file that has them."""
        height = max([1, *(len(column.titles) for column in self.columns)]) * self.dialect.header
        cells = [column.titles or [outer_name(column.name)] for column in self.columns]
        return [[own[row] if row < len(own) else "" for own in cells] for row in range(height)]

    def composite_of(self, label: object) -> Composite | None:
        return next((one for one in self.composites if one.whole.name == inner_name(str(label))), None)

    def parts_of(self, name: str) -> list[str]:
        """The columns that stand for one that the user knows."""
        composite = self.composite_of(name)
        if composite is None:
            return [name]
        return [
            inner for part in composite.parts.values() for inner in ([part] if part == name else self.parts_of(part))
        ]

    def whole_names(self) -> list[str]:
        """The columns as the user knows them."""
        wholes = {part: one.whole.name for one in reversed(self.composites) for part in self.parts_of(one.whole.name)}
        return list(dict.fromkeys(wholes.get(column.name, column.name) for column in self.columns))

    def keeping(self, names: Sequence[str]) -> "Layout":
        kept = set(names)
        columns = [column for column in self.columns if column.name in kept]
        composites: list[Composite] = []
        for composite in reversed(self.composites):
            if smaller := composite.keeping(kept):
                composites.insert(0, smaller)
                kept.add(smaller.whole.name)
        return replace(self, columns=columns, composites=composites)


@dataclass(frozen=True)
class Table:
    """`frame` holds only Int64, Float64, Boolean, String, Date, Datetime, Time and Duration columns."""

    frame: pl.DataFrame
    layout: Layout
    source: str = "the table"
    notes: tuple[str, ...] = ()
    total_rows: int | None = None  # of the whole table, if `frame` is a sample
    reading: ReadOptions | None = None  # of a file whose columns have no types of their own

    def with_rows(self, frame: pl.DataFrame) -> "Table":
        return replace(self, frame=frame, layout=self.layout.keeping(frame.columns))

    def with_column(self, values: pl.Series, layout: ColumnLayout) -> "Table":
        columns = [layout if column.name == layout.name else column for column in self.layout.columns]
        return replace(self, frame=self.frame.with_columns(values), layout=replace(self.layout, columns=columns))


def check_names(names: Sequence[object], source: str) -> None:
    if len(names) > MAX_COLUMNS:
        raise TabtwinError(f"{source} has {len(names):,} columns; the limit is {MAX_COLUMNS:,}. Leave some out.")
    if repeated := [repr(name) for name, count in Counter(names).items() if count > 1]:
        raise TabtwinError(f"{source} has more than one column named {listing(repeated)}. Rename the repeats.")


def check_cells(table: Table, names: Iterable[str]) -> None:
    """A reader leaves this to those who need a column, since one that is dropped may hold anything."""
    advice = 'Leave it out, or give it kind = "drop" in a schema.'
    for name in names:
        if table.layout[name].dtype.name == UNKNOWN:
            raise TabtwinError(
                f"Column {name!r} of {table.source} holds values of a type that is not supported. {advice}"
            )
        if is_overlong(table.frame[name]).any():
            raise TabtwinError(
                f"Column {name!r} of {table.source} has a cell longer than {MAX_CELL:,} characters, which is the "
                f"limit. {advice}"
            )


class NoRowsError(TabtwinError):
    """Among related tables an empty one is no fault, so this carries the table."""

    table: Table


def with_some_rows(table: Table) -> Table:
    if table.frame.is_empty():
        error = NoRowsError(f"{table.source} has no rows. Give a table with rows below its header.")
        error.table = table
        raise error
    return table
