"""What a fill reads, and what it must do."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import polars as pl

from tabtwin.arrays import Ints, Rng
from tabtwin.dataset.matching import follow
from tabtwin.dataset.resolving import Dataset
from tabtwin.dataset.structure import Structure

Cells = dict[str, pl.Series]  # by column


@dataclass(frozen=True, kw_only=True)
class Drawn:
    """Typed tables: those of one block of a twin with the shared ones, or the real ones."""

    structure: Structure
    sizes: Mapping[str, int]
    parents: Mapping[str, Ints]
    cells: Callable[[str, str], pl.Series]  # of a table's column
    converted: Callable[[pl.Series, tuple[str, str], pl.Series], pl.Series]  # as `FittedModel.cells_like`
    before: Mapping[str, int]  # each table's rows in earlier blocks
    seed: int  # of the whole sample
    rng: Rng

    @classmethod
    def of_real(cls, real: Dataset) -> "Drawn":
        return cls(
            structure=real.structure,
            sizes={name: real.size(name) for name in real.tables},
            parents=real.parents,
            cells=lambda table, column: real.tables[table].frame[column],
            converted=lambda cells, tables, like: cells,
            before={},
            seed=0,
            rng=np.random.default_rng(0),
        )

    def follow(self, table: str, path: Sequence[str]) -> Ints:
        return follow(self.parents, path, np.arange(self.sizes[table]))

    def keys_at(self, table: str, like: pl.Series, to: str, at: str, rows: Ints) -> pl.Series:
        """The keys of these rows of another table, as a column of this one holds them."""
        return self.converted(self.cells(to, at).gather(rows).alias(at), (to, table), like)

    def value_numbers(self, table: str, column: str) -> Ints:
        """A number for each cell, which no other value of the whole sample has."""
        groups = self.cells(table, column).rank("dense").fill_null(0).to_numpy()
        _, first, places = np.unique(groups, return_index=True, return_inverse=True)
        return np.asarray(self.before.get(table, 0) + first[places])


class Fill(Protocol):
    @property
    def columns(self) -> list[str]:
        """Those that it sets."""
        ...

    @property
    def text(self) -> str:
        """As a rule."""
        ...

    def filled(self, table: str, drawn: Drawn) -> Cells: ...


def where_filled(old: pl.Series, new: pl.Series) -> pl.Series:
    """The new cells, but for those that were drawn empty or that have no new one."""
    is_kept = (old.is_null() | new.is_null() | (old.cast(pl.String) == "")).fill_null(True)
    return old.zip_with(is_kept, new).alias(old.name)
