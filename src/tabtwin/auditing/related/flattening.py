"""Related tables as single ones that the audit can score: each on its own, and the people with all that they have."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from tabtwin.arrays import Floats, Ints
from tabtwin.auditing.histories.arranging import in_days
from tabtwin.columns.codecs import LabelCodec
from tabtwin.columns.column import Column, Values, build_columns
from tabtwin.columns.grid import DAY
from tabtwin.dataset.along_links import (
    at_rows,
    child_counts,
    child_means,
)
from tabtwin.dataset.columns import own_columns
from tabtwin.dataset.resolving import Dataset
from tabtwin.dataset.structure import Structure
from tabtwin.notations.dtypes import Dtype
from tabtwin.rules.kinds import Columns
from tabtwin.rules.related import Copied
from tabtwin.schema.spec import INVENTED, ColumnSchema, Person, Schema
from tabtwin.tables.frames import from_columns
from tabtwin.tables.retyping import aligned
from tabtwin.tables.splitting import split_like
from tabtwin.tables.table import ColumnLayout, Table

PERSON = "(person)"
MOST_SUMMARIES = 60
MOST_OF_A_TABLE = 12
RANKS = ("commonest", "second commonest")
Three = Sequence[Dataset]  # the training tables, the twin and the holdout


@dataclass(frozen=True)
class Encoded:
    """One table's own labels and quantities, in each of the three."""

    columns: Columns
    values: list[Values]
    schema: Schema = field(default_factory=Schema)  # of all its own columns


def encoded(three: Three, name: str) -> Encoded:
    resolved = own_columns(three[0], name, without=[], quiet=True)
    if resolved is None:
        return Encoded({}, [{} for _ in three])
    table, schema = resolved
    others = [split_like(one.tables[name], table.layout.composites) for one in three[1:]]
    shared = [own for own in schema.columns if all(own in other.frame for other in others)]
    columns = {
        own: one
        for own, one in build_columns(table.frame, schema).items()
        if own in shared and one.kind not in INVENTED
    }
    model = table.with_rows(table.frame.select(pl.selectors.by_name(list(columns))))
    frames = [model.frame, *(aligned(other, model, in_part=True) if columns else model.frame for other in others)]
    return Encoded(
        columns,
        [{own: one.quantities(one.codec.encode(frame[own])) for own, one in columns.items()} for frame in frames],
        schema,
    )


def public_links(structure: Structure, name: str) -> list[str]:
    """The columns that point at public rows, and so mean the same in a twin."""
    node = structure.nodes[name]
    edges = [edge for edge in node.edges if edge.role == "choice" and structure.nodes[edge.link.to].public]
    return [column for edge in edges for column in edge.link.columns if column not in node.borrowed]


def alone(
    three: Three, name: str, labels: list[str], resolved: Schema, public: list[str]
) -> tuple[list[Table], Schema]:
    """A table's own columns and the linked ones in `labels`, with one more that says whose each row is.

    The `public` ones are left out.
    """
    real = three[0]
    node = real.structure.nodes[name]
    declared = real.schemas[name].own
    left_out = [*node.linked, *public]
    columns = {own: one for own, one in declared.columns.items() if own not in left_out}
    for own, one in resolved.columns.items():
        if one.kind == "identifier" and one.is_owners_word and own not in left_out:
            columns[own] = ColumnSchema("identifier")
    columns |= dict.fromkeys(labels, ColumnSchema("category"))
    order = declared.order if declared.order and declared.order.column not in left_out else None
    kept = pl.selectors.all() - pl.selectors.by_name([own for own in left_out if own not in labels])
    tables = [one.tables[name].with_rows(one.tables[name].frame.select(kept)) for one in three]
    if node.owner is None:
        return tables, Schema(columns, person=Person(), logins=declared.logins)
    labelled = [
        with_people(table, one.people_of(name), side) for table, one, side in zip(tables, three, "abc", strict=True)
    ]
    return labelled, Schema(
        columns | {PERSON: ColumnSchema("identifier")}, person=Person([PERSON]), order=order, logins=declared.logins
    )


