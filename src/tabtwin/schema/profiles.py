"""What one column's name and values say about whether it could name or describe people."""

import functools
from dataclasses import dataclass

import numpy as np
import polars as pl

from tabtwin.agreement import MISSING, CodedColumn, folded_texts
from tabtwin.arrays import Floats, Ints
from tabtwin.constraints.stand_ins import names_secret
from tabtwin.notations.numbers import NumberSpelling
from tabtwin.schema import headers
from tabtwin.schema.headers import Header
from tabtwin.schema.known_names import all_names, known_places
from tabtwin.schema.personal_data import NOBODY, PersonalShape, name_words, personal_shape
from tabtwin.schema.spec import FEWEST_PEOPLE
from tabtwin.schema.tokens import is_opaque
from tabtwin.tables.table import ColumnLayout

SEXES = {"m", "f", "w", "male", "female", "man", "woman", "men", "women", "boy", "girl"}
EXAMINED_VALUES = 2_000
DATE_OR_TIME = r"\d:\d\d|^\d{4}[-/.]\d\d?[-/.]\d\d?$|^\d\d?[-/.]\d\d?[-/.]\d{2,4}$"
SPOT_GAP = 2e-4
SPOT_WIDTH = 1e-3  # in degrees: about twenty metres, and a hundred
OLDEST = 120  # in years; ages are as evenly spread as a counter
DAYS_A_YEAR = 365.25
LARGEST_SHARE = 0.01  # of the rows, that one person may have without being cut down
USUAL_MULTIPLE = 3  # of the median person's rows, that any person may have
FEW_VALUES = 20
MANY_VALUES = 50
EXACT_INTEGER = 2**53
WORDS = r"^\p{L}[\p{L}\p{M} .,'&()/-]*$"
YEARS = (1700, 2100)


def key_groups(values: pl.Series, codes: Ints, nobody: list[str]) -> Ints:
    """A key's codes, with -1 where the cell is empty or holds a word such as `unknown`."""
    unnamed = codes == MISSING
    if values.dtype == pl.String or values.dtype.is_integer():
        held, rows = np.unique(codes, return_index=True)
        is_nobody = folded_texts(values.gather(rows)).is_in([*NOBODY, *nobody]).fill_null(True).to_numpy()
        unnamed = np.isin(codes, held[is_nobody])
    return np.where(unnamed, -1, codes)


