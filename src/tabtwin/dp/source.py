"""Opening a table under a budget, so that its layout and its columns' kinds owe nothing to its rows."""

import os
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import polars as pl

from tabtwin.dataset.declared_families import names_a_person
from tabtwin.dp.conforming import conform
from tabtwin.dp.missing_codes import with_placed_codes
from tabtwin.errors import TabtwinError
from tabtwin.files.text.reading import TextReader
from tabtwin.io.formats import open_reader
from tabtwin.schema.composites import declared_composites, is_part
from tabtwin.schema.from_database import with_public_constraints
from tabtwin.schema.literals import with_declared_literals
from tabtwin.schema.resolve import check_declared_names, resolve, retyped
from tabtwin.schema.spec import ColumnSchema, Person, Schema
from tabtwin.tables.parts import Parts, SplitParts, Whole
from tabtwin.tables.retyping import parsed_like
from tabtwin.tables.sampling import sampled_columns
from tabtwin.tables.table import ReadOptions, Table

Result = TypeVar("Result")


@dataclass(frozen=True, kw_only=True)
class RowSource:
    """Rows in parts. The header and the schema are public, but for the `exempt` columns."""

    header: Table  # has no rows
    schema: Schema
    exempt: pl.DataFrame  # the columns whose domain is read from the rows, with the rows that it is read from
    parts: Parts
    typed: Callable[[Table], pl.DataFrame]  # a part's kept columns, in their types

    def map(self, work: Callable[[pl.DataFrame], Result]) -> Iterator[Result]:
        typed = self.typed  # a worker must not be sent `self`
        return self.parts.map(lambda part: work(typed(part)))

    def with_rows(self, frame: pl.DataFrame) -> "RowSource":
        """These typed rows in place of its own."""
        return replace(self, parts=Whole(self.header.with_rows(frame)), typed=lambda part: part.frame)

    def with_dropped_columns(self) -> Table:
        """Every row, with the dropped columns too: a dropped key still shows the audit that people repeat."""
        typed = self.typed
        dropped = [column for column in self.parts.header.layout.columns if column.name not in self.schema.columns]
        names = [column.name for column in dropped]
        frame = pl.concat(self.parts.map(lambda part: typed(part).hstack([part.frame[name] for name in names])))
        layout = replace(self.header.layout, columns=[*self.header.layout.columns, *dropped])
        return Table(frame, layout, self.header.source)


def open_source(
    data: object,
    declared: Schema,
    options: ReadOptions,
    *,
    domain_from_data: bool,
    only: Sequence[object] | None,
    by_person: bool = False,
    keeps_codes: bool = True,
) -> RowSource:
    """With `domain_from_data` every column is exempt; otherwise those that a draft marks as read from the rows."""
    assert not names_a_person(declared)
    source = _opened(data, declared, options, domain_from_data, only, by_person, keeps_codes)
    return replace(source, header=with_declared_literals(source.header, declared))


def _opened(
    data: object,
    declared: Schema,
    options: ReadOptions,
    domain_from_data: bool,
    only: Sequence[object] | None,
    by_person: bool,
    keeps_codes: bool,
) -> RowSource:
    if domain_from_data:
        return _all_exempt(data, declared, options, only)
    wholes = [name for name in declared.columns if not is_part(name, declared)]
    try:
        reader = open_reader(data, options)
        if isinstance(reader, TextReader):
            reader = replace(reader, one_line_each=by_person)
        parts = reader.isolated_parts(wholes)
    except TabtwinError:
        # A whole draft may rest on a layout that was guessed from the rows, such as that there is no header.
        if not declared.columns or _unmarked(
            [name for name, one in declared.columns.items() if not one.split], declared
        ):
            raise
        source = _all_exempt(data, declared, options, only)
        if _unmarked(source.schema.columns, declared):
            raise
        return source
    declared = with_public_constraints(with_declared_literals(parts.header, declared, quiet=True), declared)
    declared = with_placed_codes(parts.header, declared, keeps_codes=keeps_codes)
    if composites := declared_composites(parts.header.layout, declared):
        parts = SplitParts(parts, composites)
    names = parts.header.frame.columns
    by_parts = {name: column for name, column in declared.columns.items() if name in names or not column.split}
    check_declared_names(names, replace(declared, columns=by_parts))
    narrowed = _narrowed(parts.header, replace(declared, columns=by_parts), only)
    if all(column.kind == "drop" for column in _entries(names, narrowed).values()):
        raise TabtwinError(f"No column of {parts.header.source} is left to work on. Keep at least one in the schema.")
    if not _unmarked(names, narrowed):
        return _all_exempt(data, declared, options, only)
    return _by_schema(parts, narrowed, options if isinstance(data, str | os.PathLike) else ReadOptions())


