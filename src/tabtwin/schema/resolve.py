"""Joining what the schema declares with what the rows show."""

from collections.abc import Callable
from dataclasses import replace

import polars as pl

from tabtwin.arrays import LARGEST_NUMBER, Ints
from tabtwin.errors import TabtwinError, unknown, warn
from tabtwin.losses import lose
from tabtwin.notations.dtypes import Scalar, is_overlong
from tabtwin.notations.number_format import example_of
from tabtwin.schema.cells import CellReader
from tabtwin.schema.composites import is_part, split_setting
from tabtwin.schema.design import with_design_columns
from tabtwin.schema.entities import entities_of
from tabtwin.schema.from_database import listed_labels, with_constraints, with_declared_kinds
from tabtwin.schema.kinds import infer_kind
from tabtwin.schema.literals import with_public_definitions
from tabtwin.schema.order import settled_order
from tabtwin.schema.people import people_of, person_in
from tabtwin.schema.person_search import Findings, find_logins, find_person
from tabtwin.schema.profiles import Profile
from tabtwin.schema.rare_parts import person_among, without_rare_parts
from tabtwin.schema.set_values import with_declared_values
from tabtwin.schema.spec import FEWEST_PEOPLE, LABELS, QUANTITIES, WITH_TOKENS, ColumnSchema, Schema, implied_kind
from tabtwin.schema.tokens import hold_tokens
from tabtwin.tables.sampling import thinned
from tabtwin.tables.table import Layout, Table, check_cells


def resolve(
    table: Table,
    declared: Schema,
    found: Findings | None = None,
    *,
    search: Callable[[pl.DataFrame, Schema, Layout], Findings] = find_person,
    quiet: bool = False,
) -> tuple[Table, Schema]:
    """Settle the person by `search`, unless `found` has. Give every column a kind, and the values that it calls for.

    Dropped columns leave the schema. They leave the table too, unless they tell its people apart, order
    their rows, or are needed to learn its prose.
    If `quiet`, no note tells of odd cells.
    """
    table, declared = retyped(table, declared, quiet=quiet)
    columns = {name: declared.columns.get(name, ColumnSchema()) for name in table.frame.columns}
    columns = {name: column for name, column in columns.items() if column.kind != "drop"}
    if not columns:
        raise TabtwinError(f"No column of {table.source} is left to work on. Keep at least one in the schema.")
    found = found or search(thinned(table).frame, declared, table.layout)
    found = replace(found, keys=_holding_tokens(table.frame, declared.logins) | found.keys)
    people = people_of(table.frame, replace(declared, person=found.person))
    table, notes = without_rare_parts(table, people, FEWEST_PEOPLE)
    found = replace(found, person=person_among(found.person, table.frame.columns))
    for note in [] if quiet else notes:
        warn(note)
    columns = _with_kinds(table, {name: one for name, one in columns.items() if name in table.frame}, found, people)
    table, schema = with_constraints(table, replace(declared, columns=columns, person=found.person), quiet=quiet)
    order = settled_order(table, schema, people)
    needed = {*columns, *found.person.columns, *found.person.traits, order and order.column}
    if schema.named("prose"):  # the names that were dropped may stand in its texts
        needed |= set(table.frame.select(pl.col(pl.String)).columns)
    frame = table.frame.select(pl.selectors.by_name([name for name in table.frame.columns if name in needed]))
    return table.with_rows(frame), replace(schema, order=order)


def retyped(table: Table, declared: Schema, *, quiet: bool = False) -> tuple[Table, Schema]:
    """The table read as the schema declares, and the schema with its columns and person as the table names them."""
    if declared.tables:
        raise TabtwinError(f"{table.source} is one table, but the schema or `public` names several.")
    table = with_declared_values(with_public_definitions(table, declared), declared)
    declared = with_declared_kinds(table, declared)
    declared = replace(declared, logins=declared.logins | find_logins(thinned(table).frame))
    dropped = [name for name in declared.named("drop") if name in table.frame]
    check_cells(table, [name for name in table.frame.columns if name not in dropped])
    overlong = [table.frame[name].clear(table.frame.height) for name in dropped if is_overlong(table.frame[name]).any()]
    reader = CellReader(replace(table, frame=table.frame.with_columns(overlong)), declared)
    for name in table.frame.columns:
        reader.read(name)
    table = reader.table
    # A part that the schema names may be too rare in these rows to be one.
    columns = {name: one for name, one in reader.columns.items() if name in table.frame or not is_part(name, declared)}
    declared = replace(declared, columns=columns)
    check_declared_names(table.frame.columns, declared)
    declared = with_design_columns(table, declared)
    for note in [] if quiet else reader.notes:
        warn(note)
    if declared.person is not None and declared.person.declared:
        declared = replace(declared, person=person_in(table.layout, declared.person))
    return table, declared


def _holding_tokens(frame: pl.DataFrame, logins: frozenset[str]) -> dict[str, str]:
    """A few such labels are suppressed, and more make the column an invented one."""
    texts = [Profile(values).texts for values in frame.select(pl.col(pl.String))]
    return {own.name: WITH_TOKENS for own in texts if 2 * hold_tokens(own, logins).sum() > len(own)}


