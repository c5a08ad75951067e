"""Numbers that are written in several units: $56.7M beside $800K, 27:10:05, 5'11", and years as 2019/20."""

import itertools
import re
from dataclasses import dataclass, field, replace
from typing import Literal

import polars as pl

from tabtwin.notations.numbers import NumberSpelling

STYLE_SAMPLE = 200
SIGNIFICANT_DIGITS = 13  # 56.7 times a million is not quite 56,700,000
Omission = Literal["none", "leading", "zeros"]


@dataclass(frozen=True)
class Magnitude:
    factor: float
    number: NumberSpelling  # its suffix names the magnitude
    decimals: int  # the most written


@dataclass(frozen=True)
class ScaledSpelling:
    """Each value is written in the largest of the magnitudes that it reaches."""

    form: Literal["scaled"] = field(default="scaled", kw_only=True)
    magnitudes: tuple[Magnitude, ...]  # the smallest first

    def parse(self, texts: pl.Series) -> pl.Series:
        values = pl.Series(texts.name, [None] * len(texts), pl.Float64)
        for magnitude in self.magnitudes:
            own = replace(magnitude.number, integer=False).parse(texts) * magnitude.factor
            values = values.fill_null(own.round_sig_figs(SIGNIFICANT_DIGITS))
        return values

    def spell(self, values: pl.Series) -> pl.Series:
        texts = values.clear(len(values)).cast(pl.String)
        rounded = values
        for magnitude in self.magnitudes:
            own = (values / magnitude.factor).round(magnitude.decimals) + 0.0
            # 999.7K rounds to 1000K, which is 1.0M.
            is_reached = texts.is_null() | (rounded.abs() >= magnitude.factor)
            texts = magnitude.number.spell(own).zip_with(is_reached, texts)
            rounded = (own * magnitude.factor).zip_with(is_reached, rounded)
        return texts


@dataclass(frozen=True)
class CompoundSpelling:
    """Whole units and then smaller ones, each followed by its mark. The value is in the unit of size 1."""

    form: Literal["compound"] = field(default="compound", kw_only=True)
    marks: tuple[str, ...]
    sizes: tuple[int, ...]
    prefix: str = ""
    first_width: int = 1
    width: int = 2
    omits: Omission = "none"  # which units are left out when they are zero
    decimals: int = 0

    def parse(self, texts: pl.Series) -> pl.Series:
        texts = texts.str.strip_chars()
        is_clock = ":" in self.marks
        marks = [pl.escape_regex(mark.strip()) for mark in self.marks]
        # With colons only the place tells the unit, so lazy groups fill from the right.
        units = "".join(rf"(?:(\d{{1,9}}) ?{mark} ?){'??' if is_clock else '?'}" for mark in marks[:-1])
        last = r"(\d\d(?:\.\d+)?)" if is_clock else rf"(?:(\d{{1,9}}(?:\.\d+)?) ?{marks[-1]})?"
        groups = texts.str.extract_groups(f"^-?{self.prefix}{units}{last}$").struct.unnest().cast(pl.Float64)
        amounts = [pl.nth(place) * size for place, size in enumerate(self.sizes)]
        is_read = pl.any_horizontal(pl.nth(range(len(self.sizes) - is_clock)).is_not_null())
        for place in range(1, len(self.sizes)):
            is_read &= (pl.nth(place - 1).is_null() | (amounts[place] < self.sizes[place - 1])).fill_null(True)
        sign = 1 - 2 * texts.str.starts_with("-").cast(pl.Int64)
        total = groups.select(pl.when(is_read).then(pl.sum_horizontal(amounts))).to_series() * sign
        return (total.round(self.decimals) if self.decimals else total.round().cast(pl.Int64)).alias(texts.name)

    def spell(self, values: pl.Series) -> pl.Series:
        texts = {value: self._text(value) for value in values.drop_nulls().unique()}
        return values.replace_strict(texts, default=None, return_dtype=pl.String)

    def _text(self, value: float) -> str:
        rest = round(abs(value) / self.sizes[-1], self.decimals) * self.sizes[-1]
        fields = []
        for size, mark in zip(self.sizes[:-1], self.marks, strict=False):
            count, rest = divmod(rest, size)
            fields.append((count, mark, 0))
        fields.append((rest / self.sizes[-1], self.marks[-1], self.decimals))
        if self.omits == "zeros":
            fields = [one for one in fields if one[0]] or fields[-1:]
        while self.omits == "leading" and len(fields) > 1 + (":" in self.marks) and not fields[0][0]:
            del fields[0]
        widths = [self.first_width, *[self.width] * len(fields)]
        text = "".join(
            f"{count:0{width + decimals + bool(decimals)}.{decimals}f}{mark}"
            for (count, mark, decimals), width in zip(fields, widths, strict=False)
        )
        return "-" * (value < 0) + self.prefix + text.rstrip()


