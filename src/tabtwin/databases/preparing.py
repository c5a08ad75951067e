"""How each chosen table is read: which columns are not, which constraints are believed, and how keys are spelled."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from tabtwin.constraints.password_hashes import SCHEMES
from tabtwin.constraints.stand_ins import is_opaque, is_secret, names_password
from tabtwin.databases.choosing import ALIAS, Purpose, Relation
from tabtwin.databases.connection import Connection
from tabtwin.errors import listing
from tabtwin.losses import lose
from tabtwin.tables.definitions import ColumnDefinition, ForeignKey

LEAST_LINKED = 0.5  # of the filled rows, for a foreign key that is not enforced to be believed


def prepared(
    source: Connection, chosen: Mapping[str, Relation], purposes: Mapping[str, Purpose], *, asks_rows: bool
) -> dict[str, Relation]:
    """Unless it `asks_rows`, as under a budget, no row of a modelled table has a say."""
    relations = {name: _with_stand_ins(replace(one, purpose=purposes[name])) for name, one in chosen.items()}
    for name, relation in relations.items():
        is_modelled = relation.purpose == "modelled"
        columns = relation.definition.columns
        if not is_modelled:
            columns = [one if one.unread else _for_copying(source, one, relation) for one in columns]
        elif asks_rows:
            columns = [_with_unit(source, one, relation) for one in columns]
        if asks_rows or not is_modelled:
            columns = [_with_hash_scheme(source, one, relation) for one in columns]
        definition = replace(relation.definition, columns=columns, is_public=not is_modelled, is_copied=not is_modelled)
        relation = replace(relation, definition=definition)
        if is_modelled:
            relation = _with_hints(source, relation, relations, asks_rows=asks_rows)
        elif relation.purpose == "copied" and not source.dialect.enforces_links:
            relation = _with_broken_links(source, relation, relations)
        relations[name] = relation
    for name, relation in relations.items():
        if unread := [column.name for column in relation.definition.columns if column.unread]:
            places = listing([f"{name}.{column}" for column in unread])
            text = f"Not read, and so neither modelled nor audited: {places}. Each gets one harmless value."
            lose("columns", text, table=name, columns=unread)
    return {name: replace(one, cells=_cells(source, one, relations)) for name, one in relations.items()}


def _with_stand_ins(relation: Relation) -> Relation:
    """A value that tells rows apart is read all the same, so that the invented ones can avoid it."""
    definition = relation.definition
    telling = definition.telling

    def is_unread(column: ColumnDefinition) -> bool:
        if relation.purpose == "modelled":
            return (is_secret(column) or is_opaque(column.type)) and column.name not in telling
        return relation.purpose == "copied" and is_secret(column) and column.name not in relation.public

    columns = [replace(column, unread=is_unread(column)) for column in definition.columns]
    return replace(relation, definition=replace(definition, columns=columns))


def _for_copying(source: Connection, column: ColumnDefinition, relation: Relation) -> ColumnDefinition:
    if column.type.family == "interval":  # as text, since a month is no number of seconds
        column = replace(column, type=replace(column.type, family="other"))
    return source.for_copying(column, relation.sql)


def _with_hash_scheme(source: Connection, column: ColumnDefinition, relation: Relation) -> ColumnDefinition:
    """The database says which scheme is the commonest, so that no hash leaves it."""
    dialect = source.dialect
    is_binary = column.type.family == "binary" and names_password(column.name) and dialect.system != "duckdb"
    if not (column.unread and (column.type.family == "text" or is_binary)) or column.name in relation.denied:
        return column
    cases = [
        f"WHEN substr({dialect.name(column.name)}, 1, {len(start)}) = "
        + (f"{dialect.bytes_start}{start.encode().hex()}'" if is_binary else dialect.literal(start))
        + f" THEN {place}"
        for place, start in enumerate(SCHEMES)
    ]
    counts = source.rows(f"SELECT CASE {' '.join(cases)} END, count(*) FROM {relation.sql} GROUP BY 1 ORDER BY 2, 1")
    known = [list(SCHEMES)[int(place)] for place, _ in counts if place is not None]
    return replace(column, hash_scheme=known[-1]) if known else column


def _with_unit(source: Connection, column: ColumnDefinition, relation: Relation) -> ColumnDefinition:
    if column.type.family != "interval" or not source.dialect.has_typed_columns:
        return column
    has = {unit: f"extract({unit} FROM {source.dialect.name(column.name)}) <> 0" for unit in ("year", "month", "day")}
    [(months, days)] = source.rows(
        f"SELECT bool_or({has['year']} OR {has['month']}), bool_or({has['day']}) FROM {relation.sql}"
    )
    unit: Any = "month" if months else "day" if days else "second"
    return replace(column, type=replace(column.type, largest_unit=unit))


def _with_hints(
    source: Connection, relation: Relation, relations: Mapping[str, Relation], *, asks_rows: bool
) -> Relation:
    """A constraint that the database does not enforce is believed only if the rows keep it."""

    def is_kept(sql: str) -> bool:
        return not source.rows(f"SELECT 1 FROM {relation.sql} WHERE NOT ({sql}) LIMIT 1")

    def is_mostly_kept(link: ForeignKey) -> bool:
        return link.to in relations and _share_linked(source, relation, link, relations[link.to]) > LEAST_LINKED

    definition = relation.definition
    checks = [one for one in definition.checks if one.enforced == "always" or (asks_rows and is_kept(one.sql))]
    links = [one for one in definition.foreign_keys if one.enforced == "always" or (asks_rows and is_mostly_kept(one))]
    return replace(relation, definition=replace(definition, checks=checks, foreign_keys=links))


def _with_broken_links(source: Connection, relation: Relation, relations: Mapping[str, Relation]) -> Relation:
    """A copy keeps its orphans, so no target may enforce their foreign key."""
    links = [
        replace(link, enforced="never")
        if link.to in relations and _share_linked(source, relation, link, relations[link.to]) < 1
        else link
        for link in relation.definition.foreign_keys
    ]
    return replace(relation, definition=replace(relation.definition, foreign_keys=links))


def _share_linked(source: Connection, relation: Relation, link: ForeignKey, parent: Relation) -> float:
    is_filled = " AND ".join(f"{source.dialect.name(name)} IS NOT NULL" for name in link.columns)
    found = f"SELECT 1 FROM {_aliased(parent, 'p')} WHERE {source.matches(link, ALIAS, 'p')}"
    share = f"avg(CASE WHEN EXISTS ({found}) THEN 1.0 ELSE 0.0 END)"
    return float(source.rows(f"SELECT coalesce({share}, 1) FROM {relation.sql} WHERE {is_filled}")[0][0])


def _aliased(relation: Relation, alias: str) -> str:
    return relation.sql.removesuffix(ALIAS) + alias


def _cells(source: Connection, relation: Relation, relations: Mapping[str, Relation]) -> dict[str, str]:
    if relation.purpose != "modelled":
        return {}
    definition = relation.definition
    telling = definition.telling
    return {
        name: _as_parent_spells(source, relation, name, relations, ())
        if name in telling
        else source.without_bytes(source.dialect.name(name))
        for name in definition.names
    }


def _as_parent_spells(
    source: Connection, relation: Relation, name: str, relations: Mapping[str, Relation], below: Collection[str]
) -> str:
    """The SQL of a foreign key's cell as its parent holds it, where the database may take another spelling for it."""
    alias = f"p{len(below)}" if below else ALIAS
    cell = f"{alias}.{source.dialect.name(name)}"
    definition = relation.definition
    for link in definition.foreign_keys if relation.purpose == "modelled" and definition.name not in below else ():
        parent = relations.get(link.to)
        if name not in link.columns or parent is None:
            continue
        at = link.at[link.columns.index(name)]
        is_unique = any(set(index.columns) <= set(link.at) for index in parent.definition.unique)
        if is_unique and _may_differ(definition.column(name), parent.definition.column(at)):
            theirs = _as_parent_spells(source, parent, at, relations, [*below, definition.name])
            inner = f"p{len(below) + 1}"
            found = f"SELECT {theirs} FROM {_aliased(parent, inner)} WHERE {source.matches(link, alias, inner)} LIMIT 1"
            return f"coalesce(({found}), {cell})"
    return cell


def _may_differ(own: ColumnDefinition | None, theirs: ColumnDefinition | None) -> bool:
    """Whether equal keys may be spelled otherwise: by a collation, padding or a cast."""
    if own is None or theirs is None or "text" not in (own.type.family, theirs.type.family):
        return False
    is_plain = own.type.native == theirs.type.native and "citext" not in theirs.type.native
    return bool(own.collation or theirs.collation) or not is_plain
