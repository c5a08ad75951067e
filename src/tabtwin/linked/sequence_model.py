"""The `SequenceGenerator` that draws each row in stages, given the row before and summaries of the earlier ones."""

import functools
from dataclasses import dataclass, field

import numpy as np

from tabtwin.agreement import row_keys
from tabtwin.arrays import Bools, Floats, Ints, Rng
from tabtwin.columns.column import Values
from tabtwin.linked.codings import Ageing, Anchored, Coding, Repeated, Scaled, Sticky
from tabtwin.linked.context import take
from tabtwin.linked.names import ROWS_LEFT, last_step
from tabtwin.linked.past import Memory, Past
from tabtwin.linked.row_model import BROKEN, SOUND, RowDrawer, RowStages
from tabtwin.linked.sequence_protocol import SequenceRows
from tabtwin.linked.stage import Stage
from tabtwin.linked.timeline import Timeline
from tabtwin.model.requests import Conditions
from tabtwin.model.table_model import TableModel
from tabtwin.rules.across import previous
from tabtwin.rules.kinds import Fixing, RowRule, Unique, quoted
from tabtwin.schema.sequences import Sequences

STRAINED_WEIGHT = 0.02


@dataclass(frozen=True, kw_only=True)
class SequenceModel:
    traits: list[str]  # the columns that all of an owner's rows share
    first: RowStages  # draws the traits too
    later: RowStages | None  # None where no owner has a second row
    memory: Memory
    timeline: Timeline | None
    distinct: list[Unique] = field(default_factory=list)  # each holds among the rows of one owner
    remaining: Stage | None = None  # how many rows are still to come, given those so far

    @property
    def has_later_rows(self) -> bool:
        return self.later is not None

    @property
    def first_rules(self) -> list[RowRule]:
        return self.first.rules.built

    def start(self, table: TableModel, known: Values, rng: Rng) -> tuple[Values, Bools]:
        return self._drawer(self.first, table).draw(known, rng)

    def propose(
        self, table: TableModel, known: Values, rng: Rng, conditions: Conditions, fixed: Values
    ) -> tuple[Values, Floats]:
        drawer = self._drawer(self.first, table)
        values, grades, weights = drawer.candidates(known, rng, conditions, fixed)
        weights *= np.select([grades == SOUND, grades == BROKEN], [1, 0], STRAINED_WEIGHT)
        return {name: values[name] for name in drawer.results}, weights

    def continued(
        self, table: TableModel, rows: Values, sequences: Sequences, lengths: Ints, rng: Rng, given: Values
    ) -> SequenceRows:
        assert self.later
        drawer = self._drawer(self.later, table)
        ends = np.cumsum(lengths)
        past = self._walked(table, rows, sequences, rng)
        seen = _SeenKeys(self.distinct)
        seen.add(sequences.owners, rows)
        left = lengths - sequences.lengths
        owners = np.flatnonzero(left > 0)
        parts = [SequenceRows({name: np.zeros(0) for name in drawer.results}, owners[:0])]
        while len(owners):
            known = past.known(owners, lengths, take(given, ends[owners] - left[owners]))
            row, is_valid = drawer.draw(known, rng, functools.partial(seen.are_new, owners))
            row = take(row, np.flatnonzero(is_valid))
            owners = owners[is_valid]
            whole = take(known, np.flatnonzero(is_valid)) | row
            past.add(owners, whole)
            seen.add(owners, whole)
            parts.append(SequenceRows(row, owners))
            left[owners] -= 1
            owners = owners[left[owners] > 0]
        drawn = SequenceRows.merged(parts)
        kept = {name: rows[name][sequences.starts][drawn.owners] for name in self.traits}
        return SequenceRows(drawn.values | kept, drawn.owners)

    def rows_left(self, table: TableModel, rows: Values, sequences: Sequences, rng: Rng) -> Ints:
        assert self.remaining
        count = len(sequences.lengths)
        known = self._walked(table, rows, sequences, rng).known(np.arange(count))
        return self.remaining.draw(known, count, rng, {}, {}, {})[0][ROWS_LEFT].astype(np.int64)

    def describe(self, table: TableModel) -> dict[str, str]:
        texts = dict.fromkeys(self.traits, "fixed")
        if self.timeline:
            texts[self.timeline.column] = "the time, as gaps"
        if self.later:
            texts |= {coding.column: _in_words(coding) for coding in self.later.codings}
            texts |= {rule.column: "by a rule" for rule in self.later.rules.built if isinstance(rule, Fixing)}
        return {name: texts[name] for name in table.columns}

    def _drawer(self, stages: RowStages, table: TableModel) -> RowDrawer:
        return RowDrawer(model=stages, table=table.variables, layout=table.layout, timeline=self.timeline)

    def _walked(self, table: TableModel, rows: Values, sequences: Sequences, rng: Rng) -> Past:
        """The past of owners who have had these rows."""
        given = take({name: rows[name] for name in self.traits}, sequences.starts)
        past = Past(self.memory, table.variables, self.timeline, given=given, count=len(sequences.lengths), rng=rng)
        for owners, at in sequences.by_position():
            past.add(owners, take(rows, at))
        return past


def _in_words(coding: Coding) -> str:
    match coding:
        case Sticky() | Repeated():
            return "often stays as it was"
        case Ageing():
            return f"steps with {coding.time}"
        case Scaled():
            return "on the scale of its label"
        case Anchored():
            return _anchor_in_words(coding)
        case _:
            return "drawn given the rows before"


def _anchor_in_words(coding: Anchored) -> str:
    base = previous(coding.column) if coding.is_step else coding.base
    text = f"follows {quoted(base)}"
    if len(coding.added) == 2 and coding.added[1] == previous(coding.added[0]):
        text += f" and the change in {coding.added[0]}"
    elif coding.added == [last_step(coding.column)]:
        text += " and its last step"
    elif coding.signed_by:
        text += f" ± {quoted(coding.added[0])}, as {coding.signed_by} says"
    else:
        signs = ["+" if factor > 0 else "-" for factor in coding.factors]
        text += "".join(f" {sign} {quoted(name)}" for sign, name in zip(signs, coding.added, strict=True))
    return f"{text}, or starts anew" if coding.resets else text


class _SeenKeys:
    def __init__(self, rules: list[Unique]) -> None:
        self._seen: list[tuple[Unique, set[int]]] = [(rule, set()) for rule in rules]

    def add(self, owners: Ints, rows: Values) -> None:
        for rule, seen in self._seen:
            seen.update(_keys(rule, owners, rows))

    def are_new(self, owners: Ints, rows: Values, at: Ints) -> Bools:
        is_new = np.ones(len(at), bool)
        for rule, seen in self._seen:
            is_empty = np.isnan(sum((rows[name] for name in rule.columns), np.zeros(len(at))))
            is_new &= is_empty | ~np.fromiter(map(seen.__contains__, _keys(rule, owners[at], rows)), bool, len(at))
        return is_new


def _keys(rule: Unique, owners: Ints, rows: Values) -> list[int]:
    keys: list[int] = row_keys([owners + 0.0, *(rows[name] for name in rule.columns)]).tolist()
    return keys
