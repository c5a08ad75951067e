"""Drawing histories in blocks of people. A block depends only on the seed and its place.

How many of its rows are kept, and which identifiers they get, depends on the `Counts` of the blocks before it.
"""

import functools
import itertools
import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from tabtwin.arguments import argument
from tabtwin.arrays import Bools, Floats, Ints, Rng, positions
from tabtwin.columns.column import Values
from tabtwin.columns.marginal import Marginal
from tabtwin.errors import TabtwinError, listing
from tabtwin.linked.generator import TableGenerator
from tabtwin.linked.household_sampling import fitting_households
from tabtwin.linked.model import FittedModel, Frames
from tabtwin.linked.names import ROWS_LEFT
from tabtwin.linked.sequence_protocol import SequenceRows
from tabtwin.linked.typed_rows import typed_sequences, with_runs
from tabtwin.losses import lose
from tabtwin.model.requests import Conditions, Request
from tabtwin.model.sampling import BLOCK_ROWS, accepted_rows, warn_of_longer_identifiers
from tabtwin.model.table_model import TableModel
from tabtwin.processes import map_in_processes
from tabtwin.schema.sequences import Sequences
from tabtwin.threads import parallel_map, worker_count

BLOCK_CELLS = 3_000_000
FEWEST_PEOPLE = 16  # in a block
WIDE_ENOUGH = 600  # people, beside whose rows the fixed cost of a step is small
MOST_GROWTH = 4  # of a block of long histories, to be so wide
STEPS_WORTH_A_PROCESS = 200
SPARE = 1.05  # so that one block is mostly enough
SPARE_ROWS = 20_000
PILOT_PEOPLE = 300
RAREST_SHARE = 0.03  # of the rows; a rarer request on a column that changes is met by single rows
UNWANTED = -1


class Block(NamedTuple):
    drawn: SequenceRows
    classes: Ints  # of each row, or UNWANTED


class Counts(NamedTuple):
    """What the blocks so far gave."""

    by_class: Ints  # people or rows, whichever were asked for
    rows: int = 0
    people: int = 0


