"""Fresh identifiers in the real ones' shape."""

import math
import re
import string
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tabtwin.arrays import GOLDEN_RATIO, Ints, Rng
from tabtwin.columns.serials import LARGEST, Serials, round_range
from tabtwin.notations.dtypes import Dtype
from tabtwin.schema.personal_data import EMAIL
from tabtwin.schema.spec import FEWEST_PEOPLE

LONGEST_PATTERN = 200
MOST_SHAPES = 12
LEAST_ROOM = 10**8
MOST_UNUSUAL = 0.04  # of the real identifiers, that have no say in the shape
ALPHABETS = [
    string.digits,
    "89ab",  # a UUID's variant
    string.digits + "abcdef",
    string.digits + "ABCDEF",
    string.ascii_uppercase,
    string.ascii_lowercase,
    string.digits + string.ascii_uppercase,
    string.digits + string.ascii_lowercase,
    string.ascii_letters,
    string.digits + string.ascii_letters,
]


@dataclass(frozen=True)
class Numbered:
    """A number, bare or between fixed texts, as in S-001."""

    form: Literal["numbered"] = field(default="numbered", kw_only=True)
    serials: Serials
    dtype: Dtype
    prefix: str = ""
    suffix: str = ""
    width: int = 0
    longest: int = 19  # digits in the real ones

    def make(self, rows: Ints, key: int, rng: Rng) -> pl.Series:
        numbers = pl.Series(self.serials.at(rows, key))
        if self.dtype.name != "String":
            return numbers.cast(self.dtype.polars)
        return self.prefix + numbers.cast(pl.String).str.zfill(self.width) + self.suffix

    def numbers_in(self, real: pl.Series) -> Ints:
        """The serial numbers that would give one of these real values."""
        if real.dtype == pl.String:
            affixes = [pl.escape_regex(affix) for affix in (self.prefix, self.suffix)]
            real = real.str.strip_chars().str.extract(f"(?i)^{affixes[0]}([0-9]+){affixes[1]}$")
        return real.to_physical().cast(pl.Int64, strict=False).drop_nulls().to_numpy()

    def widens(self, rows: int) -> bool:
        return len(str(self.serials.at(np.array([rows - 1]), 0)[0])) > self.longest


@dataclass(frozen=True)
class Patterned:
    """An alphabet for each place. The last places spell a serial number; the others are random."""

    form: Literal["patterned"] = field(default="patterned", kw_only=True)
    alphabets: list[str]
    serials: Serials

    def make(self, rows: Ints, key: int, rng: Rng) -> pl.Series:
        numbers = self.serials.at(rows, key)
        counted = _counted_places(self.alphabets)
        letters = np.empty((len(rows), len(self.alphabets)), "U1")
        for place in reversed(range(len(self.alphabets))):
            alphabet = np.array(list(self.alphabets[place]))
            if place >= counted:
                numbers, at = np.divmod(numbers, len(alphabet))
            else:
                at = rng.integers(len(alphabet), size=len(rows))
            letters[:, place] = alphabet[at]
        overflow = pl.Series(numbers).cast(pl.String).replace("0", "")
        return pl.Series(letters.view(f"U{len(self.alphabets)}").ravel(), dtype=pl.String) + overflow

    @property
    def size(self) -> int:
        """How many serial numbers the last places can spell."""
        return math.prod(len(alphabet) for alphabet in self.alphabets[_counted_places(self.alphabets) :])

    def numbers_in(self, real: pl.Series) -> Ints:
        """The serial numbers that could give one of these real values, also by running over into further digits."""
        length = len(self.alphabets)
        texts = real.drop_nulls().cast(pl.String)
        rest = texts.str.slice(length)
        could_be_made = (texts.str.len_chars() >= length) & rest.str.contains("^([1-9][0-9]{0,9})?$")
        laps = rest.filter(could_be_made).cast(pl.Int64, strict=False).fill_null(0).to_numpy()
        letters = _letters(texts.filter(could_be_made), length)
        numbers = np.zeros(len(letters), np.int64)
        possible = laps < LARGEST // self.size
        for place in range(_counted_places(self.alphabets), length):
            seen, at = np.unique(letters[:, place], return_inverse=True)
            digits = np.array([self.alphabets[place].find(letter) for letter in seen], np.int64)[at]
            numbers = numbers * len(self.alphabets[place]) + digits
            possible &= digits >= 0
        return np.asarray(laps[possible] * self.size + numbers[possible])

    def widens(self, rows: int) -> bool:
        return rows > len(self.serials.residues) * self.serials.laps


