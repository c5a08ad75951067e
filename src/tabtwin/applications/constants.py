"""A column of which no part may be passed on. An application still asks for it."""

from dataclasses import dataclass
from typing import Literal

import polars as pl

from tabtwin.applications.drawn import Cells, Drawn


@dataclass(frozen=True, kw_only=True)
class Constant:
    form: Literal["constant"] = "constant"
    column: str
    value: str | None
    text: str = ""

    @classmethod
    def like(cls, cells: pl.Series) -> "Constant":
        """An empty object, list or text."""
        start = cells.drop_nulls().str.strip_chars().str.head(1).mode().sort().first()
        return cls(column=cells.name, value=None if cells.has_nulls() else {"{": "{}", "[": "[]"}.get(str(start), ""))

    @property
    def columns(self) -> list[str]:
        return [self.column]

    def filled(self, table: str, drawn: Drawn) -> Cells:
        return {self.column: pl.repeat(self.value, drawn.sizes[table], dtype=pl.String, eager=True).alias(self.column)}
