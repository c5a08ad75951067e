"""Splitting delimited text into cells, a block of lines at a time.

Polars splits a regular block. It would pad a short row or misread a stray quotation mark in silence, so any other block
goes record by record through the `csv` module, which gives the same cells on a regular one.
"""

import csv
import itertools
from collections.abc import Iterable, Iterator
from typing import TextIO

import polars as pl

BLOCK_CHARACTERS = 4_000_000
LONGEST_RECORD = 10_000_000  # characters, for one that spans lines
TRANSPOSED_CELLS = 500_000
BYTE_ORDER_MARK = "\ufeff"
POLARS_SEPARATORS = ",;\t|:^~"
MOST_POLARS_COLUMNS = 1_000  # the pattern grows with the width, and Polars refuses one past a size


def blocks(stream: TextIO) -> Iterator[str]:
    """Runs of whole lines, each with an even number of quotation marks, unless the text ends or goes on too long."""
    while block := stream.read(BLOCK_CHARACTERS):
        block += stream.readline()
        is_open = '"' in block and block.count('"') % 2  # looking is many times faster than counting
        yield block + _until_even(stream) if is_open else block


def _until_even(lines: Iterable[str]) -> str:
    pieces = []
    length = 0
    for line in lines:
        pieces.append(line)
        length += len(line)
        if line.count('"') % 2 or length > LONGEST_RECORD:
            break
    return "".join(pieces)


def regular_cells(block: str, separator: str, width: int, *, skip_spaces: bool) -> pl.DataFrame | None:
    """The cells, if each record has `width` of them, none too long, and quotes only about whole cells."""
    if separator not in POLARS_SEPARATORS or width > MOST_POLARS_COLUMNS or BYTE_ORDER_MARK in block:
        return None
    has_quotes = '"' in block
    # Once the quotes are off, spaces that were within them look like those that are to be skipped.
    pattern = _regular_pattern(separator, width, leading_spaces=not (skip_spaces and has_quotes))
    if not pl.Series([block]).str.contains(pattern)[0]:
        return None
    # The header also keeps the block's first bytes from being taken for a sign of compression.
    header = separator.join(_names(width)) + "\n"
    cells = pl.read_csv((header + block).encode(), separator=separator, infer_schema=False).fill_null("")
    if max(cells.select(pl.all().str.len_bytes().max()).row(0)) >= csv.field_size_limit():
        return None
    has_padding = (
        skip_spaces and not has_quotes and (block.startswith(" ") or f"{separator} " in block or "\n " in block)
    )
    return cells.select(pl.all().str.strip_chars_start(" ")) if has_padding else cells


def _regular_pattern(separator: str, width: int, *, leading_spaces: bool) -> str:
    mark = pl.escape_regex(separator)
    first = rf'[^"\r\n{mark}{"" if leading_spaces else " "}]'
    filled = rf'"(?:[^"]|"")*"|{first}[^"\r\n{mark}]*'
    # In a table of one column, an empty line is no row.
    record = f"(?:{filled})" if width == 1 else f"(?:{filled})?(?:{mark}(?:{filled})?){{{width - 1}}}"
    return rf"\A(?:{record}\r?\n)+\z"


def cells_of(rows: Iterable[list[str]], width: int) -> pl.DataFrame:
    """Rows that all have `width` cells, as columns."""
    rows = iter(rows)
    frames = [pl.DataFrame(schema=dict.fromkeys(_names(width), pl.String))]
    while chunk := list(itertools.islice(rows, max(1, TRANSPOSED_CELLS // width))):
        frames.append(pl.DataFrame(dict(zip(_names(width), zip(*chunk, strict=True), strict=True)), frames[0].schema))
    return pl.concat(frames)


def in_parts(frames: Iterable[pl.DataFrame], rows: int) -> Iterator[pl.DataFrame]:
    """Frames joined or cut to about so many rows. There is at least one for any at all."""
    waiting: list[pl.DataFrame] = []
    for frame in frames:
        waiting.append(frame)
        if sum(map(len, waiting)) > rows:
            *full, rest = pl.concat(waiting).iter_slices(rows)
            yield from full
            waiting = [rest]
    yield pl.concat(waiting)


def _names(width: int) -> list[str]:
    return [str(position) for position in range(width)]
