"""The people whom public tables point at. A model holds only a number for each, and a twin casts one of its own."""

import re
import zlib
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import polars as pl
from scipy.special import rel_entr

from tabtwin.applications.drawn import Cells, Drawn
from tabtwin.applications.roles import is_role
from tabtwin.arrays import Bools, Ints, Rng
from tabtwin.dataset.along_links import child_counts
from tabtwin.dataset.matching import NONE
from tabtwin.dataset.proposing import LEAST_FOUND
from tabtwin.dataset.references import is_of_type, known_stems, referenced_rows, stem_of
from tabtwin.dataset.resolving import Dataset
from tabtwin.schema.spec import FEWEST_PEOPLE, Reference

# A field of JSON whose value is a number or a UUID. JSON within JSON has its quotes escaped.
FIELD = r'"(\w+)\\*"\s*:\s*(?:\\*")?([0-9a-f]{8}-[0-9a-f-]{27}|\d+)(?=\\*"|\s*[,}])'
NOBODY = ["", "0", "-1"]
MOST_LABELS = 12
EVIDENCE = 10.0  # in nats


@dataclass(frozen=True, kw_only=True)
class Trait:
    """Rows have it if a `column` has this `value`, or if rows point at them by an `edge`."""

    column: str = ""
    value: str = ""
    edge: str = ""

    def holders(self, table: str, drawn: Drawn) -> Bools:
        if self.edge:
            return child_counts(drawn.parents[self.edge], drawn.sizes[table]) > 0
        return is_of_type(drawn.cells(table, self.column), self.value)


@dataclass(frozen=True, kw_only=True)
class Cast:
    """How many rows of a private table the public ones point at, and what sets those apart."""

    count: int
    trait: Trait | None = None
    with_trait: int = 0
    are_distinct: bool = False  # a unique index needs that

    def rows(self, table: str, drawn: Drawn) -> Ints:
        """The same for every column that asks."""
        rng = np.random.default_rng([drawn.seed, zlib.crc32(table.encode())])
        rows = rng.permutation(drawn.sizes[table])
        has_trait = self.trait.holders(table, drawn)[rows] if self.trait else np.zeros(len(rows), bool)
        fitting = rows[has_trait][: self.with_trait]
        if len(fitting) and not self.are_distinct:
            fitting = np.resize(fitting, self.with_trait)
        others = np.concatenate([rows[~has_trait], rows[has_trait][self.with_trait :]])
        return rng.permutation(np.resize(np.append(fitting, others), self.count))


@dataclass(frozen=True, kw_only=True)
class Recast:
    form: Literal["recast"] = "recast"
    reference: Reference
    fields: list[str]  # of JSON, if the column's cells are no keys themselves
    cast: Cast

    @property
    def columns(self) -> list[str]:
        return [self.reference.column]

    @property
    def text(self) -> str:
        return self.reference.text + f", in {', '.join(self.fields)}" * bool(self.fields)

    def filled(self, table: str, drawn: Drawn) -> Cells:
        own = self.reference
        if not drawn.sizes[own.to]:
            return {}
        cells = drawn.cells(table, own.column)
        keys = drawn.keys_at(table, cells, own.to, own.at, self.cast.rows(own.to, drawn))
        if self.fields:
            new = {str(number): str(key) for number, key in enumerate(keys, 1)}
            return {own.column: _with_fields(cells, self.fields, new, new["1"])}
        rows = _rows_of(own, cells, drawn.cells(table, own.when[0]) if own.when else cells)
        return {own.column: cells.clone().scatter(rows, keys.gather(cells.gather(rows).cast(pl.Int64) - 1))}


def _rows_of(reference: Reference, cells: pl.Series, types: pl.Series) -> Ints:
    is_filled = (~cells.cast(pl.String).is_in(NOBODY)).fill_null(False).to_numpy()
    return np.flatnonzero(is_filled & is_of_type(types, reference.when[1]) if reference.when else is_filled)


def _with_fields(cells: pl.Series, fields: list[str], new: Mapping[str, str], gone: str) -> pl.Series:
    def replaced(found: re.Match[str]) -> str:
        is_key = found[1] in fields and found[2] not in NOBODY
        return found[0].removesuffix(found[2]) + new.get(found[2], gone) if is_key else found[0]

    texts = [cell and re.sub(FIELD, replaced, cell) for cell in cells]
    return pl.Series(cells.name, texts, pl.String)