def has_only_public_texts(three: Three, name: str, rule: Copied) -> bool:
    """As a product's title in an order's line does, if the twin has no real one but those of its public table."""
    real, twin, _ = three
    end = real.structure.end_of(name, rule.path)
    if not real.structure.nodes[end].public:
        return False
    places = [(real, name, rule.column), (twin, name, rule.column), (twin, end, rule.source)]
    columns = [one.tables[table].frame.get_column(own, default=None) for one, table, own in places]
    texts = [set(cells.drop_nulls()) for cells in columns if cells is not None and cells.dtype == pl.String]
    return len(texts) == len(places) and texts[0] & texts[1] <= texts[2]


def with_people(table: Table, people: Ints, side: str) -> Table:
    frame = table.frame.with_columns((side + pl.Series(people).cast(pl.String)).alias(PERSON))
    layout = replace(table.layout, columns=[*table.layout.columns, ColumnLayout(PERSON, Dtype("String"))])
    return replace(table, frame=frame, layout=layout)


def whole_people(three: Three, tables: dict[str, Encoded]) -> tuple[list[Table], Schema]:
    """One row a person: their own columns, and summaries of all the rows below them."""
    structure = three[0].structure
    own = tables[structure.person]
    flat = []
    for side, related in enumerate(three):
        summaries = _below(related, structure.person, tables, side)
        labels = {name: one.codec for name, one in own.columns.items() if isinstance(one.codec, LabelCodec)}
        columns = [
            labels[name].decode(np.where(codes < 0, np.nan, codes)).alias(name)
            for name, codes in own.values[side].items()
            if name in labels
        ]
        numbers = {
            name: _in_units(own.columns[name], values)
            for name, values in own.values[side].items()
            if name not in labels
        }
        numbers |= summaries
        columns += [pl.Series(name, values, nan_to_null=True) for name, values in numbers.items()]
        flat.append(from_columns(columns, parse=False))
    kinds = {name: ColumnSchema("category" if name in labels else "number") for name in flat[0].frame.columns}
    return flat, Schema(kinds, person=Person())


def _in_units(column: Column, values: Floats) -> Floats:
    return values / DAY if in_days(column) else values


def _below(related: Dataset, name: str, tables: dict[str, Encoded], side: int) -> Values:
    """For each of a table's rows: the counts first, and then the means of its children's columns."""
    counts = {}
    means = {}
    for edge in related.structure.into(name):
        if edge.role != "owner":
            continue
        parents = related.parents[edge.name]
        size = related.size(name)
        counts[f"{edge.table} rows"] = child_counts(parents, size).astype(float)
        figures = as_numbers(tables[edge.table], side, edge.table, MOST_OF_A_TABLE)
        for other in related.structure.nodes[edge.table].edges:
            if other.role == "choice":
                chosen = as_numbers(tables[other.link.to], side, other.link.to, MOST_OF_A_TABLE // 2)
                figures |= {key: at_rows(values, related.parents[other.name]) for key, values in chosen.items()}
        for key, values in (figures | _below(related, edge.table, tables, side)).items():
            mean = child_means(values, parents, size)
            means[key if key.startswith("mean ") else f"mean {key}"] = mean.astype(np.float32).astype(float)
    return dict(list((counts | means).items())[:MOST_SUMMARIES])  # at each level, so that depth adds no width


def as_numbers(table: Encoded, side: int, title: str, most: int) -> Values:
    """Quantities as they are, and the commonest labels as flags. The names show no label."""
    numbers = {}
    for name, column in list(table.columns.items())[:most]:
        values = table.values[side][name]
        if column.grid:
            numbers[f"{title}.{name}"] = _in_units(column, values)
        labels = column.codec.labels if isinstance(column.codec, LabelCodec) else []
        for code in range(min(len(RANKS), len(labels) - 1)):
            numbers[f"{title}.{name} ({RANKS[code]} label)"] = (values == code).astype(float)
    return numbers
