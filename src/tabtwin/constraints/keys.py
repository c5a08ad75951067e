"""Invented keys that a table's constraints refuse are exchanged for others, in every column that holds them."""

import itertools
import math
import string
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from tabtwin.constraints.conditions import Condition, conditions_of
from tabtwin.constraints.index_keys import folded
from tabtwin.constraints.repairing import REPAIRING_STREAM
from tabtwin.constraints.stand_ins import distinct_stand_ins, is_valid_invention
from tabtwin.errors import warn
from tabtwin.tables.definitions import ColumnDefinition, ForeignKey, TableDefinition
from tabtwin.tables.names import inner_name

Batch = dict[str, pl.DataFrame]
Place = tuple[str, str]  # a table and a column
Invented = Mapping[str, range | None]  # for each invented column, the whole numbers that its real values lie among
FEWEST_CANDIDATES = 1_024  # at a time; a stretch of numbers in which so many fail is given up
TEXT_ROUNDS = 8
LONGEST_TEXT = 12
LARGEST = 2**63 - 1


@dataclass
class Used:
    """The hashes of the keys of one column, or of all that share a sequence."""

    columns: int = 0
    runs: list[pl.Series] = field(default_factory=list)
    given: list[pl.Series] = field(default_factory=list)  # those that a later batch may still invent for another row


def _hashes(keys: pl.Series) -> pl.Series:
    return folded(keys, []).hash()


def _among(keys: pl.Series, runs: list[pl.Series]) -> pl.Series:
    hashes = _hashes(keys)
    return hashes.is_in(pl.concat([hashes.clear(), *runs]).implode())