@dataclass(frozen=True)
class Mixed:
    """Identifiers of several shapes, as phone numbers have. No two shapes can give the same text."""

    form: Literal["mixed"] = field(default="mixed", kw_only=True)
    shapes: list[Patterned]
    shares: list[float]

    def make(self, rows: Ints, key: int, rng: Rng) -> pl.Series:
        # By the row's place alone, so that a value which is made twice is the same.
        chosen = np.searchsorted(np.cumsum(self.shares)[:-1], (rows * GOLDEN_RATIO) % 1, "right")
        made = pl.concat([shape.make(rows, key, rng) for shape in self.shapes])
        return made.gather(chosen * len(rows) + np.arange(len(rows)))

    def widens(self, rows: int) -> bool:
        return any(shape.widens(rows) for shape in self.shapes)


def fit_mixed(real: pl.Series, shown: pl.Series, rng: Rng, unseen: int) -> Mixed | None:
    """If the real ones are written in several ways, and each way has room to spare."""
    if real.dtype != pl.String or real.str.contains(EMAIL).any():
        return None
    skeletons = shown.str.replace_all(r"[^\W_x]", "#").alias("skeleton")
    counts = skeletons.value_counts().sort("count", "skeleton", descending=True).head(MOST_SHAPES)
    counts = counts.filter(pl.col("count") >= FEWEST_PEOPLE, pl.col("skeleton").str.len_chars() <= LONGEST_PATTERN)
    if counts.height < 2 or counts["count"][0] > (1 - MOST_UNUSUAL) * len(shown):
        return None
    shapes = [_patterned(shown.filter(skeletons == one).unique().sort()) for one in counts["skeleton"]]
    if min(shape.size for shape in shapes) < LEAST_ROOM:
        return None
    serials = [Serials.avoiding(shape.numbers_in(real), 0, shape.size, rng, unseen=unseen) for shape in shapes]
    shares = (counts["count"] / counts["count"].sum()).round(2).to_list()
    return Mixed([replace(shape, serials=own) for shape, own in zip(shapes, serials, strict=True)], shares)


def fit_identifier(
    real: pl.Series, rng: Rng, pattern: str | None = None, unseen: int = 0, shown: pl.Series | None = None
) -> Numbered | Patterned:
    """Identifiers in the shape of a declared `pattern`, or else of the real ones, or of those that are `shown`.

    `unseen` more real ones are to come.
    """
    real = real.drop_nulls().unique().sort()
    if pattern:
        maker = public_identifier(pattern, Dtype.of(real))
        low = maker.serials.start
        high = maker.serials.beyond
        # The owner chose this shape, so more of its room is used.
        return replace(
            maker, serials=Serials.avoiding(maker.numbers_in(real), low, high, rng, unseen=unseen, share=0.5)
        )
    shaped, low, high = _shaped_like(_usual(real if shown is None else shown.unique().sort()))
    if isinstance(shaped, Numbered) and shown is not None and len(numbers := shaped.numbers_in(_usual(real))):
        shaped, low, high = _with_range(shaped, _usual(real)) if numbers.max() >= high else (shaped, low, high)
    return replace(shaped, serials=Serials.avoiding(shaped.numbers_in(real), low, high, rng, unseen=unseen))


def _usual(real: pl.Series) -> pl.Series:
    """Without the few that are far longer than the rest, or that alone lack the others' prefix."""
    texts = real.cast(pl.String)
    few = int(MOST_UNUSUAL * len(real))
    if not few:
        return real
    lengths = texts.str.len_chars()
    is_usual = lengths <= lengths.sort()[-few - 1] + 1
    affixes = texts.str.replace("[0-9]+", "#")
    is_affixed_so = affixes == affixes.mode().sort()[0]
    return real.filter(is_usual & is_affixed_so if (~is_affixed_so).sum() <= few else is_usual)


