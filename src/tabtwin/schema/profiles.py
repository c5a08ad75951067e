"""What one column's name and values say about whether it could name or describe people."""

import functools
from dataclasses import dataclass

import numpy as np
import polars as pl

from tabtwin.agreement import MISSING, CodedColumn, folded_texts
from tabtwin.arrays import Floats, Ints
from tabtwin.schema import headers
from tabtwin.schema.headers import Header
from tabtwin.schema.personal_data import NOBODY, PersonalShape, name_words, personal_shape

SEXES = {"m", "f", "w", "male", "female", "man", "woman", "men", "women", "boy", "girl"}
EXAMINED_VALUES = 2_000
DATE_OR_TIME = r"\d:\d\d|^\d{4}[-/.]\d\d?[-/.]\d\d?$|^\d\d?[-/.]\d\d?[-/.]\d{2,4}$"
SPOT_GAP = 2e-4
SPOT_WIDTH = 1e-3  # in degrees: about twenty metres, and a hundred
OLDEST = 120  # in years; ages are as evenly spread as a counter
DAYS_A_YEAR = 365.25


def key_groups(values: pl.Series, codes: Ints, nobody: list[str]) -> Ints:
    """A key's codes, with -1 where the cell is empty or holds a word such as `unknown`."""
    unnamed = codes == MISSING
    if values.dtype == pl.String or values.dtype.is_integer():
        held, rows = np.unique(codes, return_index=True)
        is_nobody = folded_texts(values.gather(rows)).is_in([*NOBODY, *nobody]).fill_null(True).to_numpy()
        unnamed = np.isin(codes, held[is_nobody])
    return np.where(unnamed, -1, codes)


