"""What a text is given: the other cells of its row, and of the rows that it points at."""

from dataclasses import dataclass, replace

import polars as pl

from tabtwin.arrays import Floats, Ints
from tabtwin.columns.column import Column
from tabtwin.tables.table import ColumnLayout


@dataclass(frozen=True)
class Beside:
    frame: pl.DataFrame
    columns: dict[str, Column]
    layouts: dict[str, ColumnLayout]

    def take(self, rows: Ints) -> "Beside":
        return replace(self, frame=self.frame[rows] if self.columns else self.frame)

    def values(self, name: str) -> Floats:
        return self.columns[name].codec.encode(self.frame[name])

    def spelled(self, name: str) -> pl.Series:
        """As its file has it."""
        return self.layouts[name].spell(self.frame[name]).set(self.frame[name].is_null(), None)
