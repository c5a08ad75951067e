"""Drawing histories in blocks of people. A block depends only on the seed and its place.

How many of its rows are kept, and which identifiers they get, depends on a `Tally` of the blocks before it.
"""

import functools
import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import polars as pl

from tabtwin.arguments import argument
from tabtwin.arrays import Floats, Ints, Rng, positions
from tabtwin.columns.column import Values
from tabtwin.errors import TabtwinError, listing, whole_number
from tabtwin.linked.history_model import FittedTable, HistoryModel
from tabtwin.linked.names import ROWS_LEFT
from tabtwin.linked.row_model import BROKEN, SOUND
from tabtwin.linked.sequence_model import Drawn, SequenceDrawer
from tabtwin.linked.typed_rows import typed_sequences, with_runs
from tabtwin.losses import lose
from tabtwin.model.requests import Conditions, Request
from tabtwin.model.sampling import BLOCK_ROWS, MAX_ROWS, Sample, accepted_rows, warn_of_longer_identifiers
from tabtwin.model.table_model import TableModel
from tabtwin.schema.sequences import Sequences
from tabtwin.threads import parallel_map, worker_count

BLOCK_CELLS = 3_000_000
FEWEST_PEOPLE = 16  # in a block
SPARE = 1.05  # so that one block is mostly enough
PILOT_PEOPLE = 300
RAREST_SHARE = 0.03  # of the rows; a rarer request on a column that changes is met by single rows
STRAINED_WEIGHT = 0.02
UNWANTED = -1


class Block(NamedTuple):
    drawn: Drawn
    classes: Ints  # of each row, or UNWANTED


class Tally(NamedTuple):
    """What the blocks so far gave."""

    by_class: Ints  # people or rows, whichever were asked for
    rows: int = 0
    people: int = 0


