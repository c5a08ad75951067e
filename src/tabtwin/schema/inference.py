"""Guessing each column's kind, with the reason."""

import numpy as np
import polars as pl

from tabtwin.notations.numbers import NumberSpelling
from tabtwin.schema.headers import (
    KEY_WORDS,
    NAME_WORDS,
    PART_OF_NAME_WORDS,
    POSTCODE_WORDS,
    QUANTITY_WORDS,
    TEXT_WORDS,
    TIME_WORDS,
    Header,
)
from tabtwin.schema.personal_data import personal_shape
from tabtwin.schema.rare_parts import FEWEST_PEOPLE
from tabtwin.schema.spec import Kind
from tabtwin.tables.metadata import Metadata
from tabtwin.tables.table import ColumnLayout

YES_NO = [{"yes", "no"}, {"y", "n"}, {"t", "f"}, {"true", "false"}, {"0", "1"}]
MANY_LEVELS = 50
EXACT_INTEGER = 2**53
# A prefix and a number, a run of letters and digits, or a UUID.
ISSUED = r"^(\p{L}{1,12}[-_ /#]?[\d-]+|[0-9A-Za-z_]*\d[0-9A-Za-z_]*|(?i:[0-9a-f]{8}(-[0-9a-f]{4,12}){4}))$"
WORDS = r"^\p{L}[\p{Ll}\p{M}]{2}[\p{L}\p{M} .,'&()-]*$"
FIRST_YEAR = 1700
LAST_YEAR = 2100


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
    if shape := personal_shape(present):
        return "text" if shape.style else "identifier", shape.title
    if layout.metadata and _all_labelled(layout.metadata.without_codes(present), layout.metadata):
        return "category", "every value has a label"
    listed = layout.dtype.name == "Enum" or (layout.pandas and layout.pandas.categorical)
    if listed and present.n_unique() < max(0.5 * len(present), MANY_LEVELS):
        return "category", "a categorical dtype"
    return _text_kind(present) if values.dtype == pl.String else _number_kind(present, layout)


def _all_labelled(values: pl.Series, metadata: Metadata) -> bool:
    used = set(values.drop_nulls().unique())
    labelled = {value for value, _ in metadata.value_labels}
    return bool(used) and used <= labelled and metadata.measure != "scale" and len(used) <= len(values) / 2


def _mostly_common(present: pl.Series, share: float) -> bool:
    """Whether that share of the rows has a label that is common enough to be passed on."""
    counts = present.unique_counts()
    return bool(counts.filter(counts >= FEWEST_PEOPLE).sum() >= share * len(present))


def _number_kind(present: pl.Series, layout: ColumnLayout) -> tuple[Kind, str]:
    numbers = present.cast(pl.Float64).to_numpy()
    if not present.dtype.is_integer() and not ((present == present.round()) & (present.abs() < EXACT_INTEGER)).all():
        return "number", "numbers with decimals"
    header = Header(present.name)
    distinct = present.n_unique()
    words = header.words
    unique = distinct >= 0.98 * len(present) and distinct >= 5
    form = layout.spelling.notation if layout.spelling else None
    width = form.width if isinstance(form, NumberSpelling) else 0
    low = numbers.min()
    high = numbers.max()
    if layout.notation and (not isinstance(form, NumberSpelling) or form.prefix or form.suffix or form.limits):
        return "integer", "whole numbers with a unit"
    if header.noun in POSTCODE_WORDS:
        if _mostly_common(present, 0.5):
            return "category", "postcodes"
        return "identifier", "postcodes, of which most are rare"
    if unique and low >= 0:
        if header.is_key or "code" in words:
            return "identifier", "unique whole numbers, named like a key"
        if distinct >= 20 and low in (0, 1) and high - low < 1.05 * distinct:
            return "identifier", "unique whole numbers that count the rows"
        if width or (not _is_measured(header) and (high >= EXACT_INTEGER or _looks_issued(present, low, high))):
            return "identifier", "unique whole numbers of one length"
    if max(-low, high) >= EXACT_INTEGER and (header.is_key or _mostly_common(present, 0.9)):
        return "category", "whole numbers too long to be quantities"
    # Codes fill their width. Many values that mostly leave two places empty are amounts in a fixed-width field.
    amounts = distinct > MANY_LEVELS and np.median(numbers) < 10.0 ** (width - 2)
    if width and not amounts and distinct < 0.5 * len(present):
        return "category", "zero-padded codes"
    keys_things = header.is_key and header.names_no_people and distinct > MANY_LEVELS and low >= 1_000
    is_code = keys_things or {"id", "code"}.intersection(words[-1:])
    if is_code and distinct < 0.5 * len(present):
        return "category", "whole numbers, named like a code"
    is_key = header.is_key and (low >= 1_000 or header.has(KEY_WORDS))
    if is_key and distinct > max(MANY_LEVELS, 0.5 * len(present)):
        return "identifier", "named like a key, and most values differ"
    return "integer", "whole numbers"


