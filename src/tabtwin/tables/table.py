"""A typed table, with what is needed to give rows back as they came in."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import polars as pl

from tabtwin.errors import TabtwinError, listing, unknown
from tabtwin.tables.dtypes import Dtype
from tabtwin.tables.names import inner_name
from tabtwin.tables.spelling import Spelling, default_notation

MAX_COLUMNS = 5_000


@dataclass(frozen=True)
class ReadOptions:
    """How to read a file. None means: work it out from the file.

    Args:
        sep: The separator: one character, or "tab".
        encoding: The text encoding.
        sheet: A workbook's sheet, by name or by number from 1.
        header: Whether the first row names the columns.
        na: Further texts that mean missing.
        decimal: The decimal mark, "." or ",".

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


@dataclass(frozen=True)
class ColumnLayout:
    name: str
    dtype: Dtype  # of the frame that the library gives back
    spelling: Spelling | None = None  # None for a column that never was text
    quoted: bool = False
    pandas: PandasColumn | None = None

    def spell(self, values: pl.Series) -> pl.Series:
        return (self.spelling or Spelling(default_notation(values))).spell(values)

    def read(self, text: str) -> object:
        """The value that this column would spell so, or None."""
        return self.spelling.notation.parse(pl.Series([text]))[0] if self.spelling and self.spelling.notation else None

    def restore(self, values: pl.Series) -> pl.Series:
        """The typed values in the dtype that went in."""
        if self.spelling and self.dtype.is_integer and values.dtype.is_temporal():  # such as 20190304
            values = replace(self.spelling, missing="").spell(values)
        return self.dtype.cast(self.spell(values) if self.dtype.is_text and self.spelling else values)


@dataclass(frozen=True)
class Layout:
    columns: list[ColumnLayout]
    library: Literal["polars", "pandas"] = "polars"
    dialect: Dialect = field(default_factory=Dialect)
    sheet: str = "Sheet1"

    def __getitem__(self, name: str) -> ColumnLayout:
        return next(column for column in self.columns if column.name == name)

    def name_of(self, label: object) -> str:
        """The inner name of the column that a user calls `label`."""
        wanted = list(label) if isinstance(label, tuple) else label
        for column in self.columns:
            if column.pandas and column.pandas.label == wanted:
                return column.name
        names = [column.name for column in self.columns]
        if inner_name(str(label)) not in names:
            raise unknown("column", label, names)
        return inner_name(str(label))

    def keeping(self, names: Sequence[str]) -> "Layout":
        return replace(self, columns=[column for column in self.columns if column.name in names])


@dataclass(frozen=True)
class Table:
    """`frame` holds only Int64, Float64, Boolean, String, Date, Datetime, Time and Duration columns."""

    frame: pl.DataFrame
    layout: Layout
    source: str = "the table"
    notes: tuple[str, ...] = ()
    total_rows: int | None = None  # of the whole table, if `frame` is a sample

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


def with_some_rows(table: Table) -> Table:
    if table.frame.is_empty():
        raise TabtwinError(f"{table.source} has no rows. Give a table with rows below its header.")
    return table
