"""One column in the training rows, the holdout and the twin, stacked in that order."""

import functools
from dataclasses import dataclass

import numpy as np
import polars as pl

from tabtwin.arrays import Bools, Floats, Ints
from tabtwin.columns.suppression import PLACEHOLDER
from tabtwin.schema.headers import Header
from tabtwin.schema.known_names import all_names
from tabtwin.schema.personal_data import PersonalShape, personal_shape
from tabtwin.schema.tokens import hold_tokens, is_opaque

TRAIN, HOLDOUT, TWIN = range(3)
BLANK = 0
MICROSECONDS_A_DAY = 86_400e6
MOST_DECIMALS = 6
EXAMINED = 500  # distinct values
# Each pattern, in this order, is replaced to leave the look of a text.
LOOKS = [
    (r"(?s)^[\[{].*", "{"),
    (r"^\S+@\S+$", "@"),
    (r"^https?://\S+$|^\S+/\S+\.[a-z]{3,4}$", "/"),
    (r"(?s)^\D{2,}$|^.*\p{L}{2}.*\s.*\p{L}{2}.*$", "a"),
    (r"[\p{L}\d]+", "a"),
]


@dataclass(frozen=True, eq=False)
class Cells:
    name: str
    values: pl.Series
    sides: Ints
    origin: str = ""  # the foreign key or the group that it comes from; none for a table's own column
    sources: tuple[str, ...] = ()  # the table's own columns that it stands for, if it is derived
    is_total: bool = False  # a count or a sum over other rows

    @property
    def columns(self) -> tuple[str, ...]:
        return self.sources or (self.name,)

    @functools.cached_property
    def header(self) -> Header:
        return Header(self.name)

    @functools.cached_property
    def real(self) -> slice:
        """The training rows."""
        return slice(int(np.searchsorted(self.sides, HOLDOUT)))

    @functools.cached_property
    def twin(self) -> slice:
        return slice(int(np.searchsorted(self.sides, TWIN)), None)

    @property
    def is_text(self) -> bool:
        return self.values.dtype == pl.String

    @functools.cached_property
    def is_suppressed(self) -> Bools:
        """The cells that stand for any rare label."""
        if not self.is_text:
            return np.zeros(len(self.values), bool)
        found: Bools = self.values.str.starts_with(PLACEHOLDER).fill_null(False).to_numpy()
        return found & ~found[self.real].any()

    @functools.cached_property
    def codes(self) -> Ints:
        """From 1, in the order of the values. A suppressed label is BLANK, since it equals no other."""
        codes = self.values.rank("dense").fill_null(BLANK).cast(pl.Int32).to_numpy()
        return np.where(self.is_suppressed, BLANK, codes)

    @functools.cached_property
    def is_filled(self) -> Bools:
        return np.asarray(self.values.is_not_null().to_numpy())

    @functools.cached_property
    def counts(self) -> Ints:
        """The training rows of each code, with none for BLANK."""
        counts = np.bincount(self.codes[self.real], minlength=self.codes.max(initial=0) + 1)
        counts[BLANK] = 0
        return counts

    @functools.cached_property
    def distinct(self) -> int:
        return int(np.count_nonzero(self.counts))

    @functools.cached_property
    def filled(self) -> int:
        return int(self.counts.sum())

    @property
    def is_unique(self) -> bool:
        return self.distinct == self.filled > 0

    @functools.cached_property
    def agreement(self) -> float:
        """The chance that two filled training cells are equal."""
        return float(self.counts @ (self.counts - 1.0)) / max(self.filled * (self.filled - 1), 1)

    @functools.cached_property
    def new_share(self) -> float:
        """Of the twin's filled cells, those with a value that no training row has."""
        codes = self.codes[self.twin]
        codes = codes[codes != BLANK]
        return float((self.counts[codes] == 0).mean()) if len(codes) else 0.0

    @functools.cached_property
    def groups(self) -> Ints:
        """A number for each value on each side, or -1 for a blank."""
        return np.where(self.codes == BLANK, -1, 3 * self.codes.astype(np.int64) + self.sides)

    @property
    def is_quantity(self) -> bool:
        return self.values.dtype.is_numeric() or self.values.dtype.is_temporal()

    @functools.cached_property
    def numbers(self) -> Floats:
        """Of a quantity. Times count in days."""
        values = self.values
        if values.dtype in (pl.Date, pl.Datetime):
            values = values.dt.epoch("us") / MICROSECONDS_A_DAY
        elif values.dtype.is_temporal():
            values = values.cast(pl.Duration).dt.total_microseconds() / MICROSECONDS_A_DAY
        numbers = values.cast(pl.Float64).to_numpy()
        return np.where(np.abs(numbers) < np.finfo(np.float32).max, numbers, np.nan)

    @functools.cached_property
    def step(self) -> float:
        """To which a quantity's training values are rounded; 0 if they are not."""
        numbers = self.numbers[self.real]
        numbers = numbers[~np.isnan(numbers)][: 10 * EXAMINED]
        steps = [10.0**-decimals for decimals in range(MOST_DECIMALS + 1)]
        for step in [1, 1 / 24, 1 / 1_440, 1 / 86_400] if self.values.dtype.is_temporal() else steps:
            if np.allclose(numbers / step, np.round(numbers / step), 0, 1e-3):
                return step
        return 0.0

    @property
    def is_discrete(self) -> bool:
        """Whether it could name things: a text or a whole number."""
        return self.is_text or (self.values.dtype.is_numeric() and self.step == 1)

    @functools.cached_property
    def texts(self) -> pl.Series:
        """As other tables would have the same values."""
        texts = _cast(self.values, pl.String())
        return texts.str.strip_suffix(".0") if self.values.dtype.is_float() else texts

    @functools.cached_property
    def examples(self) -> pl.Series:
        """Some distinct training values, as text."""
        return self.texts[self.real].drop_nulls().unique(maintain_order=True).head(EXAMINED)

    @functools.cached_property
    def looks(self) -> pl.Series:
        distinct = self.values.unique().drop_nulls()
        looks = distinct.str.slice(0, 200)
        for pattern, look in LOOKS:
            looks = looks.str.replace_all(pattern, look)
        return self.values.replace_strict(distinct, looks, default=None)

    @functools.cached_property
    def shape(self) -> PersonalShape | None:
        return personal_shape(self.values[self.real].alias(self.name))

    @functools.cached_property
    def is_opaque(self) -> bool:
        return self.is_text and 2 * is_opaque(self.examples).sum() > len(self.examples)

    def hold_tokens(self, logins: frozenset[str]) -> bool:
        return self.is_text and 2 * hold_tokens(self.examples, logins).sum() > len(self.examples)

    @functools.cached_property
    def are_known_names(self) -> bool:
        if not self.is_text:
            return False
        names = all_names()
        words = [text.casefold() for text in self.examples]
        return 2 * sum(word in names.given or word in names.family for word in words) > len(words)

    def label(self, code: int) -> str:
        return str(self.texts[int(np.argmax(self.codes == code))])[:60]


def _cast(values: pl.Series, wanted: pl.DataType) -> pl.Series:
    is_spelled = values.dtype == pl.Duration and wanted == pl.String  # Polars has no cast for it
    return values.dt.to_string() if is_spelled else values.cast(wanted, strict=False)


def stacked(name: str, parts: list[pl.Series], sides: Ints) -> Cells:
    """A side whose cells are of another sort than the real ones has them as text, and so has every other."""
    wanted = parts[TRAIN].dtype
    if any(one.count() and one.dtype != wanted for one in parts):
        are_numbers = all(one.dtype.is_numeric() or not one.count() for one in parts)
        wanted = pl.Float64() if are_numbers else pl.String()
    values = pl.concat([_cast(one, wanted) for one in parts], rechunk=True)
    if wanted == pl.String:
        values = values.str.strip_chars().replace("", None)
    return Cells(name, values.fill_nan(None) if wanted.is_float() else values, sides)
