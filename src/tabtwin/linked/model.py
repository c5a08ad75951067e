"""Everything that a model holds, whatever the shape of its data."""

import functools
import io
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from tabtwin.applications.casting import Recast
from tabtwin.applications.fills import AnyFill
from tabtwin.applications.roles import Roles
from tabtwin.arrays import Floats, Ints
from tabtwin.columns.column import Column, Values
from tabtwin.constraints.keys import Invented
from tabtwin.constraints.obeying import obeying, obeying_together
from tabtwin.dataset.numberings import Numbering
from tabtwin.dataset.structure import Structure
from tabtwin.dp.guarantee import Guarantee
from tabtwin.linked.generator import TableGenerator
from tabtwin.linked.related.choices import Choice
from tabtwin.linked.related.common_rows import CommonRows
from tabtwin.linked.related.counts import CountMeans
from tabtwin.linked.related.orphans import Orphans
from tabtwin.linked.related.parent_kinds import ParentKind
from tabtwin.linked.related.self_links import Levels, Likeness
from tabtwin.linked.related.sources import ColumnSource
from tabtwin.linked.surveys.model import Survey
from tabtwin.linked.surveys.rows import SurveyRows
from tabtwin.losses import LONE_TABLE
from tabtwin.model.sampling import typed_rows
from tabtwin.model.table_model import TableModel
from tabtwin.prose.model import Prose
from tabtwin.rules.kinds import Unique
from tabtwin.rules.related import Copied
from tabtwin.rules.totals import Total
from tabtwin.schema.spec import Link, RowOrder
from tabtwin.tables.definitions import ForeignKey, TableDefinition
from tabtwin.tables.table import Layout

FORMAT = 3  # of the model file
Frames = dict[str, pl.DataFrame]


@dataclass(frozen=True, kw_only=True)
class StoredRows:
    """Real rows, which only a public table has. Of any other, these are its columns with no row."""

    parquet: Ints = field(default_factory=lambda: np.zeros(0, np.uint8))  # the bytes of such a file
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
class CopiedRows:
    """The public rows of a private table, which are added to its twin as they are."""

    stored: StoredRows
    layout: Layout


@dataclass(frozen=True, kw_only=True)
class FittedTable:
    rows: int  # of the real table
    layout: Layout = field(default_factory=lambda: Layout([]))
    suffix: str = ""
    stored: StoredRows = field(default_factory=StoredRows)
    generator: TableGenerator | None = None  # None with no column of its own
    sources: list[ColumnSource] = field(default_factory=list)
    choices: list[Choice] = field(default_factory=list)
    copies: list[Copied] = field(default_factory=list)
    totals: list[Total] = field(default_factory=list)
    unique: list[list[str]] = field(default_factory=list)  # its key, and other such sets of columns
    distinct: list[Unique] = field(default_factory=list)  # such rules on drawn columns, kept by drawing again
    counter: tuple[str, int] | None = None  # as older files state a numbering within the owner
    numberings: list[Numbering] = field(default_factory=list)
    counts: dict[str, CountMeans] = field(default_factory=dict)  # for each column that counts its children
    kinds: dict[str, ParentKind] = field(default_factory=dict)  # for those of them that only one kind of row fills
    redraws: int = 0  # how often an owner whose rows fall short is drawn again
    levels: dict[str, Levels] = field(default_factory=dict)  # for each of its forests
    likeness: dict[str, list[Likeness]] = field(default_factory=dict)  # for each link among its peers
    mirrored: list[str] = field(default_factory=list)  # columns that a pair has the same both ways round
    orphans: list[Orphans] = field(default_factory=list)
    common: CommonRows | None = None  # of a lookup
    fills: list[AnyFill] = field(default_factory=list)
    roles: Roles | None = None
    in_use: dict[str, Floats] = field(default_factory=dict)  # the codes and the parents that every sample must show
    copied: CopiedRows | None = None
    spared: str = ""  # the condition on a target's rows that outlast a refresh
    order: RowOrder = field(default_factory=RowOrder)
    rules: list[str] = field(default_factory=list)  # of a lone table, only those across rows
    suppressed: list[str] = field(default_factory=list)

    @property
    def empty_frame(self) -> pl.DataFrame:
        """Its columns in the types that a sample has, with no row."""
        columns = self.stored.frame.clear().to_dict() if len(self.stored.parquet) else {}
        if table := self.generator and self.generator.table:
            nothing: Values = dict.fromkeys(table.columns, np.zeros(0))
            columns |= typed_rows(
                table, nothing, places=np.zeros(0, np.int64), seed=0, rng=np.random.default_rng(0)
            ).to_dict()
        return pl.DataFrame({column.name: columns[column.name] for column in self.layout.columns})

    @property
    def invented(self) -> Invented:
        return self.generator.table.invented if self.generator else {}


@dataclass(frozen=True, kw_only=True)
class Cited:
    """A column that a text is given."""

    name: str
    path: list[str]  # the links that lead to its table
    column: str


@dataclass(frozen=True, kw_only=True)
class ProseColumn:
    table: str
    column: str
    cited: list[Cited]
    prose: Prose
    repeats: bool  # where a person's filler stays the same, so does the text