@dataclass(frozen=True, kw_only=True)
class HistoryBlocks:
    name: str
    generator: TableGenerator
    lengths: Marginal
    count: int
    counts_people: bool
    seed: int
    request: Request
    share: float = 1.0  # of the drawn rows, that is expected to be of use
    are_independent = True

    @property
    def model(self) -> TableModel:
        return self.generator.table

    @property
    def expected_rows(self) -> dict[str, float]:
        return {self.name: self.rows}

    @property
    def rows(self) -> int:
        """Only an estimate, if people were asked for."""
        return round(self.count * self._mean_length * self.share) if self.counts_people else self.count

    @property
    def _mean_length(self) -> float:
        assert self.lengths.bins
        return self.lengths.bins.moments()[0]

    @property
    def people(self) -> int:
        """Only an estimate, if rows were asked for."""
        return self.count if self.counts_people else math.ceil(self.count / self._mean_length / self.share)

    @functools.cached_property
    def block_people(self) -> int:
        usual = BLOCK_CELLS / len(self.model.columns) / self._mean_length
        most = min(max(usual, min(WIDE_ENOUGH, MOST_GROWTH * usual)), 2 * BLOCK_ROWS)
        spare = min(FEWEST_PEOPLE, SPARE_ROWS // self._mean_length)
        needed = self.count if self.counts_people and self.share == 1 else int(SPARE * self.people + spare)
        return max(math.ceil(needed / math.ceil(max(needed, 1) / most)), 1)

    @functools.cached_property
    def _quotas(self) -> Ints:
        classes = 1 if self.request.classes is None else len(self.request.classes.low)
        return np.asarray(self.count // classes + (np.arange(classes) < self.count % classes))

    @property
    def at_once(self) -> int:
        return min(worker_count(), 2, math.ceil(max(self.people, 1) / self.block_people))

    def numbers(self) -> Iterable[int]:
        return itertools.count()

    def start(self) -> Counts:
        return Counts(np.zeros_like(self._quotas))

    def outline(self, block: Block) -> tuple[Ints, Ints]:
        return block.drawn.owners, block.classes

    def counted(self, outline: tuple[Ints, Ints], before: Counts) -> Counts:
        return self._kept(*outline, before)[1]

    def is_done(self, counts: Counts) -> bool:
        return bool((counts.by_class >= self._quotas).all())

    def drawn_together(self, numbers: list[int]) -> list[Block]:
        """Long histories take many small steps, in which threads would only wait for each other."""
        if len(numbers) > 1 and self._mean_length < STEPS_WORTH_A_PROCESS:
            return parallel_map(self.drawn, numbers)
        return map_in_processes(
            lambda place: functools.partial(self.drawn, numbers[place]),
            len(numbers),
            workers=len(numbers) - 1,
            on_done=lambda done: None,
        )

    def drawn(self, number: int) -> Block:
        rng = np.random.default_rng([self.seed, number])
        request = self.request
        traits = self.generator.traits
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
        if members := self.model.members:
            whole = with_runs(fitting_households(self.generator, members, first, lengths, rng), self.model)
        else:
            whole = with_runs(self.generator.completed(first, lengths, rng, {}), self.model)
        return Block(whole, self._classes_of_rows(whole, classes[whole.owners]))

    def _classes_of_rows(self, drawn: SequenceRows, classes: Ints) -> Ints:
        request = self.request
        if request.balanced and request.classes:
            classes = positions(drawn.values[request.balanced], request.classes.low)
        for name, allowed in request.conditions.items():
            classes = np.where(allowed.holds(drawn.values[name], self.model.columns[name]), classes, UNWANTED)
        return classes

    def _first_rows(self, count: int, conditions: Conditions, rng: Rng) -> Values:
        """With each person's number of rows."""

        def candidates(count: int) -> tuple[Values, Floats]:
            # Evenly spread ranks give the real shares of lengths, even in a small twin.
            known = {ROWS_LEFT: self.lengths.at((rng.permutation(count) + rng.random(count)) / count)}
            values, weights = self.generator.first_rows(known, rng, conditions, {})
            return values | known, weights

        return accepted_rows(candidates, self.model, count, rng, conditions)

    def _kept(self, owners: Ints, classes: Ints, before: Counts) -> tuple[Ints, Counts]:
        """The rows of a block that are still needed, and the counts after it."""
        rows = np.flatnonzero(classes != UNWANTED)
        if not self.counts_people and len(self._quotas) == 1:
            sequences = Sequences.of(owners[rows])
            rows = rows[_adding_up(sequences.lengths, int(self._quotas[0] - before.by_class[0]))[sequences.owners]]
        counted = np.diff(owners[rows], prepend=-1) != 0 if self.counts_people else np.ones(len(rows), bool)
        is_kept = np.zeros(len(rows), bool)
        by_class = before.by_class.copy()
        for position, quota in enumerate(self._quotas):
            members = classes[rows] == position
            is_kept[members] = by_class[position] + np.cumsum(counted[members]) <= quota
            by_class[position] += np.count_nonzero(counted & members & is_kept)
        rows = rows[is_kept]
        return rows, Counts(by_class, before.rows + len(rows), before.people + len(np.unique(owners[rows])))

    def typed(self, number: int, block: Block, before: Counts) -> Frames:
        drawn = block.drawn.only(self._kept(*self.outline(block), before)[0])
        frame = typed_sequences(
            self.model,
            drawn,
            traits=self.generator.traits,
            rising=self.generator.rising,
            row_places=before.rows + np.arange(len(drawn.owners)),
            owner_places=before.people + Sequences.of(drawn.owners).owners,
            seed=self.seed,
            rng=np.random.default_rng([self.seed, number, 1]),
        )
        return {self.name: frame}


def _adding_up(lengths: Ints, wanted: int) -> Bools:
    """Which histories to take, so that the last need not be cut: the first ones, with one swapped for a spare one."""
    ends = np.cumsum(lengths)
    count = int(np.searchsorted(ends, wanted, "right"))
    lacking = wanted - (int(ends[count - 1]) if count else 0)
    # Taking out nothing comes first, and then the latest.
    out, spare = np.append(0, lengths[:count][::-1]), lengths[count:]
    is_taken = np.ones(len(lengths), bool)
    if lacking and len(options := np.flatnonzero(np.isin(out + lacking, spare))):
        is_taken[count:] = False
        is_taken[count - options[0]] = False
        is_taken[count + np.argmax(spare == out[options[0]] + lacking)] = True
    return is_taken


def history_blocks(
    model: FittedModel, count: int, seed: int, request: Request, *, counts_people: bool
) -> HistoryBlocks | None:
    """None where the request is so rare that rows must be drawn singly."""
    generator = model.lone
    assert generator.lengths
    blocks = HistoryBlocks(
        name=model.structure.person,
        generator=generator,
        lengths=generator.lengths,
        count=count,
        counts_people=counts_people,
        seed=seed,
        request=request,
    )
    traits = generator.traits
    if request.balanced not in (None, *traits) and counts_people:
        raise TabtwinError(f"{request.balanced!r} changes within a person, so it is balanced over {argument('rows')}.")
    if changing := [name for name in [*request.conditions, request.balanced] if name and name not in traits]:
        blocks = replace(blocks, share=_useful_share(blocks))
        if blocks.share < RAREST_SHARE:
            lose(
                "links",
                f"So few rows meet the request on {listing(changing)} that they are drawn singly, with no histories.",
                columns=changing,
            )
            return None
    counts = {name: blocks.people if name in traits else blocks.rows for name in generator.table.columns}
    warn_of_longer_identifiers(generator.table, counts)
    return blocks


def _useful_share(blocks: HistoryBlocks) -> float:
    people = min(PILOT_PEOPLE, replace(blocks, count=5 * SPARE_ROWS, counts_people=False).people)
    classes = replace(blocks, count=people, counts_people=True).drawn(0).classes
    counts = np.bincount(classes[classes != UNWANTED], minlength=len(blocks.start().by_class))
    return float(counts.min() * len(counts) / len(classes))
