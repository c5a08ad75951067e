"""Sampling on a Dask cluster, straight to a folder of Parquet files."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from tabtwin.errors import TabtwinError, listing
from tabtwin.losses import lose
from tabtwin.model.sampling import BLOCK_ROWS, Sample
from tabtwin.tables.cluster import connected, in_order
from tabtwin.tables.formats import write_part

MOST_BLOCKS = 64  # in one partition
FEWEST_PARTITIONS = 16


def write_partitions(sample: Sample, draft: Path, client: object) -> int:
    """Fill the draft of a folder with the rows of a local run, in runs of the same blocks. Returns how many."""
    if sample.block_rows > BLOCK_ROWS:
        raise TabtwinError("This model draws a whole batch at once, so it cannot be sampled on a cluster.")
    if declared := [rule.text for rule in sample.unique if rule.combinations is None]:
        raise TabtwinError(f"Workers draw apart, so they cannot keep {listing(declared)}. Sample without a cluster.")
    if sample.unique:
        lose("rules", f"Workers draw apart, so the twin breaks {listing(rule.text for rule in sample.unique)}.")
        sample = replace(sample, unique=[])
    size = min(max(sample.block_count // FEWEST_PARTITIONS, 1), MOST_BLOCKS)
    blocks = range(sample.block_count)
    with connected(client) as cluster:
        # A task, unlike scattered data, is made again if the worker that holds it is lost.
        shared = cluster.submit(unchanged, sample, pure=False)
        futures = (
            cluster.submit(
                _write_partition,
                shared,
                blocks[start : start + size],
                draft.resolve() / f"part-{start // size:06d}.parquet",
                pure=False,
            )
            for start in range(0, len(blocks), size)
        )
        check_written(in_order(cluster, futures), draft)
    return sample.rows


def check_written(names: Iterable[str], draft: Path) -> None:
    for name in names:
        if not (draft / name).exists():
            raise TabtwinError(
                f"The workers do not see the folder {draft.parent} as this machine does. Write to shared storage."
            )


def unchanged(sample: object) -> object:
    return sample


def _write_partition(sample: Sample, blocks: range, path: Path) -> str:
    write_part(path, sample.frames(blocks, threaded=False), sample.model.layout)
    return path.name