def _all_exempt(data: object, declared: Schema, options: ReadOptions, only: Sequence[object] | None) -> RowSource:
    sample, whole = open_reader(data, options).read_bounded()
    sample, declared = retyped(sample, declared, quiet=True)
    table, schema = resolve(sample, _narrowed(sample, declared, only), quiet=True)
    names = list(schema.columns)
    exempt = table.frame[names]
    header = table.with_rows(exempt.clear())
    is_in_memory = whole is None

    def typed(part: Table) -> pl.DataFrame:
        return part.frame[names] if is_in_memory else parsed_like(part, header, options.na)

    schema = replace(schema, person=declared.person)
    return RowSource(header=header, schema=schema, exempt=exempt, parts=whole or Whole(table), typed=typed)


def _by_schema(parts: Parts, declared: Schema, options: ReadOptions) -> RowSource:
    untyped = parts.untyped
    dtypes = parts.header.frame.schema
    marked = [name for name, column in declared.columns.items() if column.from_data and column.kind != "drop"]
    without_marked = replace(declared, columns=declared.columns | dict.fromkeys(marked, ColumnSchema("drop")))
    header, schema = conform(parts.header, without_marked, options, untyped)

    def typed(part: Table) -> pl.DataFrame:
        # One empty cell can make pandas read a partition's whole numbers as floats.
        part = replace(part, frame=part.frame.cast(dtypes, strict=False))
        return conform(part, without_marked, options, untyped)[0].frame

    source = RowSource(header=header, schema=schema, exempt=pl.DataFrame(), parts=parts, typed=typed)
    return _with_exempt(source, {name: declared.columns[name] for name in marked}, options) if marked else source


def _with_exempt(source: RowSource, marked: dict[str, ColumnSchema], options: ReadOptions) -> RowSource:
    """Add columns that are typed from a sample of their own cells, in which the other columns have no say."""
    sample, _ = sampled_columns(source.parts, list(marked), options)
    sample, drafts = resolve(sample, Schema(marked, person=Person()), quiet=True)
    sample = sample.with_rows(sample.frame[list(marked)])
    sample_header = sample.with_rows(sample.frame.clear())
    entries = source.schema.columns | drafts.columns
    names = [name for name in source.parts.header.frame.columns if name in entries]
    typed_public = source.typed

    def typed(part: Table) -> pl.DataFrame:
        return typed_public(part).hstack(parsed_like(part, sample_header, options.na))[names]

    layouts = [(sample if name in marked else source.header).layout[name] for name in names]
    layout = replace(source.parts.header.layout, columns=layouts).keeping(names)
    header = Table(typed(source.parts.header), layout, source.header.source)
    schema = replace(source.schema, columns={name: entries[name] for name in names})
    return RowSource(header=header, schema=schema, exempt=sample.frame, parts=source.parts, typed=typed)


def _entries(names: Collection[str], declared: Schema) -> dict[str, ColumnSchema]:
    return {name: declared.columns.get(name, ColumnSchema()) for name in names}


def _unmarked(names: Collection[str], declared: Schema) -> list[str]:
    """The columns that are kept, and that have the full guarantee."""
    entries = _entries(names, declared)
    return [name for name, column in entries.items() if column.kind != "drop" and not column.from_data]


def _narrowed(table: Table, declared: Schema, only: Sequence[object] | None) -> Schema:
    if only is None:
        return declared
    check_declared_names(table.frame.columns, declared)
    names = [table.layout.name_of(label) for label in only]
    dropped = {name: ColumnSchema("drop") for name in table.frame.columns if name not in names}
    return replace(declared, columns=declared.columns | dropped)
