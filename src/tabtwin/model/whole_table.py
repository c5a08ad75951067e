"""All the real rows, also those that a fit does not learn from."""

from collections.abc import Sequence
from dataclasses import dataclass

from tabtwin.schema.resolve import resolve
from tabtwin.schema.spec import Schema
from tabtwin.tables.formats import open_reader
from tabtwin.tables.parts import Parts
from tabtwin.tables.table import ReadOptions, Table


@dataclass(frozen=True, kw_only=True)
class WholeTable:
    table: Table  # the rows in memory
    schema: Schema  # with the person settled, and a kind for every column
    parts: Parts | None = None  # every row, if `table` is only a sample
    na: Sequence[str] = ()

    @classmethod
    def read(cls, data: object, declared: Schema, options: ReadOptions) -> "WholeTable":
        sample, parts = open_reader(data, options).read_bounded()
        table, schema = resolve(sample, declared)
        return cls(table=table, schema=schema, parts=parts if table.total_rows else None, na=options.na)

    @property
    def rows(self) -> int:
        return self.table.total_rows or self.table.frame.height
