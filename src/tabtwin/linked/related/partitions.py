"""Sampling related tables on a Dask cluster, into a folder of Parquet files for each table."""

import itertools
from collections.abc import Mapping
from pathlib import Path

from tabtwin.linked.related.sampling import RelatedSample, added_sizes
from tabtwin.model.partitions import check_written, unchanged
from tabtwin.tables.cluster import connected, in_order
from tabtwin.tables.formats import write_part


def write_related_partitions(sample: RelatedSample, draft: Path, client: object) -> dict[str, int]:
    """Fill the draft of a folder with the rows of a local run. Each block is drawn twice: first to count its rows."""
    numbers = range(sample.block_count)
    with connected(client) as cluster:
        for name in sample.model.shown:
            (draft / f"{name}.parquet").mkdir()
        shared = cluster.submit(unchanged, sample, pure=False)
        sizes = in_order(cluster, (cluster.submit(_sizes, shared, number, pure=False) for number in numbers))
        before = list(itertools.accumulate(sizes, added_sizes, initial=dict[str, int]()))
        futures = (
            cluster.submit(_write, shared, number, before[number], draft.resolve(), pure=False) for number in numbers
        )
        check_written(in_order(cluster, futures), draft)
    return {name: before[-1].get(name, member.rows) for name, member in sample.model.shown.items()}


def _sizes(sample: RelatedSample, number: int) -> dict[str, int]:
    return sample.sizes(sample.block(number))


def _write(sample: RelatedSample, number: int, before: Mapping[str, int], folder: Path) -> str:
    [frames] = sample.model.obeying([sample.typed(number, sample.block(number), before)], sample.model.definitions)
    files = [f"{name}.parquet/part-{number:06d}.parquet" for name in frames]
    for file, (name, frame) in zip(files, frames.items(), strict=True):
        write_part(folder / file, [frame], sample.model.members[name].layout)
    return files[-1]