@dataclass(frozen=True, kw_only=True)
class HistorySample:
    model: TableModel
    histories: HistoryModel
    count: int
    counts_people: bool
    seed: int
    request: Request
    share: float = 1.0  # of the drawn rows, that is expected to be of use

    @property
    def rows(self) -> int:
        """Only an estimate, if people were asked for."""
        return round(self.count * self._mean_length * self.share) if self.counts_people else self.count

    def again(self, rows: int, seed: int) -> "HistorySample":
        return replace(self, count=rows, counts_people=False, seed=seed)

    @property
    def _mean_length(self) -> float:
        assert self.histories.lengths.cells
        return self.histories.lengths.cells.moments()[0]

    @property
    def people(self) -> int:
        """Only an estimate, if rows were asked for."""
        return self.count if self.counts_people else math.ceil(self.count / self._mean_length / self.share)

    @functools.cached_property
    def block_people(self) -> int:
        most = min(BLOCK_CELLS / len(self.model.columns) / self._mean_length, 2 * BLOCK_ROWS)
        needed = self.count if self.counts_people and self.share == 1 else SPARE * self.people + FEWEST_PEOPLE
        return max(math.ceil(needed / math.ceil(max(needed, 1) / most)), 1)

    @functools.cached_property
    def _drawer(self) -> SequenceDrawer:
        return SequenceDrawer(self.histories.sequences, self.model)

    @functools.cached_property
    def _quotas(self) -> Ints:
        classes = 1 if self.request.classes is None else len(self.request.classes.low)
        return np.asarray(self.count // classes + (np.arange(classes) < self.count % classes))

    @property
    def start(self) -> Tally:
        return Tally(np.zeros_like(self._quotas))

    def is_done(self, tally: Tally) -> bool:
        return bool((tally.by_class >= self._quotas).all())

    def frames(self) -> Iterator[pl.DataFrame]:
        return self.model.obeying(self._drawn(), self.model.layout.definition)

    def _drawn(self) -> Iterator[pl.DataFrame]:
        tally = self.start
        at_once = min(worker_count(), 2, math.ceil(max(self.people, 1) / self.block_people))
        for first in itertools.count(0, at_once):
            for number, block in enumerate(parallel_map(self.block, range(first, first + at_once)), first):
                yield self.typed(number, block, tally)
                _, tally = self.kept(block.drawn.owners, block.classes, tally)
                if self.is_done(tally):
                    return

    def block(self, number: int) -> Block:
        rng = np.random.default_rng([self.seed, number])
        request = self.request
        traits = self.histories.sequences.traits
        places = number * self.block_people + np.arange(self.block_people)
        classes = rng.permutation(request.classes_at(places)) if request.balanced in traits else 0 * places
        first: Values = {}
        for position in np.unique(classes):
            wanted = request.for_class(position) if request.balanced in traits else request.conditions
            members = classes == position
            drawn = self._first_rows(int(members.sum()), {name: wanted[name] for name in traits if name in wanted}, rng)
            for name, values in drawn.items():
                first.setdefault(name, np.empty(len(places)))[members] = values
        lengths = first.pop(ROWS_LEFT).astype(np.int64)
        whole = with_runs(self._drawer.completed(first, lengths, rng), self.model)
        return Block(whole, self._classes_of_rows(whole, classes[whole.owners]))

    def _classes_of_rows(self, drawn: Drawn, classes: Ints) -> Ints:
        request = self.request
        if request.balanced and request.classes:
            classes = positions(drawn.values[request.balanced], request.classes.low)
        for name, allowed in request.conditions.items():
            classes = np.where(allowed.holds(drawn.values[name], self.model.columns[name]), classes, UNWANTED)
        return classes

    def _first_rows(self, count: int, conditions: Conditions, rng: Rng) -> Values:
        """With each person's number of rows."""
        drawer = self._drawer.first

        def candidates(count: int) -> tuple[Values, Floats]:
            # Evenly spread ranks give the real shares of lengths, even in a small twin.
            known = {ROWS_LEFT: self.histories.lengths.at((rng.permutation(count) + rng.random(count)) / count)}
            if not conditions:
                values, is_valid = drawer.draw(known, rng)
                return values | known, is_valid.astype(float)
            values, grades, weights = drawer.candidates(known, rng, conditions)
            weights *= np.select([grades == SOUND, grades == BROKEN], [1, 0], STRAINED_WEIGHT)
            return {name: values[name] for name in [*drawer.results, ROWS_LEFT]}, weights

        return accepted_rows(candidates, self.model, count, rng, conditions)

    def kept(self, owners: Ints, classes: Ints, tally: Tally) -> tuple[Ints, Tally]:
        """The rows of a block that are still needed, and the tally after it."""
        rows = np.flatnonzero(classes != UNWANTED)
        counted = np.diff(owners[rows], prepend=-1) != 0 if self.counts_people else np.ones(len(rows), bool)
        is_kept = np.zeros(len(rows), bool)
        by_class = tally.by_class.copy()
        for position, quota in enumerate(self._quotas):
            members = classes[rows] == position
            is_kept[members] = by_class[position] + np.cumsum(counted[members]) <= quota
            by_class[position] += np.count_nonzero(counted & members & is_kept)
        rows = rows[is_kept]
        return rows, Tally(by_class, tally.rows + len(rows), tally.people + len(np.unique(owners[rows])))

    def typed(self, number: int, block: Block, tally: Tally) -> pl.DataFrame:
        drawn = block.drawn.only(self.kept(block.drawn.owners, block.classes, tally)[0])
        return typed_sequences(
            self.model,
            drawn,
            traits=self.histories.sequences.traits,
            rising=self.histories.rising,
            row_places=tally.rows + np.arange(len(drawn.owners)),
            owner_places=tally.people + Sequences.of(drawn.owners).owners,
            seed=self.seed,
            rng=np.random.default_rng([self.seed, number, 1]),
        )


def checked_sample(
    fitted: FittedTable, *, rows: int | None, people: int | None, seed: int, request: Request
) -> Sample | HistorySample:
    model = fitted.single
    if people is not None and rows is not None:
        raise TabtwinError(f"Give {argument('rows')} or {argument('people')}, not both.")
    people = None if people is None else whole_number("The number of people", people, most=MAX_ROWS)
    if fitted.histories is None:
        return Sample.checked(model, rows if people is None else people, seed, request)
    rows = model.rows if rows is None else whole_number("The number of rows", rows, most=MAX_ROWS)
    sample = HistorySample(
        model=model,
        histories=fitted.histories,
        count=rows if people is None else people,
        counts_people=people is not None,
        seed=seed,
        request=request,
    )
    traits = fitted.histories.sequences.traits
    if request.balanced not in (None, *traits) and people is not None:
        raise TabtwinError(f"{request.balanced!r} changes within a person, so it is balanced over {argument('rows')}.")
    if changing := [name for name in [*request.conditions, request.balanced] if name and name not in traits]:
        sample = replace(sample, share=_useful_share(sample))
        if sample.share < RAREST_SHARE:
            lose(
                "links",
                f"So few rows meet the request on {listing(changing)} that they are drawn singly, with no histories.",
                columns=changing,
            )
            return Sample.checked(model, sample.count, seed, request)
    warn_of_longer_identifiers(
        model, {name: sample.people if name in traits else sample.rows for name in model.columns}
    )
    return sample


def _useful_share(sample: HistorySample) -> float:
    classes = replace(sample, count=PILOT_PEOPLE, counts_people=True).block(0).classes
    counts = np.bincount(classes[classes != UNWANTED], minlength=len(sample.start.by_class))
    return float(counts.min() * len(counts) / len(classes))