def _spots(degrees: pl.Series) -> pl.Series:
    """Each coordinate as the lowest of the run of close ones that it is in. A long run is cut into pieces."""
    distinct = degrees.drop_nulls().unique().sort().to_numpy()
    starts = distinct[np.diff(distinct, prepend=-np.inf) > SPOT_GAP]
    values = degrees.to_numpy()
    start = starts[np.searchsorted(starts, values, "right") - 1]
    return pl.Series(degrees.name, start + (values - start) // SPOT_WIDTH * SPOT_WIDTH, nan_to_null=True)


@dataclass(frozen=True, eq=False)
class Profile:
    values: pl.Series

    @property
    def name(self) -> str:
        return self.values.name

    @functools.cached_property
    def header(self) -> Header:
        return Header(self.name)

    @functools.cached_property
    def coded(self) -> CodedColumn:
        # A position that is measured anew for each row is never quite the same.
        is_position = self.header.has(headers.COORDINATE_WORDS) and self.is_position
        if is_position and len(self._distinct) > 0.8 * self.values.count():
            return CodedColumn.of(_spots(self.values))
        return CodedColumn.of(self.values)

    @functools.cached_property
    def groups(self) -> Ints:
        return key_groups(self.values, self.coded.codes, [])

    @functools.cached_property
    def sizes(self) -> Ints:
        """The rows of each value that could name someone."""
        counts = np.bincount(self.groups[self.groups >= 0])
        return counts[counts > 0]

    @functools.cached_property
    def _distinct(self) -> pl.Series:
        return self.values.drop_nulls().unique().sort()

    @functools.cached_property
    def _texts(self) -> pl.Series:
        return self._distinct.gather_every(len(self._distinct) // EXAMINED_VALUES + 1).cast(pl.String)

    @functools.cached_property
    def is_whole(self) -> bool:
        dtype = self.values.dtype
        if dtype.is_float():
            return bool(((self._distinct == self._distinct.round()) & (self._distinct.abs() < 2**53)).all())
        return dtype.is_integer()

    @property
    def is_text(self) -> bool:
        return self.values.dtype == pl.String

    @property
    def is_date(self) -> bool:
        return self.values.dtype in (pl.Date, pl.Datetime)

    @functools.cached_property
    def shape(self) -> PersonalShape | None:
        return personal_shape(self.values)

    @property
    def is_birth(self) -> bool:
        """A day of birth. A year of birth is only an age."""
        return self.header.has(headers.BIRTH_WORDS) and (self.is_date or self.coded.distinct > 150)

    @property
    def is_age(self) -> bool:
        return self.header.has(headers.AGE_WORDS | headers.BIRTH_WORDS)

    @property
    def is_position(self) -> bool:
        """A coordinate that is fine enough to tell one house from the next."""
        if not self.values.dtype.is_float() or not 0 < np.abs(self._numbers).max(initial=0) <= 180:
            return False
        return bool((self._numbers.round(4) != self._numbers).mean() > 0.5)

    @functools.cached_property
    def is_sex(self) -> bool:
        if not 2 <= self.coded.distinct <= 5 or self.values.dtype.is_temporal():
            return False
        spelled = set(self._texts.str.strip_chars().str.to_lowercase())
        return self.header.has(headers.SEX_WORDS) or len(spelled & SEXES) >= max(len(spelled) - 1, 2)

    @property
    def is_code(self) -> bool:
        """Texts with digits in them and next to no spaces, as keys are and words are not."""
        if not self.is_text:
            return False
        coded = self._texts.str.contains(r"^\S*\d\S*( \S+)?$") & ~self._texts.str.contains(DATE_OR_TIME)
        return coded.sum() > 0.6 * len(self._texts)

    @property
    def is_even(self) -> bool:
        """Whether no value has a large part of the rows, as the commonest diagnosis or product does."""
        return bool(np.sort(self.sizes)[-min(2, len(self.sizes))] <= max(0.02, 3 / len(self.sizes)) * self.sizes.sum())

    @property
    def looks_issued(self) -> bool:
        """Whether the values look handed out one by one: long codes, or numbers far apart that are not round."""
        if self.is_text:
            lengths = self._texts.str.len_chars()
            numbered = self._texts.str.replace(r"\d+", "#").n_unique() <= 2 and self._texts.str.contains(r"^\D").all()
            long = self._texts.str.count_matches(r"[^\W_]").to_numpy().min() >= 6 and lengths.n_unique() <= 3
            return self.is_code and bool(numbered or long)
        if not self.is_long_number:
            return False
        digits = np.floor(np.log10(np.maximum(self._numbers, 1)))
        one_length = (digits == np.median(digits)).mean() >= 0.95
        span = np.ptp(self._numbers)
        density = len(self._numbers) / span
        far_apart = density < 0.1 and self.sizes.mean() > 1.1 + 5 * density
        counted_from_far = density > 0.5 and self._numbers[0] > 5 * span
        return bool((far_apart or counted_from_far) and (one_length or self._is_evenly_spread))

    @functools.cached_property
    def _numbers(self) -> Floats:
        return self._distinct.cast(pl.Float64).to_numpy()

    @property
    def _is_evenly_spread(self) -> bool:
        places = (self._numbers - self._numbers[0]) / np.ptp(self._numbers)
        return bool(np.abs(places - np.linspace(0, 1, len(places))).max() < 0.12)

    @property
    def is_long_number(self) -> bool:
        """Whole numbers, mostly of five digits or more, that are not round as amounts are."""
        if not self.is_whole or len(self._numbers) < 2:
            return False
        return bool(
            self._numbers[0] >= 0
            and np.median(self._numbers) >= 10_000
            and (self._numbers % 5).astype(bool).mean() > 0.5
        )

    @property
    def is_counter(self) -> bool:
        """Whole numbers with few holes and rows all along, as from counting people off. Some quantities look so too."""
        if not self.is_whole or len(self._numbers) < 2 or self._numbers[0] < 0:
            return False
        if self._numbers[0] > 2 and self._numbers[-1] <= OLDEST:
            return False
        shares = np.cumsum(self.coded.counts[1:]) / self.coded.counts[1:].sum()
        is_flat = np.abs(shares - np.linspace(0, 1, len(shares))).max() < 0.25
        return bool(np.ptp(self._numbers) < 5 * len(self._numbers) and self._is_evenly_spread and is_flat)

    @property
    def comes_in_runs(self) -> bool:
        """Whether the rows of each value stand together in the file."""
        return bool(np.count_nonzero(np.diff(self.coded.codes)) < 1.05 * self.coded.distinct)

    @property
    def looks_like_names(self) -> bool:
        """Two or three capitalised words each, and in great variety: names, if not known ones."""
        if not self.is_text:
            return False
        names = [words for text in self._texts if text[:1].isupper() and 2 <= len(words := name_words(text) or []) <= 3]
        titled = self._texts.str.contains(r"^(\p{Lu}\S*,? ){1,2}\p{Lu}\S*$").sum() > 0.9 * len(self._texts)
        return titled and min(len({words[end] for words in names}) for end in (0, -1)) > 0.3 * len(self._texts)

    @property
    def looks_like_handles(self) -> bool:
        """Single words of many lengths, of which some end in digits, as people choose them for themselves."""
        if not self.is_text or self._texts.str.contains(r"\s").any():
            return False
        numbered = self._texts.str.contains(r"\p{L}{3}.*\d$").sum()
        return bool(0.15 < numbered / len(self._texts) < 0.85 and self._texts.str.len_chars().n_unique() > 5)

    @property
    def is_regular(self) -> bool:
        """Whether the values are mostly one fixed step apart, as the days or the hours of a calendar are."""
        if not self.coded.ordered:
            return not self.is_code or self.is_even
        steps = self._distinct.to_physical().cast(pl.Float64).diff().drop_nulls()
        return bool(len(steps) and steps.value_counts(name="\0count")["\0count"].to_numpy().max() > 0.3 * len(steps))

    @property
    def is_scattered_days(self) -> bool:
        """Few days out of decades, and no calendar's: days of birth have that look."""
        if not self.is_date or len(self._distinct) < 2:
            return False
        days = (self._distinct[-1] - self._distinct[0]).days
        return bool(days > 25 * DAYS_A_YEAR and days > 10 * len(self._distinct) and not self.is_regular)
