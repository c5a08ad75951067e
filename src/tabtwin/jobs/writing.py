"""Writing a sample to a file or a database, here or on a cluster."""

from collections.abc import Callable, Iterator

import polars as pl

from tabtwin.jobs.targets import cluster_folder, further_constraints
from tabtwin.linked.history_sampling import HistorySample
from tabtwin.linked.partitions import write_history_partitions
from tabtwin.model.partitions import write_partitions
from tabtwin.model.sampling import Sample
from tabtwin.tables.formats import open_writer, write_table
from tabtwin.tables.output import Output


def write_sample(
    sample: Sample | HistorySample,
    output: Output,
    client: object = None,
    on_frame: Callable[[pl.DataFrame], None] = lambda frame: None,
) -> int:
    """Returns the number of rows, which is not known before if people were asked for."""
    if client is not None:
        folder = cluster_folder(output)
        if isinstance(sample, HistorySample):
            return write_history_partitions(sample, folder, client)
        write_partitions(sample, folder, client)
        return sample.rows
    writer = open_writer(output)
    writer.check(sample.rows)
    layout = sample.model.layout
    stricter = further_constraints(output, {"": layout}).get("")
    rows = 0

    def frames() -> Iterator[pl.DataFrame]:
        nonlocal rows
        for frame in sample.model.obeying(sample.frames(), stricter):
            rows += frame.height
            writer.check(rows)
            on_frame(frame)
            yield frame

    write_table(output, frames(), layout)
    return rows
