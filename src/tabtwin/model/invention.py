"""Giving each identifier and text a maker of fresh values that avoids every real one, and making those values."""

import functools
import operator
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from tabtwin.arguments import argument, is_command_line
from tabtwin.arrays import GOLDEN_RATIO, Ints, Rng
from tabtwin.columns.codecs import LabelCodec, NumberCodec
from tabtwin.columns.column import Column, PresenceCodec, SameAs, Values
from tabtwin.columns.filler import Pooled, fit_text
from tabtwin.columns.invented import fit_identifier, fit_mixed
from tabtwin.columns.makers import Maker, clashes_with, without_clashes
from tabtwin.columns.matching_names import FromNames, find_sex_column, fit_from_names
from tabtwin.columns.room import within_room
from tabtwin.columns.serials import Clashes
from tabtwin.columns.valid_identifiers import fit_valid
from tabtwin.dataset.whole_table import WholeTable
from tabtwin.errors import current_table
from tabtwin.losses import lose
from tabtwin.schema.kinds import is_plainly_personal
from tabtwin.schema.spec import FREE_TEXT, INVENTED
from tabtwin.tables.names import outer_name
from tabtwin.tables.parts import NarrowableParts
from tabtwin.tables.retyping import parsed_like
from tabtwin.tables.table import Table

MOST_NAME_COLUMNS = 4
MOST_COMPARED = 60  # columns
COMPARED_ROWS = 5_000
FEWEST_COMPARED = 10
LEAST_SAME = 0.2
WITHIN_UINT64 = "17" + "#" * 18


def with_makers(columns: dict[str, Column], whole: WholeTable, rng: Rng) -> dict[str, Column]:
    table = whole.table
    schema = whole.schema
    people = whole.people
    unseen = (table.total_rows or 0) - table.frame.height if whole.parts else 0
    makers: dict[str, Maker] = {}
    for name in schema.named(*INVENTED):
        real = table.frame[name]
        declared = schema.columns[name]
        shown = real.gather(_one_each(real, people))
        if declared.kind != "identifier" and real.dtype == pl.String:
            makers[name] = fit_text(name, real, None if declared.is_owners_word else shown)
        else:
            is_past_int64 = real.dtype == pl.String and table.layout[name].dtype.name == "UInt64"
            pattern = declared.format or (WITHIN_UINT64 if is_past_int64 else None)
            valid = None if pattern else fit_valid(real, rng, unseen) or fit_mixed(real, shown, rng, unseen)
            makers[name] = valid or fit_identifier(real, rng, pattern, unseen, shown)
        if column := table.layout.definition and table.layout.definition.column(name):
            makers[name] = within_room(makers[name], column.type, real, len(real) + unseen, rng)
        is_person = schema.person is not None and name in schema.person.columns
        if not (declared.is_owners_word or is_person or is_plainly_personal(real)):
            advice = "If they matter, give it another kind in a schema."
            if declared.reason == FREE_TEXT:
                advice = f"To learn its text, give {_text_argument(name)}."
            lose(
                "columns",
                f"Column {name!r} is replaced by filler, which keeps nothing of its values ({declared.reason}). "
                + advice,
                columns=[name],
            )
    unformatted = [name for name in makers if table.frame[name].dtype == pl.String and not schema.columns[name].format]
    makers |= _from_names(table.frame.select(pl.selectors.by_name(unformatted)), makers, rng, unseen)
    if makers and whole.parts:
        types = table.with_rows(table.frame[list(makers)].clear())
        parts = whole.parts
        if isinstance(parts, NarrowableParts):
            parts = parts.with_columns(types.layout.whole_names())
        found = parts.map(functools.partial(_clashes_in, makers, types, whole.na))
        clashes = functools.reduce(lambda first, second: list(map(operator.or_, first, second)), found)
        makers = {name: without_clashes(makers[name], own) for name, own in zip(makers, clashes, strict=True)}
    invented = {name: replace(columns[name], codec=PresenceCodec(maker)) for name, maker in makers.items()}
    columns = with_names_by_sex(columns | invented, table.frame)
    for name, same_as in _copies(table.frame.select(pl.selectors.by_name(list(makers))).head(COMPARED_ROWS)).items():
        columns[name] = replace(columns[name], codec=replace(_codec(columns[name]), same_as=same_as))
    return columns


def _text_argument(name: str) -> str:
    label = ".".join(filter(None, [current_table(), outer_name(name)]))
    return argument("text", shlex.quote(label) if is_command_line() else label)


def _codec(column: Column) -> PresenceCodec:
    assert isinstance(column.codec, PresenceCodec)
    return column.codec


