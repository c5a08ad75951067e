"""A public table as a model holds it: whole, but for the columns that its schema drops or has invented."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from tabtwin.applications.casting import Casting
from tabtwin.applications.counters import find_counters
from tabtwin.applications.drawn import Cells
from tabtwin.applications.fills import AnyFill
from tabtwin.applications.picks import find_picks
from tabtwin.applications.scrubbing import Scrubber, personal_numbers
from tabtwin.arrays import Rng
from tabtwin.columns.codecs import LabelCodec
from tabtwin.columns.column import Column, build_columns, encode
from tabtwin.constraints.stand_ins import neutral
from tabtwin.dataset.columns import own_columns
from tabtwin.dataset.resolving import Dataset
from tabtwin.dataset.whole_table import WholeTable
from tabtwin.errors import TabtwinError, listing
from tabtwin.linked.model import FittedTable, StoredRows
from tabtwin.linked.related.sources import WHICH
from tabtwin.losses import lose
from tabtwin.model.invention import invented_values, with_makers
from tabtwin.notations.dtypes import Scalar
from tabtwin.rules.across import label_column
from tabtwin.rules.kinds import Columns
from tabtwin.schema.person_search import find_keys
from tabtwin.schema.resolve import resolve
from tabtwin.schema.set_values import with_value
from tabtwin.schema.spec import INVENTED, ColumnSchema, Person, Schema
from tabtwin.tables.names import outer_name
from tabtwin.tables.table import Table

MOST_PUBLIC_LABELS = 1_000
PUBLIC_STREAM = 2**45


@dataclass(frozen=True)
class PublicTables:
    """What is the same in all of them: whom they point at, and what a real address becomes."""

    whole: Dataset
    casting: Casting
    scrubber: Scrubber

    @classmethod
    def of(cls, whole: Dataset, seed: int) -> "PublicTables":
        rng = np.random.default_rng([seed, PUBLIC_STREAM])
        return cls(whole, Casting.of(whole, rng), Scrubber.of(whole, rng))

    def fitted(self, name: str, rng: Rng) -> FittedTable:
        whole = self.whole
        real = whole.tables[name].frame
        picks = find_picks(whole, name, _undeclared(whole, name))
        # Such a text is a private row's own.
        blanks = [real[one.column].str.head(0) for one in picks if real[one.column].dtype == pl.String]
        numbered = {cells.name: cells for cells in blanks} | self.casting.cells[name]
        table = _as_declared(whole, name, numbered, self.scrubber, rng)
        changed = [one.name for one in real if one.name not in table.frame or not one.equals(table.frame[one.name])]
        fills: list[AnyFill] = [
            *self.casting.fills[name],
            *picks,
            *find_counters(whole, name, [*changed, *(one.column for one in picks)]),
        ]
        return replace(_fitted(whole, name, table, changed), fills=fills, rules=[fill.text for fill in fills])


def _undeclared(whole: Dataset, name: str) -> list[str]:
    own = whole.schemas[name]
    node = whole.structure.nodes[name]
    stated = [column for column, one in own.own.columns.items() if one.is_owners_word]
    names = [one for one in whole.tables[name].frame.columns if one not in {*stated, *node.primary_key, *node.linked}]
    return [one for one in names if own.seen_columns is None or outer_name(one) in own.seen_columns]


def _fitted(whole: Dataset, name: str, table: Table, changed: list[str]) -> FittedTable:
    columns: Columns = {}
    values = {}
    if resolved := own_columns(whole, name, without=changed, quiet=True):
        built = build_columns(resolved[0].frame, resolved[1])
        columns = {name: column for name, column in built.items() if _is_informative(column)}
        values = encode(resolved[0].frame, columns)
    if table.frame.height <= MOST_PUBLIC_LABELS:
        columns[WHICH] = label_column(WHICH, table.frame.height)
        values[WHICH] = np.arange(table.frame.height, dtype=float)
    stored = StoredRows(
        parquet=StoredRows.packed(table.frame), columns=list(columns.values()), values=list(values.values())
    )
    return FittedTable(rows=table.frame.height, layout=table.layout, suffix=whole.suffixes[name], stored=stored)


def _is_informative(column: Column) -> bool:
    is_long = isinstance(column.codec, LabelCodec) and len(column.codec.labels) > MOST_PUBLIC_LABELS
    return column.kind not in INVENTED and not is_long


def _as_declared(whole: Dataset, name: str, numbered: Cells, scrubber: Scrubber, rng: Rng) -> Table:
    table = whole.tables[name]
    table = replace(table, frame=table.frame.with_columns(**numbered))
    own = whole.schemas[name]
    table, unseen = _without_unseen(table, own.seen_columns)
    declared = {column: one for column, one in own.own.columns.items() if column in table.frame} | unseen
    dropped = [column for column, one in declared.items() if one.kind == "drop"]
    invented = {column: one for column, one in declared.items() if _is_to_be_invented(table, column, one)}
    invented = {column: one for column, one in invented.items() if column not in numbered or column in unseen}
    _check_keys(whole, name, dropped, list(invented))
    if not own.framework:
        keys = [*whole.structure.nodes[name].linked, *(one.column for one in own.references)]
        stated = [column for column, one in declared.items() if one.public or one.value is not None]
        free = table.frame.drop({*dropped, *invented, *stated, *_unread(table)})
        table, numbers = _scrubbed(whole, name, table, free, keys, scrubber)
        invented |= dict.fromkeys(numbers, ColumnSchema("identifier"))
    if invented and table.frame.height:
        table = _with_invented(table, invented, rng)
    return _emptied(table, dropped) if dropped else table


def _unread(table: Table) -> list[str]:
    definition = table.layout.definition
    return [name for name in table.frame.columns if definition and (own := definition.column(name)) and own.unread]


def _without_unseen(table: Table, seen: list[str] | None) -> tuple[Table, dict[str, ColumnSchema]]:
    """Nobody has said that a new column is public. It is emptied or, where it may not be, given harmless cells."""
    names = [name for name in table.frame.columns if seen is not None and outer_name(name) not in seen]
    kinds = {}
    for name in names:
        column = table.layout.definition and table.layout.definition.column(name)
        if not column or column.nullable:
            kinds[name] = ColumnSchema("drop")
        elif table.layout.definition and name in table.layout.definition.telling:
            kinds[name] = ColumnSchema("identifier")
        else:
            value = neutral(column.type)
            table = with_value(table, name, value if isinstance(value, Scalar) else str(value))
    if names:
        text = f"Not copied, being new since the schema was drafted: {listing(names)}. Add them to its seen_columns."
        lose("columns", text, columns=names)
    return table, kinds


def _scrubbed(
    whole: Dataset, name: str, table: Table, free: pl.DataFrame, keys: list[str], scrubber: Scrubber
) -> tuple[Table, list[str]]:
    """The table, and those of the `free` columns that are still to be invented as a whole."""
    pointed_at = [at for edge in whole.structure.into(name) for at in edge.link.at]
    numbers = [one for one in personal_numbers(free) if one not in [*keys, *pointed_at]]
    texts = free.drop(numbers).select(pl.col(pl.String))
    scrubbed = [scrubber.scrubbed(cells, texts.drop(cells.name)) for cells in texts]
    changed = [cells for cells in scrubbed if not cells.equals(texts[cells.name])]
    if names := [*numbers, *(cells.name for cells in changed)]:
        text = f"Its addresses, numbers, logins or secrets are invented in: {listing(names)}."
        lose("values", f"{text} To copy a column as it is, give it public = true.", columns=names)
    layouts = [one.without_labels() if one.name in names else one for one in table.layout.columns]
    return replace(
        table, frame=table.frame.with_columns(changed), layout=replace(table.layout, columns=layouts)
    ), numbers


def _is_to_be_invented(table: Table, name: str, declared: ColumnSchema) -> bool:
    """A draft gives every column a kind. That counts only where it was changed."""
    if declared.kind not in INVENTED or declared.is_owners_word:
        return declared.kind in INVENTED
    return _resolved(table, {name: ColumnSchema()})[1].columns.get(name, declared).kind not in INVENTED


def _resolved(table: Table, columns: dict[str, ColumnSchema]) -> tuple[Table, Schema]:
    own = table.with_rows(table.frame.select(pl.selectors.by_name(list(columns))))
    return resolve(own, Schema(columns, person=Person()), search=find_keys, quiet=True)


def _check_keys(whole: Dataset, name: str, dropped: list[str], invented: list[str]) -> None:
    """A private table takes its foreign keys from the twin's rows, but a public one has the real ones."""
    structure = whole.structure
    node = structure.nodes[name]
    pointed_at = {at for edge in structure.into(name) for at in edge.link.at}
    copied = {at for edge in structure.into(name) if structure.nodes[edge.table].public for at in edge.link.at}
    wrong = {*node.primary_key, *node.linked, *pointed_at} & set(dropped) | {*node.linked, *copied} & set(invented)
    if wrong:
        raise TabtwinError(
            f"It is public, and is joined by {listing(sorted(wrong))}, which can therefore not be dropped or invented. "
            "Remove that kind, or `public`."
        )


