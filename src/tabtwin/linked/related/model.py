"""Everything that the model of several tables holds."""

import functools
import io
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from tabtwin.arrays import Floats, Ints
from tabtwin.columns.column import Column
from tabtwin.dp.guarantee import Guarantee
from tabtwin.linked.related.choices import Choice
from tabtwin.linked.related.rows_model import RowsModel
from tabtwin.linked.related.sources import Source
from tabtwin.rules.kinds import Unique
from tabtwin.rules.related import Copied, Total
from tabtwin.schema.related.structure import Structure
from tabtwin.tables.constraints.definitions import ForeignKey, TableDefinition
from tabtwin.tables.constraints.keys import Invented
from tabtwin.tables.constraints.obeying import Batch, obeying_together
from tabtwin.tables.table import Layout


@dataclass(frozen=True, kw_only=True)
class StoredRows:
    """Real rows, which only a public table has. Of any other, these are its columns with no row."""

    parquet: Ints  # the bytes of such a file
    columns: list[Column] = field(default_factory=list)  # those that other tables are given
    values: list[Floats] = field(default_factory=list)  # of each of those

    @staticmethod
    def packed(frame: pl.DataFrame) -> Ints:
        buffer = io.BytesIO()
        frame.write_parquet(buffer)
        return np.frombuffer(buffer.getvalue(), np.uint8)

    @functools.cached_property
    def frame(self) -> pl.DataFrame:
        return pl.read_parquet(self.parquet.tobytes())


@dataclass(frozen=True, kw_only=True)
class Member:
    """One of the tables."""

    rows: int  # of the real one
    layout: Layout
    suffix: str
    stored: StoredRows
    model: RowsModel | None = None  # None with no column of its own
    sources: list[Source] = field(default_factory=list)
    choices: list[Choice] = field(default_factory=list)
    copies: list[Copied] = field(default_factory=list)
    totals: list[Total] = field(default_factory=list)
    unique: list[list[str]] = field(default_factory=list)  # its key, and other such sets of columns
    distinct: list[Unique] = field(default_factory=list)  # such rules on drawn columns, kept by drawing again
    counter: tuple[str, int] | None = None  # the column that counts an owner's rows, and its first number
    order: str | None = None
    rules: list[str] = field(default_factory=list)
    suppressed: list[str] = field(default_factory=list)

    @property
    def invented(self) -> Invented:
        return self.model.table.invented if self.model else {}


@dataclass(frozen=True, kw_only=True)
class RelatedModel:
    method: str
    structure: Structure
    members: dict[str, Member]  # in the order in which they were given
    guarantee: Guarantee | None = None
    fingerprints: list[str] = field(default_factory=list)  # of the files that it was fitted on

    @property
    def people(self) -> int:
        return self.members[self.structure.person].rows

    @property
    def shown(self) -> dict[str, Member]:
        return {name: member for name, member in self.members.items() if not self.structure.nodes[name].hidden}

    @property
    def rules(self) -> list[str]:
        return [f"{name}: {text}" for name, member in self.members.items() for text in member.rules]

    @property
    def definitions(self) -> dict[str, TableDefinition]:
        return {name: member.layout.definition for name, member in self.shown.items() if member.layout.definition}

    def scaled(self, factor: float) -> "RelatedModel":
        """The same model, for this many times the people."""
        resized = {
            name: replace(one, rows=max(round(one.rows * factor), min(one.rows, 1)))
            for name, one in self.members.items()
            if self.structure.nodes[name].scales
        }
        return replace(self, members=self.members | resized)

    def links_of(self, name: str) -> list[ForeignKey]:
        """Those whose columns are all written."""
        nodes = self.structure.nodes
        links = [edge.link for edge in nodes[name].edges if not nodes[edge.link.to].hidden]
        names = {one: set(self.members[one].layout.whole_names()) for one in [name, *(link.to for link in links)]}
        return [
            ForeignKey(columns=link.columns, to=link.to, at=link.at)
            for link in links
            if set(link.columns) <= names[name] and set(link.at) <= names[link.to]
        ]

    def cells_like(self, cells: pl.Series, tables: tuple[str, str], like: pl.Series) -> pl.Series:
        """The cells of a column of the first table, as a column of the second would hold them."""
        if cells.dtype == like.dtype or (cells.dtype.is_numeric() and like.dtype.is_numeric()):
            return cells.cast(like.dtype, strict=False).alias(like.name)
        # The two tables read the same text as different types.
        source, target = (self.members[name].layout for name in tables)
        texts = source[cells.name].spell(cells).set(cells.is_null(), None)
        notation = target[like.name].notation
        return (notation.parse(texts) if notation else texts.cast(like.dtype, strict=False)).alias(like.name)

    def obeying(self, batches: Iterable[Batch], definitions: Mapping[str, TableDefinition]) -> Iterator[Batch]:
        """The batches of one sample, with the constraints of a database's tables kept."""
        if not definitions:
            return iter(batches)
        # A key may have to change for the sake of another table, which points at it.
        known = {**self.definitions, **definitions}
        private = {name: one for name, one in known.items() if not self.structure.nodes[name].public}
        layouts = {name: member.layout for name, member in self.shown.items()}
        invented = {name: member.invented for name, member in self.members.items()}
        for edge in self.structure.edges.values():
            if self.structure.nodes[edge.link.to].hidden:
                invented[edge.table] = {**invented[edge.table], **invented[edge.link.to]}
        return obeying_together(batches, layouts, private, {name: self.links_of(name) for name in layouts}, invented)
