"""Finding the column that numbers a household's members, and those that point at another member by it."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from tabtwin.arrays import Ints
from tabtwin.schema.sequences import Sequences

NOBODY = -1
SLIPS = 0.02  # of the cells, that real data may get wrong
FEWEST_HOUSEHOLDS = 20  # with a member who points at another
BEYOND_CHANCE = 10  # times the slips, that the same values would have in other rows
MOST_CODES = 6  # such as "dead" and "lives elsewhere"
MOST_KEYS = 4
LEAST_MUTUAL = 0.8


@dataclass(frozen=True, kw_only=True)
class Roster:
    key: str
    targets: dict[str, Ints]  # for each pointer, the row that each row points at
    partner: str | None  # the pointer that is mostly mutual

    def partners(self, rows: int) -> Ints:
        """For each row, the one that points back at it."""
        targets = self.targets[self.partner] if self.partner else np.full(rows, NOBODY)
        return np.where((targets >= 0) & (targets[targets] == np.arange(rows)), targets, NOBODY)

    def family_order(self, households: Sequences, heads: Ints) -> Ints:
        """From each head: a member, their partner, each child's family, and then the parents' families.

        A row then follows those on which it depends most, which a file's own order need not give.
        """
        rows = len(households.owners)
        partners = self.partners(rows).tolist()
        below: list[list[int]] = [[] for _ in range(rows)]
        above: list[list[int]] = [[] for _ in range(rows)]
        for targets in self.targets.values():
            for row in np.flatnonzero(targets >= 0).tolist():
                below[targets[row]].append(row)
                above[row].append(int(targets[row]))
        order: dict[int, None] = {}
        for head, start, length in zip(heads.tolist(), households.starts, households.lengths, strict=True):
            waiting = [*range(start + length - 1, start - 1, -1), head]
            while waiting:
                if (row := waiting.pop()) not in order:
                    couple = [row, partners[row]] if partners[row] >= 0 else [row]
                    order |= dict.fromkeys(couple)
                    waiting += [other for one in couple for other in above[one]][::-1]
                    waiting += sorted({other for one in couple for other in below[one]}, reverse=True)
        return np.array(list(order))


def find_roster(frame: pl.DataFrame, households: Sequences) -> Roster | None:
    """`frame` has the columns that differ within a household."""
    cells = {own.name: _comparable(own) for own in frame if own.dtype.is_numeric() or own.dtype == pl.String}
    keys = [name for name, own in cells.items() if _numbers_members(own, households)]
    for key in keys[:MOST_KEYS]:
        found = {name: _targets(own, cells[key], households) for name, own in cells.items() if name != key}
        if targets := {name: own for name, own in found.items() if own is not None}:
            mutual = [name for name, own in targets.items() if _mutual_share(own) >= LEAST_MUTUAL]
            first = {name: targets[name] for name in mutual[:1]}
            return Roster(key=key, targets=first | targets, partner=next(iter(first), None))
    return None


def _comparable(cells: pl.Series) -> pl.Series:
    return cells.cast(pl.String).str.strip_suffix(".0")


def _numbers_members(cells: pl.Series, households: Sequences) -> bool:
    distinct = pl.DataFrame({"household": households.owners, "cell": cells}).drop_nulls().n_unique()
    return distinct >= (1 - SLIPS / 4) * len(cells)


def _rows_named(cells: pl.Series, key: pl.Series, households: Sequences) -> Ints:
    members = pl.DataFrame({"household": households.owners, "cell": key}).with_row_index("row")
    members = members.unique(["household", "cell"], keep="first")
    named = pl.DataFrame({"household": households.owners, "cell": cells})
    rows = named.join(members, on=["household", "cell"], how="left", maintain_order="left")["row"]
    return np.asarray(rows.cast(pl.Int64).fill_null(NOBODY).to_numpy())


def codes_of(cells: pl.Series, targets: Ints) -> pl.Series:
    """The commonest values that stand for no member."""
    outside = cells.filter(targets < 0).drop_nulls().alias("code").value_counts()
    inside = cells.filter(targets >= 0).implode()
    codes = outside.filter(~pl.col("code").is_in(inside)).sort("count", "code", descending=True)
    return codes["code"].head(MOST_CODES)


def _targets(cells: pl.Series, key: pl.Series, households: Sequences) -> Ints | None:
    """None unless the values name other members far more surely than they would by chance."""
    is_key = cells.is_in(key.implode()).fill_null(False).to_numpy()
    if households.holders(is_key) < FEWEST_HOUSEHOLDS or cells.filter(~is_key).n_unique() > max(
        MOST_CODES, SLIPS * is_key.sum()
    ):
        return None

    def named(own: pl.Series) -> Ints:
        rows = _rows_named(own, key, households)
        return np.where(rows == np.arange(len(rows)), NOBODY, rows)

    targets = named(cells)
    slips = np.count_nonzero(is_key & (targets < 0))
    if slips > SLIPS * is_key.sum():
        return None
    rows = np.flatnonzero(is_key)
    shuffled = cells.clone().scatter(rows, cells.gather(np.random.default_rng(0).permutation(rows)))
    return targets if np.count_nonzero(is_key & (named(shuffled) < 0)) > BEYOND_CHANCE * (slips + 1) else None


def _mutual_share(targets: Ints) -> float:
    rows = np.flatnonzero(targets >= 0)
    return float(np.mean(targets[targets[rows]] == rows))
