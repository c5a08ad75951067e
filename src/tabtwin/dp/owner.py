"""The rows with no noise, for the audit that only the owner sees. Nothing from here may be released."""

import functools
import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import polars as pl

from tabtwin.columns.codecs import UNSEEN, LabelCodec
from tabtwin.columns.column import Column
from tabtwin.dataset.declared_families import LONE
from tabtwin.dataset.key_texts import first_rows, key_texts
from tabtwin.dataset.resolving import Dataset, resolve_related
from tabtwin.dataset.whole_table import WholeTable
from tabtwin.dp.capping import kept_rows
from tabtwin.dp.people_source import PeopleSource
from tabtwin.dp.source import RowSource
from tabtwin.errors import TabtwinWarning
from tabtwin.notations.spelling import MISSING_WORDS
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
    """All rows, also those past the cap, with each person's on one side."""

    def __init__(self, source: PeopleSource, held: pl.Series, rows: Table | None = None) -> None:
        """`held` has the keys of the held-out people. Where each row is one, it has their places among the `rows`."""
        self._source = source
        self._held = held.implode()
        self._rows = rows

    def datasets(self) -> tuple[Dataset, Dataset, Dataset]:
        """All people, those of the fit, and the others."""
        plan = self._source.plan
        whole = self._lone() if plan.is_lone else self._related()
        person = whole.structure.person
        frame = whole.tables[person].frame
        keys = key_texts(frame, plan.branches[plan.root].key) if plan.person else pl.int_range(len(frame), eager=True)
        is_held = np.asarray(keys.is_in(self._held).fill_null(False).to_numpy())
        return whole, whole.only({person: ~is_held}), whole.only({person: is_held})

    def _lone(self) -> Dataset:
        plan = self._source.plan
        source = self._source.sources[LONE]
        table = self._rows or source.with_dropped_columns()
        if order := plan.branches[LONE].order:
            table = table.with_rows(table.frame.filter(table.frame[order].is_not_null()))
        declared = plan.schemas[LONE].own
        schema = replace(source.schema, person=declared.person, order=declared.order) if plan.person else source.schema
        return Dataset.of_lone(WholeTable(table=table, schema=schema))

    def _related(self) -> Dataset:
        """With the public tables, and with no row that is nobody's or that repeats a key."""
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
        given = replace(self._source.public, tables={name: tables[name] for name in plan.schemas})
        with warnings.catch_warnings(action="ignore", category=TabtwinWarning):  # such as of a broken foreign key
            return resolve_related(
                given, plan.settled({name: one.schema for name, one in self._source.sources.items()})
            )

    def misses(self, name: str, columns: dict[str, Column], na: Sequence[str]) -> list[Miss]:
        """Of a private table."""
        source = self._source.sources[LONE if self._source.plan.is_lone else name]
        return _count_misses(
            source, {own: one for own, one in columns.items() if own in source.schema.columns}, list(na)
        )

    def notes(self) -> list[str]:
        """How many rows the cap dropped, and how many were nobody's."""
        plan = self._source.plan
        if not plan.person:
            return []
        kept = kept_rows(plan, self._reached)
        notes = []
        for name in self._source.sources:
            branch = plan.branches[name]
            rows = self._reached[name].height
            place = "" if plan.is_lone else f" of {name}"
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