COMPOUNDS = [
    CompoundSpelling((":", ""), (60, 1)),
    CompoundSpelling((":", ":", ""), (3_600, 60, 1)),
    CompoundSpelling((" days ", ":", ":", ""), (86_400, 3_600, 60, 1)),
    CompoundSpelling(("h ", "m"), (60, 1)),
    CompoundSpelling(("h", "m"), (60, 1)),
    CompoundSpelling(("h ", "min"), (60, 1)),
    CompoundSpelling((" h ", " min"), (60, 1)),
    CompoundSpelling((" hr ", " min"), (60, 1)),
    CompoundSpelling(("h ", "m ", "s"), (3_600, 60, 1)),
    CompoundSpelling(("h", "m", "s"), (3_600, 60, 1)),
    CompoundSpelling(("d ", "h ", "m"), (1_440, 60, 1)),
    CompoundSpelling(("H", "M", "S"), (3_600, 60, 1), prefix="PT"),
    CompoundSpelling(("'", '"'), (12, 1)),
    CompoundSpelling(("' ", '"'), (12, 1)),
    CompoundSpelling(("'", ""), (12, 1)),
    CompoundSpelling((" ft ", " in"), (12, 1)),
]


def find_compound_spellings(texts: pl.Series) -> list[CompoundSpelling]:
    """The one that reads the most texts, in the style that gives the most back."""
    if not texts.str.contains(r"\d[^\d.,]+\d").any():
        return []
    sample = texts.gather_every(len(texts) // STYLE_SAMPLE + 1)
    read = [one.parse(texts).count() if one.parse(sample).count() else 0 for one in COMPOUNDS]
    if not max(read):
        return []
    decimals = texts.str.extract(r"\.(\d{1,9})").str.len_bytes().fill_null(0).to_numpy()
    omissions: list[Omission] = ["none", "leading", "zeros"]
    styles = [
        replace(one, first_width=first, width=width, omits=omits, decimals=int(decimals.max()))
        for one in itertools.compress(COMPOUNDS, [count == max(read) for count in read])
        for first, width, omits in itertools.product((1, 2), (2, 1), omissions)
        if ":" not in one.marks or (width == 2 and omits != "zeros")
    ]
    return [max(styles, key=lambda style: (style.spell(style.parse(sample)) == sample).sum())]


@dataclass(frozen=True)
class YearSpanSpelling:
    """A fiscal or school year, as the year that it starts in."""

    form: Literal["years"] = field(default="years", kw_only=True)
    prefix: str
    separator: str
    digits: int  # of the second year

    def parse(self, texts: pl.Series) -> pl.Series:
        years = texts.str.extract(r"(\d{4})").cast(pl.Int64, strict=False)
        return years.set((self.spell(years) != texts.str.strip_chars()).fill_null(False), None)

    def spell(self, values: pl.Series) -> pl.Series:
        years = values.cast(pl.Int64)
        following = (years + 1).cast(pl.String).str.slice(-self.digits)
        return (self.prefix + years.cast(pl.String) + self.separator + following).alias(values.name)


def find_year_span_spellings(texts: pl.Series) -> list[YearSpanSpelling]:
    pattern = r"^((?:[AFS]Y ?)?)[12]\d{3}( ?[-/\u2013] ?)(\d\d|\d{4})$"
    spans = [re.fullmatch(pattern, text) for text in texts.filter(texts.str.contains(pattern)).head(STYLE_SAMPLE)]
    return list(dict.fromkeys(YearSpanSpelling(span[1], span[2], len(span[3])) for span in spans if span))
