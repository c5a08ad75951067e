"""A relation's rows as typed frames, and as a table."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import polars as pl

from tabtwin.errors import warn
from tabtwin.tables.constraints.definitions import NUMBERS, TIMES, ColumnDefinition, SqlType, TableDefinition
from tabtwin.tables.constraints.stand_ins import stand_in
from tabtwin.tables.databases.cells import dtype_of, typed, with_all_digits
from tabtwin.tables.databases.choosing import Purpose, Relation
from tabtwin.tables.databases.connection import Connection
from tabtwin.tables.databases.type_names import type_of
from tabtwin.tables.dtypes import Dtype
from tabtwin.tables.frames import from_columns
from tabtwin.tables.names import inner_name
from tabtwin.tables.parts import part_rows
from tabtwin.tables.table import Table

FLAG = SqlType(family="integer")
FAMILY_FITS = {"integer": (pl.Int64,), "decimal": (pl.Int64, pl.Float64), "float": (pl.Int64, pl.Float64)}


def row_count(source: Connection, relation: Relation) -> int:
    return int(source.rows(f"SELECT count(*) FROM {relation.sql}")[0][0])


def raw_batches(source: Connection, relation: Relation, where: str | None) -> Iterator[list[pl.Series]]:
    """Of a column that is not to be read, only whether it is empty leaves the database."""
    columns = relation.definition.columns
    selected = [
        f"CASE WHEN {source.name(one.name)} IS NULL THEN NULL ELSE 1 END" if one.unread else source.selected(one)
        for one in columns
    ]
    query = f"SELECT {', '.join(selected)} FROM {relation.sql}{f' WHERE {where}' if where else ''}"
    read = [replace(column, type=FLAG) if column.unread else column for column in columns]
    for batch in source.batches(query, read, part_rows(len(columns))):
        yield [
            (_standing_in(values, column) if column.unread else values).alias(inner_name(column.name))
            for values, column in zip(batch, columns, strict=True)
        ]


def _standing_in(flags: pl.Series, column: ColumnDefinition) -> pl.Series:
    texts = pl.repeat(stand_in(column.type), len(flags), dtype=pl.String, eager=True).set(flags.is_null(), None)
    return typed(texts, column.type)


def whole_columns(source: Connection, relation: Relation, where: str | None) -> list[pl.Series]:
    """SQLite's columns have the types of their values, and the others' their declared ones."""
    definition = relation.definition
    is_loose = source.system == "sqlite"
    unread = dict.fromkeys(definition.names, 0)
    pieces: list[list[pl.Series]] = [[] for _ in definition.columns]
    for batch in raw_batches(source, relation, where):
        for values, column, own in zip(batch, definition.columns, pieces, strict=True):
            own.append(values if is_loose or _has_no_scale(column.type) else typed(values, column.type))
            unread[column.name] += own[-1].null_count() - values.null_count()
    for name, count in unread.items():
        if count:
            warn(f"Column {name!r} of {definition.name!r} has {count:,} value(s) out of range, which count as empty.")
    columns = []
    for own, column in zip(pieces, definition.columns, strict=True):
        values = _concatenated(own)
        exact = with_all_digits(values) if _has_no_scale(column.type) and not is_loose else None
        columns.append(
            _loosely(values, column.type) if is_loose else typed(values, column.type) if exact is None else exact
        )
    return columns


def _has_no_scale(own: SqlType) -> bool:
    return own.family == "decimal" and dtype_of(own) == pl.Float64


def _concatenated(pieces: list[pl.Series]) -> pl.Series:
    if len({piece.dtype for piece in pieces} - {pl.Null()}) > 1:
        pieces = [piece.bin.encode("hex") if piece.dtype == pl.Binary else piece for piece in pieces]
    return pl.concat([piece.to_frame() for piece in pieces], how="vertical_relaxed", rechunk=False).to_series()


def _loosely(values: pl.Series, own: SqlType) -> pl.Series:
    if values.dtype == pl.Null:
        return values.cast(dtype_of(own))
    if own.family == "boolean" and values.dtype == pl.Int64 and values.is_between(0, 1).all():
        return values.cast(pl.Boolean)
    return values.cast(pl.Float64) if own.family == "float" and values.dtype == pl.Int64 else values


def table_of(
    columns: Sequence[pl.Series], definition: TableDefinition, purpose: Purpose, source: str, na: Sequence[str] = ()
) -> Table:
    """In the order of the key, so that the same seed gives the same twin however the rows are stored."""
    frame = pl.DataFrame(columns)
    if definition.key and purpose == "modelled":
        frame = frame.sort(list(map(inner_name, definition.key)), maintain_order=True)
    if purpose == "copied":
        frame = frame.with_columns(
            _distinct(frame[inner_name(one.name)])
            for one in definition.columns
            if one.unread and definition.is_unique(one.name)
        )
    telling = definition.telling
    read = {
        inner_name(one.name)
        for one in definition.columns
        if purpose == "modelled" and not one.unread and _may_be_spelled(one, is_telling=one.name in telling)
    }
    table = from_columns(frame.get_columns(), source=source, na=na, as_they_are=set(frame.columns) - read)
    if definition.system == "sqlite":
        definition = replace(
            definition, columns=[_as_stored(one, frame[inner_name(one.name)]) for one in definition.columns]
        )
    return replace(table, layout=replace(table.layout, definition=definition))


def _distinct(values: pl.Series) -> pl.Series:
    numbered = values.cast(pl.String) + pl.int_range(len(values), eager=True).cast(pl.String)
    return numbered.cast(values.dtype).alias(values.name)


def _may_be_spelled(column: ColumnDefinition, *, is_telling: bool) -> bool:
    """Whether its texts or whole numbers may stand for other values, as they may in a file."""
    family = column.type.family
    return family in TIMES or (not is_telling and family in ("text", "boolean", *NUMBERS) and not column.type.labels)


def _as_stored(column: ColumnDefinition, values: pl.Series) -> ColumnDefinition:
    """SQLite enforces no type, so the type is narrowed to what the values keep."""
    own = column.type
    present = values.drop_nulls()
    if own.family in TIMES and values.dtype == pl.String:
        is_kept = present.str.contains(r"^\d\d:\d\d" if own.family == "time" else r"^\d{4}-\d\d-\d\d").all()
    elif own.family == "decimal" and values.dtype.is_numeric() and own.limits:
        is_kept = ((present.round(own.scale) - present).abs() < 1e-9).all() and present.is_between(*own.limits).all()
    else:
        is_kept = values.dtype in FAMILY_FITS.get(own.family, (dtype_of(own),)) or present.is_empty()
    if not is_kept:
        own = replace(type_of(Dtype.of(values)), native=own.native)
    if own.length is not None and (present.str.len_chars() > own.length).any():
        own = replace(own, length=None)
    return replace(column, type=own)
