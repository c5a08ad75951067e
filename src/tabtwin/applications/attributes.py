"""Key-value tables. Each attribute's values are modelled as a column of that name would be."""

import warnings
from dataclasses import dataclass, replace
from typing import Annotated, Literal

import numpy as np
import polars as pl

from tabtwin.applications.drawn import Cells, Drawn
from tabtwin.arrays import Ints, Rng
from tabtwin.constraints.stand_ins import NO_PASSWORD, names_secret
from tabtwin.dataset.along_links import cells_at_rows
from tabtwin.dataset.references import is_of_type, stem_of
from tabtwin.dataset.resolving import Dataset
from tabtwin.dataset.whole_table import WholeTable
from tabtwin.errors import TabtwinWarning
from tabtwin.model.fitting import prepare
from tabtwin.model.learner import Learner
from tabtwin.model.plan import FitPlan
from tabtwin.model.sampling import matching_rows, typed_rows
from tabtwin.model.storage.document import AsDocument
from tabtwin.model.table_model import TableModel
from tabtwin.schema.headers import word_set, words_of
from tabtwin.schema.person_search import find_keys
from tabtwin.schema.resolve import resolve
from tabtwin.schema.spec import ColumnSchema, Person, Schema
from tabtwin.tables.frames import from_columns, to_polars

VALUE_WORDS = word_set("value val")
NAME_WORDS = word_set("key name attribute attr field property option setting preference variable var param")
METHOD = "copula"
MOST_ATTRIBUTES = 200


@dataclass(frozen=True, kw_only=True)
class Attribute:
    key: str
    model: Annotated[TableModel, AsDocument()]


@dataclass(frozen=True, kw_only=True)
class Attributes:
    form: Literal["attributes"] = "attributes"
    column: str
    source: str  # the column that names the attribute, or points at its row
    attributes: list[Attribute]

    @property
    def columns(self) -> list[str]:
        return [self.column]

    @property
    def text(self) -> str:
        return f"{self.column} has a kind for each {self.source}"

    def filled(self, table: str, drawn: Drawn) -> Cells:
        cells = drawn.cells(table, self.column).clone()
        for attribute in self.attributes:
            rows = np.flatnonzero(is_of_type(drawn.cells(table, self.source), attribute.key))
            if len(rows):
                model = attribute.model
                values = matching_rows(model, len(rows), drawn.rng, {})
                places = drawn.before.get(table, 0) + rows
                frame = typed_rows(model, values, places=places, seed=drawn.seed, rng=drawn.rng)
                cells.scatter(rows, to_polars(frame, model.layout).to_series().cast(pl.String))
        return {self.column: cells}


def key_and_value(real: Dataset, name: str) -> tuple[str, str] | None:
    """A column of text that is named as a value, and the one that says of what."""
    frame = real.tables[name].frame
    node = real.structure.nodes[name]
    fixed = [edge.link.columns[0] for edge in node.edges if real.structure.nodes[edge.link.to].public]
    keys = [
        cells.name
        for cells in frame
        if (cells.name in fixed or (cells.dtype == pl.String and cells.name not in node.linked))
        and not NAME_WORDS.isdisjoint(words_of(cells.name))
        and cells.n_unique() <= frame.height / 2
    ]
    values = [one for one in frame.select(pl.col(pl.String)).columns if VALUE_WORDS.intersection(words_of(one)[-1:])]
    pairs = [(key, value) for key in keys for value in values if key != value and value not in node.linked]
    return max(pairs, key=lambda pair: stem_of(pair[0])[:3] == stem_of(pair[1])[:3], default=None)


def fit_attributes(
    train: Dataset, whole: Dataset, name: str, pair: tuple[str, str], least: int, rng: Rng
) -> Attributes:
    """An attribute that too few people have keeps its filler."""
    source, column = pair
    keys = whole.tables[name].frame[source].cast(pl.String)
    titles = _titles(whole, name, source)
    people = whole.people_of(name)
    attributes = []
    for key in (
        keys.drop_nulls().alias("key").value_counts().sort("count", "key", descending=True)["key"][:MOST_ATTRIBUTES]
    ):
        rows = np.flatnonzero(is_of_type(keys, key))
        learned = np.flatnonzero(np.isin(rows, train.origin(name)))
        if len(np.unique(people[rows[learned]])) >= least:
            cells = whole.tables[name].frame[column].gather(rows).alias(titles[int(rows[0])] or column)
            with warnings.catch_warnings(action="ignore", category=TabtwinWarning):  # they would name no real column
                model = _fitted(cells, people[rows], learned, whole.schemas[name].own.logins, least, rng)
            attributes.append(Attribute(key=key, model=model))
    return Attributes(column=column, source=source, attributes=attributes)


def _titles(real: Dataset, name: str, source: str) -> pl.Series:
    """Each row's attribute by its name."""
    for edge in (edge for edge in real.structure.nodes[name].edges if edge.link.columns == [source]):
        texts = real.tables[edge.link.to].frame.select(pl.col(pl.String))
        named = [cells for cells in texts if not NAME_WORDS.isdisjoint(words_of(cells.name)[-1:])]
        return cells_at_rows([*named, *texts, pl.Series([None] * texts.height)][0], real.parents[edge.name])
    return real.tables[name].frame[source]


def _fitted(cells: pl.Series, people: Ints, learned: Ints, logins: frozenset[str], least: int, rng: Rng) -> TableModel:
    declared = {}
    if names_secret(cells.name):
        cells = pl.repeat(NO_PASSWORD, len(cells), eager=True).alias(cells.name)
        declared[cells.name] = ColumnSchema("category")
    schema = Schema(declared, person=Person(), logins=logins)
    table, schema = resolve(from_columns([cells]), schema, search=find_keys, quiet=True)
    whole = WholeTable(table=table, schema=schema, owners=np.unique(people, return_inverse=True)[1])
    plan = FitPlan(seed=0, method=METHOD, settings={"min_count": least})
    holders = np.unique(people[learned], return_inverse=True)[1]
    prepared = prepare(replace(table, frame=table.frame[learned]), whole, plan, people=holders, rng=rng)
    real = replace(prepared.real, rules=replace(prepared.real.rules, unique=[]))
    return prepared.described(Learner.of(plan).learn(real, rng))