def _shaped_like(real: pl.Series) -> tuple[Numbered | Patterned, int, int]:
    """A maker whose serial numbers are still to be chosen, and their range."""
    plain = public_identifier(None, Dtype.of(real))
    if real.is_empty():
        return plain, plain.serials.start, plain.serials.beyond
    if real.dtype != pl.String:
        return _with_range(replace(plain, dtype=Dtype.of(real)), real)
    if real.str.contains(EMAIL).any():
        return replace(plain, prefix="user", suffix="@example.org", longest=19), 10**8, 10**9
    parts = real.str.extract_groups(r"^([^0-9]*)([0-9]{1,18})([^0-9]*)$").struct.unnest()
    prefixes, digits, suffixes = parts.get_columns()
    if len(real) > 2 and not digits.has_nulls() and prefixes.n_unique() == suffixes.n_unique() == 1:
        width = int(digits.str.len_chars().to_numpy().min())
        return _with_range(replace(plain, prefix=prefixes[0], suffix=suffixes[0], width=width), real)
    length = real.str.len_chars().mode().sort()[0]
    if not 0 < length <= LONGEST_PATTERN:
        return plain, plain.serials.start, plain.serials.beyond
    maker = _patterned(real.filter(real.str.len_chars() == length))
    return maker, 0, maker.size


def _patterned(texts: pl.Series) -> Patterned:
    """Of distinct texts of one length."""
    letters = _letters(texts, len(texts[0]))
    alphabets = [_alphabet(set(np.unique(place).tolist()), len(letters)) for place in letters.T]
    return Patterned(alphabets, public_identifier(None, Dtype("String")).serials)


def _with_range(maker: Numbered, real: pl.Series) -> tuple[Numbered, int, int]:
    numbers = maker.numbers_in(real)
    numbers = numbers[np.abs(numbers) < 2**62] if (np.abs(numbers) < 2**62).any() else np.array([10**18, 4 * 10**18])
    return replace(maker, longest=max(maker.width, len(str(numbers.max())))), *round_range(numbers)


def _letters(texts: pl.Series, length: int) -> NDArray[np.str_]:
    """The first letters of each text, shaped (texts, length)."""
    return np.array(texts.to_list(), f"U{length or 1}").view("U1").reshape(len(texts), -1)[:, :length]


def _alphabet(seen: set[str], texts: int) -> str:
    if len(seen) == 1 and (texts >= 10 or not "".join(seen).isalnum()):
        return "".join(seen)
    plain = {letter for letter in seen if letter in ALPHABETS[-1]}
    fitting = (alphabet for alphabet in ALPHABETS if plain <= set(alphabet) and (len(alphabet) > 4 or len(seen) == 4))
    return next(fitting)


def _counted_places(alphabets: list[str]) -> int:
    """The first of the last places, which together hold a number of at most 60 bits."""
    bits = np.cumsum([math.log2(len(alphabet)) for alphabet in reversed(alphabets)])
    return len(alphabets) - int(np.searchsorted(bits, 60, "right"))


def public_identifier(pattern: str | None, dtype: Dtype) -> Numbered:
    """Identifiers that owe nothing to the real ones: in the shape of a pattern such as P-#####, or of 12 digits."""
    shape = re.fullmatch("(?s)(.*?)(#{1,18})([^#]*)", pattern or "")
    prefix, digits, suffix = shape.groups() if shape else ("", "#" * 12, "")
    low = 10 ** (len(digits) - 1)
    high = 10 ** len(digits)
    dtype = dtype if dtype.polars.is_numeric() and not (prefix or suffix) else Dtype("String")
    return Numbered(
        serials=Serials(low, 1, np.zeros(1, np.int64), high - low, high),
        dtype=dtype,
        prefix=prefix,
        suffix=suffix,
        width=0,
        longest=len(digits),
    )