@dataclass(frozen=True)
class Casting:
    """For each public table, its fills and its columns with numbers in place of real keys."""

    fills: dict[str, list[Recast]]
    cells: dict[str, Cells]

    @classmethod
    def of(cls, real: Dataset, rng: Rng) -> "Casting":
        uses = defaultdict(list)
        for name in (name for name, node in real.structure.nodes.items() if node.public):
            for use in _uses(real, name):
                uses[use.reference.to].append(use)
        casting = cls(defaultdict(list), defaultdict(dict))
        for to, own in uses.items():
            rows = np.unique(np.concatenate([use.rows for use in own]))
            rows = rng.permutation(rows[rows >= 0])
            numbers = np.ones(real.size(to) + 2, np.int64)  # one who is gone is played by the first
            numbers[rows] += np.arange(len(rows))
            cast = _cast(real, to, rows, are_distinct=any(use.is_indexed(real) for use in own))
            for use in own:
                column = use.reference.column
                cells = casting.cells[use.table].get(column, real.tables[use.table].frame[column])
                casting.cells[use.table][column] = use.numbered(real, cells, numbers)
                casting.fills[use.table].append(Recast(reference=use.reference, fields=use.fields, cast=cast))
        return casting


@dataclass(frozen=True)
class _Use:
    table: str
    reference: Reference
    fields: list[str]
    rows: Ints  # that each cell or each field points at

    def is_indexed(self, real: Dataset) -> bool:
        definition = real.tables[self.table].layout.definition
        unique = [index.columns for index in definition.unique] if definition else []
        return any(self.reference.column in names for names in [*unique, real.schemas[self.table].key or []])

    def numbered(self, real: Dataset, cells: pl.Series, numbers: Ints) -> pl.Series:
        own = self.reference
        if self.fields:
            keys = real.tables[own.to].frame[own.at].cast(pl.String)
            return _with_fields(cells, self.fields, dict(zip(keys, map(str, numbers), strict=False)), "1")
        rows = _rows_of(own, cells, real.tables[self.table].frame[own.when[0]] if own.when else cells)
        return cells.clone().scatter(rows, pl.Series(numbers[self.rows[rows]]).cast(cells.dtype))


def _uses(real: Dataset, name: str) -> Iterator[_Use]:
    table = real.tables[name]
    own = real.schemas[name]
    nodes = real.structure.nodes
    for reference in own.references:
        if not nodes[reference.to].public and reference.column not in own.own.named("drop"):
            yield _Use(name, reference, [], referenced_rows(table, reference, real.tables[reference.to]))
    stems = known_stems(real.schemas)
    for cells in table.frame.select(pl.col(pl.String)):
        if (
            cells.name in {*own.own.public_columns, *own.own.named("drop")}
            or not cells.str.contains(r"^\s*[\[{]").any()
        ):
            continue
        values = defaultdict(list)
        for field, value in (pair for cell in cells.drop_nulls() for pair in re.findall(FIELD, cell)):
            values[field].append(value)
        found: dict[str, dict[str, Ints]] = defaultdict(dict)
        for field, texts in values.items():
            options = {to: _rows_with(real, to, texts) for to in stems.get(stem_of(field), [])}
            to = max(options, key=lambda one: np.mean(options[one] >= 0), default=None)
            if to and not nodes[to].public and np.mean(options[to] >= 0) >= LEAST_FOUND:
                found[to][field] = options[to]
        for to, fields in found.items():
            reference = Reference(column=cells.name, to=to, at=nodes[to].primary_key[0])
            yield _Use(name, reference, list(fields), np.concatenate(list(fields.values())))


def _rows_with(real: Dataset, to: str, texts: list[str]) -> Ints:
    keys = real.tables[to].frame[real.structure.nodes[to].primary_key[0]].cast(pl.String)
    return pl.Series(texts).replace_strict(keys, range(len(keys)), default=NONE, return_dtype=pl.Int64).to_numpy()


def _cast(real: Dataset, table: str, rows: Ints, *, are_distinct: bool) -> Cast:
    """Of a few people only a role may be told."""
    cast = Cast(count=max(len(rows), 1), are_distinct=are_distinct)
    drawn = Drawn.of_real(real)
    best = 0.0
    for trait in _traits(real, table) if len(rows) else ():
        holders = trait.holders(table, drawn)
        share, usual = holders[rows].mean(), holders.mean()
        evidence = len(rows) * (rel_entr(share, usual) + rel_entr(1 - share, 1 - usual)) * (share > max(usual, 0.5))
        may_be_told = is_role(trait.column or trait.edge) or (
            evidence > EVIDENCE and holders[rows].sum() >= FEWEST_PEOPLE
        )
        if may_be_told and evidence > best:
            best = evidence
            cast = replace(cast, trait=trait, with_trait=int(holders[rows].sum()))
    return cast


def _traits(real: Dataset, table: str) -> Iterator[Trait]:
    structure = real.structure
    dropped = real.schemas[table].own.named("drop")
    for cells in real.tables[table].frame:
        is_label = cells.dtype in (pl.Boolean, pl.String) or cells.dtype.is_integer()
        if is_label and cells.n_unique() <= MOST_LABELS and cells.name not in dropped:
            counts = cells.drop_nulls().cast(pl.String).alias("value").value_counts().sort("value")
            common = counts.filter((pl.col("count") >= FEWEST_PEOPLE) | (cells.dtype == pl.Boolean))
            yield from (Trait(column=cells.name, value=value) for value in common["value"])
    yield from (Trait(edge=edge.name) for edge in structure.into(table) if not structure.nodes[edge.table].public)
