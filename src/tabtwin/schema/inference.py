"""Guessing each column's kind, with the reason."""

import re

import numpy as np
import polars as pl

from tabtwin.arrays import Floats
from tabtwin.schema.spec import Kind
from tabtwin.tables.number_spelling import NumberSpelling
from tabtwin.tables.table import ColumnLayout

KEY_WORDS = {"id", "ids", "pid", "uid", "uuid", "guid", "key", "seqn", "ssn", "mrn", "iban", "passport", "token"}
# These name an identifier as the last word only: person_no, but not phone_calls or number_of_rooms.
NUMBERING_WORDS = {"no", "nr", "nbr", "num", "number", "ref"}
LAST_KEY_WORDS = NUMBERING_WORDS | {"phone", "mobile", "tel", "account", "member", "index"}
PERSON_WORDS = {"name", "firstname", "lastname", "fullname", "surname", "username", "email", "address", "street"}
TEXT_WORDS = {"note", "notes", "comment", "comments", "remarks", "feedback"}
EMAIL = r"^[^@\s]+@[^@\s]+\.[^@\s]+$"
YES_NO = [{"yes", "no"}, {"y", "n"}, {"t", "f"}, {"true", "false"}, {"0", "1"}]
MANY_LEVELS = 50
ROWS_A_PERSON = 20  # a key with more rows to each value names a group, not a person
EXACT_INTEGER = 2**53


def words_of(name: str) -> list[str]:
    return re.findall("[a-z]+", re.sub("([a-z])([A-Z])", r"\1 \2", name).lower())


def infer_kind(values: pl.Series, layout: ColumnLayout) -> tuple[Kind, str]:
    present = values.drop_nulls()
    if present.is_empty():
        return "category", "every cell is empty"
    if values.dtype == pl.Boolean:
        return "boolean", "true and false"
    if values.dtype.is_temporal():
        return "datetime", "every value is a date or a time"
    if present.n_unique() <= 2:
        spelled = set(present.unique().cast(pl.String).str.to_lowercase())
        if any(spelled == pair for pair in YES_NO):
            return "boolean", " and ".join(sorted(spelled))
    listed = layout.dtype.name == "Enum" or (layout.pandas and layout.pandas.categorical)
    if listed and present.n_unique() < max(0.5 * len(present), MANY_LEVELS):
        return "category", "a categorical dtype"
    return _text_kind(present) if values.dtype == pl.String else _number_kind(present, layout)


def _named_as_key(name: str) -> bool:
    words = words_of(re.sub(r"(?<![\w -])NO2", "gas", name))  # alone or in brackets; ACCOUNT_NO2 is still a key
    return bool(KEY_WORDS.intersection(words) or LAST_KEY_WORDS.intersection(words[-1:]))


def _repeats_people(present: pl.Series) -> bool:
    distinct = present.n_unique()
    return _named_as_key(present.name) and distinct > MANY_LEVELS and distinct * ROWS_A_PERSON > len(present)


def _number_kind(present: pl.Series, layout: ColumnLayout) -> tuple[Kind, str]:
    numbers = present.cast(pl.Float64).to_numpy()
    if not present.dtype.is_integer() and not ((present == present.round()) & (present.abs() < EXACT_INTEGER)).all():
        return "number", "numbers with decimals"
    distinct, words = present.n_unique(), words_of(present.name)
    unique = distinct >= 0.98 * len(present) and distinct >= 5
    form = layout.spelling.form if layout.spelling else None
    width = form.width if isinstance(form, NumberSpelling) else 0
    low, high = numbers.min(), numbers.max()
    if unique and low >= 0:
        if _named_as_key(present.name) or "code" in words:
            return "identifier", "unique whole numbers, named like a key"
        if distinct >= 20 and low in (0, 1) and high - low < 1.05 * distinct:
            return "identifier", "unique whole numbers that count the rows"
        if width or high >= EXACT_INTEGER or (distinct >= 20 and _looks_issued(present, low, high)):
            return "identifier", "unique whole numbers of one length"
    if _repeats_people(present) and not _may_be_quantity(words, numbers):
        return "identifier", "named like a key; its values repeat, so rows are not people"
    if max(-low, high) >= EXACT_INTEGER:
        return "category", "whole numbers too long to be quantities"
    # Codes fill their width. Many values that mostly leave two places empty are amounts in a fixed-width field.
    amounts = distinct > MANY_LEVELS and np.median(numbers) < 10.0 ** (width - 2)
    if width and not amounts and distinct < 0.5 * len(present):
        return "category", "zero-padded codes"
    if {"id", "code", "zip", "zipcode", "postcode"}.intersection(words[-1:]) and distinct < 0.5 * len(present):
        return "category", "whole numbers, named like a code"
    return "integer", "whole numbers"


def _may_be_quantity(words: list[str], numbers: Floats) -> bool:
    """Of columns named like keys: visit_number may be a count and savings_account an amount, but patient_no is not."""
    if KEY_WORDS.intersection(words):
        return False
    if words[-1] in NUMBERING_WORDS and (_names_people(words) or np.median(numbers) >= 100_000):
        return False
    return bool(numbers.min() < 1000)


def _looks_issued(present: pl.Series, low: float, high: float) -> bool:
    """Keys have one length and never repeat. Seconds since 1970 do too, but they are times."""
    one_length = len(f"{low:.0f}") == len(f"{high:.0f}") >= 6
    timestamp = bool({"time", "timestamp", "ts", "epoch", "at", "date"}.intersection(words_of(present.name)))
    consecutive = high - low < 1.05 * len(present)
    fills_length = low < 2 * 10 ** (len(f"{low:.0f}") - 1) and high > 4 * low
    return present.is_unique().all() and not timestamp and (consecutive or (one_length and (fills_length or low > 1e7)))


def _text_kind(present: pl.Series) -> tuple[Kind, str]:
    distinct, words = present.unique(), words_of(present.name)
    share = len(distinct) / len(present)
    spaces = distinct.str.strip_chars().str.count_matches(" ").to_numpy()
    if distinct.str.contains(EMAIL).sum() > 0.5 * len(distinct):
        return "identifier", "e-mail addresses"
    if PERSON_WORDS.intersection(words) and (share > 0.2 or _names_people(words)) and len(distinct) > 10:
        return "text", "names or addresses"
    if len(distinct) > MANY_LEVELS and (spaces.mean() >= 6 or TEXT_WORDS.intersection(words)):
        return "text", "free text"
    if share > 0.9 or (share > 0.5 and len(distinct) > MANY_LEVELS):
        coded = (spaces == 0).mean() > 0.5 or distinct.str.contains(r"^[-+()\d .]+$").all()
        return ("identifier", "nearly every value differs") if coded else ("text", "free text: most values differ")
    if _repeats_people(present):
        return "identifier", "named like a key; its values repeat, so rows are not people"
    return "category", f"{len(distinct):,} distinct label{'s' * (len(distinct) > 1)}"


def _names_people(words: list[str]) -> bool:
    owners = {"first", "last", "full", "given", "family", "patient", "customer", "client", "employee", "person", "user"}
    return bool((owners | PERSON_WORDS - {"name", "street"}).intersection(words))


def person_column(frame: pl.DataFrame, identifiers: list[str]) -> str | None:
    """The identifier whose values repeat the most, if any does."""
    repeats = {name: frame[name].count() - frame[name].drop_nulls().n_unique() for name in identifiers}
    name = max(repeats, key=lambda name: repeats[name], default=None)
    return name if name is not None and repeats[name] > 0.005 * frame.height else None
