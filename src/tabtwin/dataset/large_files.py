"""Related tables in files or on a cluster that may not fit in memory. As from a database, some people are read."""

import functools
import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from tabtwin.databases.table_sets import Subset
from tabtwin.dataset.key_texts import as_written, key_texts, written_keys
from tabtwin.dataset.proposing import Proposer
from tabtwin.dataset.subsetting import closed, subsets_for
from tabtwin.errors import TabtwinError, TabtwinWarning, about_table, listing
from tabtwin.files.text.reading import USUAL_COMPRESSION
from tabtwin.io.formats import open_reader
from tabtwin.io.reading_sets import Member, Members, read_member
from tabtwin.notations.spelling import MISSING_WORDS
from tabtwin.schema.spec import Schema, TableSchema
from tabtwin.tables.definitions import ColumnDefinition, ForeignKey, SqlType, TableDefinition
from tabtwin.tables.parts import Parts, Whole
from tabtwin.tables.sampling import typed_columns
from tabtwin.tables.table import NoRowsError, Table
from tabtwin.tables.table_set import TableSet

MOST_BYTES = 10**9  # that are read whole


def are_large(members: Members) -> bool:
    return sum(_bytes(data) for data, _ in members.tables.values()) > MOST_BYTES


def _bytes(data: object) -> float:
    if isinstance(data, Parts):
        return float("inf")
    if not isinstance(data, str | os.PathLike) or not Path(data).exists():
        return 0
    files = Path(data).rglob("*.parquet") if Path(data).is_dir() else [Path(data)]
    return sum(file.stat().st_size * (USUAL_COMPRESSION if file.suffix in (".gz", ".parquet") else 1) for file in files)


def read_some_people(members: Members, declared: Schema) -> TableSet:
    """A first pass samples each table's rows, which shows the keys. A second takes whole people."""
    tables = {}
    parts = {}
    for name, member in members.tables.items():
        tables[name], own = (
            (read_member(name, member), None) if name in declared.public_tables else _sample(name, member)
        )
        if own and tables[name].total_rows:
            parts[name] = own
    definitions = _definitions(tables, declared)
    subsets = subsets_for(
        declared, definitions, {name: one.total_rows or one.frame.height for name, one in tables.items()}
    )
    for name in [*(name for name in parts if name not in subsets), *subsets]:
        table = tables[name]
        chosen = _Choice.of(subsets.get(name, Subset(share=1)), definitions[name], tables, members.tables[name][1].na)
        if name in parts:
            rows = pl.concat(parts[name].map(functools.partial(_chosen_rows, chosen)), how="vertical_relaxed")
            if rows.is_empty() and (links := subsets[name].links):
                raise TabtwinError(
                    f"No row of {name!r} has a {listing(links[0].columns)} that {links[0].to!r} has. Check that link."
                )
            tables[name] = typed_columns(parts[name], rows, members.tables[name][1])
        else:
            tables[name] = replace(table, frame=_chosen_rows(chosen, table))
        if name in subsets:
            tables[name] = replace(tables[name], total_rows=table.total_rows or table.frame.height)
            parts[name] = parts.get(name) or Whole(replace(table, frame=as_written(table, table.frame.columns)))
    given = TableSet(tables, members.suffixes, members.source, {name: parts[name] for name in subsets})
    return closed(given, declared, definitions)


def _sample(name: str, member: Member) -> tuple[Table, Parts | None]:
    with about_table(name):
        try:
            return open_reader(*member).read_bounded()
        except NoRowsError as error:
            return error.table, None


def _definitions(samples: Mapping[str, Table], declared: Schema) -> dict[str, TableDefinition]:
    """A foreign key into a sampled table cannot be found in the rows, so it rests on its name or the schema."""
    stated = {name: declared.tables.get(name, TableSchema()) for name in samples}
    checkable = {
        name: replace(own, links=own.links and [one for one in own.links if _is_whole(samples.get(one.to))])
        for name, own in stated.items()
    }
    with warnings.catch_warnings(action="ignore", category=TabtwinWarning):
        schemas = Proposer(dict(samples), checkable).settled()
    return {
        name: TableDefinition(
            system="duckdb",
            table=name,
            columns=[
                ColumnDefinition(name=cells.name, type=SqlType(family="text"), nullable=cells.has_nulls())
                for cells in samples[name].frame
            ],
            primary_key=own.key or [],
            foreign_keys=[ForeignKey(columns=one.columns, to=one.to, at=one.at) for one in own.links or []],
        )
        for name, own in schemas.items()
    }


def _is_whole(table: Table | None) -> bool:
    return table is None or not table.total_rows


@dataclass(frozen=True)
class _Choice:
    """A subset, with the keys that its foreign keys must have."""

    parents: list[tuple[list[str], pl.Series]]
    hashed: Sequence[str]
    share: float | None
    na: Sequence[str]

    @classmethod
    def of(
        cls, subset: Subset, definition: TableDefinition, tables: Mapping[str, Table], na: Sequence[str]
    ) -> "_Choice":
        parents = [(link.columns, written_keys(tables[link.to], link.at).unique()) for link in subset.links]
        return cls(parents, subset.hashed or definition.primary_key, subset.share, na)


def _chosen_rows(choice: _Choice, part: Table) -> pl.DataFrame:
    is_linked = pl.repeat(False, part.frame.height, eager=True)
    is_unlinked = ~is_linked
    for columns, wanted in choice.parents:
        keys = written_keys(part, columns)
        is_linked |= keys.is_in(wanted.implode()).fill_null(False)
        texts = pl.selectors.by_name(columns).cast(pl.String).str.strip_chars()
        is_missing = texts.str.to_lowercase().is_in(MISSING_WORDS) | texts.is_in(list(choice.na))
        is_unlinked &= keys.is_null() | part.frame.select(pl.any_horizontal(is_missing)).to_series()
    if choice.share is not None:
        hashes = key_texts(part.frame, choice.hashed).hash() if choice.hashed else part.frame.hash_rows()
        is_linked |= is_unlinked & (hashes.cast(pl.Float64) <= choice.share * 2.0**64)
    return part.frame.filter(is_linked)
