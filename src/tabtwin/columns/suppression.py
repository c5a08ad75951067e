"""Keeping rare categories, and values that the schema rules out, away from the model."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from tabtwin.agreement import CodedColumn, row_keys
from tabtwin.arrays import Bools, Floats, Ints, Rng
from tabtwin.columns.codecs import LabelCodec
from tabtwin.columns.column import Column, PresenceCodec, declared_labels
from tabtwin.columns.filler import fit_text
from tabtwin.columns.invented import fit_identifier
from tabtwin.columns.observed import Observed
from tabtwin.columns.tally import Tally
from tabtwin.errors import TabtwinError
from tabtwin.losses import lose
from tabtwin.notations.dtypes import Scalar
from tabtwin.schema.headers import Header
from tabtwin.schema.personal_labels import held_by_one, personal_labels
from tabtwin.schema.profiles import Profile
from tabtwin.schema.spec import FEWEST_PEOPLE, ColumnSchema
from tabtwin.tables.metadata import Metadata

PLACEHOLDER = "(other)"
MOST_UNUSED = 20
MOST_PLACEHOLDERS = 0.3  # of the rows
MOST_LOOKALIKES = 2_000
LARGEST_SHIFT = 0.01  # that stand-ins may cause in a kept category's share


@dataclass(frozen=True)
class Screened:
    """A column whose codec lists only what may be passed on. The labels left out have the codes past its end."""

    column: Column
    values: Floats
    placeholders: int = 0  # its last labels, which stand for those that were left out
    note: str | None = None


@dataclass(frozen=True, kw_only=True)
class Holders:
    """Who is behind the rows, and how many of them a value needs."""

    least: int
    people: Ints | None  # None: each row is taken for a person
    traits: CodedColumn | None = None  # each row's sex and age, where no person was found
    logins: frozenset[str] = frozenset()
    are_read: bool = False  # by an application, which knows no placeholder


def screen(
    column: Column, values: Floats, declared: ColumnSchema, *, holders: Holders, rng: Rng, closed: bool
) -> Screened:
    """A `closed` column's dtype allows no new label."""
    if declared.may_be_missing is False and (empty := np.isnan(values)).any():
        if empty.all():
            raise TabtwinError(f"Column {column.name!r} is empty, but the schema says nullable = false. Correct that.")
        lose(
            "values",
            f"Column {column.name!r} is not nullable, so its {empty.sum():,} empty cell(s) were filled from others.",
            columns=[column.name],
        )
        values = np.where(empty, rng.choice(values[~empty], len(values)), values)
    if isinstance(column.codec, LabelCodec):
        return _screen_labels(column, column.codec, values, declared, holders, rng, closed=closed)
    if column.bounds:
        quantities = column.quantities(values)
        outside = (quantities < column.bounds[0]) | (quantities > column.bounds[1])
        if outside.any():
            lose(
                "values",
                f"Column {column.name!r} has {outside.sum():,} value(s) outside its bounds; they were clamped.",
                columns=[column.name],
            )
            values = np.where(outside, np.clip(values, *column.bounds), values)
    # A draft's bounds are the real extremes, which the model must not hold.
    return Screened(replace(column, bounds=None) if declared.from_data else column, values)


def _screen_labels(
    column: Column,
    codec: LabelCodec,
    values: Floats,
    declared: ColumnSchema,
    holders: Holders,
    rng: Rng,
    *,
    closed: bool,
) -> Screened:
    least = holders.least
    people = holders.people
    present = ~np.isnan(values)
    tally = Tally.of(Observed.of(values, people).take(present))
    kept = np.zeros(len(codec.labels), bool)
    kept[tally.values.astype(int)] = (tally.people >= least) | (column.kind == "boolean" and len(tally.values) <= 2)
    personal = np.zeros(len(kept), bool)
    if codec.dtype.name == "String":
        logins = None if declared.is_owners_word else holders.logins
        personal[kept] = personal_labels(codec.series.filter(kept), Header(column.name), logins)
    kept &= ~personal
    if holders.traits and least > 1 and column.kind == "category":
        kept &= ~held_by_one(values, len(kept), holders.traits)
    if declared.values:
        listed = np.zeros(len(kept), bool)
        listed[codec.encode(declared_labels(column.name, declared, codec.dtype)).astype(int)] = True
        if unlisted := int(tally.rows[~listed[tally.values.astype(int)]].sum()):
            lose(
                "labels",
                f"Column {column.name!r} has {unlisted:,} value(s) that the schema does not list; they were replaced.",
                columns=[column.name],
            )
        kept = listed & (kept | (not declared.from_data))
    order = np.argsort(~kept, kind="stable")
    hidden = ~kept[tally.values.astype(int)]
    labels = [codec.labels[code] for code in order[: kept.sum()]]
    shift = tally.rows[hidden].sum() / len(values) / max(kept.sum(), 1e-9)
    is_visible = bool(shift > LARGEST_SHIFT or personal.any())
    placeholder = codec.dtype.name == "String" and is_visible and not (declared.values or closed)
    placeholder = placeholder and (tally.rows[hidden].sum() >= 2 * least or not labels) and PLACEHOLDER not in labels
    stand_ins = [PLACEHOLDER] * placeholder
    is_much = tally.rows[hidden].sum() > MOST_PLACEHOLDERS * tally.rows.sum()
    if placeholder and (is_much or holders.are_read or Profile(codec.series).is_code):
        stand_ins = _lookalikes(codec.series.alias(column.name), kept, rng) or stand_ins
    recoded = np.argsort(order) + ~kept * len(stand_ins)
    values = np.where(present, np.append(recoded, 0)[np.nan_to_num(values).astype(int)], np.nan)
    column = replace(column, codec=replace(codec, labels=[*labels, *stand_ins]))
    if not hidden.any():
        return Screened(column, values)
    fate = f"became {PLACEHOLDER!r}" if placeholder else "gave way to others" if labels else "were left empty"
    fate = "were invented" if placeholder and stand_ins != [PLACEHOLDER] else fate
    what = "rare or personal" if (personal & ~kept).any() else "rare"
    note = f"{column.name}: {hidden.sum():,} {what} label(s), in {tally.rows[hidden].sum():,.0f} row(s), {fate}"
    return Screened(column, values, len(stand_ins), note)


