"""How a column of numbers is spelled as text: marks, padding, decimals and units."""

import re
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import polars as pl

# A currency sign before the digits or a currency or percent sign after them.
AFFIXED = re.compile(r"-?([$€£¥₹] ?)?[-+]?[\d.,'\u00a0\u202f ]*\d(\s?[%$€£¥₹])?")
GROUP_MARKS = {".": [",", "'", " ", "\u00a0", "\u202f"], ",": [".", "'", " ", "\u00a0", "\u202f"]}
Negative = Literal["-$#", "$-#", "($#)", "$(#)", "$#-"]  # $ stands for the prefix, and # for the digits
SMALLEST_POSITIONAL = 1e-12  # below this, the zeros would hide the digits


@dataclass(frozen=True)
class Limit:
    """A censored value at one end of the scale, such as 90+. It stands for `value` and all beyond it."""

    text: str
    value: float
    upper: bool

    def covers(self, values: pl.Series) -> pl.Series:
        return (values >= self.value if self.upper else values <= self.value).fill_null(False)


@dataclass(frozen=True)
class NumberSpelling:
    form: Literal["number"] = field(default="number", kw_only=True)
    integer: bool = False
    decimals: int = 0  # that a value is padded to; one with more keeps them
    width: int = 0  # digits that the whole part is zero-padded to
    bare_zero: bool = False  # zero itself is not padded
    mark: str = "."
    thousands: str = ""
    prefix: str = ""
    suffix: str = ""
    exponent: str = ""  # "e" or "E" when every value is in scientific notation
    negative: Negative = "-$#"
    limits: tuple[Limit, ...] = ()  # of each end, the innermost first

    def plain(self, texts: pl.Series) -> pl.Series:
        """The same numbers with no units or grouping, and a decimal point. Misplaced groups give null."""
        texts = texts.str.strip_chars()
        if self.negative != "-$#":
            texts = with_minus_signs(texts)
        if self.prefix:
            texts = texts.str.replace(f"^([-+]?){pl.escape_regex(self.prefix.strip())} ?", "${1}")
        if self.suffix:
            texts = texts.str.strip_suffix(self.suffix.strip()).str.strip_chars_end()
        if self.thousands:
            is_misplaced = ~texts.str.contains(number_pattern(self.mark, self.thousands)).fill_null(True)
            texts = texts.set(is_misplaced, None).str.replace_all(self.thousands, "", literal=True)
        return texts if self.mark == "." else texts.str.replace(self.mark, ".", literal=True)

    def parse(self, texts: pl.Series) -> pl.Series:
        values = self.plain(texts).cast(pl.Int64 if self.integer else pl.Float64, strict=False)
        for limit in self.limits:
            is_limit = (texts.str.strip_chars() == limit.text).fill_null(False)
            values = values.set(is_limit, int(limit.value) if self.integer else limit.value)
        return values

    def spell(self, values: pl.Series) -> pl.Series:
        texts = self._spell_numbers(values)
        for limit in self.limits:
            texts = texts.set(limit.covers(values), limit.text)
        return texts

    def _spell_numbers(self, values: pl.Series) -> pl.Series:
        if self.exponent:
            form = f".{self.decimals}{self.exponent}"
            texts = [None if value is None else format(value, form).replace(".", self.mark) for value in values]
            return (self.prefix + pl.Series(texts, dtype=pl.String) + self.suffix).alias(values.name)
        parts = pl.col("text").str.strip_prefix("-").str.split_exact(".", 1)
        whole = parts.struct[0]
        if self.width:
            whole = pl.when((whole == "0") & self.bare_zero).then(whole).otherwise(whole.str.zfill(self.width))
        if self.thousands:
            grouped = whole.str.reverse().str.replace_all(r"(\d{3})", "${1}" + self.thousands)
            whole = grouped.str.strip_suffix(self.thousands).str.reverse()
        fraction = parts.struct[1].fill_null("").str.strip_chars_end("0").str.pad_end(self.decimals, "0")
        digits = whole + pl.when(fraction == "").then(pl.lit("")).otherwise(pl.lit(self.mark) + fraction)
        is_tiny_or_infinite = pl.col("text").str.contains("e|inf")
        scientific = pl.col("text").str.strip_prefix("-").str.replace(".", self.mark, literal=True)
        digits = pl.when(is_tiny_or_infinite).then(scientific).otherwise(digits)
        before, after = self.negative.split("#")
        is_negative = pl.col("text").str.starts_with("-")
        text = pl.concat_str(
            pl.when(is_negative).then(pl.lit(before.replace("$", self.prefix))).otherwise(pl.lit(self.prefix)),
            digits,
            pl.when(is_negative).then(pl.lit(self.suffix + after)).otherwise(pl.lit(self.suffix)),
        )
        return _positional(values).to_frame("text").select(text.alias(values.name)).to_series()


def with_minus_signs(texts: pl.Series) -> pl.Series:
    """(12.00), $(12.00) and 12.00- with a minus sign at the front."""
    return texts.str.replace(r"^([^\d(]*)\((.+)\)$", "-${1}${2}").str.replace(r"^([^-]+)-$", "-${1}")