def row_cap(sizes: Ints, least: int, share: float = LARGEST_SHARE) -> int:
    """How many rows of one person a fit may use: as many as `least` people have, and no large part of the table."""
    shared = np.sort(sizes)[-min(least, len(sizes))]
    return int(max(min(shared, share * sizes.sum()), USUAL_MULTIPLE * np.median(sizes)))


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
    layout: ColumnLayout | None = None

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
    def texts(self) -> pl.Series:
        """Some of the distinct values."""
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
        """A day of birth. A year of birth is only an age, and an age with decimals is a day of birth."""
        is_named_so = self.header.has(headers.BIRTH_WORDS) or (self.is_age and not self.is_whole)
        return is_named_so and (self.is_date or self.coded.distinct > 150)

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
        spelled = set(self.texts.str.strip_chars().str.to_lowercase())
        return self.header.has(headers.SEX_WORDS) or len(spelled & SEXES) >= max(len(spelled) - 1, 2)

    @property
    def is_personal(self) -> bool:
        return self.is_sex or self.is_birth or bool(self.shape)

    @property
    def is_secret(self) -> bool:
        return self.is_text and names_secret(self.name) and bool((self.texts.str.len_chars() > 5).all())

    @property
    def is_opaque(self) -> bool:
        return self.is_text and 2 * is_opaque(self.texts).sum() > len(self.texts)

    @property
    def is_unique(self) -> bool:
        return len(self.sizes) >= max(0.98 * self.sizes.sum(), 5)

    @property
    def has_many_groups(self) -> bool:
        return len(self.sizes) > MANY_VALUES and not self.is_unique

    @property
    def avoids_repeats(self) -> bool:
        """Whole numbers that lie so close together that chance would repeat many."""
        if not (self.is_unique and self.is_whole) or self.is_overlong or len(self.sizes) < FEW_VALUES:
            return False
        return bool((1 / np.diff(self._numbers)).sum() > FEW_VALUES / 2 + 5 * (self.sizes > 1).sum())

    @property
    def restarts(self) -> bool:
        """As the number of a visit or a line does."""
        is_short = self.is_whole and len(self.sizes) < self.sizes.mean()
        return is_short and bool((np.diff(self.coded.codes) == 1).mean() > 0.5)

    @property
    def is_sorted(self) -> bool:
        return bool((np.diff(self.coded.codes) >= 0).all())

    @functools.cached_property
    def is_atlas(self) -> bool:
        """Countries or states with a few rows each. Then the rows are theirs, and no people's."""
        if not self.are_words or len(self.sizes) < FEW_VALUES or self.sizes.max() > 2 * np.median(self.sizes):
            return False
        return bool(self.texts.str.to_lowercase().is_in(known_places()).sum() > 0.7 * len(self.texts))

    @property
    def given_names(self) -> float:
        """The share of the texts that hold one."""
        words = [name_words(text) or [] for text in self.texts] if self.is_text else [[]]
        return float(np.mean([not all_names().given.isdisjoint(own) for own in words]))

    @property
    def are_words(self) -> bool:
        return self.is_text and self.texts.str.contains(WORDS).sum() > 0.8 * len(self.texts)

    @property
    def is_overlong(self) -> bool:
        return self.values.dtype.is_integer() and bool(np.abs(self._numbers).max() >= EXACT_INTEGER)

    @property
    def is_padded(self) -> bool:
        """Codes fill their width. Many values that mostly leave two places empty are amounts in a fixed-width field."""
        notation = self.layout and self.layout.notation
        if not (isinstance(notation, NumberSpelling) and notation.width):
            return False
        return len(self.sizes) <= MANY_VALUES or bool(np.median(self._numbers) >= 10.0 ** (notation.width - 2))

    @property
    def is_measured(self) -> bool:
        """Times, fractions, and numbers that have a unit."""
        if self.is_text:
            return False
        notation = self.layout and self.layout.notation
        is_bare = isinstance(notation, NumberSpelling) and not (notation.prefix or notation.suffix or notation.limits)
        return not self.is_whole or bool(notation and not is_bare)

    @property
    def is_labelled(self) -> bool:
        """By a statistical file or a categorical dtype."""
        layout = self.layout
        if layout is None or len(self.sizes) > max(self.sizes.sum() / 2, MANY_VALUES * (not layout.metadata)):
            return False
        if layout.metadata and layout.metadata.measure != "scale":
            used = set(layout.metadata.without_codes(self._distinct).drop_nulls())
            return bool(used) and used <= {value for value, _ in layout.metadata.value_labels}
        return layout.dtype.name == "Enum" or bool(layout.pandas and layout.pandas.categorical)

    @property
    def is_code(self) -> bool:
        """Texts with digits in them and next to no spaces, as keys are and words are not."""
        if not self.is_text:
            return False
        coded = self.texts.str.contains(r"^\S*\d\S*( \S+)?$") & ~self.texts.str.contains(DATE_OR_TIME)
        return coded.sum() > 0.6 * len(self.texts)

    @property
    def is_even(self) -> bool:
        """Whether no value has a large part of the rows, as the commonest diagnosis or product does."""
        return bool(np.sort(self.sizes)[-min(2, len(self.sizes))] <= max(0.02, 3 / len(self.sizes)) * self.sizes.sum())

    @property
    def is_lumpy(self) -> bool:
        """Whether, as people, they would be a few with very many rows, or leave most rows to nobody."""
        excess = np.maximum(self.sizes - row_cap(self.sizes, FEWEST_PEOPLE), 0).sum()
        is_few = len(self.sizes) < min(self.sizes.mean(), MANY_VALUES)
        return bool(is_few or 5 * excess > self.sizes.sum() or 2 * self.sizes.sum() < len(self.values))

    @property
    def is_skewed(self) -> bool:
        """Whether the commonest tenth of the values has most of the rows."""
        return bool(2 * np.sort(self.sizes)[::-1][: len(self.sizes) // 10].sum() > self.sizes.sum())

    @functools.cached_property
    def looks_issued(self) -> bool:
        """Whether the values look handed out one by one: long codes, or numbers far apart that are not round."""
        if self.is_text:
            lengths = self.texts.str.len_chars()
            numbered = self.texts.str.replace(r"\d+", "#").n_unique() <= 2 and self.texts.str.contains(r"^\D").all()
            long = self.texts.str.count_matches(r"[^\W_]").to_numpy().min() >= 6 and lengths.n_unique() <= 3
            return self.is_code and bool(long or (numbered and len(self.sizes) >= FEW_VALUES))
        if not self.is_long_number:
            return False
        digits = np.floor(np.log10(np.maximum(self._numbers, 1)))
        one_length = (digits == np.median(digits)).mean() >= 0.95
        span = np.ptp(self._numbers)
        density = len(self._numbers) / span
        # Amounts do not repeat so regularly, nor fill their length.
        fills_length = self.is_unique and digits[0] > 4 and (digits[0] > 6 or self._numbers[-1] > 4 * self._numbers[0])
        is_beyond_chance = self.sizes.mean() > 1.1 + 5 * density or (one_length and fills_length)
        far_apart = density < 0.1 and is_beyond_chance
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
        first, last = self._numbers[[0, -1]]
        if 2 < first < last <= OLDEST or YEARS[0] <= first < last <= YEARS[1]:
            return False
        shares = np.cumsum(self.coded.counts[1:]) / self.coded.counts[1:].sum()
        is_flat = np.abs(shares - np.linspace(0, 1, len(shares))).max() < 0.25
        return bool(np.ptp(self._numbers) < 5 * len(self._numbers) and self._is_evenly_spread and is_flat)

    @property
    def comes_in_runs(self) -> bool:
        """Whether the rows of each value stand together in the file."""
        runs = np.count_nonzero(np.diff(self.coded.codes))
        return bool(runs < min(1.05 * self.coded.distinct, 0.9 * len(self.values)))

    @property
    def looks_like_names(self) -> bool:
        """Two or three capitalised words each, and in great variety: names, if not known ones."""
        if not self.is_text or len(self.texts) < 3:
            return False
        names = [words for text in self.texts if text[:1].isupper() and 2 <= len(words := name_words(text) or []) <= 3]
        titled = self.texts.str.contains(r"^(\p{Lu}\S*,? ){1,2}\p{Lu}\S*$").sum() > 0.9 * len(self.texts)
        return titled and min(len({words[end] for words in names}) for end in (0, -1)) > 0.3 * len(self.texts)

    @property
    def looks_like_handles(self) -> bool:
        """Single words of many lengths, of which some end in digits, as people choose them for themselves."""
        if not self.is_text or self.texts.str.contains(r"\s").any():
            return False
        numbered = self.texts.str.contains(r"\p{L}{3}.*\d$").sum()
        return bool(0.15 < numbered / len(self.texts) < 0.85 and self.texts.str.len_chars().n_unique() > 5)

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
        days = np.ptp(self._distinct.cast(pl.Date).to_physical().cast(pl.Int64).to_numpy())
        return bool(days > 25 * DAYS_A_YEAR and days > 10 * len(self._distinct) and not self.is_regular)
