"""Writing a sample to a file, here or on a cluster."""

from collections.abc import Callable, Iterator
from pathlib import Path

import polars as pl

from tabtwin.files import PathLike
from tabtwin.linked.history_sampling import HistorySample
from tabtwin.linked.partitions import write_history_partitions
from tabtwin.model.partitions import write_partitions
from tabtwin.model.sampling import Sample
from tabtwin.tables.formats import open_writer, write_table


def write_sample(
    sample: Sample | HistorySample,
    path: PathLike,
    client: object = None,
    on_frame: Callable[[pl.DataFrame], None] = lambda frame: None,
) -> int:
    """Returns the number of rows, which is not known before if people were asked for."""
    if client is not None:
        if isinstance(sample, HistorySample):
            return write_history_partitions(sample, Path(path), client)
        write_partitions(sample, Path(path), client)
        return sample.rows
    writer = open_writer(path)
    writer.check(sample.rows)
    rows = 0

    def frames() -> Iterator[pl.DataFrame]:
        nonlocal rows
        for frame in sample.frames():
            rows += frame.height
            writer.check(rows)
            on_frame(frame)
            yield frame

    write_table(path, frames(), sample.model.layout)
    return rows
