"""What the user named as the data, and whether that is one table or several."""

import contextlib
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace

from tabtwin.arguments import argument, is_command_line
from tabtwin.dataset.framework_tables import with_framework_tables
from tabtwin.dataset.proposing import Proposer
from tabtwin.errors import TabtwinError, about_table, listing, warn
from tabtwin.io.cluster import connected, in_memory, on_cluster
from tabtwin.io.formats import open_reader, options_for
from tabtwin.io.reading_sets import Member, Members, is_table_set, members_of
from tabtwin.schema.design import renamed
from tabtwin.schema.prose import with_prose_columns, with_prose_in_tables
from tabtwin.schema.spec import Person, Schema, TableSchema
from tabtwin.tables.address import address_of
from tabtwin.tables.table import ReadOptions


@dataclass(frozen=True, kw_only=True)
class Source:
    data: object
    reading: ReadOptions
    schema: Schema  # as declared
    is_lone: bool
    name: str | None = None  # of a lone table that came in a dict, a folder or a workbook, as its twin then does
    suffix: str = ""  # of that table's file

    @classmethod
    def of(cls, data: object, declared: Schema, reading: ReadOptions, *, guesses: bool = True) -> "Source":
        """The only table of a dict is a lone table, unless a key is declared or it points at itself.

        Unless it `guesses`, as under a budget, only the schema says what a table is.
        """
        source = cls._of(data, replace(declared, text=[]), reading, guesses=guesses)
        if source.is_lone:
            names = [str(source.column(name)) for name in declared.text]
            return replace(source, schema=with_prose_columns(source.schema, names))
        known = source.data.tables if isinstance(source.data, Members) else ()
        return replace(source, schema=with_prose_in_tables(replace(source.schema, text=declared.text), known))

    @classmethod
    def _of(cls, data: object, declared: Schema, reading: ReadOptions, *, guesses: bool) -> "Source":
        named = declared.person.columns if declared.person else []
        tables = [*named, *(name.rpartition(".")[0] for name in named)]
        is_set = is_table_set(data, reading, tables, declared=bool(declared.tables))
        if not is_set:
            return cls(data=data, reading=reading, schema=declared, is_lone=True)
        declared, reading = _without_excluded(declared, reading, keeps_empty=guesses)
        if address := address_of(data):
            declared = with_framework_tables(declared, address, reading) if guesses else declared
            return cls(data=data, reading=reading, schema=declared, is_lone=False)
        members = members_of(data, reading)
        if len(members.tables) == 1:
            [(name, member)] = members.tables.items()
            schema = _of_only_table(declared, name)
            is_sought = guesses and declared.tables.get(name, TableSchema()).links is None
            if schema and not (is_sought and _points_at_itself(name, member)):
                suffix = members.suffixes[name]
                return cls(data=member[0], reading=member[1], schema=schema, is_lone=True, name=name, suffix=suffix)
        return cls(data=members, reading=reading, schema=declared, is_lone=False)

    @property
    def is_bare(self) -> bool:
        return self.is_lone and self.name is None

    def column(self, label: object) -> object:
        """A lone table that has a name may have its columns named as TABLE.COLUMN."""
        return label.removeprefix(f"{self.name}.") if self.name and isinstance(label, str) else label

    def note_unused(self) -> None:
        """Say which of the options for reading have no bearing on it."""
        members = self.data.tables.values() if isinstance(self.data, Members) else [(self.data, self.reading)]
        used = {option for data, _ in members for option in options_for(data)}
        used.add("exclude")
        if is_command_line():  # there it may name the target's table
            used.add("table")
        given = [
            name for name, value in vars(self.reading).items() if value != getattr(ReadOptions(), name) and value != []
        ]
        if unused := [argument(name) for name in given if name not in used]:
            warn(f"{listing(unused)} cannot apply to this data, and had no effect.")

    def named(self) -> contextlib.AbstractContextManager[None]:
        """Within this, errors and losses name a lone table that has a name."""
        return about_table(self.name) if self.name else contextlib.nullcontext()

    @contextlib.contextmanager
    def on_cluster(self, client: object) -> Iterator["Source"]:
        """With its Dask frames, and with a `client` its private tables, in parts on the workers."""
        with connected(client) as client:
            if not isinstance(self.data, Members):
                yield replace(self, data=on_cluster(self.data, client))
                return
            tables = dict(self.data.tables)
            for name, (data, reading) in tables.items():
                is_public = name in self.schema.public_tables
                with about_table(name):
                    tables[name] = in_memory(data) if is_public else on_cluster(data, client), reading
            yield replace(self, data=replace(self.data, tables=tables))


def _without_excluded(declared: Schema, reading: ReadOptions, *, keeps_empty: bool) -> tuple[Schema, ReadOptions]:
    """Under a budget, a table that is to be empty is not read at all."""
    empty = [name for name, table in declared.tables.items() if table.empty and not keeps_empty]
    reading = reading.excluding(empty)
    tables = {name: table for name, table in declared.tables.items() if not reading.excludes(name)}
    return replace(declared, tables=tables), reading


def _of_only_table(declared: Schema, name: str) -> Schema | None:
    """The schema as a lone table has it. None if it declares what only a related table has, such as a key."""
    table = declared.tables.get(name, TableSchema())
    if declared.tables.keys() - {name} or table.key or table.links or table.public or table.copy_rows:
        return None
    person = declared.person
    if person and person.columns:
        columns = [column.removeprefix(f"{name}.") for column in person.columns]
        person = None if person.columns == [name] else Person(columns)
    order = declared.order or table.own.order
    order = order and replace(order, column=order.column and order.column.removeprefix(f"{name}."))
    design = renamed(declared.design, remove=f"{name}.")
    if table.own == Schema():
        return replace(declared, person=person, order=order, design=design, tables={})
    if declared.columns or declared.rules.keep:
        return None
    max_rows = table.own.max_rows or declared.max_rows
    return replace(
        table.own,
        design=design,
        person=person,
        order=order,
        max_rows=max_rows,
        public_definitions=declared.public_definitions,
    )


def _points_at_itself(name: str, member: Member) -> bool:
    with contextlib.suppress(TabtwinError), warnings.catch_warnings(action="ignore"):  # reading it gives those
        table = open_reader(*member).read_bounded()[0]
        return bool(Proposer({name: table}, {name: TableSchema()}).settled()[name].links)
    return False
