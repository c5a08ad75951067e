"""Keys and numbers that are handed out in the order of a time, as an application's newest row has the highest."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import polars as pl

from tabtwin.applications.drawn import Cells, Drawn
from tabtwin.dataset.resolving import Dataset

LEAST_CORRELATION = 0.95
FEWEST_ROWS = 10


@dataclass(frozen=True, kw_only=True)
class Rising:
    """The rows of a block exchange their invented values."""

    form: Literal["rising"] = "rising"
    column: str
    source: str  # the time

    @property
    def columns(self) -> list[str]:
        return [self.column]

    @property
    def text(self) -> str:
        return ""

    def filled(self, table: str, drawn: Drawn) -> Cells:
        cells = drawn.cells(table, self.column)
        times = pl.DataFrame({"time": drawn.cells(table, self.source), "cell": cells})
        order = times.select(pl.arg_sort_by("time", "cell", nulls_last=True)).to_series()
        return {self.column: cells.sort().gather(order.arg_sort())}


def find_rising(real: Dataset, name: str, frame: pl.DataFrame, identifiers: list[str]) -> Iterator[Rising]:
    times = [cells for cells in frame if cells.dtype in (pl.Date, pl.Datetime) and not cells.has_nulls()]
    if real.structure.nodes[name].lookup or frame.height < FEWEST_ROWS or not times:
        return
    for cells in (frame[one] for one in identifiers):
        if not cells.has_nulls() and cells.is_unique().all():
            correlations = pl.select(
                pl.corr(pl.lit(cells.rank()), pl.lit(time.rank())).fill_nan(0).alias(time.name) for time in times
            ).row(0, named=True)
            source = max(correlations, key=correlations.__getitem__)
            if correlations[source] >= LEAST_CORRELATION:
                yield Rising(column=cells.name, source=source)