def number_pattern(mark: str, thousands: str) -> str:
    whole = f"[0-9]+|[1-9][0-9]{{0,2}}([{thousands}][0-9]{{3}})+" if thousands else "[0-9]+"
    return f"^[-+]?((({whole})([{mark}][0-9]*)?|[{mark}][0-9]+)([eE][-+]?[0-9]{{1,3}})?|(?i:inf|infinity))$"


def _positional(values: pl.Series) -> pl.Series:
    """The shortest digits that give each value back, with an exponent only for the tiniest."""
    texts = values.cast(pl.String)
    scientific = (texts.str.contains("e", literal=True) & (values.abs() >= SMALLEST_POSITIONAL)).arg_true()
    if scientific.is_empty():
        return texts
    return texts.scatter(scientific, [np.format_float_positional(value) for value in values.gather(scientific)])


def find_plain_spelling(texts: pl.Series, decimal: str | None) -> NumberSpelling | None:
    """A quick answer for numbers as programs write them, where the first shows that they can be nothing else."""
    if re.fullmatch(r"-?(0|[1-9][0-9]{0,6})", texts[0]) and texts.str.contains(r"^-?(0|[1-9][0-9]{0,17})$").all():
        return NumberSpelling(integer=True, mark=decimal or ".")
    is_fraction = re.fullmatch(r"-?(0|[1-9][0-9]*)\.([0-9]{1,2}|[0-9]{4,})", texts[0])  # 1.234 may be a thousand
    plain = r"^-?(0|[1-9][0-9]*)(\.[0-9]+)?(e[-+]?[0-9]{1,3})?$"
    if decimal == "," or not is_fraction or not texts.str.contains(plain).all():
        return None
    positional = texts.filter(~texts.str.contains("e", literal=True))
    return NumberSpelling(decimals=_padded_decimals(positional))


def _padded_decimals(texts: pl.Series) -> int:
    """The number of decimals to pad to, by which most texts come back as they are."""
    fractions = texts.str.extract(r"\.([0-9]*)").fill_null("")
    written = fractions.str.len_bytes().to_numpy()
    is_padded = fractions.str.ends_with("0").to_numpy()
    padded = np.bincount(written, is_padded)
    plain = np.bincount(written, ~is_padded)
    scores = padded + np.cumsum(plain[::-1])[::-1]
    return int(max(scores.argmax(), written.min()))


def find_number_spelling(texts: pl.Series, mark: str) -> NumberSpelling | None:
    """The spelling under which every one of these stripped texts is a number with this decimal mark."""
    affixes = AFFIXED.fullmatch(texts[0])
    prefix, suffix = (affixes[1] or "", affixes[2] or "") if affixes else ("", "")
    if not (texts.str.contains(prefix, literal=True).all() and texts.str.ends_with(suffix).all()):
        return None
    bare = NumberSpelling(prefix=prefix, suffix=suffix).plain(texts)
    thousands = next((group for group in GROUP_MARKS[mark] if bare.str.contains(group, literal=True).any()), "")
    infinite = bare.str.contains("^[-+]?(?i:inf|infinity)$")
    bare = bare.filter(~infinite)
    if bare.is_empty() or not bare.str.contains(number_pattern(mark, thousands)).all():
        return None
    digits = NumberSpelling(mark=mark, thousands=thousands).plain(bare)
    integer = not (infinite.any() or digits.str.contains("[.eE]").any())
    # Phone numbers, and digit strings too long for 64 bits, are labels and not quantities.
    if integer and (digits.str.contains(r"^\+[0-9]{8}").any() or digits.cast(pl.Int64, strict=False).has_nulls()):
        return None
    padding = _zero_padding(digits.str.extract("([0-9]*)($|[.eE])"))
    if padding is None:
        return None
    scientific = digits.str.contains("[eE]")
    decimals = digits.str.extract(r"\.([0-9]*)").fill_null("").str.len_bytes()
    exponent = ("E" if "E" in digits[0] else "e") if scientific.all() else ""
    fewest = decimals.to_numpy().max() if exponent else _padded_decimals(digits.filter(~scientific))
    width, bare_zero = padding
    return NumberSpelling(
        integer=integer,
        decimals=int(fewest),
        width=width,
        bare_zero=bare_zero,
        mark=mark,
        thousands=thousands,
        prefix=prefix,
        suffix=suffix,
        exponent=exponent,
    )


def _zero_padding(wholes: pl.Series) -> tuple[int, bool] | None:
    """The padded width and whether zero is bare. None where "1" and "01" may be different labels."""
    padded = wholes.filter(wholes.str.contains("^0[0-9]"))
    if padded.is_empty():
        return 0, False
    width = len(padded[0])
    regular = (padded.str.len_bytes() == width).all() and ((wholes.str.len_bytes() >= width) | (wholes == "0")).all()
    return (width, "0" in wholes) if regular else None
