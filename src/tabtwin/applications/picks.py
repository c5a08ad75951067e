"""Columns that hold a cell of the first or the last row below them, such as a forum's latest post and its title."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import polars as pl

from tabtwin.applications.counters import LEAST_EQUAL, paths_into
from tabtwin.applications.drawn import Cells, Drawn
from tabtwin.arrays import Ints
from tabtwin.dataset.along_links import cells_at_rows
from tabtwin.dataset.matching import NONE
from tabtwin.dataset.planning import EVIDENCE
from tabtwin.dataset.resolving import Dataset

PROBED_ROWS = 3


@dataclass(frozen=True, kw_only=True)
class Picked:
    """`column` is the `source` of one of the rows of `table` whose `path` ends at the row. Their key orders them."""

    form: Literal["picked"] = "picked"
    column: str
    table: str
    path: list[str]
    is_last: bool
    source: str
    nullable: bool = False

    @property
    def columns(self) -> list[str]:
        return [self.column]

    @property
    def text(self) -> str:
        return f"{self.column} = {'last' if self.is_last else 'first'}({self.table}.{self.source})"

    def rows(self, drawn: Drawn) -> Ints:
        ends = drawn.follow(self.table, self.path)
        keys = drawn.cells(self.table, drawn.structure.nodes[self.table].primary_key[0])
        order = keys.arg_sort(descending=self.is_last).to_numpy()
        order = order[ends[order] >= 0]
        reached, first = np.unique(ends[order], return_index=True)
        rows = np.full(drawn.sizes[drawn.structure.end_of(self.table, self.path)], NONE)
        rows[reached] = order[first]
        return rows

    def filled(self, table: str, drawn: Drawn) -> Cells:
        old = drawn.cells(table, self.column)
        theirs = cells_at_rows(drawn.cells(self.table, self.source), self.rows(drawn))
        new = drawn.converted(theirs.alias(self.source), (self.table, table), old)
        return {self.column: new if self.nullable else new.fill_null(old)}


def find_picks(real: Dataset, name: str, columns: Sequence[str]) -> list[Picked]:
    """For each of these columns, the nearest that fits."""
    rules = real.schemas[name].own.rules
    frame = real.tables[name].frame
    own = [frame[one] for one in columns if one not in rules.off and frame[one].count()] if rules.discover else []
    found: dict[str, Picked] = {}
    for table, path in paths_into(real.structure, name) if own else ():
        key = real.structure.nodes[table].primary_key
        if len(key) == 1 and real.size(table) and real.tables[table].frame[key[0]].dtype.is_integer():
            for is_last in (False, True):
                plain = Picked(column="", table=table, path=path, is_last=is_last, source="")
                found = {one.column: one for one in _fitting(real, plain, own)} | found
    return list(found.values())


def _fitting(real: Dataset, plain: Picked, columns: list[pl.Series]) -> Iterator[Picked]:
    """Only a cell that differs at the other end is evidence, since the rows below may all copy their parent's."""
    drawn = Drawn.of_real(real)
    rows, others = plain.rows(drawn), replace(plain, is_last=not plain.is_last).rows(drawn)
    telling = np.flatnonzero(rows != others)
    filled = np.flatnonzero(rows >= 0)
    probes = {cells.name: cells.gather(telling[:PROBED_ROWS]).to_list() for cells in columns}
    dropped = real.schemas[plain.table].own.named("drop")
    for source in real.tables[plain.table].frame.drop(dropped, strict=False) if len(telling) else ():
        probe = source.gather(rows[telling[:PROBED_ROWS]]).to_list()
        for cells in (cells for cells in columns if probes[cells.name] == probe and cells.dtype == source.dtype):
            is_equal = cells.gather(filled).eq_missing(source.gather(rows[filled]))
            picked = source.gather(rows[telling])
            picked = picked.filter((picked != source.gather(others[telling])) & (picked == cells.gather(telling)))
            chances = picked.replace_strict(*source.alias("cell").value_counts(normalize=True), return_dtype=pl.Float64)
            if is_equal.sum() >= LEAST_EQUAL * len(filled) and -chances.log().sum() > EVIDENCE:
                yield replace(plain, column=cells.name, source=source.name, nullable=cells.has_nulls())
