"""The real rows as values within their domains. Each row is mapped on its own, by rules that no row has a say in."""

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, TypeVar

import numpy as np
import polars as pl

from tabtwin.columns.column import Values, within_label_bounds
from tabtwin.columns.difference import Difference
from tabtwin.dp.domain import Domain
from tabtwin.dp.source import RowSource
from tabtwin.io.cluster import map_in_place
from tabtwin.tables.partitioned import Partitioned
from tabtwin.tables.table import Table

Result = TypeVar("Result")


@dataclass(frozen=True)
class DomainRows:
    source: RowSource
    domains: dict[str, Domain]
    differences: Sequence[Difference] = ()  # each takes the place of its column
    is_stretched: bool = False  # from the bounds of each row's label onto those of the column

    def map(self, work: Callable[[Values], Result]) -> Iterator[Result]:
        """The result for each part of the table."""
        return self.source.parts.map(self._on_values(work))

    def map_in_place(self, work: Callable[[Values], Result]) -> Partitioned[Result]:
        """The result for each part, kept where that part is read."""
        return map_in_place(self.source.parts, self._on_values(work))

    def collect(self) -> Values:
        parts = list(self.map(lambda values: values))
        if len(parts) == 1:
            return parts[0]
        return {name: np.concatenate([part[name] for part in parts]) for name in self.domains}

    def _on_values(self, work: Callable[[Values], Result]) -> Callable[[Table], Result]:
        # The function may be sent to a worker, so it must not hold `self`, and with it the whole table.
        typed = self.source.typed
        encoded = functools.partial(domain_values, self.domains, self.differences, is_stretched=self.is_stretched)

        return lambda part: work(encoded(typed(part)))


def domain_values(
    domains: dict[str, Domain], differences: Sequence[Difference], frame: pl.DataFrame, *, is_stretched: bool
) -> Values:
    columns = {name: domain.column for name, domain in domains.items()}
    values = {name: domain.encode(frame[name]) for name, domain in domains.items()}
    move: Literal["stretch", "clamp"] = "stretch" if is_stretched else "clamp"
    values = {name: within_label_bounds(column, values, columns, move) for name, column in columns.items()}
    return values | {one.column.name: np.nan_to_num(one.of(values), nan=np.nan, posinf=np.nan) for one in differences}