def _copies(real: pl.DataFrame) -> dict[str, SameAs]:
    """As the shipping name is mostly the billing name. Each has the first column that it most often equals."""
    copies: dict[str, SameAs] = {}
    for place, own in enumerate(real[:, :MOST_COMPARED]):
        for other in real[:, :place]:
            is_equal = (own == other).drop_nulls() if own.dtype == other.dtype else own.clear()
            share = round(int(is_equal.sum()) / len(is_equal), 2) if len(is_equal) >= FEWEST_COMPARED else 0
            if share > (copies[own.name].share if own.name in copies else LEAST_SAME):
                copies[own.name] = SameAs(other.name, share)
    return copies


def _one_each(real: pl.Series, people: Ints | None) -> Ints:
    """A filled row of each person, since what only one person's values share is that person's."""
    rows = real.is_not_null().arg_true().to_numpy()
    return rows if people is None else rows[np.unique(people[rows], return_index=True)[1]]


def _from_names(real: pl.DataFrame, makers: dict[str, Maker], rng: Rng, unseen: int) -> dict[str, Maker]:
    """Makers for the columns whose real values are made from other columns' names."""
    short = [name for name in real.columns if (real[name].str.len_bytes() < 60).all()]
    sources = [name for name in short if isinstance(makers[name], Pooled)][:MOST_NAME_COLUMNS]
    found: dict[str, FromNames] = {}
    # A full name comes first, so that an address is then made from the columns that it was made from.
    for name in sorted(real.columns, key=lambda name: name not in sources):
        others = [source for source in sources if source != name and source not in found]
        is_source = any(name in maker.sources for maker in found.values())
        if others and not is_source and (maker := fit_from_names(real[name], real[others], rng, unseen)):
            found[name] = maker
    return dict(found)


def with_names_by_sex(columns: dict[str, Column], real: pl.DataFrame | None) -> dict[str, Column]:
    """Under a budget there are no `real` rows to learn from, and only the labels' words tell the sex."""
    codecs = {name: one.codec for name, one in columns.items() if isinstance(one.codec, LabelCodec | NumberCodec)}
    suited = {}
    for name, maker in _makers(columns).items():
        if isinstance(maker, Pooled) and maker.is_female:
            codec = PresenceCodec(replace(maker, sex=find_sex_column(codecs, real, name)))
            suited[name] = replace(columns[name], codec=codec)
    return columns | suited


def _makers(columns: dict[str, Column]) -> dict[str, Maker]:
    codecs = {name: column.codec for name, column in columns.items()}
    return {name: codec.maker for name, codec in codecs.items() if isinstance(codec, PresenceCodec) and codec.maker}


class SharedValues(NamedTuple):
    """For an invented column in which rows share values."""

    places: Ints  # of each row's value among all that the column gets
    sources: Ints  # the row whose value each row takes


def invented_values(
    columns: dict[str, Column],
    values: Values,
    *,
    places: Ints,
    seed: int,
    rng: Rng,
    known: pl.DataFrame,
    repeats: Mapping[str, SharedValues] | None = None,
) -> dict[str, pl.Series]:
    """`places` numbers the rows within the whole sample, which keeps identifiers unique."""
    keys = {name: seed * len(values) + position for position, name in enumerate(columns)}
    makers = {name: maker for name, maker in _makers(columns).items() if name not in known}
    made: dict[str, pl.Series] = {}

    def cells_of(name: str) -> pl.Series:
        """A name that stands for an entity is a label."""
        codec = columns[name].codec
        if name in known or name in made:
            return known[name] if name in known else made[name]
        assert isinstance(codec, LabelCodec)
        return codec.decode(np.nan_to_num(values[name]))

    for name, maker in sorted(makers.items(), key=lambda pair: isinstance(pair[1], FromNames)):
        shared = repeats.get(name) if repeats else None
        own = shared.places if shared else places
        if isinstance(maker, FromNames):
            names = [cells_of(source) for source in maker.sources]
            made[name] = maker.make_from(names, own, keys[name])
        elif isinstance(maker, Pooled) and maker.sex:
            made[name] = maker.suiting(maker.sex, values[maker.sex.source], own, keys[name], rng)
        else:
            made[name] = maker.make(own, keys[name], rng)
        if shared:
            made[name] = made[name].gather(shared.sources)
    for name in (name for name in columns if name in made):
        made[name] = made[name].set(pl.Series(np.isnan(values[name])), None)
        same_as = _codec(columns[name]).same_as
        if same_as and (source := made.get(same_as.source, known.get_column(same_as.source, default=None))) is not None:
            shared = repeats.get(name) if repeats else None
            is_same = (places[shared.sources] if shared else places) * GOLDEN_RATIO % 1 < same_as.share
            made[name] = source.cast(made[name].dtype).zip_with(
                pl.Series(is_same) & source.is_not_null() & made[name].is_not_null(), made[name]
            )
    return made


def _clashes_in(makers: dict[str, Maker], types: Table, na: Sequence[str], part: Table) -> list[Clashes]:
    frame = parsed_like(part, types, na)
    return [clashes_with(maker, frame[name]) for name, maker in makers.items()]
