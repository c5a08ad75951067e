"""A roster as a generator can learn it, and the model of whom its members point at."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from tabtwin.arrays import Floats, Ints, Rng
from tabtwin.columns.column import Values
from tabtwin.model.members.finding import NOBODY, SLIPS, Roster, codes_of, find_roster
from tabtwin.model.members.model import ANY, BARRED, NEXT, PREVIOUS, MemberPointer, Members
from tabtwin.model.members.pairs import FURTHEST, TIES, Pairs, PairTable
from tabtwin.rules.kinds import Columns
from tabtwin.schema.sequences import Sequences
from tabtwin.schema.spec import FEWEST_PEOPLE, INVENTED, ColumnSchema, RowOrder, Schema
from tabtwin.tables.table import Table

POINTS_AT_A_MEMBER = "it points at another member"
STATES = ["(a member)", "(the next member)", "(the previous member)"]
MOST_LABELS = 30
MOST_TABLES = 12
DIFFERENCE_BINS = 12
RAREST_DIFFERENCE = 0.002  # of the pairs, at each end
LEAST_INFORMATION = 0.05  # in nats
SWEEPS = 8


@dataclass(frozen=True, kw_only=True)
class Households:
    """Real rows in the order of their families, with each pointer's states in its place."""

    table: Table
    schema: Schema
    roster: Roster
    sequences: Sequences
    states: dict[str, pl.Series]  # for each pointer, what stands for ANY, NEXT and PREVIOUS
    is_sorted: bool

    @classmethod
    def found(cls, table: Table, schema: Schema, sequences: Sequences) -> "Households | None":
        frame = table.frame
        varying = [name for name in schema.columns if not _is_trait(frame[name], sequences)]
        roster = find_roster(frame.select(pl.selectors.by_name(varying)), sequences)
        time = schema.order and schema.order.column
        # Rows that follow each other in time may point back at earlier ones, and must keep their order.
        if roster is None or (time and not (time == roster.key and roster.partner)):
            return None
        ranks = frame[roster.key].rank("dense").fill_null(0).to_numpy().astype(np.int64)
        is_sorted = np.mean(np.diff(ranks)[sequences.later - 1] > 0) > 1 - SLIPS
        roles = [frame[name] for name in varying if name not in (roster.key, *roster.targets)]
        order = roster.family_order(sequences, _heads(roles, sequences))
        places = np.append(np.argsort(order), NOBODY)
        roster = replace(roster, targets={name: places[own[order]] for name, own in roster.targets.items()})
        frame = frame[order]
        states = {name: _states(frame[name]) for name in roster.targets}
        cells = [_as_states(frame[name], states[name], roster, sequences) for name in roster.targets]
        columns = {
            own.name: ColumnSchema(
                "category", values=[*own.drop_nulls().unique().sort(), *states[own.name]], reason=POINTS_AT_A_MEMBER
            )
            for own in cells
        }
        return cls(
            table=table.with_rows(frame.with_columns(cells)),
            schema=replace(schema, columns=schema.columns | columns, order=RowOrder() if time else schema.order),
            roster=roster,
            sequences=sequences,
            states=states,
            is_sorted=bool(is_sorted),
        )

    def members(self, values: Values, columns: Columns, least: int, rng: Rng) -> Members:
        """`values` are those of these rows, as they may be passed on."""
        roster = self.roster
        compared = {
            name: own
            for name, own in values.items()
            if name != roster.key and columns[name].kind not in INVENTED
            if not _is_trait(pl.Series(own), self.sequences)
        }
        partners = earlier = np.full(len(self.sequences.owners), NOBODY)
        pointers = []
        for name, targets in roster.targets.items():
            states = columns[name].codec.encode(self.states[name])
            outside = values[name][~np.isin(values[name], states)]
            codes, counts = np.unique(outside[~np.isnan(outside)], return_counts=True)
            blank = MemberPointer(
                column=name,
                states=states,
                elsewhere=float(codes[counts.argmax()]) if len(codes) else np.nan,
                tables=_tables(compared, columns, targets, least, rng),
                distances=np.zeros(0),
                ties=np.zeros(0),
            )
            pairs = blank.candidates(values, self.sequences)
            pointers.append(_fitted(blank, values, pairs, targets, pairs.ties(earlier, partners), least))
            if name == roster.partner:
                partners = targets
            else:
                earlier = targets
        return Members(
            key=roster.key,
            starts=_starts(values[roster.key], self.sequences, least) if columns[roster.key].grid else np.zeros(0),
            is_sorted=self.is_sorted,
            pointers=pointers,
            has_partners=roster.partner is not None,
        )


def _is_trait(cells: pl.Series, households: Sequences) -> bool:
    later = households.later
    return bool(cells.gather(later).eq_missing(cells.gather(later - 1)).sum() >= (1 - SLIPS / 4) * len(later))


def _heads(roles: list[pl.Series], households: Sequences) -> Ints:
    """The row with the label that nearly every household has once, or else the first."""
    for cells in roles:
        for label in cells.drop_nulls().unique().sort() if cells.n_unique() <= MOST_LABELS else ():
            has = (cells == label).fill_null(False).to_numpy()
            if np.mean(households.totals(has) == 1) > 1 - SLIPS:
                heads = households.starts.copy()
                heads[households.owners[has]] = np.flatnonzero(has)
                return heads
    return households.starts