class KeyExchange:
    """Takes the batches of one sample in turn. A row never comes before the key that it points at."""

    def __init__(
        self, places: list[Place], definitions: Mapping[str, TableDefinition], real: range | None, used: Used
    ) -> None:
        """The first of the `places` is the key, and the others point at it."""
        self._places = places
        self._real = real or range(1, LARGEST)
        self._used = used
        self._own = [definitions[table].keeping([name]) for table, name in places if table in definitions]
        self._column: ColumnDefinition = self._own[0].columns[0]
        self._conditions: list[Condition] = [one for own in self._own for one in conditions_of(own)]
        self._exchanged: list[pl.DataFrame] = []
        self._spare: pl.Series | None = None
        self._numbers = self._counted()
        self._rng = np.random.default_rng(REPAIRING_STREAM)
        self._has_real_numbers = False

    def exchanged(self, batch: Batch) -> Batch:
        table, name = self._places[0]
        if table in batch and batch[table][name].dtype in (pl.Int64, pl.String):
            self._choose(batch[table][name].drop_nulls().unique(maintain_order=True))
        if not self._exchanged:
            return batch
        old, new = pl.concat(self._exchanged).cast(pl.String).get_columns()
        batch = dict(batch)
        for table, name in self._places:
            if table in batch:
                cells = batch[table][name]
                batch[table] = batch[table].with_columns(cells.cast(pl.String).replace(old, new).cast(cells.dtype))
        return batch

    def note(self) -> None:
        if self._has_real_numbers:
            warn(f"Column {self._column.name!r} has no room beside its real values, so the twin may have them too.")

    def _is_allowed(self, keys: pl.Series) -> pl.Series:
        is_allowed = keys.is_not_null()
        for condition in self._conditions:
            is_allowed &= ~condition.fails(keys.to_frame(condition.columns[0]))
        return is_allowed

    def _choose(self, keys: pl.Series) -> None:
        is_kept = self._is_allowed(keys) & is_valid_invention(self._column.type, keys)
        is_kept &= ~_among(keys, self._used.runs if self._used.columns > 1 else self._used.given)
        self._used.runs.append(_hashes(keys.filter(is_kept)))
        old = keys.filter(~is_kept).sort()
        if old.is_empty():
            return
        new = self._unused(old).sort()
        self._used.runs.append(_hashes(new))
        self._used.given.append(self._used.runs[-1])
        self._exchanged.append(pl.DataFrame({"old": old.head(len(new)), "new": new}))
        if new.dtype.is_integer():
            self._has_real_numbers |= new.is_between(self._real.start, self._real.stop, "left").any()

    def _unused(self, old: pl.Series) -> pl.Series:
        """As many allowed keys as there are `old` ones, or all that are left."""
        found = old.clear()
        spare = [] if self._spare is None else [self._spare]
        for candidates in itertools.chain(spare, self._numbers if old.dtype.is_integer() else self._texts(old)):
            candidates = candidates.cast(old.dtype, strict=False)
            is_new = ~_among(candidates, self._used.runs)
            found = pl.concat([found, candidates.filter(self._is_allowed(candidates) & is_new)])
            found = found.filter(_hashes(found).is_first_distinct())
            if len(found) >= len(old):
                break
        self._spare = found[len(old) :]
        return found[: len(old)]

    def _counted(self) -> Iterator[pl.Series]:
        """Whole numbers, in the stretches between the checks' constants. Those that may be real come last."""
        from tabtwin.constraints.terms import constants_of  # sqlglot takes time to import

        constants = {math.floor(one) + more for own in self._own for one in constants_of(own) for more in (0, 1)}
        real = self._real
        areas = [(max(real.stop, 1), LARGEST), (1, real.start), (-LARGEST, min(real.start, 0)), (real.start, real.stop)]
        for low, high in [*areas, (0, 1)]:
            edges = [low, *sorted(one for one in constants if low < one < high), high]
            stretches = [range(*ends) for ends in itertools.pairwise(edges)]
            for stretch in stretches if high > 0 else [one[::-1] for one in reversed(stretches)]:
                size = FEWEST_CANDIDATES
                while stretch:
                    numbers = pl.Series(stretch[:size])
                    if not self._is_allowed(numbers).any():
                        break
                    yield numbers
                    stretch = stretch[size:]
                    size *= 2

    def _texts(self, old: pl.Series) -> Iterator[pl.Series]:
        """The type's own stand-ins, then what the failing constraints suggest, and then random letters."""
        count = max(len(old), FEWEST_CANDIDATES)
        first = sum(map(len, self._used.given)) + 1
        if (stand_ins := distinct_stand_ins(self._column.type, range(first, first + 2 * count))) is not None:
            yield stand_ins
            return
        for _ in range(TEXT_ROUNDS):
            for condition in self._conditions:
                rows = old.to_frame(condition.columns[0])
                if condition.fails(rows).any():
                    for change in [*condition.edits(rows, self._rng), *condition.replacements(rows, self._rng)]:
                        yield rows.with_columns(change).to_series()
        size = min([LONGEST_TEXT, *(own.columns[0].type.length or LONGEST_TEXT for own in self._own)])
        for alphabet in (string.digits + string.ascii_uppercase, string.ascii_lowercase) * TEXT_ROUNDS:
            yield pl.Series(self._rng.choice(list(alphabet), (count, size)).view(f"U{size}").ravel())


def key_exchanges(
    invented: Mapping[str, Invented],
    definitions: Mapping[str, TableDefinition],
    links: Mapping[str, Sequence[ForeignKey]],
) -> list[KeyExchange]:
    """One for each of these columns that its table defines."""
    exchanges = []
    used: dict[str | Place, Used] = {}
    for table, definition in definitions.items():
        for name, real in invented[table].items():
            if column := definition.column(name):
                own = used.setdefault(column.sequence or (table, name), Used())
                own.columns += 1
                exchanges.append(KeyExchange(_holders((table, name), links), definitions, real, own))
    return exchanges


def _holders(key: Place, links: Mapping[str, Sequence[ForeignKey]]) -> list[Place]:
    """The key, and the columns that point at it, also by way of others."""
    places = [key]
    for place in places:
        for table, own in links.items():
            pairs = [
                (name, (link.to, inner_name(at)))
                for link in own
                for name, at in zip(link.columns, link.at, strict=True)
            ]
            pointing = [(table, inner_name(name)) for name, to in pairs if to == place]
            places += [one for one in dict.fromkeys(pointing) if one not in places]
    return places
