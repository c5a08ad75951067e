"""Columns of text to typed columns, and back in the spelling that they came in."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import polars as pl

from tabtwin.arguments import argument
from tabtwin.errors import TabtwinError, listing, warn
from tabtwin.notations.dates import DateSpelling, find_date_spellings
from tabtwin.notations.dtypes import Dtype
from tabtwin.notations.numbers import NumberSpelling, find_number_spelling, find_plain_spelling
from tabtwin.notations.units import CompoundSpelling, ScaledSpelling, YearSpanSpelling

# These mean "missing" among numbers, dates and TRUE/FALSE. Among other words they are categories.
MISSING_WORDS = ["", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "<na>", "\\n", "?", ".", "-", "--"]
MISSING_WORDS += ["#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!", "#spill!", "#calc!"]  # failed formulas
MISSING_PATTERN = f"^(?i:{'|'.join(map(pl.escape_regex, MISSING_WORDS))})$"
TRUTH_PATTERN = "^(?i:true|false)$"
FIRST_FEW = 1_000
PROBED_TEXTS = 20_000


@dataclass(frozen=True)
class BooleanSpelling:
    form: Literal["boolean"] = field(default="boolean", kw_only=True)
    true: str = "true"
    false: str = "false"

    def parse(self, texts: pl.Series) -> pl.Series:
        words = texts.str.strip_chars().str.to_lowercase()
        return words.replace_strict({"true": True, "false": False}, default=None, return_dtype=pl.Boolean)

    def spell(self, values: pl.Series) -> pl.Series:
        return values.replace_strict({True: self.true, False: self.false}, default=None, return_dtype=pl.String)


def find_boolean_spellings(texts: pl.Series) -> list[BooleanSpelling]:
    words = texts.filter(texts.str.contains(TRUTH_PATTERN)).head(1)
    styles = [str.upper if word.isupper() else str.lower if word.islower() else str.title for word in words]
    return [BooleanSpelling(style("true"), style("false")) for style in styles]


Notation = NumberSpelling | DateSpelling | BooleanSpelling | ScaledSpelling | CompoundSpelling | YearSpanSpelling


@dataclass(frozen=True)
class Spelling:
    """How a column is written. With no `notation` it is plain text."""

    notation: Notation | None = None
    missing: str = ""
    trimmed: bool = False  # spaces about a label mean nothing

    def spell(self, values: pl.Series) -> pl.Series:
        """The values as text. Missing values stay null unless they had a word of their own."""
        texts = self.notation.spell(values) if self.notation else values.cast(pl.String)
        return texts.fill_null(self.missing) if self.missing else texts

    def trim(self, values: pl.Series) -> pl.Series:
        return values.str.strip_chars() if self.trimmed else values


def default_notation(values: pl.Series) -> Notation | None:
    """The spelling for a typed column that never was text."""
    dtype = values.dtype
    if dtype.is_numeric():
        return NumberSpelling(integer=dtype.is_integer(), decimals=int(dtype.is_float()))
    if dtype == pl.Boolean:
        return BooleanSpelling()
    if isinstance(dtype, pl.Datetime):
        return DateSpelling("%Y-%m-%d %H:%M:%S%.f" + ("%:z" if dtype.time_zone else ""))
    patterns: dict[object, str] = {pl.Date: "%Y-%m-%d", pl.Time: "%H:%M:%S%.f", pl.Duration: "iso"}
    return DateSpelling(patterns[dtype.base_type()]) if dtype.base_type() in patterns else None


def frame_dtype(values: pl.Series, spelling: Spelling) -> Dtype:
    """A file's zero-padded numbers reach library users as text, which keeps their zeros."""
    padded = isinstance(spelling.notation, NumberSpelling) and spelling.notation.width > 0
    return Dtype("String") if padded else Dtype.of(values)


def parse_columns(
    columns: Sequence[pl.Series], *, na: Sequence[str] = (), decimal: str | None = None, separator: str = ","
) -> list[tuple[pl.Series, Spelling]]:
    """Type each column of text. What one column leaves open, the table's other columns settle."""
    distinct = [texts.unique(maintain_order=True) if _repeats_much(texts) else texts for texts in columns]
    filled = [_filled(texts, na) for texts in distinct]
    candidates = [_candidates(texts, decimal) for texts in filled]
    settled = [notations[0] for notations in candidates if len(notations) == 1]
    columns_read = []
    in_utc = []
    for position, (texts, notations) in enumerate(zip(columns, candidates, strict=True)):
        notation = next(iter(notations), None)
        if len(notations) > 1:
            notation = settle(notations, settled, filled[position], separator)
        if isinstance(notation, DateSpelling) and notation.mixed_offsets:
            in_utc.append(repr(texts.name))
        columns_read.append(_parsed_by_distinct(texts, distinct[position], notation, na))
    if in_utc:
        warn(f"Column {listing(in_utc, 3)} mixes time-zone offsets; its times are given in UTC.")
    return columns_read