@dataclass(frozen=True, kw_only=True)
class FittedModel:
    method: str
    settings: dict[str, str] = field(default_factory=dict)
    structure: Structure
    tables: dict[str, FittedTable]  # in the order in which they were given
    is_bare: bool = False  # its lone table came with no name, so a sample is a frame and no dict
    guarantee: Guarantee | None = None
    survey: Survey | None = None
    prose: list[ProseColumn] = field(default_factory=list)  # in the order in which they are written
    fingerprints: list[str] = field(default_factory=list)  # of the files that it was fitted on

    @classmethod
    def of_lone(cls, generator: TableGenerator, **fields: Any) -> "FittedModel":
        """The `fields` are its table's."""
        table = generator.table
        return cls(
            method=table.method,
            settings=table.settings,
            structure=Structure.of_lone(LONE_TABLE),
            tables={LONE_TABLE: FittedTable(layout=table.layout, generator=generator, **fields)},
            is_bare=True,
        )

    @property
    def lone(self) -> TableGenerator:
        generator = self.tables[self.structure.person].generator
        assert self.structure.is_lone
        assert generator
        return generator

    def with_lone(self, **fields: Any) -> "FittedModel":
        return replace(self, tables={name: replace(table, **fields) for name, table in self.tables.items()})

    def named(self, name: str, suffix: str) -> "FittedModel":
        """For a lone table that came in a dict or a folder."""
        tables = {name: replace(self.tables[LONE_TABLE], suffix=suffix)}
        survey = self.survey and self.survey.of_table(name)
        prose = [replace(one, table=name) for one in self.prose]
        return replace(
            self, structure=Structure.of_lone(name), tables=tables, is_bare=False, survey=survey, prose=prose
        )

    @property
    def source_marks(self) -> frozenset[str]:
        """The fingerprints of the files and the database that it was fitted on."""
        return frozenset(self.fingerprints).union(*(one.fingerprints for one in self.definitions.values()))

    @property
    def people(self) -> int:
        return self.tables[self.structure.person].rows

    @property
    def shown(self) -> dict[str, FittedTable]:
        return {name: member for name, member in self.tables.items() if not self.structure.nodes[name].hidden}

    @property
    def rules(self) -> list[str]:
        return [text if self.is_bare else f"{name}: {text}" for name in self.tables for text in self.rules_of(name)]

    def rules_of(self, name: str) -> list[str]:
        if not self.structure.is_lone:
            return self.tables[name].rules
        within = self.lone.table.rules
        kept = [*within.built, *within.checked] if self.lone.sequences else within.all
        texts = [*(rule.text for rule in kept), *self.tables[name].rules]
        if members := self.lone.table.members:  # those rules are of the states and the order in which it is drawn
            return [text for text in texts if not any(word in text for word in ["previous(", *members.columns])]
        return texts

    @property
    def definitions(self) -> dict[str, TableDefinition]:
        return {name: member.layout.definition for name, member in self.shown.items() if member.layout.definition}

    def scaled(self, factor: float) -> "FittedModel":
        """The same model, for this many times the people."""
        resized = {
            name: replace(one, rows=max(round(one.rows * factor), min(one.rows, 1)))
            for name, one in self.tables.items()
            if self.structure.nodes[name].scales
        }
        return replace(self, tables=self.tables | resized, survey=self.survey and self.survey.scaled(factor))

    @property
    def table_models(self) -> dict[str, TableModel]:
        return {name: table.generator.table for name, table in self.tables.items() if table.generator}

    def survey_rows(self, frames: Frames) -> SurveyRows:
        layouts = {name: table.layout for name, table in self.tables.items()}
        return SurveyRows(frames=frames, layouts=layouts, models=self.table_models, structure=self.structure)

    def numberings_of(self, name: str) -> list[Numbering]:
        table = self.tables[name]
        owner = self.structure.nodes[name].owner
        if not (table.counter and owner):
            return table.numberings
        return [Numbering(column=table.counter[0], edge=owner.name, first=table.counter[1]), *table.numberings]

    def links_of(self, name: str) -> list[ForeignKey]:
        """Those whose columns are all written, and lead to a row."""
        links = [edge.link for edge in self.structure.shown_edges(name) if not edge.orphan_share]
        casts = [fill for fill in self.tables[name].fills if isinstance(fill, Recast) and not fill.fields]
        plain = [one.reference for one in casts if not one.reference.when]
        links += [Link([one.column], one.to, [one.at]) for one in plain]
        names = {one: set(self.tables[one].layout.whole_names()) for one in [name, *(link.to for link in links)]}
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
        source, target = (self.tables[name].layout for name in tables)
        texts = source[cells.name].spell(cells).set(cells.is_null(), None)
        notation = target[like.name].notation
        return (notation.parse(texts) if notation else texts.cast(like.dtype, strict=False)).alias(like.name)

    def obeying(
        self, batches: Iterable[Frames], definitions: Mapping[str, TableDefinition], fixed: Collection[str] = ()
    ) -> Iterator[Frames]:
        """The batches of one sample, with the constraints of a database's tables kept.

        The `fixed` columns of the people's table stay as they are.
        """
        if not definitions:
            return iter(batches)
        people = self.structure.people_table
        invented = {name: table.invented for name, table in self.tables.items()}
        invented[people] = {name: real for name, real in invented[people].items() if name not in fixed}
        if self.structure.is_lone:
            table = self.lone.table
            fixed = [*fixed, *(table.person.columns if table.person else ())]
            frames = (batch[people] for batch in batches)
            return (
                {people: one} for one in obeying(frames, table.layout, definitions[people], fixed, invented[people])
            )
        # A key may have to change for the sake of another table, which points at it.
        known = {**self.definitions, **definitions}
        private = {name: one for name, one in known.items() if not self.structure.nodes[name].public}
        layouts = {name: member.layout for name, member in self.shown.items()}
        for edge in self.structure.edges.values():
            if self.structure.nodes[edge.link.to].hidden:
                invented[edge.table] = {**invented[edge.table], **invented[edge.link.to]}
        links = {name: self.links_of(name) for name in layouts}
        return obeying_together(batches, layouts, private, links, invented, {people: fixed})
