"""Continuing histories whose first rows are given."""

from dataclasses import replace

import numpy as np
import polars as pl

from tabtwin.arrays import Ints, Rng
from tabtwin.columns.codecs import UNSEEN, LabelCodec
from tabtwin.columns.column import Values
from tabtwin.errors import TabtwinError
from tabtwin.linked.history_model import FittedTable, HistoryModel
from tabtwin.linked.names import ROWS_LEFT
from tabtwin.linked.sequence_model import Drawn, SequenceDrawer
from tabtwin.linked.typed_rows import typed_sequences, with_runs
from tabtwin.model.from_real_rows import with_all_columns
from tabtwin.model.invention import invented_values
from tabtwin.model.table_model import TableModel
from tabtwin.schema.order import settled_order, sorted_rows
from tabtwin.schema.people import people_of
from tabtwin.schema.sequences import Sequences
from tabtwin.schema.spec import Schema
from tabtwin.tables.table import Table
from tabtwin.threads import serial_blas


def extended(fitted: FittedTable, table: Table, seed: int) -> pl.DataFrame:
    """The people in the order in which they first appear, each with their given rows and then the new ones."""
    model = fitted.single
    histories = fitted.histories
    if histories is None or histories.remaining is None:
        raise TabtwinError("This model draws rows independently, so it has no histories to continue.")
    given, sequences = _in_order(model, histories, with_all_columns(model, table))
    if given.is_empty():
        return given
    rng = np.random.default_rng(seed)
    drawer = SequenceDrawer(histories.sequences, model)
    values = _encoded(model, given)
    count = len(sequences.lengths)
    with serial_blas():
        known = drawer.walked(values, sequences, rng).known(np.arange(count))
        left = histories.remaining.draw(known, count, rng, {}, {})[0][ROWS_LEFT]
        drawn = with_runs(drawer.continued(values, sequences, sequences.lengths + left.astype(np.int64), rng), model)
    traits = given.select(pl.selectors.by_name(histories.sequences.traits))[sequences.starts[drawn.owners]]
    added = typed_sequences(
        model,
        drawn,
        traits=histories.sequences.traits,
        rising=histories.rising,
        row_places=_free_places(model, drawn, given, seed, rng),
        owner_places=drawn.owners,
        seed=seed,
        rng=rng,
        known=traits,
    )
    order = np.argsort(np.append(sequences.owners, drawn.owners), kind="stable")
    return pl.concat([given, added], how="vertical_relaxed")[order]


def _in_order(model: TableModel, histories: HistoryModel, frame: pl.DataFrame) -> tuple[pl.DataFrame, Sequences]:
    assert model.person
    if not set(model.person.columns) <= set(frame.columns):
        raise TabtwinError("The column that names the person was dropped, so given rows cannot be told apart.")
    people = people_of(frame, Schema(person=model.person))
    if people is None:
        people = np.arange(frame.height)
    people = np.argsort(np.argsort(np.unique(people, return_index=True)[1]))[people]
    table = Table(frame, model.layout)
    order = histories.order if histories.order.column in frame.columns else replace(histories.order, column=None)
    rows = sorted_rows(table, settled_order(table, Schema(order=order), people), people)
    return frame[rows], Sequences.of(people[rows])


def _encoded(model: TableModel, given: pl.DataFrame) -> Values:
    """A label that the model does not know tells it nothing."""
    values = {}
    for name, column in model.columns.items():
        codes = column.codec.encode(given[name])
        values[name] = np.where(codes == UNSEEN, np.nan, codes) if isinstance(column.codec, LabelCodec) else codes
    return values


def _free_places(model: TableModel, drawn: Drawn, given: pl.DataFrame, seed: int, rng: Rng) -> Ints:
    """Places whose identifiers no given row has, though those may be from a twin too."""
    names = [name for name, column in model.columns.items() if column.kind == "identifier"]
    places = np.arange(len(drawn.owners) + len(names) * given.height)
    filled: Values = dict.fromkeys(model.columns, np.zeros(len(places)))
    made = invented_values(model.columns, filled, places=places, seed=seed, rng=rng, known=pl.DataFrame())
    is_free = np.ones(len(places), bool)
    for name in names:
        is_free &= ~made[name].is_in(given[name].drop_nulls().cast(made[name].dtype).implode()).to_numpy()
    return np.append(places[is_free], places[-1:] + 1 + places)[: len(drawn.owners)]
