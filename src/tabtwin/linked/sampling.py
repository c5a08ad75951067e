"""The one sampler. It takes a model of any shape through its blocks, here or on a Dask cluster."""

import itertools
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import polars as pl

from tabtwin.errors import TabtwinError
from tabtwin.io.cluster import connected, in_order
from tabtwin.io.formats import write_part
from tabtwin.linked.finishing import Finisher
from tabtwin.linked.history_sampling import HistoryBlocks, history_blocks
from tabtwin.linked.model import FittedModel, Frames
from tabtwin.linked.related.sampling import RelatedBlocks
from tabtwin.linked.row_sampling import RowBlocks
from tabtwin.model.requests import Request
from tabtwin.threads import serial_blas

Written = tuple[list[Path], Counter[str]]  # files, and each table's rows in them


class Blocks(Protocol):
    """A block depends only on the seed and its number. Its keys also depend on the counts of the blocks before."""

    @property
    def expected_rows(self) -> dict[str, float]:
        """Of each table."""
        ...

    @property
    def are_independent(self) -> bool:
        """Whether the counts are all that one block needs to know of another. A unique rule needs more."""
        ...

    @property
    def at_once(self) -> int:
        """How many blocks are worth drawing side by side."""
        ...

    def numbers(self) -> Iterable[int]: ...

    def start(self) -> Any:
        """The counts before the first block."""
        ...

    def drawn(self, number: int) -> Any: ...

    def outline(self, block: Any) -> Any:
        """As much of a block as `counted` needs, for a worker to send."""
        ...

    def counted(self, outline: Any, before: Any) -> Any: ...

    def is_done(self, counts: Any) -> bool:
        """Whether the sample is complete before its numbers are used up."""
        ...

    def typed(self, number: int, block: Any, before: Any) -> Frames: ...


@dataclass(frozen=True)
class Sample:
    model: FittedModel
    blocks: Blocks
    request: Request
    finisher: Finisher

    @classmethod
    def of(
        cls,
        model: FittedModel,
        *,
        seed: int,
        rows: int | None = None,
        people: int | None = None,
        request: Request | None = None,
        password: str | None = None,
    ) -> "Sample":
        """By default, as large as the real data."""
        request = request or Request()
        count = next(count for count in (people, rows, model.people) if count is not None)
        blocks: Blocks | None = None
        if not model.structure.is_lone:
            blocks = RelatedBlocks(model, count, seed, request)
        elif model.lone.sequences:
            blocks = history_blocks(model, count, seed, request, counts_people=people is not None)
        return cls(
            model, blocks or RowBlocks.checked(model, count, seed, request), request, Finisher(model, password, seed)
        )

    def batches(self) -> Iterator[Frames]:
        return self.model.obeying(self._typed(), self.model.definitions)

    def finished_batches(self) -> Iterator[Frames]:
        return self.finisher.finished(self.batches())

    def whole(self) -> Frames:
        return concatenated(list(self.batches()))

    def _typed(self) -> Iterator[Frames]:
        blocks = self.blocks
        counts = blocks.start()
        numbers = iter(blocks.numbers())
        while some := list(itertools.islice(numbers, blocks.at_once)):
            drawn = blocks.drawn_together(some) if isinstance(blocks, HistoryBlocks) else [_drawn(blocks, some[0])]
            for number, block in zip(some, drawn, strict=True):
                yield blocks.typed(number, block, counts)
                counts = blocks.counted(blocks.outline(block), counts)
                if blocks.is_done(counts):
                    return

    def write_on_cluster(self, folder: Path, client: object) -> dict[str, int]:
        """Fill the draft of a folder with Parquet files that have the rows of a local run. Returns each table's rows.

        Where a rule or a constraint spans the blocks, one worker draws them all in turn.
        """
        rows = Counter(dict.fromkeys(self.model.shown, 0))
        for name in () if self.model.is_bare else self.model.shown:
            (folder / f"{name}.parquet").mkdir()
        with connected(client) as cluster:
            # A task, unlike scattered data, is made again if the worker that holds it is lost.
            shared = cluster.submit(_unchanged, self, pure=False)
            if self.blocks.are_independent and not (self.model.definitions or self.finisher.is_needed):
                starts = list(self._starts(cluster, shared))
                tasks = (cluster.submit(_write_block, shared, folder.resolve(), *one, pure=False) for one in starts)
            else:
                tasks = (cluster.submit(_write_all, shared, folder.resolve(), pure=False) for _ in range(1))
            for files, counts in in_order(cluster, tasks):
                if not all(file.exists() for file in files):
                    raise TabtwinError(
                        f"The workers do not see the folder {folder.parent} as this machine does. "
                        "Write to shared storage."
                    )
                rows.update(counts)
        return dict(rows)

    def _starts(self, cluster: Any, shared: object) -> Iterator[tuple[int, Any]]:
        """Each block's number, with the counts before it. So a block is drawn twice."""
        counts = self.blocks.start()
        outlines = (cluster.submit(_outline, shared, number, pure=False) for number in self.blocks.numbers())
        for number, outline in enumerate(in_order(cluster, outlines)):
            yield number, counts
            counts = self.blocks.counted(outline, counts)
            if self.blocks.is_done(counts):
                return


def concatenated(batches: list[Frames]) -> Frames:
    """The first batch has every table."""
    return {name: pl.concat(batch[name] for batch in batches if name in batch) for name in batches[0]}


def _drawn(blocks: Blocks, number: int) -> Any:
    with serial_blas():
        return blocks.drawn(number)


def _unchanged(sample: Sample) -> Sample:
    return sample


def _outline(sample: Sample, number: int) -> Any:
    return sample.blocks.outline(_drawn(sample.blocks, number))


def _write_block(sample: Sample, folder: Path, number: int, before: Any) -> Written:
    return _write(
        sample.model, folder, {number: sample.blocks.typed(number, _drawn(sample.blocks, number), before)}.items()
    )


def _write_all(sample: Sample, folder: Path) -> Written:
    return _write(sample.finisher.model, folder, enumerate(sample.finished_batches()))


def _write(model: FittedModel, folder: Path, batches: Iterable[tuple[int, Mapping[str, pl.DataFrame]]]) -> Written:
    files = []
    rows = Counter[str]()
    for number, batch in batches:
        for name, frame in batch.items():
            files.append((folder if model.is_bare else folder / f"{name}.parquet") / f"part-{number:06d}.parquet")
            write_part(files[-1], [frame], model.tables[name].layout)
            rows[name] += frame.height
    return files, rows
