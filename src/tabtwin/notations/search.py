"""Finding the notation that most of a column's texts are in, where some are not."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import get_args

import polars as pl

from tabtwin.notations.dates import DateSpelling, likely_date_spellings
from tabtwin.notations.numbers import (
    GROUP_MARKS,
    Limit,
    Negative,
    NumberSpelling,
    find_number_spelling,
    number_pattern,
    with_minus_signs,
)
from tabtwin.notations.spelling import Notation, find_boolean_spellings, parsed
from tabtwin.notations.units import (
    STYLE_SAMPLE,
    Magnitude,
    ScaledSpelling,
    find_compound_spellings,
    find_year_span_spellings,
)

CURRENCY = r"(?:[A-Z]{0,3}[$€£¥₹₩₽]|USD|EUR|GBP|CHF|AUD|CAD|INR|JPY|SEK|NOK|DKK|Rs\.?|kr\.?|FY) ?"
DIGITS = r"[-+]?(?:[0-9][0-9.,'\u00a0\u202f ]*[0-9]|[0-9])(?:[eE][-+]?[0-9]{1,3})?|[-+]?[.,][0-9]+"
UNIT = r"\s?[\p{L}\p{Sc}%‰°/\"'][^\s0-9]{0,14}(?:[23]|\s[^\s0-9]{1,10})?"
QUANTITY = f"^(?<sign>-?)(?<prefix>(?:{CURRENCY})?)(?<digits>{DIGITS})(?<suffix>(?:{UNIT})?)$"
ORDINALS = ("st", "nd", "rd", "th")
# Suffixes that are sizes of one unit, family by family.
MAGNITUDES = [
    {"": 1, "k": 1e3, "m": 1e6, "mm": 1e6, "mn": 1e6, "b": 1e9, "bn": 1e9, "t": 1e12},
    {"": 1, "thousand": 1e3, "million": 1e6, "billion": 1e9},
    {"b": 1, "kb": 1e3, "mb": 1e6, "gb": 1e9, "tb": 1e12},
]
LOWER_LIMIT = r"(?i)^(<=?|≤|under |below |less than )|( or less| or under| or younger)$"
UPPER_LIMIT = r"(?i)^(>=?|≥|over |above |more than )|\+|( or more| or over| or older| and over| plus)$"
FEWEST_PADDED = 0.05  # of the distinct texts; fewer with a leading zero are slips


def find_number_spellings(texts: pl.Series, decimal: str | None = None) -> list[Notation]:
    """With the commonest currency and unit. There are two if the decimal mark is in doubt."""
    pieces = with_minus_signs(texts).str.extract_groups(QUANTITY).struct.unnest().with_columns(text=texts).drop_nulls()
    if pieces.is_empty():
        return []
    pieces = pieces.filter(pl.col("prefix").str.strip_chars() == _commonest(pieces["prefix"]).strip())
    suffix = _commonest(pieces["suffix"])
    if suffix in ORDINALS:
        return []
    found = _in_unit(pieces, suffix, decimal)
    scaled = _scaled(pieces, found[0].mark) if found else None
    return [scaled] if scaled else list(found)


def _commonest(texts: pl.Series) -> str:
    return str(texts.mode().sort()[0])


def _in_unit(pieces: pl.DataFrame, suffix: str, decimal: str | None) -> list[NumberSpelling]:
    pieces = pieces.filter(pl.col("suffix").str.strip_chars() == suffix.strip())
    digits = pieces["digits"].filter(~pieces["digits"].str.contains(r"^\+[0-9]{8}|^-?[0-9]{19,}$"))
    is_padded = digits.str.contains("^-?0[0-9]")
    if is_padded.sum() < FEWEST_PADDED * len(digits):
        digits = digits.filter(~is_padded)
    fitting = []
    for mark in decimal or ".,":
        options = [digits.filter(digits.str.contains(number_pattern(mark, group))) for group in GROUP_MARKS[mark]]
        fitting.append((mark, max(options, key=len)))
    most = max(len(own) for _, own in fitting)
    found = [find_number_spelling(own, mark) for mark, own in fitting if len(own) == most > 0]
    if not any(own.str.contains("[.,]").any() for _, own in fitting):
        found = found[:1]
    prefix = _commonest(pieces["prefix"])
    negatives = pieces.filter((pl.col("sign") == "-") | pl.col("digits").str.starts_with("-"))["text"]
    return [_signed(replace(one, prefix=prefix, suffix=suffix), negatives) for one in found if one]


def _signed(spelling: NumberSpelling, negatives: pl.Series) -> NumberSpelling:
    texts = negatives.head(STYLE_SAMPLE)
    styles = [replace(spelling, negative=negative) for negative in get_args(Negative)]
    return max(styles, key=lambda style: (style.spell(style.parse(texts)) == texts).sum())


def _scaled(pieces: pl.DataFrame, mark: str) -> ScaledSpelling | None:
    """If the suffixes follow the values' sizes, so that the texts can be given back."""
    suffixes = pieces["suffix"].unique().sort()
    family = max(MAGNITUDES, key=lambda sizes: suffixes.str.strip_chars().str.to_lowercase().is_in(list(sizes)).sum())
    magnitudes = []
    for suffix in suffixes:
        if (factor := family.get(suffix.strip().lower())) and (numbers := _in_unit(pieces, suffix, mark)):
            own = pieces.filter(pl.col("suffix") == suffix)["digits"]
            magnitudes.append(Magnitude(factor, numbers[0], _most_decimals(own, mark)))
    if len(magnitudes) < 2:
        return None
    scaled = ScaledSpelling(tuple(sorted(magnitudes, key=lambda magnitude: magnitude.factor)))
    texts = pieces["text"].filter(scaled.parse(pieces["text"]).is_not_null())
    return scaled if (scaled.spell(scaled.parse(texts)) == texts).sum() >= 0.9 * len(texts) else None


