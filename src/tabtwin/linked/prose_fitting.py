"""Adding the learned text of some columns to a fitted model of any shape."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from tabtwin.arrays import Bools, Ints
from tabtwin.columns.codecs import LabelCodec
from tabtwin.columns.column import Column
from tabtwin.dataset.columns import own_columns
from tabtwin.dataset.resolving import Dataset
from tabtwin.dataset.things import are_people
from tabtwin.errors import TabtwinError, about_table
from tabtwin.linked.model import Cited, FittedModel, ProseColumn
from tabtwin.linked.prose_columns import STREAM, TypedTables
from tabtwin.losses import lose
from tabtwin.model.entities import is_invented
from tabtwin.model.plan import FitPlan
from tabtwin.prose.fitting import RealTexts, fit_prose
from tabtwin.prose.holders import TextHolders
from tabtwin.prose.names import label_words, personal_words
from tabtwin.rules.related import ancestors
from tabtwin.schema.entities import entities_of
from tabtwin.schema.kinds import is_plainly_personal
from tabtwin.schema.spec import PEOPLE_AMONG_MANY, Schema
from tabtwin.tables.table import Table

MOST_CITED = 80  # columns, the nearest first
LEAST_REPEATED = 0.01  # of the rows, whose text is that of the row before


def with_learned_prose(model: FittedModel, train: Dataset, whole: Dataset, plan: FitPlan) -> FittedModel:
    wanted = {name: train.schemas[name].own.named("prose") for name in model.structure.nodes if name in model.shown}
    if not any(wanted.values()):
        return model
    typed = {name: _typed(train, name) for name in model.shown}
    frames = {name: table.frame for name, (table, _) in typed.items()}
    frames = {name: own.drop(train.structure.nodes[name].borrowed) for name, own in frames.items()}
    tables = TypedTables(model, frames, {name: table.layout for name, (table, _) in typed.items()})
    names = _personal_words(tables, whole)
    labels = label_words(cells for name in model.shown for cells in _labels(tables.columns(name)))
    for table, columns in wanted.items():
        with contextlib.nullcontext() if model.structure.is_lone else about_table(table):
            drawn = tables.columns(table) if model.tables[table].generator else {}
            if lacking := [name for name in columns if name not in drawn]:
                raise TabtwinError(f"The text of {lacking[0]!r} cannot be learned: it is a key, a copy or public.")
            # A title is written before its review, which then follows it.
            for column in sorted(columns, key=lambda name: frames[table][name].str.len_bytes().sum()):
                plan.progress(f"Learning the text of {column}")
                schema = typed[table][1]
                holders = _holders(train, tables, table, schema, model)
                own = _fitted(tables, table, column, holders, names, labels | _allowed(schema, column), plan.seed)
                model = replace(model, prose=[*model.prose, own])
                tables = replace(tables, model=model)
    return model


def _typed(real: Dataset, name: str) -> tuple[Table, Schema]:
    table = real.tables[name]
    if real.structure.is_lone or real.structure.nodes[name].public:
        return table, real.schemas[name].own
    own, schema = own_columns(real, name, without=[], quiet=True) or (table, Schema())
    layouts = {column.name: column for column in [*table.layout.columns, *own.layout.columns]}
    return Table(table.frame.with_columns(own.frame), replace(table.layout, columns=[*layouts.values()])), schema


def _labels(columns: dict[str, Column]) -> Iterator[pl.Series]:
    """Those that the twin has anyway."""
    for column in columns.values():
        if isinstance(column.codec, LabelCodec) and column.codec.dtype.name == "String" and not is_invented(column):
            yield column.codec.series


def _allowed(schema: Schema, column: str) -> frozenset[str]:
    return label_words([pl.Series(map(str, schema.columns[column].values or ()), dtype=pl.String)])


def _personal_words(tables: TypedTables, whole: Dataset) -> frozenset[str]:
    """Of every column that names people and does not reach the twin, whoever was set aside."""
    words: set[str] = set()
    for name in (name for name in tables.model.shown if not whole.structure.nodes[name].public):
        columns = tables.columns(name)
        for cells in whole.tables[name].frame.select(pl.col(pl.String)):
            column = columns.get(cells.name)
            if (not column or (is_invented(column) and column.kind != "prose")) and is_plainly_personal(cells):
                words |= personal_words(cells)
    return frozenset(words)


def _holders(train: Dataset, tables: TypedTables, table: str, schema: Schema, model: FittedModel) -> TextHolders:
    people = np.unique(train.people_of(table), return_inverse=True)[1]
    others = [one.groups for one in entities_of(tables.frames[table], schema, people) if one.is_private]
    for path in ancestors(model.structure, table).values():
        end = model.structure.end_of(table, path)
        rows = tables.follow(table, path)
        if rows is not None and end != model.structure.person and are_people(end, tables.frames[end]):
            others.append(rows)
    return TextHolders(people, others, max(PEOPLE_AMONG_MANY, int(model.settings.get("min_count", 0))))


def _cited(tables: TypedTables, table: str) -> Iterator[tuple[Cited, bool]]:
    """What a text may be given, and whether that names someone."""
    structure = tables.model.structure
    written = {(one.table, one.column) for one in tables.model.prose}
    for title, path in {"": [], **ancestors(structure, table)}.items():
        end = structure.end_of(table, path)
        for name, column in tables.columns(end).items() if tables.follow(table, path) is not None else ():
            if name not in tables.frames[end]:
                continue
            if column.kind == "prose":  # a shared table's is written only once, and later blocks lack it
                is_cited = (end, name) in written and structure.nodes[end].scales == structure.nodes[table].scales
            else:
                is_cited = not is_invented(column) or is_plainly_personal(tables.frames[end][name])
            if is_cited:
                cited = Cited(name=f"{title}.{name}" if path else name, path=path, column=name)
                yield cited, is_invented(column) and column.kind != "prose"


def _fitted(
    tables: TypedTables,
    table: str,
    column: str,
    holders: TextHolders,
    names: frozenset[str],
    allowed: frozenset[str],
    seed: int,
) -> ProseColumn:
    pairs = list(_cited(tables, table))[:MOST_CITED]
    cited = [one for one, _ in pairs]
    cells = tables.frames[table][column]
    real = RealTexts(
        texts=cells,
        beside=tables.beside(table, cited),
        holders=holders,
        personal=[one.name for one, is_personal in pairs if is_personal],
        names=names,
        allowed=allowed,
    )
    is_repeat = _repeats(cells, holders.people)
    rng = np.random.default_rng([STREAM, len(tables.model.prose), seed])
    prose, taken_out = fit_prose(real.take(np.flatnonzero(cells.is_not_null().to_numpy() & ~is_repeat)), rng)
    if taken_out:
        text = (
            f"In column {column!r}, {taken_out:,} word(s) were taken for names, and the twin has invented ones. "
            "To keep some, list them as its `values` in a schema."
        )
        lose("values", text, columns=[column])
    return ProseColumn(
        table=table, column=column, cited=cited, prose=prose, repeats=bool(is_repeat.mean() > LEAST_REPEATED)
    )


def _repeats(cells: pl.Series, people: Ints) -> Bools:
    """Which rows have the text of their person's row before."""
    frame = pl.DataFrame({"text": cells, "person": people})
    return frame.select((pl.col("text") == pl.col("text").shift().over("person")).fill_null(False))[:, 0].to_numpy()
