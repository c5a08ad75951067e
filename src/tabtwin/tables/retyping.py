"""Reading a column again as another type, from the text that it was."""

import contextlib
import datetime
from collections.abc import Mapping, Sequence
from dataclasses import replace

import polars as pl
from pydantic import TypeAdapter, ValidationError

from tabtwin.arguments import argument
from tabtwin.errors import TabtwinError
from tabtwin.notations.dates import DateSpelling, find_date_spellings
from tabtwin.notations.dtypes import Dtype
from tabtwin.notations.formulas import escaped_like
from tabtwin.notations.numbers import NumberSpelling, find_number_spelling
from tabtwin.notations.search import best_notations, widened_to
from tabtwin.notations.spelling import Notation, filled_texts, misfits, parse_as, parsed
from tabtwin.tables.splitting import split_like
from tabtwin.tables.table import Table

MOST_ODD = 0.34  # of a column's cells, that may be unreadable and count as missing


def texts_of(table: Table, name: str) -> pl.Series:
    return table.layout[name].spell(table.frame[name])


def as_numbers(table: Table, name: str, na: Sequence[str]) -> Table:
    filled = filled_texts(texts_of(table, name), na)
    found = (find_number_spelling(filled, mark) for mark in ".,") if len(filled) else iter(())
    return _read_as(table, name, next(filter(None, found), NumberSpelling()), na, "a number")


def as_dates(table: Table, name: str, pattern: str | None, na: Sequence[str]) -> Table:
    spelling = table.layout[name].spelling
    if spelling and isinstance(spelling.notation, DateSpelling) and pattern in (None, spelling.notation.pattern):
        return _read_as(table, name, spelling.notation, na, "a date")
    if pattern is not None:
        return _read_as(table, name, checked_pattern(name, pattern), na, f"a date like {pattern}")
    filled = filled_texts(texts_of(table, name), na)
    found = find_date_spellings(filled) if len(filled) else []
    return _read_as(table, name, found[0] if found else DateSpelling("%Y-%m-%d"), na, "a date in a known format")


def checked_pattern(name: str, pattern: str) -> DateSpelling:
    notation = DateSpelling(pattern)
    try:
        notation.parse(notation.spell(pl.Series([0]).cast(notation.dtype)))
    except pl.exceptions.PolarsError as error:
        raise TabtwinError(f"The format of column {name!r} is not a date format like %d/%m/%Y.") from error
    return notation


def _read_as(table: Table, name: str, notation: Notation, na: Sequence[str], wanted: str) -> Table:
    column = table.layout[name]
    texts = texts_of(table, name)
    if column.spelling and column.spelling.missing:
        na = [*na, column.spelling.missing]
    if len(unread := misfits(texts, notation, na)):
        raise TabtwinError(
            f"Column {name!r} of {table.source} holds {unread[0][:40]!r}, which is not {wanted}. "
            "In the schema, change the column's kind or format, or list that text under missing."
        )
    values, spelling = parse_as(texts, notation, na)
    keeps_dtype = column.dtype.is_text or column.dtype.is_integer or column.spelling is None
    dtype = column.dtype if keeps_dtype else Dtype.of(values)
    return table.with_column(values, replace(column, dtype=dtype, spelling=spelling))


def parsed_like(part: Table, model: Table, na: Sequence[str]) -> pl.DataFrame:
    """Unparsed rows, read as the rows of `model` were. What does not fit is missing."""
    part = split_like(part, model.layout.composites) if model.layout.composites else part
    columns = {}
    for column in model.layout.columns:
        values = part.frame[column.name]
        if column.spelling:
            values = column.spelling.trim(parsed(values.cast(pl.String), column.spelling.notation, na))
        columns[column.name] = values.cast(model.frame[column.name].dtype, strict=False)
    return pl.DataFrame(columns)


def aligned(
    other: Table,
    model: Table,
    na: Mapping[str, Sequence[str]] | None = None,
    loose: Sequence[str] = (),
    *,
    in_part: bool = False,
) -> pl.DataFrame:
    """The columns of `model`, read from `other` as the same types. A `loose` one that cannot be stays text.

    With `in_part`, any other is read if some of its cells can be, and the rest are missing.
    """
    columns = {}
    for name in model.frame.columns:
        try:
            columns[name] = _like(other, model, name, (na or {}).get(name, ()))
        except TabtwinError:
            texts = texts_of(other, name)
            notation = model.layout[name].notation
            if name in loose:
                columns[name] = texts
            elif in_part and notation and (values := parsed(texts, notation, ())).count():
                columns[name] = values.cast(model.frame[name].dtype, strict=False)
            else:
                raise
    return pl.DataFrame(columns)


def _like(other: Table, model: Table, name: str, na: Sequence[str]) -> pl.Series:
    values = other.frame[name]
    wanted = model.frame[name].dtype
    own = other.layout[name].spelling
    usual = model.layout[name].spelling
    if wanted == pl.String:
        texts = values if values.dtype == pl.String else texts_of(other, name).replace("", None)
        return escaped_like(usual.trim(texts) if usual else texts, model.frame[name])
    if wanted.is_numeric() and values.dtype.is_numeric():
        return values
    if wanted == pl.Duration and (own or values.dtype == pl.String):
        spans = texts_of(other, name).replace("", None).to_list()  # such as P1DT6H
        with contextlib.suppress(ValidationError):
            return pl.Series(name, TypeAdapter(list[datetime.timedelta | None]).validate_python(spans), wanted)
    if usual and usual.notation and (own or values.dtype.is_integer()):
        # One file may settle a day-month doubt that the other leaves open.
        texts = texts_of(other, name)
        words = [usual.missing, own.missing if own else ""]
        words += na if not wanted.is_numeric() or values.dtype == pl.String else ()
        odd = texts.str.strip_chars().is_in(misfits(texts, usual.notation, words).implode()).sum()
        if odd <= MOST_ODD * len(texts) * (not values.dtype.is_temporal()):
            return parsed(texts, usual.notation, words).cast(wanted)
    if values.dtype == pl.String and (typed := _on_its_own(texts_of(other, name), wanted, na)) is not None:
        values = typed
        if wanted.is_numeric():
            return values
    if isinstance(wanted, pl.Datetime) and isinstance(values.dtype, pl.Datetime) and not values.dtype.time_zone:
        values = values.dt.replace_time_zone("UTC" if wanted.time_zone else None)
    try:
        return values.cast(wanted)
    except pl.exceptions.PolarsError as error:
        raise TabtwinError(
            f"Column {name!r} holds {wanted} values in {model.source}, but not in {other.source}. "
            f"Make the two agree, or name the text that means missing with {argument('na')}."
        ) from error


def _on_its_own(texts: pl.Series, wanted: pl.DataType, na: Sequence[str]) -> pl.Series | None:
    """The texts in whichever spelling most of them have, if that gives values of the wanted sort."""
    filled = filled_texts(texts, na)
    for notation in best_notations(filled)[:1]:
        values = parsed(texts, widened_to(notation, filled), na)
        odd = (texts.str.strip_chars().is_in(filled.implode()) & values.is_null()).sum()
        if values.dtype.is_numeric() == wanted.is_numeric() and odd <= MOST_ODD * len(texts):
            return values
    return None