def _with_kinds(
    table: Table, declared: dict[str, ColumnSchema], found: Findings, people: Ints | None
) -> dict[str, ColumnSchema]:
    """Whether an entity's own labels are rare depends on how many entities have them."""
    columns = {name: _settled(table, name, one, found.keys.get(name), people) for name, one in declared.items()}
    for entity in entities_of(table.frame, Schema(columns, person=found.person), people):
        labels = [name for name in entity.columns if columns[name].kind == "category" and not entity.is_small]
        columns |= {name: _settled(table, name, declared[name], None, entity.groups + 1) for name in labels}
    return columns


def _settled(
    table: Table, name: str, column: ColumnSchema, names_people: str | None, people: Ints | None
) -> ColumnSchema:
    """`names_people` is the reason, if the column was found to."""
    values = table.frame[name]
    if column.kind is None:
        kind, reason = infer_kind(Profile(values, table.layout[name]), names_people, people)
        if (implied := implied_kind(column)) and kind not in (LABELS if implied == "category" else QUANTITIES):
            kind = implied
            reason = column.reason
        column = replace(column, kind=kind, reason=reason)
    check_settings(name, column)
    if column.kind == "prose" and values.dtype != pl.String:
        raise TabtwinError(f"Column {name!r} holds no text, so it cannot be learned as prose.")
    if column.kind in QUANTITIES and values.dtype.is_float() and _too_large(values).any():
        lose(
            "values",
            f"Column {name!r} has numbers that are infinite, or past {LARGEST_NUMBER:g}. They count as missing.",
            columns=[name],
        )
    return column


def _too_large(numbers: pl.Series) -> pl.Series:
    return numbers.cast(pl.Float64).fill_nan(None).abs() >= LARGEST_NUMBER


def check_declared_names(names: list[str], declared: Schema) -> None:
    for name, column in declared.columns.items():
        if name not in names and column.kind != "drop":
            raise TabtwinError(f"The schema does not fit the table. {unknown('column', name, names)}")
        if column.bounds_by and column.kind != "drop":
            _check_label_bounds(name, column, declared.columns.get(column.bounds_by, ColumnSchema()))


def _check_label_bounds(name: str, column: ColumnSchema, source: ColumnSchema) -> None:
    if implied_kind(source) not in LABELS or implied_kind(column) not in ("number", "integer"):
        raise TabtwinError(
            f"Column {name!r} has bounds by {column.bounds_by!r}, so it must be a number, and the schema must give "
            'that column its values or the kind "category".'
        )
    listed = [str(value).removesuffix(".0").lower() for value in source.values or ()]
    for label in column.label_bounds:
        if listed and label.removesuffix(".0").lower() not in listed:
            raise unknown(f"value of {column.bounds_by}", label, list(map(str, source.values or ())))


def check_settings(name: str, column: ColumnSchema) -> None:
    if column.from_data:  # a draft whose kind was changed keeps settings that no longer apply
        return
    if column.bounds and column.kind in LABELS:
        raise TabtwinError(
            f"Column {name!r} is a {column.kind}, which takes values and not bounds. Correct the schema."
        )
    if column.values and column.kind in QUANTITIES:
        raise TabtwinError(f'Column {name!r} lists values, so its kind must be "category". Correct the schema.')


def draft(table: Table, schema: Schema) -> Schema:
    """The resolved schema, with each column's domain read from the rows and marked as such."""
    columns = {}
    for name, column in schema.columns.items():
        for composite in table.layout.composites:
            whole = composite.whole.name
            if (setting := split_setting(composite.structure)) and name in table.layout.parts_of(whole):
                columns[whole] = ColumnSchema(split=setting, reason="each of its parts is a column below")
        columns[name] = _drafted(table, name, column)
    return replace(schema, columns=columns)


def _drafted(table: Table, name: str, column: ColumnSchema) -> ColumnSchema:
    values = table.frame[name]
    spelling = table.layout[name].spelling
    present = values.drop_nulls()
    found = replace(column, nullable=values.has_nulls() if column.nullable is None else column.nullable)
    if column.kind in LABELS and column.values is None and len(present):
        listed: list[Scalar] = [*listed_labels(table.layout.definition, name)]
        found = replace(found, values=listed or [_scalar(value) for value in present.unique().sort()])
    if column.kind in QUANTITIES and present.dtype.is_numeric():
        codes = [float(code) for code in column.missing if not isinstance(code, str)]
        present = present.filter(present.is_finite() & ~_too_large(present) & ~present.cast(pl.Float64).is_in(codes))
    if column.kind in QUANTITIES and column.bounds is None and len(present) and values.dtype != pl.Duration:
        found = replace(found, bounds=(_scalar(present.min()), _scalar(present.max())))
    if column.kind == "datetime" and column.format is None and spelling:
        found = replace(found, format=getattr(spelling.notation, "pattern", None))
    if column.kind in ("number", "integer") and column.format is None:
        found = replace(found, format=example_of(table.layout[name].notation))
    return replace(found, from_data=column.from_data or found != column)


def _scalar(value: object) -> Scalar:
    return value if isinstance(value, Scalar) else str(value)
