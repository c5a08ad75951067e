"""The draft of a sample of one table, in a file or a database, or by a cluster."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

import polars as pl

from tabtwin.drafts import Draft
from tabtwin.errors import TabtwinError
from tabtwin.jobs.targets import drafted_on_cluster, further_constraints
from tabtwin.linked.history_sampling import HistorySample
from tabtwin.linked.partitions import write_history_partitions
from tabtwin.model.partitions import write_partitions
from tabtwin.model.sampling import Sample
from tabtwin.tables.destination import Destination
from tabtwin.tables.formats import check_table_output, drafted_table
from tabtwin.tables.parquet import PARQUET


def write_sample(sample: Sample | HistorySample, destination: Destination, client: object = None) -> int:
    """Draft a sample and publish it. Returns the number of rows."""
    drafted = drafted_sample(sample, destination) if client is None else _by_workers(sample, destination, client)
    with drafted as (draft, rows):
        destination.publish(draft)
    return rows


@contextmanager
def drafted_sample(
    sample: Sample | HistorySample,
    destination: Destination,
    on_frame: Callable[[pl.DataFrame], None] = lambda frame: None,
) -> Iterator[tuple[Draft, int]]:
    """The draft and its number of rows, which is not known before if people were asked for."""
    check_table_output(destination, sample.rows)
    layout = sample.model.layout
    stricter = further_constraints(destination.output, {"": layout}).get("")
    rows = 0

    def frames() -> Iterator[pl.DataFrame]:
        nonlocal rows
        for frame in sample.model.obeying(sample.frames(), stricter):
            rows += frame.height
            check_table_output(destination, rows)
            on_frame(frame)
            yield frame

    with drafted_table(destination, frames(), layout) as draft:
        yield draft, rows


def _by_workers(
    sample: Sample | HistorySample, destination: Destination, client: object
) -> AbstractContextManager[tuple[Draft, int]]:
    output = destination.output
    if output.address is None and PARQUET.writer(output.name) is None:
        raise TabtwinError(f"A cluster writes a folder of Parquet files. End {output.path.name} in .parquet.")
    if isinstance(sample, HistorySample):
        return drafted_on_cluster(destination, lambda folder: write_history_partitions(sample, folder, client))
    return drafted_on_cluster(destination, lambda folder: write_partitions(sample, folder, client))
