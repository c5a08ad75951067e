"""Which columns are judged as free text."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from tabtwin.auditing.own_view import numbered_people
from tabtwin.auditing.prose import ProseResults, Side, measure_prose
from tabtwin.auditing.related.flattening import Three
from tabtwin.dataset.resolving import Dataset
from tabtwin.schema.kinds import infer_kind
from tabtwin.schema.profiles import Profile
from tabtwin.schema.spec import FREE_TEXT, Person, Schema

EXAMINED_ROWS = 5_000


def measure_texts(
    three: Three, declared: Schema, *, person: Person | None, target: object, guesses: bool, seed: int
) -> Iterator[ProseResults]:
    """Those that are declared as prose and, if it `guesses`, any other free text. `person` is a lone table's."""
    train = three[0]
    rng = np.random.default_rng(seed)
    for name in (name for name in train.structure.shown if not train.structure.nodes[name].public):
        schema = declared if train.structure.is_lone else train.schemas[name].own
        for cells in train.tables[name].frame.select(pl.col(pl.String)):
            own = schema.columns.get(cells.name)
            is_open = guesses and (own is None or own.kind is None or own.from_data)
            is_prose = cells.name in schema.named("prose") or (is_open and _is_free_text(cells))
            if is_prose and all(cells.name in one.tables[name].frame for one in three):
                sides = [_side(one, name, cells.name, person, rng) for one in three]
                column = None if target is None else str(target).removeprefix(f"{name}.")
                yield from filter(None, [measure_prose(name, cells.name, sides[0], sides[1], sides[2], column)])


def _is_free_text(cells: pl.Series) -> bool:
    return infer_kind(Profile(cells.drop_nulls().head(EXAMINED_ROWS)), None, None)[1] == FREE_TEXT


def _side(dataset: Dataset, table: str, column: str, person: Person | None, rng: np.random.Generator) -> Side:
    frame = dataset.tables[table].frame
    people = numbered_people(frame, Schema(person=person)) if dataset.structure.is_lone else dataset.people_of(table)
    return Side.of(frame, column, people, rng)
