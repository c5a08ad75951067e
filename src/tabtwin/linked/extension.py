"""Continuing histories whose first rows are given."""

from dataclasses import replace

import numpy as np
import polars as pl

from tabtwin.arrays import Ints, Rng
from tabtwin.columns.codecs import UNSEEN, LabelCodec
from tabtwin.columns.column import Values
from tabtwin.errors import TabtwinError
from tabtwin.linked.model import FittedModel
from tabtwin.linked.prose_columns import with_prose
from tabtwin.linked.sequence_protocol import SequenceRows
from tabtwin.linked.typed_rows import typed_sequences, with_runs
from tabtwin.model.invention import invented_values
from tabtwin.model.table_model import TableModel
from tabtwin.schema.order import settled_order, sorted_rows
from tabtwin.schema.people import people_of
from tabtwin.schema.sequences import Sequences
from tabtwin.schema.spec import RowOrder, Schema
from tabtwin.tables.table import Table


def extended_histories(fitted: FittedModel, frame: pl.DataFrame, seed: int) -> pl.DataFrame:
    """The people in the order in which they first appear, each with their given rows and then the new ones."""
    generator = fitted.lone
    model = generator.table
    name = fitted.structure.person
    if generator.sequences is None:
        raise TabtwinError("This model draws rows independently, so it has no histories to continue.")
    if model.members:
        raise TabtwinError("The members of a household point at each other, so one cannot be continued. Use `sample`.")
    given, sequences = _in_order(model, fitted.tables[name].order, frame)
    if given.is_empty():
        return given
    rng = np.random.default_rng(seed)
    values = values_of(model, given)
    lengths = sequences.lengths + generator.sequences.rows_left(model, values, sequences, rng)
    drawn = with_runs(generator.continued(SequenceRows(values, sequences.owners), lengths, rng, {}), model)
    traits = given.select(pl.selectors.by_name(generator.traits))[sequences.starts[drawn.owners]]
    added = typed_sequences(
        model,
        drawn,
        traits=generator.traits,
        rising=generator.rising,
        row_places=free_places(model, len(drawn.owners), given, seed, rng),
        owner_places=drawn.owners,
        seed=seed,
        rng=rng,
        known=traits,
    )
    [batch] = fitted.obeying(
        [with_prose(fitted, {name: added}, [seed], given={name: traits})], fitted.definitions, generator.traits
    )
    rows = pl.concat([given, batch[name]], how="vertical_relaxed")
    is_whole = batch[name].height == added.height
    return rows[
        np.argsort(np.append(sequences.owners, drawn.owners) if is_whole else _people(model, rows), kind="stable")
    ]


def _people(model: TableModel, frame: pl.DataFrame) -> Ints:
    """Numbered as they first appear."""
    assert model.person
    if not set(model.person.columns) <= set(frame.columns):
        raise TabtwinError("The column that names the person was dropped, so given rows cannot be told apart.")
    people = people_of(frame, Schema(person=model.person))
    if people is None:
        people = np.arange(frame.height)
    return np.asarray(np.argsort(np.argsort(np.unique(people, return_index=True)[1]))[people])


def _in_order(model: TableModel, order: RowOrder, frame: pl.DataFrame) -> tuple[pl.DataFrame, Sequences]:
    people = _people(model, frame)
    table = Table(frame, model.layout)
    order = order if order.column in frame.columns else replace(order, column=None)
    rows = sorted_rows(table, settled_order(table, Schema(order=order), people), people)
    return frame[rows], Sequences.of(people[rows])


def values_of(model: TableModel, given: pl.DataFrame) -> Values:
    """A label that the model does not know tells it nothing."""
    values = {}
    for name, column in model.columns.items():
        if name not in given:
            continue
        codes = column.codec.encode(given[name])
        values[name] = np.where(codes == UNSEEN, np.nan, codes) if isinstance(column.codec, LabelCodec) else codes
    return values


def free_places(model: TableModel, count: int, given: pl.DataFrame, seed: int, rng: Rng) -> Ints:
    """Places whose identifiers no given row has, though those may be from a twin too."""
    names = [name for name, column in model.columns.items() if column.kind == "identifier"]
    places = np.arange(count + len(names) * given.height)
    filled: Values = dict.fromkeys(model.columns, np.zeros(len(places)))
    made = invented_values(model.columns, filled, places=places, seed=seed, rng=rng, known=pl.DataFrame())
    is_free = np.ones(len(places), bool)
    for name in names:
        is_free &= ~made[name].is_in(given[name].drop_nulls().cast(made[name].dtype).implode()).to_numpy()
    return np.append(places[is_free], places[-1:] + 1 + places)[:count]