def _with_invented(table: Table, declared: dict[str, ColumnSchema], rng: Rng) -> Table:
    own, schema = _resolved(table, {name: ColumnSchema(one.kind, format=one.format) for name, one in declared.items()})
    columns = with_makers(build_columns(own.frame, schema), WholeTable(table=own, schema=schema), rng)
    places = np.arange(own.frame.height)
    seed = int(rng.integers(2**31))
    made = invented_values(columns, encode(own.frame, columns), places=places, seed=seed, rng=rng, known=pl.DataFrame())
    layouts = [own.layout[one.name].without_labels() if one.name in made else one for one in table.layout.columns]
    return replace(table, frame=table.frame.with_columns(**made), layout=replace(table.layout, columns=layouts))


def _emptied(table: Table, names: list[str]) -> Table:
    """A database's column that may not be empty is left out."""
    definition = table.layout.definition
    required = [name for name in names if definition and (own := definition.column(name)) and not own.nullable]
    frame = table.frame.with_columns(table.frame[name].clear(table.frame.height) for name in names).drop(required)
    columns = [one.without_labels() if one.name in names else one for one in table.layout.columns if one.name in frame]
    layout = replace(table.layout, columns=columns, definition=definition and definition.keeping(frame.columns))
    return replace(table, frame=frame, layout=layout)
