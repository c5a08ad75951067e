"""The pointers of drawn members.

A generator draws only a pointer's state: blank, a code, or that it names a member. Who that is, is settled here.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from tabtwin.arrays import Bools, Floats, Ints, Rng, positions
from tabtwin.columns.codecs import LabelCodec
from tabtwin.columns.column import Values
from tabtwin.model.members.finding import NOBODY
from tabtwin.model.members.pairs import Pairs, PairTable
from tabtwin.rules.kinds import Columns
from tabtwin.schema.sequences import Sequences

BARRED = -1e3  # the logit of what too few real people have
ANY, NEXT, PREVIOUS = range(3)  # the states that name a member; the last two name a partner, who points back


@dataclass(frozen=True, kw_only=True)
class MemberPointer:
    column: str
    states: Floats  # the column's codes for ANY, NEXT and PREVIOUS
    elsewhere: float  # the code for a pointer whom no member fits
    tables: list[PairTable]
    distances: Floats  # logits, as are the next
    ties: Floats

    def candidates(self, values: Values, households: Sequences) -> Pairs:
        states = positions(values[self.column], self.states)
        pairs = Pairs.of(np.flatnonzero(states >= 0), households)
        own, other, step = states[pairs.rows], states[pairs.others], pairs.others - pairs.rows
        is_couple = np.where(own == NEXT, (other == PREVIOUS) & (step == 1), (other == NEXT) & (step == -1))
        return pairs.only((own == ANY) | is_couple)

    def targets(self, values: Values, households: Sequences, earlier: Ints, partners: Ints, rng: Rng) -> Ints:
        pairs = self.candidates(values, households)
        logits = self.distances[pairs.distances] + self.ties[pairs.ties(earlier, partners)]
        logits += sum(table.logits[table.cells(values, pairs)] for table in self.tables)
        order = np.lexsort((logits + rng.gumbel(size=len(logits)), pairs.rows))
        order = order[logits[order] > BARRED / 2]
        best = order[np.diff(pairs.rows[order], append=-1) != 0]
        targets = np.full(len(earlier), NOBODY)
        targets[pairs.rows[best]] = pairs.others[best]
        is_partner = positions(values[self.column], self.states) > ANY
        return np.where(is_partner & (targets[targets] != np.arange(len(targets))), NOBODY, targets)


@dataclass(frozen=True, kw_only=True)
class Members:
    key: str  # numbers the members of a household
    starts: Floats  # the numbers from which it counts up, such as 1 for men and 51 for women
    is_sorted: bool  # the rows stand in its order
    pointers: list[MemberPointer]
    has_partners: bool  # the first pointer is mutual

    @property
    def columns(self) -> list[str]:
        return [self.key, *(pointer.column for pointer in self.pointers)]

    def targets(self, values: Values, households: Sequences, rng: Rng) -> list[Ints]:
        """For each pointer, the row that each row points at."""
        partners = earlier = np.full(len(households.owners), NOBODY)
        found: list[Ints] = []
        for pointer in self.pointers:
            found.append(pointer.targets(values, households, earlier, partners, rng))
            if self.has_partners and len(found) == 1:
                partners = found[0]
            else:
                earlier = found[-1]
        return found

    def are_unfit(self, values: Values, households: Sequences, rng: Rng) -> Bools:
        """The rows that name a member, though none fits."""
        pairs = zip(self.pointers, self.targets(values, households, rng), strict=True)
        unfit = [(positions(values[one.column], one.states) >= 0) & (own < 0) for one, own in pairs]
        return np.asarray(np.any(unfit, axis=0))

    def linked(self, frame: pl.DataFrame, values: Values, columns: Columns, owners: Ints, rng: Rng) -> pl.DataFrame:
        """The typed rows of whole households, with their numbers and their pointers."""
        households = Sequences.of(owners)
        key = frame[self.key]
        if columns[self.key].grid:
            key = pl.Series(self.key, self._numbers(values[self.key], households)).cast(key.dtype)
        cells = [key]
        for pointer, targets in zip(self.pointers, self.targets(values, households, rng), strict=True):
            own = values[pointer.column]
            codes = np.where(positions(own, pointer.states) >= 0, pointer.elsewhere, own)
            codec = columns[pointer.column].codec
            assert isinstance(codec, LabelCodec)
            outside = codec.decode(codes)
            named = key.gather(targets.clip(0)).cast(outside.dtype)
            cells.append(named.zip_with(pl.Series(targets >= 0), outside).alias(pointer.column))
        frame = frame.with_columns(cells)
        return frame[np.lexsort((key.rank("ordinal").fill_null(0).to_numpy(), owners))] if self.is_sorted else frame

    def _numbers(self, drawn: Floats, households: Sequences) -> Floats:
        """In the order of the drawn ones, with none twice."""
        drawn = np.nan_to_num(drawn)
        order = np.lexsort((drawn, households.owners))
        own = drawn[order]
        if len(self.starts):
            own = self.starts[np.maximum(np.searchsorted(self.starts, own, "right") - 1, 0)]
        # Each is at least one past the one before. The offsets keep the households apart.
        offsets = households.owners * (np.ptp(own) + len(own) + 1 if len(own) else 0) - households.positions
        numbers = np.empty(len(own))
        numbers[order] = np.maximum.accumulate(own + offsets) - offsets
        return numbers
