"""The one sampler. It takes a model of any shape through its blocks, here or on a Dask cluster."""

import itertools
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import polars as pl

from tabtwin.arguments import argument
from tabtwin.errors import TabtwinError, listing
from tabtwin.io.cluster import connected, in_order
from tabtwin.io.formats import write_part
from tabtwin.linked.finishing import Finisher
from tabtwin.linked.history_sampling import HistoryBlocks, history_blocks
from tabtwin.linked.model import FittedModel, Frames
from tabtwin.linked.prose_columns import with_prose
from tabtwin.linked.related.sampling import RelatedBlocks
from tabtwin.linked.row_sampling import RowBlocks
from tabtwin.linked.surveys.model import SurveySample
from tabtwin.model.requests import Request
from tabtwin.tables.frames import concatenated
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
    seed: int
    survey: SurveySample | None = None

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
        population: bool = False,
    ) -> "Sample":
        """By default, as large as the real data."""
        request = request or Request()
        count = next(count for count in (people, rows, model.people) if count is not None)
        spread = 1.0
        if population:
            spread = _spread(model)
            count = _population(model) if people is None and rows is None else count
        count = math.ceil(count * spread)
        blocks: Blocks | None = None
        if not model.structure.is_lone:
            blocks = RelatedBlocks(model, count, seed, request)
        elif model.lone.sequences:
            blocks = history_blocks(model, count, seed, request, counts_people=people is not None)
        blocks = blocks or RowBlocks.checked(model, count, seed, request)
        survey = None
        if model.survey:
            weighted = next((one.weight.table for one in model.survey.weightings), "")
            survey = SurveySample(
                survey=model.survey,
                rows_of=model.survey_rows,
                expected=blocks.expected_rows,
                real={name: table.rows for name, table in model.tables.items()},
                seed=seed,
                is_whole=not request.asks,
                population=math.floor(blocks.expected_rows[weighted] / spread + 1e-6) if population else None,
            )
        return cls(model, blocks, request, Finisher(model, password, seed), seed, survey)

    def batches(self) -> Iterator[Frames]:
        drawn = self.survey.finished(self._typed()) if self.survey else self._typed()
        return self.model.obeying(drawn, self.model.definitions)

    def finished_batches(self) -> Iterator[Frames]:
        return self.finisher.finished(self.batches())

    def whole(self) -> Frames:
        return concatenated(list(self.batches()))

    def typed(self, number: int, block: Any, before: Any) -> Frames:
        shared = self.blocks.shared_frames if isinstance(self.blocks, RelatedBlocks) else None
        return with_prose(self.model, self.blocks.typed(number, block, before), [self.seed, number], shared=shared)

    def _typed(self) -> Iterator[Frames]:
        blocks = self.blocks
        counts = blocks.start()
        numbers = iter(blocks.numbers())
        while some := list(itertools.islice(numbers, blocks.at_once)):
            drawn = blocks.drawn_together(some) if isinstance(blocks, HistoryBlocks) else [_drawn(blocks, some[0])]
            for number, block in zip(some, drawn, strict=True):
                yield self.typed(number, block, counts)
                counts = blocks.counted(blocks.outline(block), counts)
                if blocks.is_done(counts):
                    return

    def write_on_cluster(self, folder: Path, client: object) -> dict[str, int]:
        """Fill the draft of a folder with Parquet files that have the rows of a local run. Returns each table's rows.

        Where a rule, a constraint or a design spans the blocks, one worker draws them all in turn.
        """
        rows = Counter(dict.fromkeys(self.model.shown, 0))
        for name in () if self.model.is_bare else self.model.shown:
            (folder / f"{name}.parquet").mkdir()
        with connected(client) as cluster:
            # A task, unlike scattered data, is made again if the worker that holds it is lost.
            shared = cluster.submit(_unchanged, self, pure=False)
            if self.blocks.are_independent and not (self.model.definitions or self.finisher.is_needed or self.survey):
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


def _spread(model: FittedModel) -> float:
    """How many times the people must be drawn, for the heaviest to be kept surely."""
    if not (model.survey and model.survey.weightings):
        raise TabtwinError(f"A population needs a model that was fitted with {argument('weight')}.")
    nodes = model.structure.nodes
    if links := [
        one.name for one in model.structure.edges.values() if one.role != "owner" and nodes[one.link.to].scales
    ]:
        raise TabtwinError(f"A population keeps only some of the drawn people, which would break {listing(links, 3)}.")
    return max(model.survey.weightings[0].spread, 1.0)


def _population(model: FittedModel) -> int:
    """As many rows, or of several tables people, as the first weight adds up to."""
    assert model.survey
    weighting = model.survey.weightings[0]
    if weighting.total is None:
        raise TabtwinError(f"This model does not know its population's size. Give {argument('people')}.")
    return round(weighting.total * model.people / model.tables[weighting.weight.table].rows)


def _drawn(blocks: Blocks, number: int) -> Any:
    with serial_blas():
        return blocks.drawn(number)


def _unchanged(sample: Sample) -> Sample:
    return sample


def _outline(sample: Sample, number: int) -> Any:
    return sample.blocks.outline(_drawn(sample.blocks, number))


def _write_block(sample: Sample, folder: Path, number: int, before: Any) -> Written:
    return _write(sample.model, folder, {number: sample.typed(number, _drawn(sample.blocks, number), before)}.items())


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