def _lookalikes(labels: pl.Series, kept: Bools, rng: Rng) -> list[str]:
    hidden = labels.filter(~kept)
    count = min(len(hidden), MOST_LOOKALIKES)
    if Profile(hidden).is_code:
        return list(fit_identifier(labels, rng, shown=hidden).make(np.arange(count), 0, rng))
    return fit_text(labels.name, labels, hidden).pool[:count]


def is_suppressed(column: Column, values: Floats) -> Bools:
    return values >= (len(column.codec.labels) if isinstance(column.codec, LabelCodec) else np.inf)


def is_placeholder(column: Column, values: Floats) -> Bools:
    labels = column.codec.labels if isinstance(column.codec, LabelCodec) else []
    return np.asarray(values == (len(labels) - 1 if labels[-1:] == [PLACEHOLDER] else np.nan))


def with_stand_ins(screened: Screened, people: Ints | None, rng: Rng) -> Floats:
    """The values, with each suppressed label replaced by one of the rarer half. So the rest keep their shares."""
    values = screened.values
    hidden = is_suppressed(screened.column, values)
    if not hidden.any() or not isinstance(screened.column.codec, LabelCodec):
        return values
    if screened.placeholders == 1:
        return np.where(hidden, len(screened.column.codec.labels) - 1, values)
    tally = Tally.of(Observed.of(values, people).take(~hidden & ~np.isnan(values)))
    codes, counts = tally.values, tally.people
    if screened.placeholders:
        codes = len(screened.column.codec.labels) - 1.0 - np.arange(screened.placeholders)
        counts = np.ones_like(counts, shape=len(codes))
    if not len(codes):
        return np.full(len(values), np.nan)
    stand_ins = rng.choice(codes[counts <= np.median(counts)], len(values))
    if people is not None:  # a label that a person keeps gets one stand-in
        _, first, pairs = np.unique(row_keys([people + 0.0, values]), return_index=True, return_inverse=True)
        stand_ins = stand_ins[first][pairs]
    return np.where(hidden, stand_ins, values)


def passable_categories(listed: list[Scalar], column: Column, real: pl.Series) -> list[Scalar]:
    """Of the labels that a categorical dtype lists, those that may leave with a column of these real values."""
    if isinstance(column.codec, PresenceCodec):
        return []
    allowed = set(column.codec.labels if isinstance(column.codec, LabelCodec) else ())
    used = set(real.drop_nulls().to_physical().unique())
    # A few unused labels are the rest of a scale. Many, or any beside rare ones, may be other people's.
    if used <= allowed and len(listed) <= len(used) + MOST_UNUSED:
        return listed
    return [label for label in listed if label in allowed]


def passable_metadata(metadata: Metadata, column: Column, real: pl.Series) -> Metadata:
    """Without the value labels that name someone, or that belong to values which may not leave."""
    values = [value for value, _ in metadata.value_labels]
    if column.grid is None:
        values = passable_categories(values, column, metadata.without_codes(real))
    elif len(values) > MOST_UNUSED:  # such as a name for each of many numbers
        counts = dict(real.alias("value").value_counts().rows())
        values = [value for value in values if counts.get(value, 0) >= FEWEST_PEOPLE]
    texts = pl.Series([label for _, label in metadata.value_labels], dtype=pl.String)
    is_personal = personal_labels(texts, Header(column.name))
    pairs = zip(metadata.value_labels, is_personal, strict=True)
    return metadata.labelling(
        {value for (value, _), personal in pairs if not personal and (value in values or metadata.is_code(value))}
    )
