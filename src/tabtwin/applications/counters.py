"""Columns that count or sum rows which are not their own row's children, such as a product's sales."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import polars as pl

from tabtwin.applications.drawn import Cells, Drawn
from tabtwin.arrays import Floats
from tabtwin.columns.grid import Grid, find_grid
from tabtwin.dataset.along_links import at_rows, child_counts, child_sums
from tabtwin.dataset.planning import EVIDENCE, is_evident
from tabtwin.dataset.resolving import Dataset
from tabtwin.dataset.structure import Structure

Measure = Literal["count", "sum", "mean", "max"]
LONGEST_PATH = 3
MOST_PATHS = 60
MOST_SOURCES = 12
LEAST_EQUAL = 0.98  # of the rows that have something to count
SECOND = 10**6
TIME_ERROR = 1e-6  # of a column's span, since the two times are taken one after the other
LOOSE = 0.0051


@dataclass(frozen=True, kw_only=True)
class Counter:
    """`column` is a measure of the rows of `table` whose `path` ends where the row's `own_path` does."""

    form: Literal["counter"] = "counter"
    column: str
    own_path: list[str]  # none, or a link that is one to one
    table: str
    path: list[str]
    measure: Measure
    source: str = ""
    decimals: int | None = None
    blank: float | None = None  # where there is no row to measure

    @property
    def columns(self) -> list[str]:
        return [self.column]

    @property
    def text(self) -> str:
        return f"{self.column} = {self.measure}({'.'.join(filter(None, [self.table, self.source]))})"

    def tally(self, drawn: Drawn) -> Floats:
        """For each row at the path's end, the count, the sum and the highest."""
        ends = drawn.follow(self.table, self.path)
        size = drawn.sizes[drawn.structure.end_of(self.table, self.path)]
        numbers = _numbers(drawn.cells(self.table, self.source)) if self.source else np.ones(len(ends))
        highest = np.full(size + 2, np.nan)
        np.fmax.at(highest, ends, numbers)
        return np.array([child_counts(ends[~np.isnan(numbers)], size), child_sums(numbers, ends, size), highest[:size]])

    def measured(self, table: str, drawn: Drawn, tally: Floats) -> Floats:
        counts, sums, highest = tally
        measures = {"count": counts, "sum": sums, "mean": sums / counts.clip(1), "max": highest}
        return at_rows(np.where(counts > 0, measures[self.measure], np.nan), drawn.follow(table, self.own_path))

    def filled(self, table: str, drawn: Drawn, others: Sequence[Floats] = ()) -> Cells:
        """`others` are the tallies of the other blocks, where all share the table."""
        tallies = np.array([self.tally(drawn), *others])
        whole = np.vstack([tallies[:, :2].sum(axis=0), np.fmax.reduce(tallies[:, 2])])
        numbers = Grid(self.decimals).snap(self.measured(table, drawn, whole))
        like = drawn.cells(table, self.column)
        cells = pl.Series(like.name, numbers, nan_to_null=True)
        if like.dtype.is_temporal():
            moments = cells.cast(pl.Int64).cast(pl.Datetime("us")).cast(like.dtype)
            return {self.column: moments if self.blank is None else moments.fill_null(like)}
        return {self.column: (cells if self.blank is None else cells.fill_null(self.blank)).cast(like.dtype)}


def _numbers(cells: pl.Series) -> Floats:
    return (cells.cast(pl.Datetime("us")) if cells.dtype.is_temporal() else cells).cast(pl.Float64).to_numpy()


def _is_measurable(cells: pl.Series) -> bool:
    return cells.dtype.is_numeric() or cells.dtype in (pl.Date, pl.Datetime)


def paths_into(structure: Structure, end: str) -> Iterator[tuple[str, list[str]]]:
    """The private tables that lead to a table, the nearest first."""
    paths: list[tuple[str, list[str]]] = [(end, [])]
    for name, path in paths:
        edges = [edge for edge in structure.into(name) if edge.table != name and edge.role != "late"]
        if len(path) < LONGEST_PATH and len(paths) < MOST_PATHS:
            paths += [(edge.table, [edge.name, *path]) for edge in edges]
        if path and not structure.nodes[name].public:
            yield name, path


def _own_numbers(real: Dataset, name: str) -> list[pl.Series]:
    node = real.structure.nodes[name]
    own = real.schemas[name]
    taken = {*node.linked, *node.primary_key, *own.own.named("drop"), *(one.column for one in own.references)}
    return [cells for cells in real.tables[name].frame if cells.name not in taken and _is_measurable(cells)]


def find_counters(real: Dataset, name: str, taken: Sequence[str]) -> list[Counter]:
    """For each column, the one that fits most rows, and of those the nearest."""
    structure = real.structure
    rules = real.schemas[name].own.rules
    columns = [one for one in _own_numbers(real, name) if one.name not in {*taken, *rules.off} and one.n_unique() > 1]
    drawn = Drawn.of_real(real)
    found: dict[str, tuple[float, Counter]] = {}
    own_paths = [[], *([edge.name] for edge in structure.nodes[name].edges if edge.unique)]
    for own_path in own_paths if columns and rules.discover else ():
        for table, path in paths_into(structure, structure.end_of(name, own_path)):
            sources = [None, *_own_numbers(real, table)[:MOST_SOURCES]] if real.size(table) and table != name else []
            for source in sources:
                plain = Counter(column="", own_path=own_path, table=table, path=path, measure="count")
                for cells, counter, share in _fitting(name, plain, source, columns, drawn):
                    if share > found.get(cells.name, (0, None))[0]:
                        found[cells.name] = share, counter
    return [counter for _, counter in found.values()]


def _fitting(
    name: str, plain: Counter, source: pl.Series | None, columns: list[pl.Series], drawn: Drawn
) -> Iterator[tuple[pl.Series, Counter, float]]:
    is_time = source is not None and source.dtype.is_temporal()
    plain = replace(plain, source="" if source is None else source.name)
    tally = plain.tally(drawn)
    measures: list[Measure] = ["count"] if source is None else ["max"] if is_time else ["sum", "mean", "max"]
    for measure in measures:
        counter = replace(plain, measure=measure)
        expected = counter.measured(name, drawn, tally)
        has_any = ~np.isnan(expected)
        for cells in (cells for cells in columns if cells.dtype.is_temporal() == is_time and has_any.any()):
            own = _numbers(cells)
            error = min(SECOND, TIME_ERROR * (np.nanmax(own) - np.nanmin(own))) if is_time else LOOSE
            is_equal = np.abs(own - expected)[has_any] <= error
            idle = own[~has_any]
            is_idle = np.mean(np.append(np.nan_to_num(idle) == 0, True)) >= LEAST_EQUAL
            agreeing = np.append(expected[has_any][is_equal], np.zeros(len(idle) * (not is_time)))
            if is_equal.mean() >= LEAST_EQUAL and is_idle and (is_evident(agreeing) or _are_telling(agreeing, measure)):
                is_blank = np.isnan(idle).any() or (not len(idle) and cells.has_nulls())
                decimals = None if is_time else find_grid(own).decimals
                counter = replace(counter, column=cells.name, decimals=decimals, blank=None if is_blank else 0.0)
                yield cells, counter, float(is_equal.mean())


def _are_telling(numbers: Floats, measure: Measure) -> bool:
    """A few rows are enough if their counts are large, since such are not hit by chance."""
    return measure == "count" and bool(np.log1p(np.unique(numbers)).sum() > EVIDENCE)