def _is_measured(header: Header) -> bool:
    """Years and seconds since 1970 have one length too, and so may amounts."""
    return header.has(TIME_WORDS | {"ts", "epoch", "at", "ns", "fy"}) or header.noun in QUANTITY_WORDS


def _looks_issued(present: pl.Series, low: float, high: float) -> bool:
    """Keys have one length and never repeat."""
    one_length = len(f"{low:.0f}") == len(f"{high:.0f}") >= 6
    consecutive = high - low < 1.05 * len(present)
    fills_length = low < 2 * 10 ** (len(f"{low:.0f}") - 1) and high > 4 * low
    is_shaped_so = (consecutive and not FIRST_YEAR <= low <= high <= LAST_YEAR) or (
        one_length and (fills_length or low > 1e7)
    )
    return len(present) >= 20 and present.is_unique().all() and is_shaped_so


def _text_kind(present: pl.Series) -> tuple[Kind, str]:
    distinct = present.unique()
    header = Header(present.name)
    share = len(distinct) / len(present)
    spaces = distinct.str.strip_chars().str.count_matches(" ").to_numpy()
    of_people = header.names_people or header.has(PART_OF_NAME_WORDS | NAME_WORDS - {"name", "street"})
    if header.has(NAME_WORDS) and len(distinct) > 10 and (of_people or (share > 0.2 and not header.names_no_people)):
        return "text", "names or addresses"
    if len(distinct) > MANY_LEVELS and (spaces.mean() >= 6 or header.has(TEXT_WORDS)):
        return "text", "free text"
    if share > 0.9 or (share > 0.5 and len(distinct) > MANY_LEVELS):
        are_words = distinct.str.contains(WORDS).sum() > 0.8 * len(distinct)
        is_thing = header.names_no_people and not header.is_key
        if (is_thing or are_words) and _mostly_common(present, 0.1 if is_thing and are_words else 0.4):
            return "category", f"{len(distinct):,} distinct labels, many of them rare"
        coded = ((spaces == 0).mean() > 0.5 and not are_words) or distinct.str.contains(r"^[-+()\d .]+$").all()
        coded = coded or header.is_key or header.noun in POSTCODE_WORDS
        return ("identifier", "nearly every value differs") if coded else ("text", "free text: most values differ")
    return "category", f"{len(distinct):,} distinct label{'s' * (len(distinct) > 1)}"


def is_plainly_personal(values: pl.Series) -> bool:
    """Whether a column that is invented afresh holds keys or names, and so nothing that an analysis would miss."""
    header = Header(values.name)
    present = values.drop_nulls()
    if header.is_key or header.names_people or present.is_empty() or personal_shape(present):
        return True
    if header.noun in POSTCODE_WORDS:
        return False
    if present.dtype != pl.String or (header.has(NAME_WORDS - {"name", "street"}) and not header.names_no_people):
        return True
    return present.str.contains(ISSUED).sum() >= 0.9 * len(present) and present.n_unique() >= 0.98 * len(present)