def _most_decimals(texts: pl.Series, mark: str) -> int:
    return int(texts.str.extract(f"[{mark}]([0-9]+)").str.len_bytes().fill_null(0).to_numpy().max(initial=0))


# Each gives notations, with their parser and printer, that may read most of some distinct, stripped texts.
FINDERS: list[Callable[[pl.Series], Sequence[Notation]]] = [
    find_year_span_spellings,
    likely_date_spellings,
    find_compound_spellings,
    find_boolean_spellings,
]


def best_notations(texts: pl.Series, decimal: str | None = None, *, dates: bool = True) -> list[Notation]:
    """The notations of one form that read the most of these distinct, stripped texts. On a tie, numbers come first."""
    found = [*find_number_spellings(texts, decimal), *(notation for finder in FINDERS for notation in finder(texts))]
    found = [notation for notation in found if dates or notation.form != "date"]
    read = [parsed(texts, notation).count() for notation in found]
    best = [notation for notation, count in zip(found, read, strict=True) if count == max(read) > 0]
    return [notation for notation in best if notation.form == best[0].form]


def widened_to(notation: Notation, texts: pl.Series) -> Notation:
    """The notation, reading also what it can of the rest: dates in a second spelling, and censored numbers."""
    values = parsed(texts, notation)
    rest = texts.filter(values.is_null())
    if isinstance(notation, DateSpelling):
        is_time = notation.dtype == pl.Time
        others = [other for other in likely_date_spellings(rest) if (other.dtype == pl.Time) == is_time]
        return replace(notation, others=tuple(others))
    if isinstance(notation, NumberSpelling) and values.count():
        decimals = _most_decimals(texts.filter(values.is_not_null()), notation.mark)
        return replace(notation, limits=_limits(notation, rest, values.drop_nulls(), decimals))
    return notation


def bounds_of(texts: pl.Series) -> pl.Series:
    """Censored values without their signs: 90 for 90+."""
    is_range = texts.str.contains(r"[0-9]\s*\+\s*[0-9]")
    bare = texts.str.replace(LOWER_LIMIT, "").str.replace(UPPER_LIMIT, "").str.strip_chars()
    return bare.zip_with(~is_range.fill_null(False), texts)


def _limits(notation: NumberSpelling, texts: pl.Series, values: pl.Series, decimals: int) -> tuple[Limit, ...]:
    """Those that lie beyond all plain values, each on the nearest free step of the scale."""
    bounds = replace(notation, integer=False).parse(bounds_of(texts))
    scale = 10.0 ** min(decimals, 15)
    limits = []
    for upper, pattern in ((False, LOWER_LIMIT), (True, UPPER_LIMIT)):
        outward = 1 if upper else -1
        end = taken = (values.cast(pl.Float64) * outward).to_numpy().max()
        candidates = pl.DataFrame({"bound": bounds * outward, "text": texts}).filter(texts.str.contains(pattern))
        for bound, text in candidates.drop_nulls().sort("bound", "text").rows():
            if end <= bound < 2**53 / scale:
                is_strict = re.match(r"(?i)[<>](?!=)|[a-z]", text) is not None
                steps = math.floor(round(bound * scale, 6)) + 1 if is_strict else math.ceil(round(bound * scale, 6))
                taken = max(steps, round(taken * scale) + 1) / scale
                limits.append(Limit(text, outward * taken + 0.0, upper))
    return tuple(limits)
