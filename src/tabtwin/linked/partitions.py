"""Sampling histories on a Dask cluster. Each block is drawn twice: first to count its rows, and then to write them."""

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tabtwin.arrays import Ints
from tabtwin.linked.history_sampling import HistorySample, Tally
from tabtwin.model.partitions import check_written, unchanged
from tabtwin.tables.cluster import connected, in_order
from tabtwin.tables.formats import write_part
from tabtwin.threads import serial_blas


def write_history_partitions(sample: HistorySample, draft: Path, client: object) -> int:
    """Fill the draft of a folder with the rows of a local run. Returns how many."""
    with connected(client) as cluster:
        shared = cluster.submit(unchanged, sample, pure=False)
        tallies = list(_tallies(sample, cluster, shared))
        futures = (
            cluster.submit(_write, shared, number, tally, draft.resolve() / f"part-{number:06d}.parquet", pure=False)
            for number, tally in enumerate(tallies[:-1])
        )
        check_written(in_order(cluster, futures), draft)
    return tallies[-1].rows


def _tallies(sample: HistorySample, cluster: Any, shared: object) -> Iterator[Tally]:
    """Before each block, and after the last."""
    tally = sample.start
    yield tally
    futures = (cluster.submit(_outline, shared, number, pure=False) for number in itertools.count())
    for owners, classes in in_order(cluster, futures):
        _, tally = sample.kept(owners, classes, tally)
        yield tally
        if sample.is_done(tally):
            return


def _outline(sample: HistorySample, number: int) -> tuple[Ints, Ints]:
    with serial_blas():
        block = sample.block(number)
    return block.drawn.owners, block.classes


def _write(sample: HistorySample, number: int, tally: Tally, path: Path) -> str:
    with serial_blas():
        frames = [sample.typed(number, sample.block(number), tally)]
        write_part(path, sample.model.obeying(frames, sample.model.layout.definition), sample.model.layout)
    return path.name
