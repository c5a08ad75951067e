"""Writing rows as delimited text, in the spelling that they came in."""

import codecs
import contextlib
import gzip
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

import polars as pl

from tabtwin.errors import warn
from tabtwin.files.text.blocks import BYTE_ORDER_MARK
from tabtwin.notations.formulas import escaped, is_formula
from tabtwin.tables.table import Dialect, Layout

SUFFIXES = (".csv", ".tsv", ".tab", ".txt", ".psv", ".dat", ".data", ".test", ".gz")


def write_text_table(stream: BinaryIO, batches: Iterable[pl.DataFrame], layout: Layout, path: Path) -> None:
    suffix = path.suffix.lower()
    is_tsv = ".tsv" in (Path(path.stem).suffix.lower(), suffix)
    dialect = replace(layout.dialect, separator="\t") if is_tsv else layout.dialect
    encoder = codecs.getincrementalencoder(dialect.encoding)()
    with gzip.GzipFile("", "wb", 6, stream, mtime=0) if suffix == ".gz" else contextlib.nullcontext(stream) as sink:
        for piece in _delimited_text(batches, layout, dialect):
            sink.write(encoder.encode(piece))


def _delimited_text(batches: Iterable[pl.DataFrame], layout: Layout, dialect: Dialect) -> Iterator[str]:
    if dialect.byte_order_mark:
        yield BYTE_ORDER_MARK
    for row in layout.header:
        titles = [escaped(pl.Series([title])) for title in row]
        yield _lines([_quoted(title, dialect, always=dialect.quoted_header) for title in titles], dialect)
    noted: set[str] = set()
    for batch in batches:
        cells = []
        for column in layout.columns:
            values = batch[column.name]
            texts = column.spell(values).fill_null("")
            if (formulas := texts.filter(is_formula(texts))).len():
                if column.name not in noted:
                    warn(_formula_note(column.name, formulas[0]))
                noted.add(column.name)
                texts = escaped(texts)
            cells.append(_quoted(texts, dialect, always=values.is_not_null() & column.quoted))
        yield _lines(cells, dialect)


def _formula_note(name: str, example: str) -> str:
    return (
        f"Column {name!r} has texts that a spreadsheet takes for formulas, such as {example[:30]!r}. "
        "Each is written after a ', so that it stays text."
    )


def _quoted(texts: pl.Series, dialect: Dialect, *, always: pl.Series | bool) -> pl.Series:
    needed = texts.str.contains_any([dialect.separator, '"', "\r", "\n"]) | always
    if dialect.separator == " ":
        needed |= texts == ""
    return (
        ('"' + texts.str.replace_all('"', '""', literal=True) + '"').zip_with(needed, texts) if needed.any() else texts
    )


def _lines(cells: list[pl.Series], dialect: Dialect) -> str:
    frame = pl.DataFrame({str(position): texts for position, texts in enumerate(cells)})
    line = pl.concat_str(pl.all(), separator=dialect.separator + dialect.padding)
    ending = dialect.separator * dialect.empty_last_columns + dialect.newline
    # In a one-column file, an empty line would not count as a row.
    return str(frame.select((line.replace("", '""') + ending).str.join("")).item())