def _repeats_much(texts: pl.Series) -> bool:
    """Where few texts repeat, finding the distinct ones costs more than it saves."""
    probe = texts.gather_every(len(texts) // PROBED_TEXTS + 1)
    return probe.n_unique() < 0.9 * len(probe)


def _parsed_by_distinct(
    texts: pl.Series, distinct: pl.Series, notation: Notation | None, na: Sequence[str]
) -> tuple[pl.Series, Spelling]:
    """As `parse_as`, but where texts repeat, each is parsed once."""
    if len(distinct) > len(texts) / 4:
        return parse_as(texts, notation, na)
    values = parsed(distinct, notation, na)
    missing = distinct.filter(values.is_null())
    if notation is None and missing.is_empty():
        return texts, Spelling()
    values = texts.replace_strict(distinct, values, return_dtype=values.dtype)
    return values, Spelling(notation, _commonest(texts.filter(values.is_null()) if len(missing) > 1 else missing))


def parse_as(texts: pl.Series, notation: Notation | None, na: Sequence[str] = ()) -> tuple[pl.Series, Spelling]:
    """Read texts in one notation. What does not fit it becomes missing."""
    values = parsed(texts, notation, na)
    return values, Spelling(notation, _commonest(texts.filter(values.is_null())))


def parsed(texts: pl.Series, notation: Notation | None, na: Sequence[str] = ()) -> pl.Series:
    values = notation.parse(texts) if notation else texts
    if notation and values.null_count() > texts.null_count():
        # Full-width digits, and the typographer's minus sign.
        unread = texts.set(values.is_not_null() | ~texts.str.contains(r"[^\x00-\x7f]").fill_null(False), None)
        if unread.count():
            values = values.fill_null(notation.parse(unread.str.normalize("NFKC").str.replace("\u2212", "-")))
    if na or notation is None:  # no notation reads an empty text
        values = values.set(texts.str.strip_chars().is_in(["", *na]).fill_null(False), None)
    if isinstance(notation, NumberSpelling) and na:
        codes = pl.Series(list(na), dtype=pl.String).str.replace(",", ".").cast(pl.Float64, strict=False)
        values = values.set(values.cast(pl.Float64).is_in(codes.drop_nulls().to_list()).fill_null(False), None)
    return values


def _commonest(texts: pl.Series) -> str:
    words = texts.str.strip_chars().fill_null("").mode().sort()
    return str(words[0]) if len(words) else ""


def missing_word(texts: pl.Series) -> str:
    """How the cells that mean missing are mostly spelled."""
    return _commonest(texts.filter(texts.str.strip_chars().str.contains(MISSING_PATTERN).fill_null(True)))


def misfits(texts: pl.Series, notation: Notation, na: Sequence[str] = ()) -> pl.Series:
    """The distinct texts that are neither missing nor readable in this notation."""
    filled = filled_texts(texts, na)
    return filled.filter(parsed(filled, notation).is_null())


def filled_texts(texts: pl.Series, na: Sequence[str]) -> pl.Series:
    """The distinct texts that do not mean missing, stripped."""
    return _filled(texts.unique(maintain_order=True), na)


def _filled(distinct: pl.Series, na: Sequence[str]) -> pl.Series:
    texts = distinct.drop_nulls().str.strip_chars()
    is_missing = texts.str.contains(MISSING_PATTERN)
    if na:
        is_missing |= texts.is_in(list(na))
    return texts.filter(~is_missing) if is_missing.any() else texts


def _candidates(texts: pl.Series, decimal: str | None) -> list[Notation]:
    # What the first few rule out needs no pass over all of them.
    if texts.is_empty() or (len(texts) > FIRST_FEW and not _candidates(texts.head(FIRST_FEW), decimal)):
        return []
    if plain := find_plain_spelling(texts, decimal):
        return [plain]
    if texts.str.contains(TRUTH_PATTERN).all():
        return list(find_boolean_spellings(texts))
    if not texts.str.contains("[0-9]|(?i:inf)").all():
        return []
    if dates := find_date_spellings(texts):
        return list(dates)
    marks = decimal or (".," if texts.str.contains("[.,]").any() else ".")
    return [notation for mark in marks if (notation := find_number_spelling(texts, mark))]


def _convention(notation: Notation) -> str:
    """What a notation says of the whole table: its decimal mark, or whether days come before months."""
    if isinstance(notation, NumberSpelling):
        return "" if notation.integer and notation.thousands not in (".", ",") else notation.mark
    if isinstance(notation, DateSpelling) and (first := re.match(r"%-?([dm])[^%]?%-?[dm]", notation.pattern)):
        return first[1]
    return ""


def settle(notations: list[Notation], others: Sequence[Notation], texts: pl.Series, separator: str) -> Notation:
    """Choose among readings that fit equally well, by those of the table's `others` columns if they can."""
    votes = Counter(map(_convention, others))
    backed = [notation for notation in notations if _convention(notation) and votes[_convention(notation)]]
    if len(backed) == 1:
        return backed[0]
    first, second = notations[:2]
    if isinstance(first, NumberSpelling):
        example = texts.filter(texts.str.contains("[.,]"))[0]
        if separator != "," and ("," in example or (separator == ";" and not first.decimals)):
            raise TabtwinError(
                f"In column {texts.name!r}, {example} could have a decimal mark or a thousands separator. "
                f"Name the decimal mark with {argument('decimal', '.')} or {argument('decimal', ',')}"
            )
        return first
    if not isinstance(first, DateSpelling) or not _convention(first) or "." in first.pattern[:4]:
        return first
    # Monthly dates keep their day fixed, which makes the reading with fewer distinct days likelier.
    chosen = min(first, second, key=lambda notation: notation.parse(texts).dt.day().n_unique() > 1)
    if isinstance(chosen, DateSpelling):
        warn(
            f"In column {texts.name!r} the day and the month could be either way round; it was read as "
            f"{chosen.pattern}. If that is wrong, set the column's format in a schema file."
        )
    return chosen
