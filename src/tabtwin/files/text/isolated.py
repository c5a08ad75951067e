"""Splitting delimited text so that no row has a say in how another is read, as a privacy budget needs.

A record ends at the first line end where the quotation marks so far are even in number. A file with an odd number is
refused. So if a file and the same file with one more row are both accepted, that row has an even number, and every
other record begins and ends where it did. Each record is then split on its own. A regular block is
split at once, with the same result.

That does not hold for several added rows, of which two may each have a stray mark. So where a person has several
rows, `one_line_each` refuses any line with an odd number.
"""

import csv
import itertools
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TextIO

import polars as pl

from tabtwin.errors import TabtwinError
from tabtwin.files.known_header import fitted_rows
from tabtwin.files.text.blocks import BYTE_ORDER_MARK, LONGEST_RECORD, blocks, cells_of, regular_cells


def isolated_cells(
    stream: TextIO, separator: str, width: int, *, newline: str, path: Path, one_line_each: bool = False
) -> Iterator[pl.DataFrame]:
    """At least one frame."""
    yield cells_of([], width)
    for block in blocks(stream):
        if one_line_each and any(line.count('"') % 2 for line in block.split(newline)):
            raise TabtwinError(
                f"{path} has a cell of several lines, or a stray quotation mark. Under a budget for each person the "
                "two cannot be told apart. Put each row on one line, or save the table as Parquet or Excel."
            )
        cells = regular_cells(block, separator, width, skip_spaces=True) if newline == "\n" else None
        if cells is None:
            lines = re.findall(f"[^{newline}]*{newline}|[^{newline}]+", block)
            rows = isolated_rows((line.removeprefix(BYTE_ORDER_MARK) for line in lines), separator, path)
            yield cells_of(fitted_rows(rows, width), width)
        else:
            yield cells.filter(pl.any_horizontal(pl.all() != ""))


def isolated_rows(lines: Iterable[str], separator: str, path: Path) -> Iterator[list[str]]:
    """At most one row for each record. One that cannot be split, such as one with an overlong cell, is left out."""
    for is_quoted, records in itertools.groupby(_records(iter(lines), separator, path), lambda record: '"' in record):
        # Only a quotation mark can make the reader go on into the next record.
        for batch in ([record] for record in records) if is_quoted else [records]:
            yield from split_lines(batch, separator)


def split_lines(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    while True:
        try:
            yield from reader
        except csv.Error:
            continue
        return


def _records(lines: Iterator[str], separator: str, path: Path) -> Iterator[str]:
    mark = re.escape(separator)
    cell = rf'(?: *+"(?:[^"]++|"")*+"|[^"\r\n{mark}]*+)'
    well_formed = re.compile(rf"{cell}(?:{mark}{cell})*+\r?\n?")
    for line in lines:
        if line.count('"') % 2 == 0:
            yield line
            continue
        record = _closed(line, lines)
        # Two stray marks in different rows must not pass for one long cell.
        if record is None or not well_formed.fullmatch(record):
            raise TabtwinError(
                f"{path} cannot be parsed: a quotation mark is not closed, or stands within a cell that is not in "
                "quotes. Under a privacy budget that is not guessed at. Look for a line with an odd number of them."
            )
        yield record


def _closed(first: str, lines: Iterator[str]) -> str | None:
    pieces = [first]
    length = len(first)
    for line in lines:
        pieces.append(line)
        length += len(line)
        if length > LONGEST_RECORD:
            break
        if line.count('"') % 2:
            return "".join(pieces)
    return None