def _states(cells: pl.Series) -> pl.Series:
    """Three values of the column's type that no cell has."""
    if cells.dtype == pl.String:
        return pl.Series(STATES)
    unused = np.setdiff1d(np.arange(cells.n_unique() + len(STATES)), cells.drop_nulls().to_numpy())
    return pl.Series(unused[: len(STATES)]).cast(cells.dtype)


def _as_states(cells: pl.Series, states: pl.Series, roster: Roster, households: Sequences) -> pl.Series:
    """A slip, and a code that too few have, become the commonest code."""
    targets = roster.targets[cells.name]
    codes = [
        code
        for code in codes_of(cells, targets)
        if households.holders((cells == code).fill_null(False).to_numpy()) >= FEWEST_PEOPLE
    ]
    is_odd = (~cells.is_in(codes)).fill_null(False)
    steps = np.zeros(len(cells), np.int64)
    if cells.name == roster.partner:
        partners = roster.partners(len(cells))
        steps = np.where(partners < 0, 0, partners - np.arange(len(cells)))
    named = states.gather(np.select([steps > 0, steps < 0], [NEXT, PREVIOUS], ANY))
    return named.zip_with(pl.Series(targets >= 0), cells.set(is_odd, next(iter(codes), None))).alias(cells.name)


def _tables(compared: Values, columns: Columns, targets: Ints, least: int, rng: Rng) -> list[PairTable]:
    """Of the columns that best tell the member whom a row points at from anyone at all."""
    rows = np.flatnonzero(targets >= 0)
    real = Pairs(rows, targets[rows])
    strangers = Pairs(rows, rng.integers(len(targets), size=len(rows)))
    found = []
    for name, own in compared.items():
        is_few = len(np.unique(own)) <= MOST_LABELS
        labels = np.unique(own) if is_few else own[:0]
        edges = _edges(own[real.others] - own[real.rows], least) if columns[name].grid and not is_few else own[:0]
        if len(labels) or len(edges):
            table = PairTable(column=name, labels=labels, edges=edges, logits=np.zeros(0))
            ours, theirs = (np.bincount(table.cells(compared, one), minlength=table.size) for one in (real, strangers))
            found.append((ours @ np.log((ours + 1) / (theirs + 1)) / len(rows), table))
    found.sort(key=lambda pair: -pair[0])
    return [table for information, table in found[:MOST_TABLES] if information > LEAST_INFORMATION]


def _edges(differences: Floats, least: int) -> Floats:
    """The extremes lie outside, so they are barred, and are not in the model."""
    own = np.sort(differences[~np.isnan(differences)])
    end = max(least, int(RAREST_DIFFERENCE * len(own)))
    if len(own) < 4 * end:
        return np.zeros(0)
    edges = np.quantile(own[end:-end], np.linspace(0, 1, DIFFERENCE_BINS + 1), method="nearest")
    return np.unique(np.append(edges, np.nextafter(edges[0], -np.inf)))


def _fitted(blank: MemberPointer, values: Values, pairs: Pairs, targets: Ints, ties: Ints, least: int) -> MemberPointer:
    """By iterative scaling."""
    is_chosen = targets[pairs.rows] == pairs.others
    cells = [pairs.distances, ties, *(table.cells(values, pairs) for table in blank.tables)]
    sizes = [2 * FURTHEST + 1, TIES, *(table.size for table in blank.tables)]
    counts = [np.bincount(own, is_chosen, size) for own, size in zip(cells, sizes, strict=True)]
    logits = [np.zeros(size) for size in sizes]
    odds = np.ones(len(is_chosen))
    for _ in range(SWEEPS):
        for own, count, logit in zip(cells, counts, logits, strict=True):
            chances = odds / np.bincount(pairs.rows, odds)[pairs.rows]
            step = np.log((count + 1) / (np.bincount(own, chances, len(count)) + 1))
            logit += step
            odds = chances * np.exp(step[own])
    tables = []
    for table, count, logit in zip(blank.tables, counts[2:], logits[2:], strict=True):
        is_barred = count < least
        if len(table.edges):
            is_barred[:-1] = False
            is_barred[[0, -2]] = True
        tables.append(replace(table, logits=np.where(is_barred, BARRED, logit.round(2))))
    return replace(blank, tables=tables, distances=logits[0].round(2), ties=logits[1].round(2))


def _starts(numbers: Floats, households: Sequences, least: int) -> Floats:
    """The numbers at which runs begin, if nearly all begin at a few."""
    order = np.lexsort((numbers, households.owners))
    own = numbers[order]
    starts, counts = np.unique(own[(households.positions == 0) | (np.diff(own, prepend=0) != 1)], return_counts=True)
    is_common = counts >= max(least, SLIPS * len(households.lengths))
    return starts[is_common] if counts[is_common].sum() >= (1 - 2 * SLIPS) * counts.sum() else np.zeros(0)
