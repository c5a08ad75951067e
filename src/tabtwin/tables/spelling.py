"""Columns of text to typed columns, and back in the spelling that they came in."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from tabtwin.errors import TabtwinError, warn
from tabtwin.tables.date_spelling import DateSpelling, find_date_spellings
from tabtwin.tables.number_spelling import NumberSpelling, find_number_spelling

# These mean "missing" among numbers, dates and TRUE/FALSE. Among other words they are categories.
MISSING_WORDS = ["", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "<na>", "\\n", "?", ".", "-", "--"]
MISSING_WORDS += ["#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"]  # a spreadsheet's failed formulas


@dataclass(frozen=True)
class BooleanSpelling:
    true: str = "true"
    false: str = "false"

    def parse(self, texts: pl.Series) -> pl.Series:
        words = texts.str.strip_chars().str.to_lowercase()
        return words.replace_strict({"true": True, "false": False}, default=None, return_dtype=pl.Boolean)

    def spell(self, values: pl.Series) -> pl.Series:
        return values.replace_strict({True: self.true, False: self.false}, default=None, return_dtype=pl.String)


Form = NumberSpelling | DateSpelling | BooleanSpelling


@dataclass(frozen=True)
class Spelling:
    """A column's written form. With no `form` it is plain text."""

    form: Form | None = None
    missing: str = ""

    def spell(self, values: pl.Series) -> pl.Series:
        """The values as text. Missing values stay null unless they had a word of their own."""
        texts = self.form.spell(values) if self.form else values.cast(pl.String)
        return texts.fill_null(self.missing) if self.missing else texts


def default_form(values: pl.Series) -> Form | None:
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


def parse_columns(
    columns: Sequence[pl.Series], *, na: Sequence[str] = (), decimal: str | None = None, separator: str = ","
) -> list[tuple[pl.Series, Spelling]]:
    """Type each column of text. What one column leaves open, the table's other columns settle."""
    candidates = [_candidates(filled_texts(texts, na), decimal) for texts in columns]
    votes = Counter(_convention(forms[0]) for forms in candidates if len(forms) == 1)
    parsed = []
    for texts, forms in zip(columns, candidates, strict=True):
        form = _settle(forms, votes, filled_texts(texts, na), separator) if len(forms) > 1 else next(iter(forms), None)
        if isinstance(form, DateSpelling) and form.mixed_offsets:
            warn(f"Column {texts.name!r} mixes time-zone offsets; its times are given in UTC.")
        parsed.append(parse_as(texts, form, na))
    return parsed


def parse_as(texts: pl.Series, form: Form | None, na: Sequence[str] = ()) -> tuple[pl.Series, Spelling]:
    """Read texts in one form. What does not fit the form becomes missing."""
    stripped = texts.str.strip_chars()
    values = (form.parse(texts) if form else texts).set(stripped.is_in(["", *na]).fill_null(False), None)
    if isinstance(form, NumberSpelling) and na:
        codes = pl.Series(list(na), dtype=pl.String).str.replace(",", ".").cast(pl.Float64, strict=False)
        values = values.set(values.cast(pl.Float64).is_in(codes.drop_nulls().to_list()).fill_null(False), None)
    words = stripped.filter(values.is_null()).fill_null("").mode().sort()
    return values, Spelling(form, words[0] if len(words) else "")


def misfits(texts: pl.Series, form: Form, na: Sequence[str] = ()) -> pl.Series:
    """The distinct texts that are neither missing nor readable in this form."""
    filled = filled_texts(texts, na)
    return filled.filter(form.parse(filled).is_null())


def filled_texts(texts: pl.Series, na: Sequence[str]) -> pl.Series:
    distinct = texts.drop_nulls().unique(maintain_order=True).str.strip_chars()
    return distinct.filter(~distinct.str.to_lowercase().is_in(MISSING_WORDS) & ~distinct.is_in(list(na)))


def _candidates(texts: pl.Series, decimal: str | None) -> list[Form]:
    if texts.is_empty():
        return []
    lowered = texts.str.to_lowercase()
    if lowered.is_in(["true", "false"]).all():
        style = str.upper if texts[0].isupper() else str.lower if texts[0].islower() else str.title
        return [BooleanSpelling(style("true"), style("false"))]
    if not texts.str.contains("[0-9]|(?i:inf)").all():
        return []
    if dates := find_date_spellings(texts):
        return list(dates)
    numbers = [form for mark in decimal or ".," if (form := find_number_spelling(texts, mark))]
    marked = texts.str.contains("[.,]").any()
    return list(numbers if marked else numbers[:1])


def _convention(form: Form) -> str:
    """What a form says of the whole table: its decimal mark, or whether days come before months."""
    if isinstance(form, NumberSpelling):
        return "" if form.integer and form.thousands not in (".", ",") else form.mark
    if isinstance(form, DateSpelling) and (first := re.match(r"%-?([dm]).%-?[dm]", form.pattern)):
        return first[1]
    return ""


def _settle(forms: list[Form], votes: Counter[str], texts: pl.Series, separator: str) -> Form:
    backed = [form for form in forms if _convention(form) and votes[_convention(form)]]
    if len(backed) == 1:
        return backed[0]
    first, second = forms[:2]
    if isinstance(first, NumberSpelling):
        example = texts.filter(texts.str.contains("[.,]"))[0]
        if separator != "," and ("," in example or (separator == ";" and not first.decimals)):
            raise TabtwinError(
                f"In column {texts.name!r}, {example} could have a decimal mark or a thousands separator. "
                "Name the decimal mark with --decimal . or --decimal ,"
            )
        return first
    if not isinstance(first, DateSpelling) or not _convention(first) or "." in first.pattern[:4]:
        return first
    # Monthly dates keep their day fixed, which makes the reading with fewer distinct days likelier.
    chosen = min(first, second, key=lambda form: form.parse(texts).dt.day().n_unique() > 1)
    if isinstance(chosen, DateSpelling):
        warn(
            f"In column {texts.name!r} the day and the month could be either way round; it was read as "
            f"{chosen.pattern}. If that is wrong, set the column's format in a schema file."
        )
    return chosen
