"""Fresh identifiers in the real ones' shape, and stand-ins for free text."""

import hashlib
import math
import re
import string
from dataclasses import dataclass

import numpy as np
import polars as pl

from tabtwin.arrays import Ints, Rng
from tabtwin.columns.serials import Serials, round_range
from tabtwin.schema.inference import EMAIL, words_of
from tabtwin.tables.dtypes import Dtype

POOL = 2_000
LONGEST_PATTERN = 200
ALPHABETS = [
    string.digits,
    "89ab",  # a UUID's variant
    string.digits + "abcdef",
    string.digits + "ABCDEF",
    string.ascii_uppercase,
    string.ascii_lowercase,
    string.digits + string.ascii_uppercase,
    string.digits + string.ascii_lowercase,
    string.digits + string.ascii_letters,
]
FAKED_BY_WORD = {
    "first": "first_name",
    "firstname": "first_name",
    "given": "first_name",
    "last": "last_name",
    "lastname": "last_name",
    "surname": "last_name",
    "company": "company",
    "address": "street_address",
    "street": "street_address",
    "name": "name",
    "fullname": "name",
}


@dataclass(frozen=True)
class Numbered:
    """A number, bare or between fixed texts, as in S-001."""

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

    def widens(self, rows: int) -> bool:
        return len(str(self.serials.at(np.array([rows - 1]), 0)[0])) > self.longest


@dataclass(frozen=True)
class Patterned:
    """An alphabet for each place. The last places spell a serial number; the others are random."""

    alphabets: list[str]
    serials: Serials

    def make(self, rows: Ints, key: int, rng: Rng) -> pl.Series:
        numbers, counted = self.serials.at(rows, key), _counted_places(self.alphabets)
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

    def widens(self, rows: int) -> bool:
        return rows > len(self.serials.residues) * self.serials.laps


@dataclass(frozen=True)
class Pooled:
    """Invented names or sentences."""

    pool: list[str]

    def make(self, rows: Ints, key: int, rng: Rng) -> pl.Series:
        return pl.Series(self.pool).gather(rng.integers(len(self.pool), size=len(rows)))

    def widens(self, rows: int) -> bool:
        return False


Maker = Numbered | Patterned | Pooled


def fit_identifier(real: pl.Series, rng: Rng) -> Maker:
    real = real.drop_nulls().unique().sort()
    if real.is_empty():
        return public_identifier(None, Dtype.of(real))
    if real.dtype != pl.String:
        numbers = real.to_physical().cast(pl.Int64, strict=False).drop_nulls().to_numpy()
        return _numbered(numbers, Dtype.of(real), rng)
    if real.str.contains(EMAIL).any():
        taken = real.str.extract(r"^user(\d{1,18})@example\.org$").drop_nulls().cast(pl.Int64).to_numpy()
        return Numbered(Serials.avoiding(taken, 10**8, 10**9, rng), Dtype("String"), "user", "@example.org")
    parts = real.str.extract_groups(r"^([^0-9]*)([0-9]{1,18})([^0-9]*)$").struct.unnest()
    prefixes, digits, suffixes = parts.get_columns()
    if len(real) > 2 and not digits.has_nulls() and prefixes.n_unique() == suffixes.n_unique() == 1:
        width = int(digits.str.len_chars().to_numpy().min())
        return _numbered(digits.cast(pl.Int64).to_numpy(), Dtype("String"), rng, prefixes[0], suffixes[0], width)
    return _patterned(real, rng)


def _numbered(real: Ints, dtype: Dtype, rng: Rng, prefix: str = "", suffix: str = "", width: int = 0) -> Numbered:
    real = real[np.abs(real) < 2**62] if (np.abs(real) < 2**62).any() else np.array([10**18, 4 * 10**18])
    low, high = round_range(real)
    longest = max(width, len(str(real.max())))
    return Numbered(Serials.avoiding(real, low, high, rng), dtype, prefix, suffix, width, longest)


def _patterned(real: pl.Series, rng: Rng) -> Maker:
    length = real.str.len_chars().mode().sort()[0]
    texts = real.filter(real.str.len_chars() == length)
    if not 0 < length <= LONGEST_PATTERN:
        return public_identifier(None, Dtype("String"))
    letters = np.array(texts.to_list(), f"U{length}").view("U1").reshape(len(texts), length)
    alphabets = [_alphabet(set(np.unique(place).tolist()), len(texts)) for place in letters.T]
    numbers, size = np.zeros(len(texts), np.int64), 1
    for place in range(_counted_places(alphabets), length):
        seen, at = np.unique(letters[:, place], return_inverse=True)
        numbers = numbers * len(alphabets[place]) + np.array([max(alphabets[place].find(one), 0) for one in seen])[at]
        size *= len(alphabets[place])
    return Patterned(alphabets, Serials.avoiding(numbers, 0, size, rng))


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
    low, high = 10 ** (len(digits) - 1), 10 ** len(digits)
    dtype = dtype if dtype.polars.is_numeric() and not (prefix or suffix) else Dtype("String")
    return Numbered(Serials(low, 1, np.zeros(1, np.int64), high - low, high), dtype, prefix, suffix, 0, len(digits))


def fit_text(name: str, real: pl.Series) -> Pooled:
    """A pool in the style that the column's name or values suggest. No real value is in it."""
    from faker import Faker

    real = real.drop_nulls().cast(pl.String).unique().sort()
    style = next((FAKED_BY_WORD[word] for word in FAKED_BY_WORD if word in words_of(name)), None)
    if style is None:
        style = "name" if len(real) and real.str.contains(r"^\p{Lu}\S+,?( \p{Lu}\S*){1,2}$").all() else "sentence"
    faker = Faker("en_US", use_weighting=False)
    # A seed that others could guess would show the real values: they are the ones missing from the pool.
    faker.seed_instance(hashlib.sha256("\n".join([name, *real]).encode()).hexdigest())
    taken = set(real.str.to_lowercase())
    made = dict.fromkeys(getattr(faker, style)() for _ in range(POOL if style in ("name", "sentence") else POOL // 10))
    return Pooled([text for text in made if text.lower() not in taken] or [f"({name})"])
