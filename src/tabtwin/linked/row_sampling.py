"""Drawing a lone table's rows independently, in blocks."""

import functools
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from tabtwin.errors import TabtwinError, warn
from tabtwin.linked.model import FittedModel, Frames
from tabtwin.methods.protocol import BatchGenerator
from tabtwin.model.requests import Request
from tabtwin.model.sampling import BLOCK_ROWS, matching_rows, requested_rows, typed_rows, warn_of_longer_identifiers
from tabtwin.model.uniqueness import UniqueRows, kept_unique
from tabtwin.rules.kinds import Unique
from tabtwin.threads import parallel_map

MAX_BATCH_CELLS = 100_000_000
LARGE_BATCH_ROWS = 100_000
CELLS_AT_ONCE = 2_000_000
FEWEST_BLOCKS = 16  # of a large sample, for the workers of a cluster to share


@dataclass(frozen=True, kw_only=True)
class RowBlocks:
    """Each block is some runs of rows. A run's places are known beforehand, so all the work is in `typed`.

    Under a unique rule, the counts are the keys so far, and `typed` adds to them.
    """

    model: FittedModel
    rows: int
    seed: int
    request: Request
    unique: list[Unique]
    at_once = 1

    @classmethod
    def checked(cls, model: FittedModel, rows: int, seed: int, request: Request) -> "RowBlocks":
        table = model.lone.table
        unique = kept_unique(table.rules.unique, rows, model.people)
        blocks = cls(model=model, rows=rows, seed=seed, request=request, unique=unique)
        if blocks._run_rows * len(table.columns) > MAX_BATCH_CELLS:
            raise TabtwinError(
                f"This model draws a whole batch at once, of at most {MAX_BATCH_CELLS:,} cells. Ask for fewer rows."
            )
        if blocks._run_rows > LARGE_BATCH_ROWS:
            warn("This model matches ranks over the whole batch, so it does not stream: every row is held in memory.")
        warn_of_longer_identifiers(table, dict.fromkeys(table.columns, rows))
        return blocks

    @property
    def expected_rows(self) -> dict[str, float]:
        return {self.model.structure.person: self.rows}

    @property
    def are_independent(self) -> bool:
        return not self.unique

    @property
    def _run_rows(self) -> int:
        generator = self.model.lone.table.generator
        return max(self.rows, 1) if isinstance(generator, BatchGenerator) and generator.whole_batch else BLOCK_ROWS

    @functools.cached_property
    def _runs(self) -> Sequence[range]:
        runs = range(max(math.ceil(self.rows / self._run_rows), 1))
        size = min(CELLS_AT_ONCE // BLOCK_ROWS // len(self.model.lone.table.columns), len(runs) // FEWEST_BLOCKS)
        size = max(2, size // 2 * 2)  # even, for two cores
        return [runs[start : start + size] for start in range(0, len(runs), size)]

    def numbers(self) -> Iterable[int]:
        return range(len(self._runs))

    def start(self) -> UniqueRows | None:
        return UniqueRows(self.unique) if self.unique else None

    def drawn(self, number: int) -> None:
        return None

    def outline(self, block: None) -> None:
        return None

    def counted(self, outline: None, before: UniqueRows | None) -> UniqueRows | None:
        return before

    def is_done(self, counts: UniqueRows | None) -> bool:
        return False

    def typed(self, number: int, block: None, before: UniqueRows | None) -> Frames:
        runs = parallel_map(functools.partial(self._run, unique=before), self._runs[number], 1 if before else None)
        return {self.model.structure.person: pl.concat(runs)}

    def _run(self, run: int, unique: UniqueRows | None) -> pl.DataFrame:
        table = self.model.lone.table
        rng = np.random.default_rng([self.seed, run])
        places = np.arange(run * self._run_rows, min((run + 1) * self._run_rows, self.rows))
        values = requested_rows(functools.partial(matching_rows, table), self.request, places, unique, rng)
        return typed_rows(
            table, dict.fromkeys(table.columns, np.empty(0)) | values, places=places, seed=self.seed, rng=rng
        )
