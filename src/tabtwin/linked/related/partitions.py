"""Sampling related tables on a Dask cluster, into a folder of Parquet files for each table."""

import itertools
from collections.abc import Mapping
from pathlib import Path

from tabtwin.files import atomic_folder
from tabtwin.linked.related.sampling import RelatedSample, added_sizes
from tabtwin.model.partitions import check_written, unchanged
from tabtwin.tables.cluster import connected, in_order
from tabtwin.tables.formats import write_table
from tabtwin.tables.output import Output
from tabtwin.tables.sets.writing import check_set_output


def write_related_partitions(sample: RelatedSample, folder: Path, client: object) -> dict[str, int]:
    """The rows are those of a local run. Each block is drawn twice: first to count its rows, and then to write them."""
    check_set_output(Output(name=str(folder)), dict.fromkeys(sample.model.shown, ".parquet"))
    numbers = range(sample.block_count)
    with connected(client) as cluster, atomic_folder(folder) as draft:
        for name in sample.model.shown:
            (draft / f"{name}.parquet").mkdir()
        shared = cluster.submit(unchanged, sample, pure=False)
        sizes = in_order(cluster, (cluster.submit(_sizes, shared, number, pure=False) for number in numbers))
        before = list(itertools.accumulate(sizes, added_sizes, initial=dict[str, int]()))
        futures = (
            cluster.submit(_write, shared, number, before[number], draft.resolve(), pure=False) for number in numbers
        )
        check_written(in_order(cluster, futures), draft, folder)
    return {name: before[-1].get(name, member.rows) for name, member in sample.model.shown.items()}


def _sizes(sample: RelatedSample, number: int) -> dict[str, int]:
    return sample.sizes(sample.block(number))


def _write(sample: RelatedSample, number: int, before: Mapping[str, int], folder: Path) -> str:
    [frames] = sample.model.obeying([sample.typed(number, sample.block(number), before)], sample.model.definitions)
    files = [f"{name}.parquet/part-{number:06d}.parquet" for name in frames]
    for file, (name, frame) in zip(files, frames.items(), strict=True):
        write_table(folder / file, [frame], sample.model.members[name].layout)
    return files[-1]
