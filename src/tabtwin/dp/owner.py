"""The rows with no noise, for the audit that only the owner sees. Nothing from here may be released."""

import functools
from collections import Counter
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import polars as pl

from tabtwin.arrays import Bools
from tabtwin.columns.codecs import UNSEEN, LabelCodec
from tabtwin.columns.column import Column
from tabtwin.dp.capping import kept_rows
from tabtwin.dp.people_source import PeopleSource
from tabtwin.dp.source import RowSource
from tabtwin.schema.related.declared_families import HISTORY, PEOPLE
from tabtwin.schema.related.key_texts import first_rows, key_texts
from tabtwin.tables.sets.table_set import TableSet
from tabtwin.tables.spelling import MISSING_WORDS
from tabtwin.tables.table import Table

Cause = Literal["unreadable", "unlisted", "out of bounds"]


@dataclass(frozen=True)
class Miss:
    """Real cells that a public domain does not cover."""

    column: str
    cause: Cause
    cells: int
    filled: int  # all of the column's cells that are not empty


class OwnersView:
    def __init__(self, source: RowSource, whole: Table, is_held: pl.Series) -> None:
        self._source = source
        self._whole = whole
        self._is_held = is_held

    def train(self) -> Table:
        return self._whole.with_rows(self._whole.frame.filter(~self._is_held))

    def holdout(self) -> Table:
        return self._whole.with_rows(self._whole.frame.filter(self._is_held))

    def whole(self) -> Table:
        return self._whole

    def misses(self, columns: dict[str, Column], na: list[str]) -> list[Miss]:
        return _count_misses(self._source, columns, na)


class OwnersPeople:
    """All rows, also those past the cap, with each person's on one side."""

    def __init__(self, source: PeopleSource, held: pl.Series) -> None:
        self._source = source
        self._held = held.implode()

    def history(self) -> OwnersView:
        source = self._source.sources[HISTORY]
        whole = source.with_dropped_columns()
        if order := self._source.plan.branches[HISTORY].order:
            whole = whole.with_rows(whole.frame.filter(whole.frame[order].is_not_null()))
        keys = key_texts(whole.frame, self._source.plan.branches[PEOPLE].key)
        return OwnersView(source, whole, keys.is_in(self._held).fill_null(False))

    def tables(self) -> TableSet:
        """With the public ones, and with no row that is nobody's or that repeats a key."""
        plan = self._source.plan
        tables = dict(self._source.public.tables)
        for name, source in self._source.sources.items():
            frame = self._reached[name]
            if key := plan.branches[name].key:
                frame = frame[first_rows(key_texts(frame, key), 1)]
            for link in (link for branch in plan.branches.values() for link in branch.links if link.to == name):
                keys = key_texts(frame, link.at)
                frame = frame.filter(keys.is_null() | keys.is_first_distinct())
            tables[name] = source.header.with_rows(frame)
        return replace(self._source.public, tables={name: tables[name] for name in plan.schemas})

    def is_held(self, people: Table) -> Bools:
        keys = key_texts(people.frame, self._source.plan.branches[self._source.plan.root].key)
        return np.asarray(keys.is_in(self._held).fill_null(False).to_numpy())

    def misses(self, name: str, columns: dict[str, Column], na: list[str]) -> list[Miss]:
        source = self._source.sources[name]
        return _count_misses(source, {own: one for own, one in columns.items() if own in source.schema.columns}, na)

    def notes(self) -> list[str]:
        """How many rows the cap dropped, and how many were nobody's."""
        plan = self._source.plan
        kept = kept_rows(plan, self._reached)
        notes = []
        for name in self._source.sources:
            branch = plan.branches[name]
            rows = self._reached[name].height
            place = "" if plan.is_history else f" of {name}"
            if not branch.is_single:
                dropped = rows - len(np.unique(kept[name].rows))
                share = dropped / max(rows, 1)
                notes.append(
                    f"The cap of {branch.max_rows:,} dropped {dropped:,} of the {rows:,} rows{place} ({share:.1%})."
                )
            if lost := self._frames[name].height - rows:
                notes.append(f"{lost:,} row(s){place} lead to no person, or have no order, and were not used.")
        return notes

    @functools.cached_property
    def _frames(self) -> dict[str, pl.DataFrame]:
        return self._source.frames(whole=True)

    @functools.cached_property
    def _reached(self) -> dict[str, pl.DataFrame]:
        reached: dict[str, pl.DataFrame] = {}
        for name, branch in self._source.plan.branches.items():
            frame = self._frames[name]
            link = branch.owner
            keys = key_texts(frame, link.columns if link else branch.key)
            is_reached = keys.is_in(key_texts(reached[link.to], link.at).implode()) if link else keys.is_not_null()
            reached[name] = frame.filter(is_reached & frame[branch.order].is_not_null() if branch.order else is_reached)
        return reached


def _count_misses(source: RowSource, columns: dict[str, Column], na: list[str]) -> list[Miss]:
    def count(part: Table) -> Counter[tuple[str, str]]:
        typed = source.typed(part)
        counts: Counter[tuple[str, str]] = Counter()
        for name, column in columns.items():
            codes = [*na, *map(str, source.schema.columns[name].missing)]
            unreadable = int((_is_filled(part.frame[name], codes) & typed[name].is_null()).sum())
            counts[name, "unreadable"] = unreadable
            counts[name, "filled"] = typed[name].count() + unreadable
            values = column.quantities(column.codec.encode(typed[name]))
            if isinstance(column.codec, LabelCodec):
                counts[name, "unlisted"] = int((_is_filled(typed[name], codes).to_numpy() & (values == UNSEEN)).sum())
            elif column.bounds:
                low, high = column.bounds
                counts[name, "out of bounds"] = int(((values < low) | (values > high)).sum())
        return counts

    totals = sum(source.parts.map(count), Counter[tuple[str, str]]())
    causes: tuple[Cause, ...] = ("unreadable", "unlisted", "out of bounds")
    return [
        Miss(name, cause, int(totals[name, cause]), totals[name, "filled"])
        for name in columns
        for cause in causes
        if totals[name, cause]
    ]


def _is_filled(cells: pl.Series, codes: list[str]) -> pl.Series:
    if cells.dtype != pl.String:
        return cells.is_not_null()
    texts = cells.str.strip_chars()
    return ~(texts.str.to_lowercase().is_in(MISSING_WORDS) | texts.is_in(codes)).fill_null(True)
