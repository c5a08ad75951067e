"""Parquet files, and folders of them."""

import base64
import binascii
import contextlib
import itertools
import os
import queue
import re
import threading
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

import polars as pl
from polars.io.plugins import register_io_source

from tabtwin.errors import TabtwinError, warn
from tabtwin.tables.frames import from_columns, to_polars
from tabtwin.tables.parts import Parts, part_rows, unparsed
from tabtwin.tables.protocol import FileFormat, Reader
from tabtwin.tables.sampling import typed_sample
from tabtwin.tables.table import Layout, ReadOptions, Table, check_names, with_some_rows

Result = TypeVar("Result")
SUFFIXES = (".parquet", ".pq")
MOST_PARTS_IN_MEMORY = 4
OFFSET = r"[-+]\d\d:\d\d"
ANY_ZONE = "POLARS_IGNORE_TIMEZONE_PARSE_ERROR"
_environment_lock = threading.RLock()


@dataclass(frozen=True)
class ParquetReader(Reader):
    path: Path
    options: ReadOptions

    def read(self) -> Table:
        with _explained(self.path):
            columns = _scan(self.path).collect().get_columns()
        return with_some_rows(from_columns(columns, source=str(self.path), na=self.options.na))

    def read_bounded(self) -> tuple[Table, Parts | None]:
        parts = ParquetParts(self.path)
        if len(parts.slices()) <= MOST_PARTS_IN_MEMORY:
            return self.read(), None
        return typed_sample(parts, self.options), parts

    def isolated_parts(self, names: Sequence[str]) -> Parts:
        return ParquetParts(self.path)


@dataclass(frozen=True)
class ParquetParts:
    path: Path

    @property
    def untyped(self) -> Collection[str]:
        """The columns that exist only in the names of folders, as year does in year=2024."""
        if not self.path.is_dir():
            return []
        first = _files(self.path)[0]
        with _explained(self.path):
            stored = pl.read_parquet_schema(first)
            names = pl.scan_parquet(first, glob=False, hive_partitioning=True).collect_schema().names()
        return [name for name in names if name not in stored]

    @property
    def header(self) -> Table:
        return self.read(0, 0)

    def read(self, start: int, rows: int) -> Table:
        with _explained(self.path):
            return unparsed(_scan(self.path, as_text=self.untyped).slice(start, rows).collect(), str(self.path))

    def slices(self) -> list[tuple[int, int]]:
        size = part_rows(self.header.frame.width)
        with _explained(self.path):
            rows = _scan(self.path).select(pl.len()).collect().item()
        return [(start, size) for start in range(0, max(rows, 1), size)]

    def map(self, work: Callable[[Table], Result]) -> Iterator[Result]:
        return (work(self.read(*part)) for part in self.slices())


def _files(path: Path) -> list[Path]:
    files = sorted(path.rglob("*.parquet")) if path.is_dir() else [path]
    if not files:
        raise TabtwinError(
            f"{path} is a folder with no .parquet file in it. Name a table's file: "
            "only schema, fit, synth and audit take several."
        )
    return files


def _scan(path: Path, as_text: Collection[str] = ()) -> pl.LazyFrame:
    """Of the columns in folder names, those `as_text` get no type from their values."""
    hive_schema = dict.fromkeys(as_text, pl.String()) or None
    lazy = pl.scan_parquet(_files(path), glob=False, hive_partitioning=path.is_dir(), hive_schema=hive_schema)
    schema = lazy.collect_schema()
    check_names(schema.names(), str(path))
    for name, dtype in schema.items():
        if isinstance(dtype, pl.Datetime) and re.fullmatch(OFFSET, dtype.time_zone or ""):
            warn(f"Column {name!r} is in the fixed zone {dtype.time_zone}; its times are given in UTC.")
            lazy = lazy.with_columns(pl.selectors.by_name(name).to_physical().cast(pl.Datetime(dtype.time_unit, "UTC")))
    return lazy


@contextlib.contextmanager
def _with_fixed_zones(path: Path) -> Iterator[None]:
    """Polars panics on a zone such as +05:30, unless the environment tells it not to."""
    stored = pl.read_parquet_metadata(_files(path)[0]).get("ARROW:schema", "")
    if not re.search(OFFSET.encode(), base64.b64decode(stored)):
        yield
        return
    with _environment_lock:
        was_set = ANY_ZONE in os.environ
        os.environ.setdefault(ANY_ZONE, "1")
        try:
            yield
        finally:
            if not was_set:
                del os.environ[ANY_ZONE]


@contextlib.contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        with _with_fixed_zones(path):
            yield
    except (pl.exceptions.PolarsError, OSError, binascii.Error) as error:
        raise TabtwinError(
            f"{path} could not be read as Parquet. Check that it is whole, and that its parts have the same columns."
        ) from error


def _write(stream: BinaryIO, batches: Iterable[pl.DataFrame], layout: Layout, path: Path) -> None:
    """Polars pulls the frames from a queue, in a thread, so that this thread stays free to hear Ctrl-C."""
    frames = (to_polars(batch, layout) for batch in batches)
    first = next(frames)
    waiting = queue.SimpleQueue[pl.DataFrame | None]()
    is_taken = queue.SimpleQueue[bool]()  # an answer for each frame; False once the writer has ended

    def source(*_: Any) -> Iterator[pl.DataFrame]:
        while (frame := waiting.get()) is not None:
            is_taken.put(True)
            yield frame

    with ThreadPoolExecutor(1) as pool:
        try:  # a signal can also come while the thread starts, which must then be told to end
            sink = pool.submit(register_io_source(source, schema=first.schema).sink_parquet, stream)
            sink.add_done_callback(lambda _: is_taken.put(False))
            for frame in itertools.chain([first], frames):
                if frame.schema != first.schema:
                    raise TabtwinError("A column outgrew its type part-way. Ask for fewer rows, or write .csv.")
                waiting.put(frame)
                if not is_taken.get():
                    break
        finally:
            waiting.put(None)
    if error := sink.exception():
        raise OSError(str(error)) from error


PARQUET = FileFormat(
    reads=lambda path: path.is_dir() or path.suffix.lower() in SUFFIXES,
    open=ParquetReader,
    write_suffixes=SUFFIXES,
    write=_write,
)
