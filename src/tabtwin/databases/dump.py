"""Tables as an SQL script that fills an empty database, in one transaction where its system allows."""

import functools
import re
from collections.abc import Iterable, Mapping
from typing import IO, Any

import polars as pl
from sqlglot import Dialect

from tabtwin.constraints.dialects import DIALECTS
from tabtwin.constraints.tokens import Sql
from tabtwin.databases.cells import array_literals, as_iso
from tabtwin.databases.creating import Creator, with_shared_enums
from tabtwin.databases.loading import Load, load_order
from tabtwin.databases.translating import translated
from tabtwin.databases.writing import new_definition
from tabtwin.errors import TabtwinError
from tabtwin.tables.definitions import ColumnDefinition, System, TableDefinition
from tabtwin.tables.table import Layout

ROWS_AT_ONCE = 500
# With no server to ask, a function passes only if it is known to change and reveal nothing.
HARMLESS = (
    r"nextval|now|gen_random_uuid|uuid_generate_v[14]|uuidv[47]|clock_timestamp|timezone|btrim|btree|gi(n|st)|hash|brin"
    r"|check|key|unique|references|include|range|list|varying|to_tsvector|jsonb?_(typeof|array_length|valid)"
    r"|num_(non)?nulls|(ts|tstz|date|int[48]|num)range|array_length|cardinality|identity|exclude|enum"
)


class Script:
    """Stands for an empty database, and writes down what it is told."""

    def __init__(self, stream: IO[bytes], system: System) -> None:
        self.dialect = DIALECTS[system]
        self._stream = stream
        self._names: set[tuple[str, str]] = set()

    def rows(self, sql: str, *values: object) -> list[Any]:
        self._stream.write(f"{sql};\n".encode())
        return []

    def attempt(self, sql: str) -> bool:
        """A client would take a backslash outside quotes for a command of its own."""
        if any(token.text == "\\" for token in Sql.of(sql, self.dialect.system)):
            raise TabtwinError("The model has a definition that no dump may hold. Refit it.")
        self.rows(sql)
        return True

    def qualified(self, schema: str, name: str) -> str:
        return ".".join(map(self.dialect.name, filter(None, [schema, name])))

    def table(self, definition: TableDefinition) -> str:
        return self.qualified(definition.schema, definition.table)

    def create_schema(self, name: str) -> None:
        if not self.has_object(name, ""):
            self.rows(f"CREATE SCHEMA IF NOT EXISTS {self.dialect.name(name)}")

    def has_object(self, schema: str, name: str) -> bool:
        """Whoever asks makes it next."""
        is_taken = (schema, name) in self._names
        self._names.add((schema, name))
        return is_taken

    has_name = has_object

    def unsafe_functions(self, names: set[str]) -> set[str]:
        return {name for name in names if self.dialect.system == "postgres" and not _is_harmless(name)}


@functools.cache
def _is_harmless(name: str) -> bool:
    dialect = Dialect.get_or_raise("postgres")
    known = {*dialect.tokenizer_class.KEYWORDS, *dialect.parser_class.FUNCTIONS}
    return bool(re.fullmatch(HARMLESS, name)) or name.upper() in known


def write_dump(stream: IO[bytes], tables: Mapping[str, tuple[Layout, Iterable[pl.DataFrame]]]) -> None:
    """In the SQL of the source's system. Tables from files or from DuckDB get SQLite's."""
    layouts = {name: layout for name, (layout, _) in tables.items()}
    systems = [
        one.definition.system
        for one in layouts.values()
        if one.definition and DIALECTS[one.definition.system].dump_start
    ]
    script = Script(stream, systems[0] if systems else "sqlite")
    dialect = script.dialect
    names = {name: name for name in layouts}
    new = with_shared_enums({name: new_definition(name, layouts, names, dialect.system) for name in layouts})
    made = {name: translated(one, dialect, {}) for name, one in new.items()}
    creator = Creator(script, {name: definition for name, (definition, _) in made.items()})
    creator.lost.update({name: lost for name, (_, lost) in made.items()})
    stream.write(f"-- For an empty database of {dialect.title}.\n{dialect.dump_start}\n".encode())
    order = [name for group in load_order(creator.places) for name in group]
    created = {name: creator.create(creator.places[name]) for name in order}
    for name, definition in created.items():
        load = Load(definition=definition, is_new=True, is_copy=False, layout=layouts[name], batches=tables[name][1])
        _insert(script, load)
    for place in ("filled", "last"):
        for definition in created.values():
            creator.run(definition, place)
    script.rows("COMMIT")
    creator.note_losses()


def _insert(script: Script, load: Load) -> None:
    dialect = script.dialect
    table = script.table(load.definition)
    columns = load.columns
    start = f"INSERT INTO {table} ({dialect.names(one.name for one in columns)}){dialect.overriding} VALUES\n"
    for frame in load.frames():
        literals = [_literals(cells, column, dialect.system) for cells, column in zip(frame, columns, strict=True)]
        rows = pl.DataFrame({str(place): one for place, one in enumerate(literals)})
        for some in rows.select("(" + pl.concat_str(pl.all(), separator=", ") + ")").iter_slices(ROWS_AT_ONCE):
            script.rows(start + ",\n".join(some.to_series()))
    for column in (one for one in columns if one.name in load.highest and dialect.system == "postgres"):
        own = f"pg_get_serial_sequence({dialect.literal(table)}, {dialect.literal(column.name)})"
        named = dialect.literal(".".join(map(dialect.name, column.sequence.split("."))))
        sequence = f"coalesce({own}, {named})::regclass" if column.sequence else f"{own}::regclass"
        script.rows(f"SELECT setval({sequence}, greatest({load.highest[column.name]}, nextval({sequence})))")


def _literals(cells: pl.Series, column: ColumnDefinition, system: System) -> pl.Series:
    dialect = DIALECTS[system]
    if cells.dtype == pl.Binary:
        return (dialect.bytes_start + cells.bin.encode("hex") + "'").fill_null("NULL")
    if column.type.family == "array" and dialect.has_arrays and cells.dtype == pl.String:
        cells = array_literals(cells)
    texts = as_iso(cells).cast(pl.String)
    if cells.dtype == pl.Boolean or (cells.dtype.is_numeric() and column.type.family != "text"):
        return texts.fill_null("NULL")
    texts = texts.str.replace_all("\\", "\\\\", literal=True) if dialect.has_backslash_escapes else texts
    quoted = "'" + texts.str.replace_all("'", "''", literal=True) + "'"
    is_shape = system == "mysql" and column.type.native.startswith("geometry")
    return ("ST_GeomFromText(" + quoted + ")" if is_shape else quoted).fill_null("NULL")
