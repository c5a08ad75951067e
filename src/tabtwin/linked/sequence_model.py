"""The `SequenceGenerator` that draws each row in stages, given the row before and summaries of the earlier ones."""

import functools
from dataclasses import dataclass, field, replace

import numpy as np

from tabtwin.agreement import row_keys
from tabtwin.arrays import Bools, Floats, Ints, Rng
from tabtwin.columns.column import Values
from tabtwin.columns.scales import Scales
from tabtwin.linked.codings import Ageing, Anchored, Coding, Repeated, Scaled, Sticky
from tabtwin.linked.context import take
from tabtwin.linked.events.model import Events
from tabtwin.linked.names import ROWS_LEFT, WHO, last_step, towards
from tabtwin.linked.past import Memory, Past
from tabtwin.linked.row_model import BROKEN, SOUND, RowDrawer, RowStages
from tabtwin.linked.sequence_protocol import SequenceRows
from tabtwin.linked.stage import Stage
from tabtwin.linked.timeline import Timeline
from tabtwin.model.requests import Conditions
from tabtwin.model.table_model import TableModel
from tabtwin.model.variables import VariableMap
from tabtwin.rules.across import previous
from tabtwin.rules.kinds import Fixing, RowRule, Unique, quoted
from tabtwin.schema.sequences import Sequences
from tabtwin.tables.table import Layout

STRAINED_WEIGHT = 0.02


@dataclass(frozen=True, kw_only=True)
class SequenceModel:
    traits: list[str]  # the columns that all of an owner's rows share
    first: RowStages  # draws the traits too
    later: RowStages | None  # None where no owner has a second row
    memory: Memory
    timeline: Timeline | None
    events: Events | None = None
    scales: dict[str, Scales] = field(default_factory=dict)  # that the event's label sets
    distinct: list[Unique] = field(default_factory=list)  # each holds among the rows of one owner
    remaining: Stage | None = None  # how many rows are still to come, given those so far

    @property
    def has_later_rows(self) -> bool:
        return self.later is not None

    @property
    def first_rules(self) -> list[RowRule]:
        return self.first.rules.built

    def start(self, table: TableModel, known: Values, rng: Rng) -> tuple[Values, Bools]:
        drawer, known = self._opening(table, known, rng)
        return drawer.draw(known, rng)

    def propose(
        self, table: TableModel, known: Values, rng: Rng, conditions: Conditions, fixed: Values
    ) -> tuple[Values, Floats]:
        drawer, known = self._opening(table, known, rng)
        values, grades, weights = drawer.candidates(known, rng, conditions, fixed)
        weights *= np.select([grades == SOUND, grades == BROKEN], [1, 0], STRAINED_WEIGHT)
        return {name: values[name] for name in drawer.results}, weights

    def continued(
        self, table: TableModel, rows: Values, sequences: Sequences, lengths: Ints, rng: Rng, given: Values
    ) -> SequenceRows:
        assert self.later
        ends = np.cumsum(lengths)
        past = self._walked(table, rows, sequences, lengths, rng)
        past.plan(take(rows, sequences.starts), lengths, rng)
        drawer = self.drawer(self.later, table.variables, table.layout, past)
        seen = _SeenKeys(self.distinct)
        seen.add(sequences.owners, rows)
        left = lengths - sequences.lengths
        owners = np.flatnonzero(left > 0)
        parts = [SequenceRows({name: np.zeros(0) for name in drawer.results}, owners[:0])]
        tries = np.zeros(len(lengths), np.int64)
        # A step has a fixed cost, so an owner whose row fails tries again in the next, while the others go on.
        while len(owners):
            known = past.known(owners, lengths, take(given, ends[owners] - left[owners]))
            attempt = drawer.attempt(known, tries[owners], rng, functools.partial(seen.are_new, owners))
            tries[owners] = np.where(attempt.is_settled, 0, tries[owners] + 1)
            left[owners[attempt.is_settled & ~attempt.is_valid]] = 0
            taken = np.flatnonzero(attempt.is_settled & attempt.is_valid)
            row = take(attempt.values, taken)
            whole = take({name: known[name] for name in [*self.traits, *given]}, taken) | row
            past.add(owners[taken], whole)
            seen.add(owners[taken], whole)
            parts.append(SequenceRows(row, owners[taken]))
            left[owners[taken]] -= 1
            owners = owners[left[owners] > 0]
        drawn = SequenceRows.merged(parts)
        kept = {name: rows[name][sequences.starts][drawn.owners] for name in self.traits}
        return SequenceRows(drawn.values | kept, drawn.owners)

    def rows_left(self, table: TableModel, rows: Values, sequences: Sequences, rng: Rng) -> Ints:
        assert self.remaining
        count = len(sequences.lengths)
        known = self._walked(table, rows, sequences, sequences.lengths, rng).known(np.arange(count))
        return self.remaining.draw(known, count, rng, {}, {}, {})[0][ROWS_LEFT].astype(np.int64)

    def describe(self, table: TableModel) -> dict[str, str]:
        texts = dict.fromkeys(self.traits, "fixed")
        if self.timeline:
            texts[self.timeline.column] = "the time, as gaps"
        if self.later:
            texts |= {coding.column: _in_words(coding) for coding in self.later.codings}
            texts |= {name: f"{texts[name]}, under its label" for name in self.memory.by_label}
            texts |= dict.fromkeys(self.events.drawn_columns if self.events else (), "the event, given all before")
            texts |= {rule.column: "by a rule" for rule in self.later.rules.built if isinstance(rule, Fixing)}
        return {name: texts[name] for name in table.columns}

    def drawer(self, stages: RowStages, table: VariableMap, layout: Layout, past: Past) -> RowDrawer:
        return RowDrawer(
            model=stages,
            table=self._with_scales(table),
            layout=layout,
            timeline=self.timeline,
            events=self.events,
            memory=self.memory,
            is_first=stages is self.first,
            past=past,
        )

    def past(self, table: VariableMap, traits: Values, lengths: Ints, rng: Rng) -> Past:
        """Of owners who have no row yet."""
        table = self._with_scales(table)
        return Past(self.memory, table, self.timeline, self.events, given=traits, lengths=lengths, rng=rng)

    def _with_scales(self, table: VariableMap) -> VariableMap:
        return replace(table, scales=table.scales | self.scales)

    def _opening(self, table: TableModel, known: Values, rng: Rng) -> tuple[RowDrawer, Values]:
        count = len(known[ROWS_LEFT])
        past = self.past(table.variables, {}, np.ones(count * (self.first.opening is not None), np.int64), rng)
        return self.drawer(self.first, table.variables, table.layout, past), known | {WHO: np.arange(count) + 0.0}

    def _walked(self, table: TableModel, rows: Values, sequences: Sequences, lengths: Ints, rng: Rng) -> Past:
        """The past of owners who have had these rows."""
        traits = take({name: rows[name] for name in self.traits}, sequences.starts)
        past = self.past(table.variables, traits, np.maximum(lengths, sequences.lengths), rng)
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
    elif coding.added == [towards(coding.column)]:
        text += " towards the end of its window"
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
