"""Writing rows to a file, batch by batch, in the spelling that they came in."""

import codecs
import contextlib
import gzip
import itertools
import queue
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO

import polars as pl
from polars.io.plugins import register_io_source

from tabtwin.errors import TabtwinError
from tabtwin.files import PathLike, atomic_write
from tabtwin.tables.delimited import BYTE_ORDER_MARK
from tabtwin.tables.frames import to_polars
from tabtwin.tables.names import outer_name
from tabtwin.tables.reading import PARQUET_SUFFIXES
from tabtwin.tables.statistical import WRITERS, write_statistical
from tabtwin.tables.table import Dialect, Layout
from tabtwin.tables.workbook import write_workbook

TEXT_SUFFIXES = (".csv", ".tsv", ".tab", ".txt", ".psv", ".dat", ".data", ".test", ".gz")


def check_format(path: Path) -> None:
    if path.suffix.lower() not in (*TEXT_SUFFIXES, *PARQUET_SUFFIXES, *WRITERS, ".xlsx"):
        raise TabtwinError(f"The format of {path} is not known. End its name in .csv, .tsv, .parquet or .xlsx.")


def write_table(path: PathLike, batches: Iterable[pl.DataFrame], layout: Layout) -> None:
    """Write at least one batch of typed rows. The format follows the extension."""
    path = Path(path)
    check_format(path)
    suffixes = [Path(path.stem).suffix.lower(), path.suffix.lower()]
    with atomic_write(path) as stream:
        if suffixes[-1] in PARQUET_SUFFIXES:
            _write_parquet(stream, (to_polars(batch, layout) for batch in batches))
        elif suffixes[-1] in WRITERS:
            write_statistical(stream, to_polars(pl.concat(batches), layout), path)
        elif suffixes[-1] == ".xlsx":
            write_workbook(stream, batches, layout)
        else:
            dialect = replace(layout.dialect, separator="\t") if ".tsv" in suffixes[-2:] else layout.dialect
            _write_text(stream, _delimited_text(batches, layout, dialect), dialect, zipped=suffixes[-1] == ".gz")


def _write_text(stream: BinaryIO, pieces: Iterable[str], dialect: Dialect, *, zipped: bool) -> None:
    encoder = codecs.getincrementalencoder(dialect.encoding)()
    with gzip.GzipFile("", "wb", 6, stream, mtime=0) if zipped else contextlib.nullcontext(stream) as sink:
        for piece in pieces:
            sink.write(encoder.encode(piece))


def _delimited_text(batches: Iterable[pl.DataFrame], layout: Layout, dialect: Dialect) -> Iterator[str]:
    if dialect.byte_order_mark:
        yield BYTE_ORDER_MARK
    if dialect.header:
        names = [pl.Series([outer_name(column.name)]) for column in layout.columns]
        yield _lines([_quoted(name, dialect, always=dialect.quoted_header) for name in names], dialect)
    for batch in batches:
        cells = []
        for column in layout.columns:
            values = batch[column.name]
            texts = column.spell(values).fill_null("")
            cells.append(_quoted(texts, dialect, always=values.is_not_null() & column.quoted))
        yield _lines(cells, dialect)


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


def _write_parquet(stream: BinaryIO, frames: Iterator[pl.DataFrame]) -> None:
    """Polars pulls the frames from a queue, in a thread, so that this thread stays free to hear Ctrl-C."""
    first = next(frames)
    waiting = queue.Queue[pl.DataFrame | None](maxsize=1)

    def source(*_: Any) -> Iterator[pl.DataFrame]:
        while (frame := waiting.get()) is not None:
            yield frame

    def hand_over(frame: pl.DataFrame | None) -> None:
        while not sink.done():
            with contextlib.suppress(queue.Full):
                waiting.put(frame, timeout=0.1)
                return

    with ThreadPoolExecutor(1) as pool:
        sink = pool.submit(register_io_source(source, schema=first.schema).sink_parquet, stream)
        try:
            for frame in itertools.chain([first], frames):
                if frame.schema != first.schema:
                    raise TabtwinError("A column outgrew its type part-way. Ask for fewer rows, or write .csv.")
                if sink.done():
                    break
                hand_over(frame)
        finally:
            hand_over(None)
    if error := sink.exception():
        raise OSError(str(error)) from error
