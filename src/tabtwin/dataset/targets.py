"""Which table a database's column of IDs leads to, where no foreign key says so and its name need not.

Each table is weighed by the chance that its keys would give the column's values. So is the alternative, that those
are the codes of a list which ends at the highest.
"""

import functools
import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass

import polars as pl

from tabtwin.constraints.stand_ins import names_password
from tabtwin.dataset.matching import is_placeholder
from tabtwin.dataset.naming import is_of_people, names_somebody, nouns
from tabtwin.dataset.proposing import LEAST_FOUND
from tabtwin.schema.spec import Link, TableSchema
from tabtwin.tables.table import Table

# The logarithms of a table's chance before any value is seen. All other tables share what is left.
NAMED = -0.5
ACCOUNTS = -1.0
POINTED_AT = -2.5
ORPHAN = -4.0  # for each value that the table lacks
MOST_VALUES = 12  # that count, since no real column draws quite evenly from its keys
SHORTEST_STEM = 3


@dataclass(frozen=True)
class Targets:
    tables: Mapping[str, Table]
    schemas: Mapping[str, TableSchema]

    @functools.cached_property
    def _keys(self) -> dict[str, pl.Series]:
        keys = {
            name: self.tables[name].frame[own.key[0]]
            for name, own in self.schemas.items()
            if own.key and not own.key[1:]
        }
        return {name: cells for name, cells in keys.items() if len(cells)}

    @functools.cached_property
    def _people(self) -> list[str]:
        accounts = [name for name in self._keys if any(map(names_password, self.tables[name].frame.columns))]
        return [name for name in self._keys if is_of_people(name) and (name in accounts or len(nouns(name)) == 1)]

    @functools.cached_property
    def _priors(self) -> dict[str, float]:
        pointed_at = [link.to for own in self.schemas.values() for link in own.links or []]
        others = dict.fromkeys(self._keys, POINTED_AT - math.log(len(self._keys) or 1))
        return others | dict.fromkeys(pointed_at, POINTED_AT) | dict.fromkeys(self._people, ACCOUNTS)

    def likeliest(self, name: str, column: str) -> str | None:
        values = self._values(name, column)
        named = self._people if names_somebody(column) else []
        weights = {
            to: (self._weight(values, to, is_named=to in named or _abbreviates(column, to)), -len(keys))
            for to, keys in self._keys.items()
            if to != name and _holds(keys, values)
        }
        best = max(weights, key=weights.__getitem__, default=None)
        return best if best and weights[best][0] > _as_codes(values) else None

    def by_login(self, name: str) -> Link | None:
        """For a table that knows people only by a text that tells them apart. Of two such, the larger is the parent."""
        own = self.tables[name].frame
        for to in (to for to in self._people if self._is_above(to, name)):
            logins = [one for one in self.tables[to].frame.select(pl.col(pl.String)) if one.is_unique().all()]
            for cells, keys in itertools.product(own.select(pl.col(pl.String)), logins):
                if (
                    cells.n_unique() > MOST_VALUES
                    and not keys.has_nulls()
                    and _holds(keys, cells.drop_nulls().unique())
                ):
                    return Link([cells.name], to, [keys.name], "its values are the logins of that table")
        return None

    def _is_above(self, to: str, name: str) -> bool:
        sizes = [self.tables[one].frame.height for one in (to, name)]
        return name not in self._people or (sizes[0], name) > (sizes[1], to)

    def may_be_codes(self, name: str, column: str, to: str) -> bool:
        """Or counts, rather than keys of that table."""
        values = self._values(name, column)
        return to in self._keys and NAMED + _as_drawn(values, len(self._keys[to])) < _as_codes(values)

    def _values(self, name: str, column: str) -> pl.Series:
        values = self.tables[name].frame[column].drop_nulls().unique()
        return values.filter(~is_placeholder(values))

    def _weight(self, values: pl.Series, to: str, *, is_named: bool) -> float:
        likelihood = _as_drawn(values, len(self._keys[to]))
        # Only a name can outweigh that a column keeps to the first few keys.
        weight = max(NAMED + likelihood, _as_codes(values) - NAMED) if is_named else self._priors[to] + likelihood
        return weight + ORPHAN * int((~values.is_in(self._keys[to].implode())).sum())


def _holds(keys: pl.Series, values: pl.Series) -> bool:
    is_alike = keys.dtype == values.dtype == pl.String or (keys.dtype.is_integer() and values.dtype.is_integer())
    return is_alike and values.is_in(keys.implode()).sum() >= LEAST_FOUND * len(values) > 0


def _as_codes(values: pl.Series) -> float:
    if not (values.dtype.is_integer() and len(values)):
        return -math.inf
    highest = int(values.to_numpy().max())
    return _as_drawn(values, highest) - math.log(highest)


def _as_drawn(values: pl.Series, count: int) -> float:
    return -min(len(values), MOST_VALUES) * math.log(count)


def _abbreviates(column: str, table: str) -> bool:
    """As `repo_id` does `repository`, and `old_status_id` does `issue_statuses`."""
    own, theirs = (["", *nouns(one)][-1] for one in (column, table))
    return len(own) >= SHORTEST_STEM and theirs.startswith(own)
